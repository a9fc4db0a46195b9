# What takes a rate or a threshold. As in a finding, device is a PCI address or a port such as mlx5_3/1.
# A rate over 5 minutes that must hold for 15 lets a single burst pass.
groups:
  - name: gpunode-xids
    interval: 30s
    rules:
      # increase() misses the first Xid of a series, so this goes by the Xid's time, or, in case the
      # node's clock is wrong, by a count that is new or higher on a node that was being watched.
      # An Xid that a critical finding tells of is left out here, not inhibited, for it would outlast the repair.
      - record: xid:gpunode_gpu_xid_errors:new10m
        expr: |
          (
            gpunode_gpu_xid_errors_total and abs(time() - gpunode_gpu_xid_last_timestamp_seconds) < 600
            or (
              gpunode_gpu_xid_errors_total and ignoring (pci_address, xid, class) gpunode_xids_by_class_total offset 10m
              unless gpunode_gpu_xid_errors_total <= gpunode_gpu_xid_errors_total offset 10m
            )
          )
          * on (job, instance, xid) group_left (class, action) topk by (job, instance, xid) (1, gpunode_xid_info)
          unless on (job, instance, pci_address) last_over_time(gpunode_finding{severity="critical"}[15m])
          unless on (job, instance) last_over_time(gpunode_finding{check=~"gpu_off_bus|sxid"}[15m])
          unless on (job, instance) last_over_time(gpunode_finding{check="gpu_unresponsive", pci_address=""}[15m])

      - alert: GPUNodeNewXid
        expr: xid:gpunode_gpu_xid_errors:new10m{class!~"application|informational", action!="ignore"}
        for: 30s
        labels:
          severity: warning
          device: "{{ $labels.pci_address }}"
        annotations: &xid
          summary: A GPU has reported an Xid, and is still in service.
          description: >-
            {{ $labels.instance }}: Xid {{ $labels.xid }} ({{ $labels.class }}) on {{ $labels.pci_address }}.
            Action, if a job failed or it comes back: {{ $labels.action }}.
            {{- range printf "group by (hpc_job, pod_namespace, pod_name) ({__name__=~'gpunode_gpu_(job|pod)_info', job=%q, instance=%q, pci_address=%q})" $labels.job $labels.instance $labels.pci_address | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }}
            Held by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace }}/{{ .Labels.pod_name }}{{ end }}.
            {{- end }}
          runbook_url: docs/alerts.md#gpunodenewxid

      - alert: GPUNodeNewXid
        expr: |
          xid:gpunode_gpu_xid_errors:new10m{class=~"application|informational"}
          or xid:gpunode_gpu_xid_errors:new10m{action="ignore"}
        for: 30s
        labels:
          severity: info
          device: "{{ $labels.pci_address }}"
        annotations: *xid

  - name: gpunode-gpu-trends
    interval: 1m
    rules:
      - alert: GPUNodeCorrectedECCErrors
        expr: 60 * rate(gpunode_gpu_ecc_volatile_errors_total{type="corrected"}[5m]) > 10
        for: 15m
        labels:
          severity: warning
          device: "{{ $labels.pci_address }}"
          action: contact_vendor
        annotations:
          summary: A GPU keeps correcting memory errors.
          description: >-
            {{ $labels.instance }}: {{ $labels.pci_address }} corrects {{ printf "%.0f" $value }} ECC errors a minute.
            Action: contact_vendor.
          runbook_url: docs/alerts.md#gpunodecorrectedeccerrors

      - alert: GPUNodeCorrectedPCIeErrors
        expr: 60 * rate(gpunode_pcie_aer_errors_total{type="correctable"}[5m]) > 10
        for: 15m
        labels:
          severity: warning
          device: "{{ $labels.pci_address }}"
          action: reseat
        annotations:
          summary: A PCIe device keeps correcting errors.
          description: >-
            {{ $labels.instance }}: {{ $labels.pci_address }} corrects {{ printf "%.0f" $value }} PCIe errors a minute.
            Action: reseat.
          runbook_url: docs/alerts.md#gpunodecorrectedpcieerrors

      - alert: GPUNodePCIeReplays
        expr: 60 * rate(gpunode_gpu_pcie_replays_total[5m]) > 60
        for: 15m
        labels:
          severity: warning
          device: "{{ $labels.pci_address }}"
          action: reseat
        annotations:
          summary: A GPU keeps resending PCIe packets.
          description: >-
            {{ $labels.instance }}: {{ $labels.pci_address }} resends {{ printf "%.0f" $value }} PCIe packets a minute.
            Action: reseat.
          runbook_url: docs/alerts.md#gpunodepciereplays

      # Little of an idle GPU's time may be observed, so a few bursts could be most of it.
      - alert: GPUNodePCIeSaturated
        expr: |
          rate(gpunode_gpu_pcie_near_capacity_seconds_total[5m]) / (rate(gpunode_gpu_pcie_observed_seconds_total[5m]) > 0) > 0.5
          unless on (job, instance, pci_address) avg_over_time(gpunode_gpu_pcie_idle[5m]) >= 0.1
        for: 15m
        labels:
          severity: warning
          device: "{{ $labels.pci_address }}"
          action: investigate
        annotations:
          summary: A GPU's PCIe link is full most of the time.
          description: >-
            {{ $labels.instance }}: the link of {{ $labels.pci_address }} is near its capacity ({{ $labels.direction }})
            {{ humanizePercentage $value }} of the time. Action: investigate what the job copies.
          runbook_url: docs/alerts.md#gpunodepciesaturated

      # DCGM's limits: one replay or recovery counts, and damaged packets only from 100 a second.
      # The long window lets a single error outlast the wait. It would also outlast a boot or a lost peer, which upset links.
      - alert: GPUNodeNVLinkErrors
        expr: |
          sum without (type) (
            (
              increase(gpunode_gpu_nvlink_errors_total{type=~"replay|recovery|recovery_failed|link_integrity"}[30m]) > 0
              unless on (job, instance) abs(time() - gpunode_boot_timestamp_seconds) < 40 * 60
              unless on (job, instance) last_over_time(gpunode_finding{check=~"gpu_off_bus|gpu_missing|sxid|nvlink_down"}[30m])
            ) or (
              increase(gpunode_gpu_nvlink_errors_total[30m]) and rate(gpunode_gpu_nvlink_errors_total[5m]) >= 100
            )
          )
        for: 15m
        labels:
          severity: warning
          device: "{{ $labels.pci_address }}"
          action: reset_gpu
        annotations:
          summary: A GPU's NVLinks have errors.
          description: >-
            {{ $labels.instance }}: the NVLinks of {{ $labels.pci_address }} have had {{ printf "%.0f" $value }} error(s) within 30 minutes.
            Action: reset_gpu.
          runbook_url: docs/alerts.md#gpunodenvlinkerrors

      - alert: GPUNodeThermalThrottling
        expr: max without (reason) (rate(gpunode_gpu_throttled_seconds_total{reason=~"sw_thermal|hw_thermal|thermal"}[5m])) > 0.1
        for: 15m
        labels:
          severity: warning
          device: "{{ $labels.pci_address }}"
          action: check_cooling
        annotations:
          summary: A GPU keeps slowing down for heat.
          description: >-
            {{ $labels.instance }}: {{ $labels.pci_address }} is slowed for heat {{ humanizePercentage $value }} of the time.
            Action: check_cooling.
          runbook_url: docs/alerts.md#gpunodethermalthrottling

      # A GPU in training sits at its power cap by design, so the cap counts only when it costs much of the clock.
      # Some drivers count time at the cap while a GPU is idle, when its clock is low anyway. MIG has no utilization.
      - alert: GPUNodePowerThrottling
        expr: |
          max without (clock) (gpunode_gpu_clock_hertz{clock="sm"} / gpunode_gpu_max_clock_hertz{clock="sm"}) < 0.6
          and on (job, instance, pci_address) rate(gpunode_gpu_throttled_seconds_total{reason="sw_power_cap"}[5m]) > 0.5
          and on (job, instance, pci_address) (
            avg_over_time(gpunode_gpu_utilization_ratio[5m]) > 0.5 or avg_over_time(gpunode_gpu_mig_sm_active_ratio[5m]) > 0.5
          )
        for: 15m
        labels:
          severity: info
          device: "{{ $labels.pci_address }}"
          action: check_power
        annotations:
          summary: A GPU's power cap holds its clock far down.
          description: >-
            {{ $labels.instance }}: the power cap holds {{ $labels.pci_address }} at {{ humanizePercentage $value }} of its top clock.
            Action: check_power.
          runbook_url: docs/alerts.md#gpunodepowerthrottling

      # A lease may last only a day and be renewed all the while, so a longer notice would never stop firing.
      - alert: GPUNodeLicenseExpiring
        expr: gpunode_gpu_license_expiry_timestamp_seconds - time() < 12 * 3600 and gpunode_gpu_licensed == 1
        for: 15m
        labels:
          severity: warning
          device: "{{ $labels.pci_address }}"
          action: check_license
        annotations:
          summary: A vGPU licence is about to expire.
          description: >-
            {{ $labels.instance }}: the {{ $labels.product }} licence of {{ $labels.pci_address }} expires in {{ humanizeDuration $value }}.
            Action: check_license.
          runbook_url: docs/alerts.md#gpunodelicenseexpiring

  - name: gpunode-rdma-trends
    interval: 1m
    rules:
      # increase() extrapolates, so 2.5 is what tells three from two. Links bounce while a node boots:
      # until its first ten minutes have left the long window, only the short one counts.
      - alert: GPUNodePortFlapping
        expr: |
          (
            increase(gpunode_rdma_port_link_downed_total[30m]) > 2.5
            unless on (job, instance) abs(time() - gpunode_boot_timestamp_seconds) < 40 * 60
          ) or (
            increase(gpunode_rdma_port_link_downed_total[5m]) > 2.5
            unless on (job, instance) abs(time() - gpunode_boot_timestamp_seconds) < 15 * 60
          )
        for: 1m
        labels:
          severity: warning
          device: "{{ $labels.device }}/{{ $labels.port }}"
          action: check_cable
        annotations:
          summary: An RDMA port keeps losing its link.
          description: >-
            {{ $labels.instance }}: {{ $labels.device }}/{{ $labels.port }} has lost its link {{ printf "%.0f" $value }} times within 30 minutes.
            Action: check_cable.
          runbook_url: docs/alerts.md#gpunodeportflapping

      - alert: GPUNodePortSymbolErrors
        expr: 60 * rate(gpunode_rdma_port_symbol_errors_total[5m]) > 2
        for: 15m
        labels:
          severity: warning
          device: "{{ $labels.device }}/{{ $labels.port }}"
          action: check_cable
        annotations:
          summary: An RDMA port keeps seeing errors on the wire.
          description: >-
            {{ $labels.instance }}: {{ $labels.device }}/{{ $labels.port }} sees {{ printf "%.0f" $value }} symbol errors a minute.
            Action: check_cable.
          runbook_url: docs/alerts.md#gpunodeportsymbolerrors

      - alert: GPUNodePortRetries
        expr: |
          sum without (counter) (rate(gpunode_rdma_port_hw_events_total{
            counter=~"local_ack_timeout_err|packet_seq_err|implied_nak_seq_err|roce_adp_retrans|to_retransmits|tcpRetransSegs"
          }[5m])) > 10
        for: 15m
        labels:
          severity: warning
          device: "{{ $labels.device }}/{{ $labels.port }}"
          action: check_fabric
        annotations:
          summary: An RDMA port keeps resending.
          description: >-
            {{ $labels.instance }}: {{ $labels.device }}/{{ $labels.port }} retries {{ printf "%.0f" $value }} times a second.
            Action: check_fabric.
          runbook_url: docs/alerts.md#gpunodeportretries

      # A tick has no known length, so waiting is weighed against the packets sent, as are RoCE's congestion notices.
      - alert: GPUNodePortCongested
        expr: |
          rate(gpunode_rdma_port_transmit_packets_total[5m]) > 1000
          and (
            rate(gpunode_rdma_port_transmit_wait_ticks_total[5m]) > 10 * rate(gpunode_rdma_port_transmit_packets_total[5m])
            or sum without (counter) (rate(gpunode_rdma_port_hw_events_total{counter="rp_cnp_handled"}[5m]))
              > 0.01 * rate(gpunode_rdma_port_transmit_packets_total[5m])
            or rate(gpunode_rdma_port_transmit_discards_total[5m]) > 1
          )
        for: 15m
        labels:
          severity: warning
          device: "{{ $labels.device }}/{{ $labels.port }}"
          action: check_fabric
        annotations:
          summary: The fabric keeps holding an RDMA port back.
          description: >-
            {{ $labels.instance }}: {{ $labels.device }}/{{ $labels.port }} waits, is told to slow down, or discards packets.
            Action: check_fabric.
          runbook_url: docs/alerts.md#gpunodeportcongested

  - name: gpunode-workloads
    interval: 1m
    rules:
      - record: instance:gpunode_rdma_port_netdev_transmit_bytes:rate5m
        expr: sum without (device, port) (rate(gpunode_rdma_port_netdev_transmit_bytes_total[5m]))

      # An InfiniBand port counts IP over InfiniBand as its own data, so that is taken off.
      # Only what is sent counts: reading a data set over TCP is normal.
      - alert: GPUNodeTCPFallback
        expr: |
          instance:gpunode_rdma_port_netdev_transmit_bytes:rate5m > 100e6
          and sum without (device, port) (
            rate(gpunode_rdma_port_transmit_bytes_total[5m]) - (
              rate(gpunode_rdma_port_netdev_transmit_bytes_total[5m])
              and on (job, instance, device, port) gpunode_rdma_port_info{link_layer="InfiniBand"}
            )
            or rate(gpunode_rdma_port_transmit_bytes_total[5m])
          ) < 0.1 * instance:gpunode_rdma_port_netdev_transmit_bytes:rate5m
          and on (job, instance) avg_over_time(gpunode_gpu_utilization_ratio[5m]) > 0.5
        for: 15m
        labels:
          severity: info
          action: fix_config
        annotations:
          summary: A job seems to use TCP where it could use RDMA.
          description: >-
            {{ $labels.instance }}: GPUs are busy and the RDMA NICs send {{ humanize $value }}B/s of TCP, with RDMA idle.
            Action: fix_config of the job.
          runbook_url: docs/alerts.md#gpunodetcpfallback

      - alert: GPUNodeOwnedGPUIdle
        expr: |
          max_over_time(gpunode_gpu_utilization_ratio[2m]) < 0.05
          and on (job, instance, pci_address) (gpunode_gpu_pod_info or gpunode_gpu_job_info)
          or max_over_time(gpunode_gpu_mig_sm_active_ratio[2m]) < 0.01
          and on (job, instance, pci_address, gpu_instance) (gpunode_gpu_pod_info or gpunode_gpu_job_info)
        for: 30m
        labels:
          severity: info
          device: "{{ $labels.pci_address }}"
          action: investigate
        annotations:
          summary: A GPU is held and does nothing.
          description: >-
            {{ $labels.instance }}: {{ $labels.pci_address }}{{ with $labels.gpu_instance }} (instance {{ . }}){{ end }} has been idle for 30 minutes.
            Action: investigate.
            {{- range printf "group by (hpc_job, pod_namespace, pod_name) ({__name__=~'gpunode_gpu_(job|pod)_info', job=%q, instance=%q, pci_address=%q, gpu_instance=%q})" $labels.job $labels.instance $labels.pci_address $labels.gpu_instance | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }}
            Held by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace }}/{{ .Labels.pod_name }}{{ end }}.
            {{- end }}
          runbook_url: docs/alerts.md#gpunodeownedgpuidle
