# What only other nodes can show. Like nodes share a job, a GPU model and a virtualization mode.
# topk keeps each join one-to-one while an old and a new series overlap, as after an upgrade.
# "^ 0" turns a count into 1, for a join that is only after the labels.
groups:
  - name: gpunode-fleet-counts
    interval: 2m
    rules:
      - record: instance_model:gpunode_gpu_info:count
        expr: count by (job, instance, model, virtualization) (gpunode_gpu_info)

      - record: instance:gpunode_gpus_present:with_model
        expr: |
          gpunode_gpus_present
          * on (job, instance) group_left (model, virtualization) topk by (job, instance) (1, instance_model:gpunode_gpu_info:count) ^ 0

      # MIG takes a GPU's links down.
      - record: gpu:gpunode_gpu_nvlink_up:sum
        expr: |
          (sum without (link) (gpunode_gpu_nvlink_up) unless on (job, instance, pci_address) gpunode_gpu_mig_enabled{mode="current"} == 1)
          * on (job, instance, pci_address) group_left (model, virtualization) topk by (job, instance, pci_address) (1, gpunode_gpu_info)

      # A node with no RDMA device has no active port. One whose devices cannot all be read is left out.
      - record: instance:gpunode_rdma_port_active:sum
        expr: |
          (
            sum without (device, port, state) (gpunode_rdma_port_state{state=~"active|active_defer"})
            or 0 * sum without (collector) (gpunode_scrape_collector_success{collector="rdma"})
          )
          * on (job, instance) group_left (model, virtualization) topk by (job, instance) (1, instance_model:gpunode_gpu_info:count) ^ 0
          unless on (job, instance) gpunode_scrape_collector_success{collector="rdma"} == 0

      # These three are for what a node cannot know, so each gives way to the node's own finding.
      - alert: GPUNodeFewerGPUs
        expr: |
          instance:gpunode_gpus_present:with_model
          < on (job, model, virtualization) group_left ()
          quantile by (job, model, virtualization) (0.5, instance:gpunode_gpus_present:with_model)
          unless on (job, instance) gpunode_finding{check=~"gpu_off_bus|gpu_missing"}
        for: 15m
        labels:
          severity: warning
          action: power_cycle
        annotations:
          summary: A node has fewer GPUs than like nodes.
          description: >-
            {{ $labels.instance }}: {{ $value }} GPUs are on the bus, fewer than on most {{ $labels.model }} nodes.
            Action: power_cycle.
          runbook_url: docs/alerts.md#gpunodefewergpus

      - alert: GPUNodeFewerNVLinks
        expr: |
          gpu:gpunode_gpu_nvlink_up:sum
          < on (job, model, virtualization) group_left ()
          quantile by (job, model, virtualization) (0.5, gpu:gpunode_gpu_nvlink_up:sum)
          unless on (job, instance, pci_address) gpunode_finding{check=~"nvlink_down|xid"}
          unless on (job, instance) gpunode_finding{check=~"gpu_(off_bus|missing|unresponsive)|fabric_.+|sxid"}
        for: 15m
        labels:
          severity: warning
          device: "{{ $labels.pci_address }}"
          action: reset_gpu
        annotations:
          summary: A GPU has fewer NVLinks than like GPUs.
          description: >-
            {{ $labels.instance }}: {{ $labels.pci_address }} has {{ $value }} NVLinks up, fewer than most {{ $labels.model }} GPUs.
            Action: reset_gpu.
          runbook_url: docs/alerts.md#gpunodefewernvlinks

      - alert: GPUNodeFewerPorts
        expr: |
          instance:gpunode_rdma_port_active:sum
          < on (job, model, virtualization) group_left ()
          quantile by (job, model, virtualization) (0.5, instance:gpunode_rdma_port_active:sum)
          unless on (job, instance) gpunode_finding{check=~"rdma_port_down|rdma_port_no_sm|rdma_driver_missing|nic_health|nic_module_error"}
        for: 15m
        labels:
          severity: warning
          action: check_cable
        annotations:
          summary: A node has fewer active RDMA ports than like nodes.
          description: >-
            {{ $labels.instance }}: {{ $value }} RDMA ports are active, fewer than on most {{ $labels.model }} nodes.
            Action: check_cable.
          runbook_url: docs/alerts.md#gpunodefewerports

  - name: gpunode-fleet-outliers
    interval: 2m
    rules:
      # load is the power drawn, in tenths of the limit: "0" to "9".
      - record: gpu_load:gpunode_gpu_info:group
        expr: |
          count_values by (job, instance, pci_address, model, virtualization) ("load",
            clamp_max(floor(10 * avg_over_time(gpunode_gpu_power_watts[5m]) / gpunode_gpu_power_limit_watts), 9)
            * on (job, instance, pci_address) group_left (model, virtualization) topk by (job, instance, pci_address) (1, gpunode_gpu_info)
          ) ^ 0

      - record: gpu_load:gpunode_gpu_temperature_celsius:avg5m
        expr: |
          avg_over_time(gpunode_gpu_temperature_celsius[5m])
          * on (job, instance, pci_address) group_left (model, virtualization, load)
          topk by (job, instance, pci_address) (1, gpu_load:gpunode_gpu_info:group)

      - record: gpu_load:gpunode_gpu_clock_hertz:busy_avg5m
        expr: |
          (avg_over_time(gpunode_gpu_clock_hertz{clock="sm"}[5m]) and ignoring (clock) avg_over_time(gpunode_gpu_utilization_ratio[5m]) >= 0.9)
          * on (job, instance, pci_address) group_left (model, virtualization, load)
          topk by (job, instance, pci_address) (1, gpu_load:gpunode_gpu_info:group)

      # load is dropped, so that a change of load does not start the wait again.
      - alert: GPUNodeHotterThanPeers
        expr: |
          max without (load) (
            gpu_load:gpunode_gpu_temperature_celsius:avg5m
            - on (job, model, virtualization, load) group_left ()
            quantile by (job, model, virtualization, load) (0.5, gpu_load:gpunode_gpu_temperature_celsius:avg5m)
          ) > 15
        for: 30m
        labels:
          severity: warning
          device: "{{ $labels.pci_address }}"
          action: check_cooling
        annotations:
          summary: A GPU is much hotter than its peers at like power.
          description: >-
            {{ $labels.instance }}: {{ $labels.pci_address }} is {{ printf "%.0f" $value }} °C hotter than most {{ $labels.model }} GPUs at like power.
            Action: check_cooling.
          runbook_url: docs/alerts.md#gpunodehotterthanpeers

      # Heavy work lowers the clock, so a GPU at its power limit must also be slower than the others at theirs.
      - alert: GPUNodeSlowerThanPeers
        expr: |
          min without (load, clock) (
            gpu_load:gpunode_gpu_clock_hertz:busy_avg5m
            / on (job, model, virtualization) group_left ()
            quantile by (job, model, virtualization) (0.5, gpu_load:gpunode_gpu_clock_hertz:busy_avg5m) < 0.85
            unless
            gpu_load:gpunode_gpu_clock_hertz:busy_avg5m{load="9"}
            / on (job, model, virtualization) group_left ()
            (
              quantile by (job, model, virtualization) (0.5, gpu_load:gpunode_gpu_clock_hertz:busy_avg5m{load="9"})
              and count by (job, model, virtualization) (gpu_load:gpunode_gpu_clock_hertz:busy_avg5m{load="9"}) > 1
            ) >= 0.85
          )
        for: 30m
        labels:
          severity: warning
          device: "{{ $labels.pci_address }}"
          action: investigate
        annotations:
          summary: A busy GPU is much slower than its busy peers.
          description: >-
            {{ $labels.instance }}: {{ $labels.pci_address }} runs at {{ humanizePercentage $value }} of the clock of most busy {{ $labels.model }} GPUs.
            Action: investigate its clock and power settings.
          runbook_url: docs/alerts.md#gpunodeslowerthanpeers

  - name: gpunode-fleet-versions
    interval: 2m
    rules:
      - record: model_version:gpunode_devices:count
        expr: |
          count by (job, model, virtualization, version) (label_join(gpunode_gpu_info{driver_version!=""}, "version", "", "driver_version"))
        labels:
          component: driver

      - record: model_version:gpunode_devices:count
        expr: |
          count by (job, model, virtualization, version) (label_join(gpunode_gpu_info{vbios_version!=""}, "version", "", "vbios_version"))
        labels:
          component: VBIOS

      # NIC firmware is comparable only within a board. model becomes that of the node's GPUs.
      - record: model_version:gpunode_devices:count
        expr: |
          sum by (job, model, virtualization, component, version) (
            count by (job, instance, component, version) (label_replace(
              label_join(gpunode_rdma_device_info{board_id!="", firmware_version!=""}, "version", "", "firmware_version"),
              "component", "$1 firmware", "board_id", "(.+)"
            ))
            * on (job, instance) group_left (model, virtualization)
            topk by (job, instance) (1, count by (job, instance, model, virtualization) (gpunode_gpu_info)) ^ 0
          )

      - alert: GPUNodeVersionsDiffer
        expr: max by (job, model, virtualization) (count without (version) (model_version:gpunode_devices:count)) > 1
        for: 1h
        labels:
          severity: info
          action: update_firmware
        annotations:
          summary: Like nodes run different driver or firmware versions.
          description: >-
            The {{ $labels.model }} nodes of {{ $labels.job }} differ.
            {{- $versions := printf "model_version:gpunode_devices:count{job=%q, model=%q, virtualization=%q}" $labels.job $labels.model $labels.virtualization }}
            {{- range printf "%s and on (component) count by (component) (%s) > 1" $versions $versions | query | sortByLabel "version" | sortByLabel "component" }}
            Devices with {{ .Labels.component }} {{ .Labels.version }}: {{ .Value }}.
            {{- end }}
            Action: update_firmware or the driver.
          runbook_url: docs/alerts.md#gpunodeversionsdiffer
