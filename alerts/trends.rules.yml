# gpu_node_exporter rules writes this file. Its source, with comments, is alerts/templates/trends.rules.tmpl.
groups:
- name: gpunode-xids
  interval: 30s
  rules:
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
      unless on (job, instance, pci_address) last_over_time(gpunode_finding{check=~"xid|gpu_(off_bus|missing|unresponsive)"}[15m])
      unless on (job, instance) last_over_time(gpunode_finding{check=~"gpu_off_bus|sxid", severity!="advice"}[15m])
      unless on (job, instance, xid) (
        gpunode_xid_info{xid="145"} and on (job, instance) (gpunode_rack_info and on (cluster_uuid) last_over_time(gpunode_finding_rack_info[15m]))
      )
      unless on (job, instance) last_over_time(gpunode_finding{check=~"gpu_unresponsive|gpu_driver_hung", pci_address="", severity!="advice"}[15m])
  - alert: GPUNodeNewXid
    expr: |
      (xid:gpunode_gpu_xid_errors:new10m{class!~"hardware|application|informational", action!="ignore"})
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 30s
    labels:
      device: '{{ $labels.pci_address }}'
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: Xid {{ $labels.xid }} ({{ $labels.class
        }}) on {{ $labels.pci_address }}. Action, if a job failed or it comes back:
        {{ $labels.action }}. {{- $gpu := printf "job=%q, instance=%q, pci_address=%q"
        $labels.job $labels.instance $labels.pci_address }} {{- range printf "topk(1,
        last_over_time(gpunode_part_info{%s}[20m]))" $gpu | query }} Part: {{ toUpper
        .Labels.kind }} {{- range printf "topk(1, last_over_time(gpunode_gpu_info{%s}[20m]))"
        $gpu | query }} {{ .Labels.gpu }}{{ end }} {{- with .Labels.slot }}, slot
        {{ . }}{{ end }}{{ with .Labels.serial }}, serial {{ . }}{{ end }}. {{- end
        }} {{- $then := "" }} {{- range printf "min(ALERTS_FOR_STATE{alertname=''GPUNodeNewXid'',
        xid=%q, %s})" $labels.xid $gpu | query }}{{ $then = printf " @ %.0f" .Value
        }}{{ end }} {{- range printf "group by (hpc_job, pod_namespace, pod_name)
        (last_over_time(gpunode_gpu_job_info{%[1]s}[3m]%[2]s) or last_over_time(gpunode_gpu_pod_info{%[1]s}[3m]%[2]s))"
        $gpu $then | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }} Used
        by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/alerts.md#gpunodenewxid
      summary: A GPU has reported an Xid, and is still in service.
  - alert: GPUNodeNewXid
    expr: |
      (xid:gpunode_gpu_xid_errors:new10m{class=~"application|informational"}
      or xid:gpunode_gpu_xid_errors:new10m{action="ignore"})
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 30s
    labels:
      device: '{{ $labels.pci_address }}'
      severity: info
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: Xid {{ $labels.xid }} ({{ $labels.class
        }}) on {{ $labels.pci_address }}. Action, if a job failed or it comes back:
        {{ $labels.action }}. {{- $gpu := printf "job=%q, instance=%q, pci_address=%q"
        $labels.job $labels.instance $labels.pci_address }} {{- range printf "topk(1,
        last_over_time(gpunode_part_info{%s}[20m]))" $gpu | query }} Part: {{ toUpper
        .Labels.kind }} {{- range printf "topk(1, last_over_time(gpunode_gpu_info{%s}[20m]))"
        $gpu | query }} {{ .Labels.gpu }}{{ end }} {{- with .Labels.slot }}, slot
        {{ . }}{{ end }}{{ with .Labels.serial }}, serial {{ . }}{{ end }}. {{- end
        }} {{- $then := "" }} {{- range printf "min(ALERTS_FOR_STATE{alertname=''GPUNodeNewXid'',
        xid=%q, %s})" $labels.xid $gpu | query }}{{ $then = printf " @ %.0f" .Value
        }}{{ end }} {{- range printf "group by (hpc_job, pod_namespace, pod_name)
        (last_over_time(gpunode_gpu_job_info{%[1]s}[3m]%[2]s) or last_over_time(gpunode_gpu_pod_info{%[1]s}[3m]%[2]s))"
        $gpu $then | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }} Used
        by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/alerts.md#gpunodenewxid
      summary: A GPU has reported an Xid, and is still in service.
  - alert: GPUNodeNewXid
    expr: |
      (xid:gpunode_gpu_xid_errors:new10m{class="hardware", action!="ignore"})
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 30s
    keep_firing_for: 1440m
    labels:
      class: hardware
      device: '{{ $labels.pci_address }}'
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: Xid {{ $labels.xid }} ({{ $labels.class
        }}) on {{ $labels.pci_address }}. Action, if a job failed or it comes back:
        {{ $labels.action }}. {{- $gpu := printf "job=%q, instance=%q, pci_address=%q"
        $labels.job $labels.instance $labels.pci_address }} {{- range printf "topk(1,
        last_over_time(gpunode_part_info{%s}[20m]))" $gpu | query }} Part: {{ toUpper
        .Labels.kind }} {{- range printf "topk(1, last_over_time(gpunode_gpu_info{%s}[20m]))"
        $gpu | query }} {{ .Labels.gpu }}{{ end }} {{- with .Labels.slot }}, slot
        {{ . }}{{ end }}{{ with .Labels.serial }}, serial {{ . }}{{ end }}. {{- end
        }} {{- $then := "" }} {{- range printf "min(ALERTS_FOR_STATE{alertname=''GPUNodeNewXid'',
        xid=%q, %s})" $labels.xid $gpu | query }}{{ $then = printf " @ %.0f" .Value
        }}{{ end }} {{- range printf "group by (hpc_job, pod_namespace, pod_name)
        (last_over_time(gpunode_gpu_job_info{%[1]s}[3m]%[2]s) or last_over_time(gpunode_gpu_pod_info{%[1]s}[3m]%[2]s))"
        $gpu $then | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }} Used
        by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/alerts.md#gpunodenewxid
      summary: A GPU has reported an Xid, and is still in service.
