# gpu_node_exporter rules writes this file. Its source, with comments, is alerts/templates/fleet.rules.tmpl.
groups:
- name: gpunode-fleet-nvlinks
  interval: 4m
  rules:
  - record: gpu:gpunode_gpu_nvlink_up:sum
    expr: |
      (sum without (link) (gpunode_gpu_nvlink_up) unless on (job, instance, pci_address) gpunode_gpu_mig_enabled{mode="current"} == 1)
      * on (job, instance, pci_address) group_left (model, virtualization) topk by (job, instance, pci_address) (1, gpunode_gpu_info)
- name: gpunode-fleet-counts
  interval: 2m
  rules:
  - record: instance_model:gpunode_gpu_info:count
    expr: count by (job, instance, model, virtualization) (gpunode_gpu_info)
  - record: instance_kind:gpunode_parts:even
    expr: |
      2 * ceil(((max by (job, instance) (gpunode_gpus_present) or count by (job, instance) (gpunode_gpu_info)) > 1) / 2) or (max by (job, instance) (gpunode_gpus_present) or count by (job, instance) (gpunode_gpu_info))
    labels:
      kind: gpu
  - record: instance_kind:gpunode_parts:even
    expr: |
      2 * ceil((count by (job, instance) (gpunode_pci_placement_info{kind="nic"}) > 1) / 2) or count by (job, instance) (gpunode_pci_placement_info{kind="nic"})
      or 0 * count by (job, instance) (gpunode_gpu_info)
    labels:
      kind: nic
  - record: instance_build:gpunode_node:info
    expr: "group by (job, instance, build) (label_join(\n  count_values by (job, instance)
      (\"gpus\", \n    instance_kind:gpunode_parts:even{kind=\"gpu\"} and on (job,
      instance) (\n      count_values by (job, instance) (\"parts\", instance_kind:gpunode_parts:even{kind=\"gpu\"})\n
      \     and on (job, parts) count_values by (job) (\"parts\", instance_kind:gpunode_parts:even{kind=\"gpu\"})
      >= 3\n    )\n    or on (job, instance) 2 ^ ceil(log2(instance_kind:gpunode_parts:even{kind=\"gpu\"}
      > 0))\n    or on (job, instance) instance_kind:gpunode_parts:even{kind=\"gpu\"}\n
      \ )\n  * on (job, instance) group_left (cards)\n  count_values by (job, instance)
      (\"cards\", \n    instance_kind:gpunode_parts:even{kind=\"nic\"} and on (job,
      instance) (\n      count_values by (job, instance) (\"parts\", instance_kind:gpunode_parts:even{kind=\"nic\"})\n
      \     and on (job, parts) count_values by (job) (\"parts\", instance_kind:gpunode_parts:even{kind=\"nic\"})
      >= 3\n    )\n    or on (job, instance) 2 ^ ceil(log2(instance_kind:gpunode_parts:even{kind=\"nic\"}
      > 0))\n    or on (job, instance) instance_kind:gpunode_parts:even{kind=\"nic\"}\n
      \ ),\n  \"build\", \"+\", \"gpus\", \"cards\"\n))\n"
  - record: instance:gpunode_gpus_present:with_model
    expr: |
      gpunode_gpus_present
      * on (job, instance) group_left (model, virtualization) topk by (job, instance) (1, instance_model:gpunode_gpu_info:count) ^ 0
  - record: instance:gpunode_rdma_port_active:sum
    expr: |
      (
        sum without (device, port, state) (gpunode_rdma_port_state{state=~"active|active_defer"})
        or 0 * sum without (collector) (gpunode_scrape_collector_success{collector="rdma"})
      )
      * on (job, instance) group_left (model, virtualization) topk by (job, instance) (1, instance_model:gpunode_gpu_info:count) ^ 0
      unless on (job, instance) gpunode_scrape_collector_success{collector="rdma"} == 0
  - record: instance_build:gpunode_gpus_present:with_model
    expr: instance:gpunode_gpus_present:with_model * on (job, instance) group_left
      (build) instance_build:gpunode_node:info
  - record: gpu_build:gpunode_gpu_nvlink_up:sum
    expr: gpu:gpunode_gpu_nvlink_up:sum * on (job, instance) group_left (build) instance_build:gpunode_node:info
  - record: instance_build:gpunode_rdma_port_active:sum
    expr: instance:gpunode_rdma_port_active:sum * on (job, instance) group_left (build)
      instance_build:gpunode_node:info
  - alert: GPUNodeFewerGPUs
    expr: |
      (max without (build) (instance_build:gpunode_gpus_present:with_model < on (model, virtualization, job, cluster, build) group_left () quantile by (model, virtualization, job, cluster, build) (0.5, instance_build:gpunode_gpus_present:with_model))
      unless on (job, instance) gpunode_finding{check=~"gpu_off_bus|gpu_missing"})
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    labels:
      action: power_cycle
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: {{ $value }} GPUs are on the bus, fewer
        than on most {{ $labels.model }} nodes. Action: power_cycle. Power the node
        off and on, then reseat the missing GPU.'
      runbook_url: docs/alerts.md#gpunodefewergpus
      summary: A node has fewer GPUs than comparable nodes.
  - alert: GPUNodeFewerNVLinks
    expr: |
      (max without (build) (gpu_build:gpunode_gpu_nvlink_up:sum < on (model, virtualization, job, cluster, build) group_left () quantile by (model, virtualization, job, cluster, build) (0.5, gpu_build:gpunode_gpu_nvlink_up:sum))
      unless on (job, instance, pci_address) gpunode_finding{check=~"nvlink_down|xid"}
      unless on (job, instance) gpunode_finding{check=~"gpu_(off_bus|missing|unresponsive)|fabric_.+|sxid", severity!="advice"})
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    labels:
      action: reset_gpu
      device: '{{ $labels.pci_address }}'
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: {{ $labels.pci_address }} has {{ $value
        }} NVLinks up, fewer than most {{ $labels.model }} GPUs. Action: reset_gpu.
        Drain and reset the GPU, and check the fabric manager or the bridge. {{- $gpu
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
      runbook_url: docs/alerts.md#gpunodefewernvlinks
      summary: A GPU has fewer NVLinks than comparable GPUs.
  - alert: GPUNodeFewerPorts
    expr: |
      (max without (build) (instance_build:gpunode_rdma_port_active:sum < on (model, virtualization, job, cluster, build) group_left () quantile by (model, virtualization, job, cluster, build) (0.5, instance_build:gpunode_rdma_port_active:sum))
      unless on (job, instance) gpunode_finding{check=~"rdma_port_down|rdma_port_no_sm|rdma_driver_missing|nic_health|nic_module_error"})
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    labels:
      action: check_cable
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: {{ $value }} RDMA ports are active, fewer
        than on most {{ $labels.model }} nodes. Action: check_cable. Compare `ibstat`
        with a neighbor''s, and check the missing port''s cable.'
      runbook_url: docs/alerts.md#gpunodefewerports
      summary: A node has fewer active RDMA ports than comparable nodes.
- name: gpunode-fleet-outliers
  interval: 2m
  rules:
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
      (avg_over_time(gpunode_gpu_clock_hertz{clock="sm"}[5m]) and ignoring (clock) avg_over_time(gpunode_gpu_utilization_ratio[5m]) >= 0.5)
      * on (job, instance, pci_address) group_left (model, virtualization, load)
      topk by (job, instance, pci_address) (1, gpu_load:gpunode_gpu_info:group)
  - record: gpu_build:gpunode_gpu_temperature_celsius:avg5m
    expr: gpu_load:gpunode_gpu_temperature_celsius:avg5m * on (job, instance) group_left
      (build) instance_build:gpunode_node:info
  - record: gpu_build:gpunode_gpu_clock_hertz:busy_avg5m
    expr: |
      (gpu_load:gpunode_gpu_clock_hertz:busy_avg5m and on (job, instance, pci_address) avg_over_time(gpunode_gpu_utilization_ratio[5m]) >= 0.9)
      * on (job, instance) group_left (build) instance_build:gpunode_node:info
  - alert: GPUNodeHotterThanPeers
    expr: |
      (max without (build, load) (
        gpu_build:gpunode_gpu_temperature_celsius:avg5m
        - on (model, virtualization, job, cluster, build, load) group_left ()
        quantile by (model, virtualization, job, cluster, build, load) (0.5, gpu_build:gpunode_gpu_temperature_celsius:avg5m)
      ) > 15
      unless on (job, instance, pci_address) avg_over_time(gpunode_gpu_slowdown_margin_celsius[5m]) > 15)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 30m
    labels:
      action: check_cooling
      device: '{{ $labels.pci_address }}'
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: {{ $labels.pci_address }} is {{ printf
        "%.0f" $value }} °C hotter than most {{ $labels.model }} GPUs at similar power.
        Action: check_cooling. Check the airflow, then the heat sink or cold plate.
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
      runbook_url: docs/alerts.md#gpunodehotterthanpeers
      summary: A GPU is much hotter than its peers at similar power.
  - alert: GPUNodeSlowerThanPeers
    expr: |
      (min without (build, load, clock) (
        gpu_build:gpunode_gpu_clock_hertz:busy_avg5m
        / on (model, virtualization, job, cluster, build) group_left ()
        quantile by (model, virtualization, job, cluster, build) (0.5, gpu_build:gpunode_gpu_clock_hertz:busy_avg5m) < 0.85
        unless
        gpu_build:gpunode_gpu_clock_hertz:busy_avg5m{load="9"}
        / on (model, virtualization, job, cluster, build) group_left ()
        (
          quantile by (model, virtualization, job, cluster, build) (0.5, gpu_build:gpunode_gpu_clock_hertz:busy_avg5m{load="9"})
          and count by (model, virtualization, job, cluster, build) (gpu_build:gpunode_gpu_clock_hertz:busy_avg5m{load="9"}) > 1
        ) >= 0.85
      ))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 30m
    labels:
      action: investigate
      device: '{{ $labels.pci_address }}'
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: {{ $labels.pci_address }} runs at {{ humanizePercentage
        $value }} of the clock of most busy {{ $labels.model }} GPUs. Action: investigate
        its clock and power settings. {{- $gpu := printf "job=%q, instance=%q, pci_address=%q"
        $labels.job $labels.instance $labels.pci_address }} {{- range printf "topk(1,
        last_over_time(gpunode_part_info{%s}[20m]))" $gpu | query }} Part: {{ toUpper
        .Labels.kind }} {{- range printf "topk(1, last_over_time(gpunode_gpu_info{%s}[20m]))"
        $gpu | query }} {{ .Labels.gpu }}{{ end }} {{- with .Labels.slot }}, slot
        {{ . }}{{ end }}{{ with .Labels.serial }}, serial {{ . }}{{ end }}. {{- end
        }} {{- range printf "group by (hpc_job, pod_namespace, pod_name) ({__name__=~''gpunode_gpu_(job|pod)_info'',
        %s})" $gpu | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }} Used
        by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/alerts.md#gpunodeslowerthanpeers
      summary: A busy GPU is much slower than its busy peers.
- name: gpunode-fleet-versions
  interval: 2m
  rules:
  - record: instance_version:gpunode_gpu_info:count
    expr: count without (gpu, UUID, pci_address, serial, minor_number, cuda_version)
      (gpunode_gpu_info) * on (job, instance) group_left (build) instance_build:gpunode_node:info
  - record: peer_version:gpunode_devices:count
    expr: |
      sum by (model, virtualization, job, cluster, build, version) (label_join(instance_version:gpunode_gpu_info:count{driver_version!=""}, "version", "", "driver_version"))
    labels:
      component: driver
  - record: peer_version:gpunode_devices:count
    expr: |
      sum by (model, virtualization, job, cluster, build, version) (label_join(instance_version:gpunode_gpu_info:count{vbios_version!=""}, "version", "", "vbios_version"))
    labels:
      component: VBIOS
  - record: peer_version:gpunode_devices:count
    expr: |
      sum by (model, virtualization, job, cluster, build, component, version) (label_replace(
        label_join(
          count without (device, pci_address, node_guid, model) (gpunode_rdma_device_info{board_id!="", firmware_version!=""})
          * on (job, instance) group_left (model, virtualization, build) topk by (job, instance) (1, instance_version:gpunode_gpu_info:count) ^ 0,
          "version", "", "firmware_version"
        ),
        "component", "$1 firmware", "board_id", "(.+)"
      ))
  - record: model_version:gpunode_devices:count
    expr: sum by (job, model, virtualization, component, version) (peer_version:gpunode_devices:count)
  - alert: GPUNodeVersionsDiffer
    expr: |
      (max by (model, virtualization, job, cluster, build) (count by (model, virtualization, job, cluster, build, component) (group by (model, virtualization, job, cluster, build, component, version) (peer_version:gpunode_devices:count))) > 1)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 1h
    labels:
      action: update_firmware
      severity: info
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-fleet
      description: 'The {{ $labels.model }} nodes{{ with $labels.job }} of {{ . }}{{
        end }} differ. {{- $versions := printf "sum by (component, version) (peer_version:gpunode_devices:count{model=%q,
        virtualization=%q, job=%q, cluster=%q, build=%q})" $labels.model $labels.virtualization
        $labels.job $labels.cluster $labels.build }} {{- range printf "%s and on (component)
        count by (component) (%s) > 1" $versions $versions | query | sortByLabel "version"
        | sortByLabel "component" }} Devices with {{ .Labels.component }} {{ .Labels.version
        }}: {{ .Value }}. {{- end }} Action: update_firmware or the driver.'
      runbook_url: docs/alerts.md#gpunodeversionsdiffer
      summary: Comparable nodes run different driver or firmware versions.