- name: gpunode-gpu-trends
  interval: 2m
  rules:
  - alert: GPUNodeCorrectedECCErrors
    expr: |
      (60 * rate(gpunode_gpu_ecc_volatile_errors_total{type="corrected"}[5m]) > 10)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    keep_firing_for: 1440m
    labels:
      action: contact_vendor
      device: '{{ $labels.pci_address }}'
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: {{ $labels.pci_address }} corrects {{
        printf "%.0f" $value }} ECC errors a minute. Action: contact_vendor. Reset
        the GPU between jobs, and contact the vendor if the errors continue. {{- $gpu
        := printf "job=%q, instance=%q, pci_address=%q" $labels.job $labels.instance
        $labels.pci_address }} {{- range printf "topk(1, last_over_time(gpunode_part_info{%s}[20m]))"
        $gpu | query }} Part: {{ toUpper .Labels.kind }} {{- range printf "topk(1,
        last_over_time(gpunode_gpu_info{%s}[20m]))" $gpu | query }} {{ .Labels.gpu
        }}{{ end }} {{- with .Labels.slot }}, slot {{ . }}{{ end }}{{ with .Labels.serial
        }}, serial {{ . }}{{ end }}. {{- end }} {{- range printf "group by (hpc_job,
        pod_namespace, pod_name) ({__name__=~''gpunode_gpu_(job|pod)_info'', %s})"
        $gpu | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }} Used by {{
        with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace }}/{{
        .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/alerts.md#gpunodecorrectedeccerrors
      summary: A GPU keeps correcting memory errors.
  - alert: GPUNodeCorrectedPCIeErrors
    expr: |
      (60 * rate(gpunode_pcie_aer_errors_total{type="correctable"}[5m]) > 10)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    labels:
      action: reseat
      device: '{{ $labels.pci_address }}'
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-pcie?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: {{ $labels.pci_address }} corrects {{
        printf "%.0f" $value }} PCIe errors a minute. Action: reseat. Drain the node,
        and reseat the card and its riser. {{- $gpu := printf "job=%q, instance=%q,
        pci_address=%q" $labels.job $labels.instance $labels.pci_address }} {{- range
        printf "topk(1, last_over_time(gpunode_part_info{%s}[20m]))" $gpu | query
        }} Part: {{ toUpper .Labels.kind }} {{- range printf "topk(1, last_over_time(gpunode_gpu_info{%s}[20m]))"
        $gpu | query }} {{ .Labels.gpu }}{{ end }} {{- with .Labels.slot }}, slot
        {{ . }}{{ end }}{{ with .Labels.serial }}, serial {{ . }}{{ end }}. {{- end
        }} {{- range printf "group by (hpc_job, pod_namespace, pod_name) ({__name__=~''gpunode_gpu_(job|pod)_info'',
        %s})" $gpu | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }} Used
        by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/alerts.md#gpunodecorrectedpcieerrors
      summary: A PCIe device keeps correcting errors.
  - alert: GPUNodePCIeReplays
    expr: |
      (60 * rate(gpunode_gpu_pcie_replays_total[5m]) > 60)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    labels:
      action: reseat
      device: '{{ $labels.pci_address }}'
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-pcie?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: {{ $labels.pci_address }} resends {{ printf
        "%.0f" $value }} PCIe packets a minute. Action: reseat. Drain the node, and
        reseat the card and its riser. {{- $gpu := printf "job=%q, instance=%q, pci_address=%q"
        $labels.job $labels.instance $labels.pci_address }} {{- range printf "topk(1,
        last_over_time(gpunode_part_info{%s}[20m]))" $gpu | query }} Part: {{ toUpper
        .Labels.kind }} {{- range printf "topk(1, last_over_time(gpunode_gpu_info{%s}[20m]))"
        $gpu | query }} {{ .Labels.gpu }}{{ end }} {{- with .Labels.slot }}, slot
        {{ . }}{{ end }}{{ with .Labels.serial }}, serial {{ . }}{{ end }}. {{- end
        }} {{- range printf "group by (hpc_job, pod_namespace, pod_name) ({__name__=~''gpunode_gpu_(job|pod)_info'',
        %s})" $gpu | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }} Used
        by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/alerts.md#gpunodepciereplays
      summary: A GPU keeps resending PCIe packets.
  - alert: GPUNodePCIeSaturated
    expr: |
      ((rate(gpunode_gpu_pcie_near_capacity_seconds_total[5m]) > 0) / (rate(gpunode_gpu_pcie_observed_seconds_total[5m]) > 0) > 0.5
      unless on (job, instance, pci_address) avg_over_time(gpunode_gpu_pcie_idle[5m]) >= 0.1)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    labels:
      action: investigate
      device: '{{ $labels.pci_address }}'
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-pcie?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: the link of {{ $labels.pci_address }}
        is near its capacity ({{ $labels.direction }}) {{ humanizePercentage $value
        }} of the time. Action: investigate what the job copies. {{- $gpu := printf
        "job=%q, instance=%q, pci_address=%q" $labels.job $labels.instance $labels.pci_address
        }} {{- range printf "topk(1, last_over_time(gpunode_part_info{%s}[20m]))"
        $gpu | query }} Part: {{ toUpper .Labels.kind }} {{- range printf "topk(1,
        last_over_time(gpunode_gpu_info{%s}[20m]))" $gpu | query }} {{ .Labels.gpu
        }}{{ end }} {{- with .Labels.slot }}, slot {{ . }}{{ end }}{{ with .Labels.serial
        }}, serial {{ . }}{{ end }}. {{- end }} {{- range printf "group by (hpc_job,
        pod_namespace, pod_name) ({__name__=~''gpunode_gpu_(job|pod)_info'', %s})"
        $gpu | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }} Used by {{
        with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace }}/{{
        .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/alerts.md#gpunodepciesaturated
      summary: A GPU's PCIe link is full most of the time.
  - alert: GPUNodeNVLinkErrors
    expr: |
      (sum without (type) (
        (
          (increase(gpunode_gpu_nvlink_errors_total{type=~"replay|recovery|recovery_failed|link_integrity"}[30m]) > 0 and stddev_over_time(gpunode_gpu_nvlink_errors_total{type=~"replay|recovery|recovery_failed|link_integrity"}[30m]) > 0)
          unless on (job, instance) abs(time() - gpunode_boot_timestamp_seconds) < 40 * 60
          unless on (job, instance) last_over_time(gpunode_finding{check=~"gpu_off_bus|gpu_missing|sxid|nvlink_down", severity!="advice"}[30m])
        ) or increase(gpunode_gpu_nvlink_errors_total[5m]) >= 300 * 100
      )
      unless on (job, instance) (gpunode_rack_info and on (cluster_uuid) last_over_time(device_rack:gpunode_finding:lately[30m]) and on (cluster_uuid) last_over_time(device_rack:gpunode_finding:together[30m])))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    keep_firing_for: 1440m
    labels:
      action: reset_gpu
      device: '{{ $labels.pci_address }}'
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: the NVLinks of {{ $labels.pci_address
        }} have had {{ printf "%.0f" $value }} recent error(s). Action: reset_gpu.
        Find the link with `nvidia-smi nvlink -e`, then drain and reset the GPU. {{-
        $gpu := printf "job=%q, instance=%q, pci_address=%q" $labels.job $labels.instance
        $labels.pci_address }} {{- range printf "topk(1, last_over_time(gpunode_part_info{%s}[20m]))"
        $gpu | query }} Part: {{ toUpper .Labels.kind }} {{- range printf "topk(1,
        last_over_time(gpunode_gpu_info{%s}[20m]))" $gpu | query }} {{ .Labels.gpu
        }}{{ end }} {{- with .Labels.slot }}, slot {{ . }}{{ end }}{{ with .Labels.serial
        }}, serial {{ . }}{{ end }}. {{- end }} {{- range printf "group by (hpc_job,
        pod_namespace, pod_name) ({__name__=~''gpunode_gpu_(job|pod)_info'', %s})"
        $gpu | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }} Used by {{
        with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace }}/{{
        .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/alerts.md#gpunodenvlinkerrors
      summary: A GPU's NVLinks have errors.
  - alert: GPUNodeThermalThrottling
    expr: |
      (max without (reason) (rate(gpunode_gpu_throttled_seconds_total{reason=~"sw_thermal|hw_thermal|thermal"}[5m]) > 0.1))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    labels:
      action: check_cooling
      device: '{{ $labels.pci_address }}'
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: {{ $labels.pci_address }} is slowed for
        heat {{ humanizePercentage $value }} of the time. Action: check_cooling. If
        all GPUs are hot, check the fans and the inlet; if one is, its heat sink.
        {{- $gpu := printf "job=%q, instance=%q, pci_address=%q" $labels.job $labels.instance
        $labels.pci_address }} {{- range printf "topk(1, last_over_time(gpunode_part_info{%s}[20m]))"
        $gpu | query }} Part: {{ toUpper .Labels.kind }} {{- range printf "topk(1,
        last_over_time(gpunode_gpu_info{%s}[20m]))" $gpu | query }} {{ .Labels.gpu
        }}{{ end }} {{- with .Labels.slot }}, slot {{ . }}{{ end }}{{ with .Labels.serial
        }}, serial {{ . }}{{ end }}. {{- end }} {{- range printf "group by (hpc_job,
        pod_namespace, pod_name) ({__name__=~''gpunode_gpu_(job|pod)_info'', %s})"
        $gpu | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }} Used by {{
        with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace }}/{{
        .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/alerts.md#gpunodethermalthrottling
      summary: A GPU keeps slowing down for heat.
  - alert: GPUNodeLowThermalMargin
    expr: |
      (avg_over_time(gpunode_gpu_slowdown_margin_celsius[5m]) <= 10)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 30m
    labels:
      action: check_cooling
      device: '{{ $labels.pci_address }}'
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: {{ $labels.pci_address }} has only {{
        printf "%.0f" $value }} °C left until it slows down for heat. Action: check_cooling.
        If all GPUs are hot, check the fans and the inlet; if one is, its heat sink.
        {{- $gpu := printf "job=%q, instance=%q, pci_address=%q" $labels.job $labels.instance
        $labels.pci_address }} {{- range printf "topk(1, last_over_time(gpunode_part_info{%s}[20m]))"
        $gpu | query }} Part: {{ toUpper .Labels.kind }} {{- range printf "topk(1,
        last_over_time(gpunode_gpu_info{%s}[20m]))" $gpu | query }} {{ .Labels.gpu
        }}{{ end }} {{- with .Labels.slot }}, slot {{ . }}{{ end }}{{ with .Labels.serial
        }}, serial {{ . }}{{ end }}. {{- end }} {{- range printf "group by (hpc_job,
        pod_namespace, pod_name) ({__name__=~''gpunode_gpu_(job|pod)_info'', %s})"
        $gpu | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }} Used by {{
        with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace }}/{{
        .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/alerts.md#gpunodelowthermalmargin
      summary: A GPU stays close to the temperature at which it slows down.
  - alert: GPUNodePowerThrottling
    expr: |
      (max without (clock) (gpunode_gpu_clock_hertz{clock="sm"} / gpunode_gpu_max_clock_hertz{clock="sm"} < 0.6)
      and on (job, instance, pci_address) rate(gpunode_gpu_throttled_seconds_total{reason="sw_power_cap"}[5m]) > 0.5
      and on (job, instance, pci_address) (
        avg_over_time(gpunode_gpu_utilization_ratio[5m]) > 0.5 or avg_over_time(gpunode_gpu_mig_sm_active_ratio[5m]) > 0.5
      ))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    labels:
      action: check_power
      device: '{{ $labels.pci_address }}'
      severity: info
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: the power cap holds {{ $labels.pci_address
        }} at {{ humanizePercentage $value }} of its top clock. Action: check_power.
        Compare its limit with the default in `nvidia-smi -q -d POWER`. {{- $gpu :=
        printf "job=%q, instance=%q, pci_address=%q" $labels.job $labels.instance
        $labels.pci_address }} {{- range printf "topk(1, last_over_time(gpunode_part_info{%s}[20m]))"
        $gpu | query }} Part: {{ toUpper .Labels.kind }} {{- range printf "topk(1,
        last_over_time(gpunode_gpu_info{%s}[20m]))" $gpu | query }} {{ .Labels.gpu
        }}{{ end }} {{- with .Labels.slot }}, slot {{ . }}{{ end }}{{ with .Labels.serial
        }}, serial {{ . }}{{ end }}. {{- end }} {{- range printf "group by (hpc_job,
        pod_namespace, pod_name) ({__name__=~''gpunode_gpu_(job|pod)_info'', %s})"
        $gpu | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }} Used by {{
        with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace }}/{{
        .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/alerts.md#gpunodepowerthrottling
      summary: A GPU's power cap lowers its clock by a large amount.
  - alert: GPUNodeLicenseExpiring
    expr: |
      (gpunode_gpu_license_expiry_timestamp_seconds - time() < 12 * 3600 and gpunode_gpu_licensed == 1)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    labels:
      action: check_license
      device: '{{ $labels.pci_address }}'
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: the {{ $labels.product }} license of {{
        $labels.pci_address }} expires in {{ humanizeDuration $value }}. Action: check_license.
        Read `journalctl -u nvidia-gridd`, and check the token and the license server.
        {{- $gpu := printf "job=%q, instance=%q, pci_address=%q" $labels.job $labels.instance
        $labels.pci_address }} {{- range printf "topk(1, last_over_time(gpunode_part_info{%s}[20m]))"
        $gpu | query }} Part: {{ toUpper .Labels.kind }} {{- range printf "topk(1,
        last_over_time(gpunode_gpu_info{%s}[20m]))" $gpu | query }} {{ .Labels.gpu
        }}{{ end }} {{- with .Labels.slot }}, slot {{ . }}{{ end }}{{ with .Labels.serial
        }}, serial {{ . }}{{ end }}. {{- end }} {{- range printf "group by (hpc_job,
        pod_namespace, pod_name) ({__name__=~''gpunode_gpu_(job|pod)_info'', %s})"
        $gpu | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }} Used by {{
        with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace }}/{{
        .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/alerts.md#gpunodelicenseexpiring
      summary: A vGPU license is about to expire.
- name: gpunode-rdma-flaps
  interval: 1m
  rules:
  - alert: GPUNodePortFlapping
    expr: |
      (label_join((
        max without (netdev) (increase(gpunode_rdma_port_link_downed_total[30m]) > 0 or (increase(gpunode_rdma_port_carrier_losses_total[30m]) > 0 and stddev_over_time(gpunode_rdma_port_carrier_losses_total[30m]) > 0))
        > 3 - 0.5
        unless on (job, instance) abs(time() - gpunode_boot_timestamp_seconds) < 40 * 60
      ) or (
        max without (netdev) (increase(gpunode_rdma_port_link_downed_total[5m]) > 0 or (increase(gpunode_rdma_port_carrier_losses_total[5m]) > 0 and stddev_over_time(gpunode_rdma_port_carrier_losses_total[5m]) > 0))
        > 3 - 0.5
        unless on (job, instance) abs(time() - gpunode_boot_timestamp_seconds) < 15 * 60
      ), "device", "/", "device", "port"))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 1m
    labels:
      action: check_cable
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: {{ $labels.device }} has lost its link
        {{ printf "%.0f" $value }} times within 30 minutes. Action: check_cable. Reseat
        or replace the cable and its modules. {{- $node := printf "job=%q, instance=%q"
        $labels.job $labels.instance }} {{- $card := printf "%s, device=%q" $node
        (reReplaceAll "/[0-9]+$" "" $labels.device) }} {{- range printf "topk(1, last_over_time(gpunode_part_info{%s}[20m])
        and on (pci_address) last_over_time(gpunode_rdma_device_info{%s}[20m]))" $node
        $card | query }} Part: NIC {{ .Labels.pci_address }} {{- with .Labels.slot
        }}, slot {{ . }}{{ end }}{{ with .Labels.serial }}, serial {{ . }}{{ end }}.
        {{- end }} {{- $port := printf "job=%q, instance=%q, device=%q, port=%q" $labels.job
        $labels.instance (reReplaceAll "/[0-9]+$" "" $labels.device) (reReplaceAll
        ".*/" "" $labels.device) }} {{- range printf "gpunode_rdma_port_far_end_info{%s}"
        $port | query }} Cabled to {{ or .Labels.switch .Labels.switch_guid }} port
        {{ .Labels.switch_port }}. {{- end }} {{- range printf "group by (hpc_job,
        pod_namespace, pod_name) ({__name__=~''gpunode_gpu_(job|pod)_info'', %s} and
        on (pci_address) gpunode_gpu_nic_path_info{%s})" $node $card | query | sortByLabel
        "pod_name" | sortByLabel "hpc_job" }} Used by {{ with .Labels.hpc_job }}job
        {{ . }}{{ else }}pod {{ .Labels.pod_namespace }}/{{ .Labels.pod_name }}{{
        end }}. {{- end }}'
      runbook_url: docs/alerts.md#gpunodeportflapping
      summary: An RDMA port keeps losing its link.
- name: gpunode-rdma-trends
  interval: 2m
  rules:
  - alert: GPUNodePortSymbolErrors
    expr: |
      (label_join(60 * rate(gpunode_rdma_port_symbol_errors_total[5m]) > 2, "device", "/", "device", "port"))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    labels:
      action: check_cable
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: {{ $labels.device }} sees {{ printf "%.0f"
        $value }} symbol errors a minute. Action: check_cable. Clean or replace the
        cable and its modules. {{- $node := printf "job=%q, instance=%q" $labels.job
        $labels.instance }} {{- $card := printf "%s, device=%q" $node (reReplaceAll
        "/[0-9]+$" "" $labels.device) }} {{- range printf "topk(1, last_over_time(gpunode_part_info{%s}[20m])
        and on (pci_address) last_over_time(gpunode_rdma_device_info{%s}[20m]))" $node
        $card | query }} Part: NIC {{ .Labels.pci_address }} {{- with .Labels.slot
        }}, slot {{ . }}{{ end }}{{ with .Labels.serial }}, serial {{ . }}{{ end }}.
        {{- end }} {{- $port := printf "job=%q, instance=%q, device=%q, port=%q" $labels.job
        $labels.instance (reReplaceAll "/[0-9]+$" "" $labels.device) (reReplaceAll
        ".*/" "" $labels.device) }} {{- range printf "gpunode_rdma_port_far_end_info{%s}"
        $port | query }} Cabled to {{ or .Labels.switch .Labels.switch_guid }} port
        {{ .Labels.switch_port }}. {{- end }} {{- range printf "group by (hpc_job,
        pod_namespace, pod_name) ({__name__=~''gpunode_gpu_(job|pod)_info'', %s} and
        on (pci_address) gpunode_gpu_nic_path_info{%s})" $node $card | query | sortByLabel
        "pod_name" | sortByLabel "hpc_job" }} Used by {{ with .Labels.hpc_job }}job
        {{ . }}{{ else }}pod {{ .Labels.pod_namespace }}/{{ .Labels.pod_name }}{{
        end }}. {{- end }}'
      runbook_url: docs/alerts.md#gpunodeportsymbolerrors
      summary: An RDMA port keeps seeing errors on the wire.
  - alert: GPUNodePortRetries
    expr: |
      (label_join(
        rate(gpunode_rdma_port_retries_total[5m]) > 10
        or rate(gpunode_rdma_port_efa_resends_total[5m]) > 1000
        or rate(gpunode_rdma_port_efa_timeouts_total[5m]) > 100,
        "device", "/", "device", "port"
      ))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    labels:
      action: check_fabric
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: {{ $labels.device }} retries {{ printf
        "%.0f" $value }} times a second. Action: check_fabric. If it is one port,
        check its cable and switch port; if many, a switch. {{- $node := printf "job=%q,
        instance=%q" $labels.job $labels.instance }} {{- $card := printf "%s, device=%q"
        $node (reReplaceAll "/[0-9]+$" "" $labels.device) }} {{- range printf "topk(1,
        last_over_time(gpunode_part_info{%s}[20m]) and on (pci_address) last_over_time(gpunode_rdma_device_info{%s}[20m]))"
        $node $card | query }} Part: NIC {{ .Labels.pci_address }} {{- with .Labels.slot
        }}, slot {{ . }}{{ end }}{{ with .Labels.serial }}, serial {{ . }}{{ end }}.
        {{- end }} {{- $port := printf "job=%q, instance=%q, device=%q, port=%q" $labels.job
        $labels.instance (reReplaceAll "/[0-9]+$" "" $labels.device) (reReplaceAll
        ".*/" "" $labels.device) }} {{- range printf "gpunode_rdma_port_far_end_info{%s}"
        $port | query }} Cabled to {{ or .Labels.switch .Labels.switch_guid }} port
        {{ .Labels.switch_port }}. {{- end }} {{- range printf "group by (hpc_job,
        pod_namespace, pod_name) ({__name__=~''gpunode_gpu_(job|pod)_info'', %s} and
        on (pci_address) gpunode_gpu_nic_path_info{%s})" $node $card | query | sortByLabel
        "pod_name" | sortByLabel "hpc_job" }} Used by {{ with .Labels.hpc_job }}job
        {{ . }}{{ else }}pod {{ .Labels.pod_namespace }}/{{ .Labels.pod_name }}{{
        end }}. {{- end }}'
      runbook_url: docs/alerts.md#gpunodeportretries
      summary: An RDMA port keeps resending.
  - alert: GPUNodePortCongested
    expr: |
      (label_join(
        (rate(gpunode_rdma_port_transmit_packets_total[5m]) > 1000) < max without (counter) (
          (rate(gpunode_rdma_port_transmit_wait_ticks_total[5m]) > 0) / 10
          or label_replace((rate(gpunode_rdma_port_congestion_notices_total[5m]) > 0) / 0.01, "counter", "notices", "", "")
          or label_replace(Inf + (
            rate(gpunode_rdma_port_transmit_discards_total[5m]) > 1
            or last_over_time(port:gpunode_rdma_port_transmit_wait_ticks:filled5m[1h])
              and ignoring (counter) gpunode_rdma_port_counter_saturated{counter="port_xmit_wait"} == 1
          ), "counter", "enough", "", "")
        ),
        "device", "/", "device", "port"
      ))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    labels:
      action: check_fabric
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: {{ $labels.device }} waits, is told to
        slow down, or discards packets. Action: check_fabric. Look for a slow link
        or receiver on the way. {{- $node := printf "job=%q, instance=%q" $labels.job
        $labels.instance }} {{- $card := printf "%s, device=%q" $node (reReplaceAll
        "/[0-9]+$" "" $labels.device) }} {{- range printf "topk(1, last_over_time(gpunode_part_info{%s}[20m])
        and on (pci_address) last_over_time(gpunode_rdma_device_info{%s}[20m]))" $node
        $card | query }} Part: NIC {{ .Labels.pci_address }} {{- with .Labels.slot
        }}, slot {{ . }}{{ end }}{{ with .Labels.serial }}, serial {{ . }}{{ end }}.
        {{- end }} {{- $port := printf "job=%q, instance=%q, device=%q, port=%q" $labels.job
        $labels.instance (reReplaceAll "/[0-9]+$" "" $labels.device) (reReplaceAll
        ".*/" "" $labels.device) }} {{- range printf "gpunode_rdma_port_far_end_info{%s}"
        $port | query }} Cabled to {{ or .Labels.switch .Labels.switch_guid }} port
        {{ .Labels.switch_port }}. {{- end }} {{- range printf "group by (hpc_job,
        pod_namespace, pod_name) ({__name__=~''gpunode_gpu_(job|pod)_info'', %s} and
        on (pci_address) gpunode_gpu_nic_path_info{%s})" $node $card | query | sortByLabel
        "pod_name" | sortByLabel "hpc_job" }} Used by {{ with .Labels.hpc_job }}job
        {{ . }}{{ else }}pod {{ .Labels.pod_namespace }}/{{ .Labels.pod_name }}{{
        end }}. {{- end }} {{- if printf "gpunode_rdma_port_counter_saturated{%s,
        counter=''port_xmit_wait''} == 1" $card | query }} Its count of waiting is
        full, so clear it with `perfquery -R` to see whether that goes on. {{- end
        }}'
      runbook_url: docs/alerts.md#gpunodeportcongested
      summary: Congestion keeps slowing an RDMA port down.
- name: gpunode-rdma-counters
  interval: 4m
  rules:
  - record: port:gpunode_rdma_port_transmit_wait_ticks:filled5m
    expr: |
      (rate(gpunode_rdma_port_transmit_wait_ticks_total[5m]) > 1e9 / 300 and ignoring (counter) gpunode_rdma_port_counter_saturated{counter="port_xmit_wait"} == 1)
      > 10 * rate(gpunode_rdma_port_transmit_packets_total[5m]) * (changes(gpunode_rdma_port_transmit_wait_ticks_total[5m]) - 1)
      / on (job, instance) group_left () max by (job, instance) (count_over_time(gpunode_scrape_collector_success{collector="rdma"}[5m]))
- name: gpunode-workloads
  interval: 2m
  rules:
  - record: instance:gpunode_rdma_port_netdev_transmit_bytes:rate5m
    expr: sum without (device, port) (rate(gpunode_rdma_port_netdev_transmit_bytes_total[5m]))
  - alert: GPUNodeTCPFallback
    expr: |
      (instance:gpunode_rdma_port_netdev_transmit_bytes:rate5m > 100 * 1e6
      and sum without (device, port) (rate(gpunode_rdma_port_transmit_bytes_total[5m])) - (
        sum without (device, port) (
          rate(gpunode_rdma_port_netdev_transmit_bytes_total[5m]) > 0
          and on (job, instance, device, port) gpunode_rdma_port_info{link_layer="InfiniBand"}
        )
        or 0 * instance:gpunode_rdma_port_netdev_transmit_bytes:rate5m
      ) < 0.1 * instance:gpunode_rdma_port_netdev_transmit_bytes:rate5m
      and on (job, instance) avg_over_time(gpunode_gpu_utilization_ratio[5m]) > 0.5)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    labels:
      action: fix_config
      severity: info
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: GPUs are busy and the RDMA NICs send {{
        humanize $value }}B/s of TCP, with RDMA idle. Action: fix_config of the job.'
      runbook_url: docs/alerts.md#gpunodetcpfallback
      summary: A job seems to use TCP where it could use RDMA.
  - alert: GPUNodeOwnedGPUIdle
    expr: |
      (max_over_time(gpunode_gpu_utilization_ratio[2m]) < 0.05
      and on (job, instance, pci_address) (gpunode_gpu_pod_info or gpunode_gpu_job_info)
      or max_over_time(gpunode_gpu_mig_sm_active_ratio[2m]) < 0.01
      and on (job, instance, pci_address, gpu_instance) (gpunode_gpu_pod_info or gpunode_gpu_job_info))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 30m
    labels:
      action: investigate
      device: '{{ $labels.pci_address }}'
      severity: info
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: {{ $labels.pci_address }}{{ with $labels.gpu_instance
        }} (instance {{ . }}){{ end }} has been idle for 30 minutes. Action: investigate.
        Ask the owner whether it hangs or can give the GPU back. {{- $gpu := printf
        "job=%q, instance=%q, pci_address=%q" $labels.job $labels.instance $labels.pci_address
        }} {{- range printf "topk(1, last_over_time(gpunode_part_info{%s}[20m]))"
        $gpu | query }} Part: {{ toUpper .Labels.kind }} {{- range printf "topk(1,
        last_over_time(gpunode_gpu_info{%s}[20m]))" $gpu | query }} {{ .Labels.gpu
        }}{{ end }} {{- with .Labels.slot }}, slot {{ . }}{{ end }}{{ with .Labels.serial
        }}, serial {{ . }}{{ end }}. {{- end }} {{- range printf "group by (hpc_job,
        pod_namespace, pod_name) ({__name__=~''gpunode_gpu_(job|pod)_info'', %s, gpu_instance=%q})"
        $gpu $labels.gpu_instance | query | sortByLabel "pod_name" | sortByLabel "hpc_job"
        }} Used by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/alerts.md#gpunodeownedgpuidle
      summary: A GPU is allocated and does nothing.
