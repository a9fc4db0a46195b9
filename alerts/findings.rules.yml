# gpu_node_exporter rules writes this file. Its source, with comments, is alerts/templates/findings.rules.tmpl.
groups:
- name: gpunode-findings
  interval: 10s
  rules:
  - record: device:gpunode_finding:held
    expr: |
      gpunode_finding{severity=~"critical|warning"} == 1
      or (
        device:gpunode_finding:held and on (job, instance) (up == 0 or instance:gpunode_listed_timestamp_seconds:last)
        unless on (job, instance) up == 1
      )
  - record: device:gpunode_finding_info:held
    expr: |
      (gpunode_finding_info or on (job, instance, check, device) device:gpunode_finding_info:held)
      and on (job, instance, check, device) (device:gpunode_finding:held or gpunode_finding{severity!="advice"})
  - record: device:gpunode_finding_advice_info:held
    expr: |
      (gpunode_finding_advice_info or on (job, instance, check, device) device:gpunode_finding_advice_info:held)
      and on (job, instance, check, device) (device:gpunode_finding:held or gpunode_finding{severity!="advice"})
  - record: device_owner:gpunode_finding_owner_info:held
    expr: |
      (gpunode_finding_owner_info or on (job, instance, check, device) device_owner:gpunode_finding_owner_info:held)
      and on (job, instance, check, device) (device:gpunode_finding:held or gpunode_finding{severity!="advice"})
  - record: instance:gpunode_maintenance_end_timestamp_seconds:held
    expr: |
      (gpunode_maintenance_end_timestamp_seconds or (instance:gpunode_maintenance_end_timestamp_seconds:held unless on (job, instance) up == 1)) > time()
  - record: instance:gpunode_uptime_seconds:booting
    expr: abs(time() - last_over_time(gpunode_boot_timestamp_seconds[10m])) < 600
  - record: device_rack:gpunode_finding:lately
    expr: |
      (gpunode_finding_rack_info unless on (job, instance, check, device) device:gpunode_finding:held offset 15m)
      and on (job, instance, check, device) device:gpunode_finding:held unless on (job, instance) instance:gpunode_uptime_seconds:booting unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
  - record: device_rack:gpunode_finding:together
    expr: |
      device_rack:gpunode_finding:lately and on (cluster_uuid) count by (cluster_uuid) (group by (cluster_uuid, job, instance) (
        device_rack:gpunode_finding:lately
        or gpunode_rack_info and on (job, instance) abs(time() - gpunode_gpu_xid_last_timestamp_seconds{xid="145"}) < 900
      )) >= 3
      or on (job, instance, check, device) (device_rack:gpunode_finding:together and on (job, instance, check, device) device:gpunode_finding:held)
  - alert: GPUNodeRackFault
    expr: |
      (count by (cluster, cluster_uuid) (group by (cluster, cluster_uuid, job, instance) (device_rack:gpunode_finding:together))
      and on (cluster_uuid) (device_rack:gpunode_finding:together and on (job, instance, check, device) device:gpunode_finding:held{severity="critical"}))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 1m
    labels:
      action: check_fabric
      severity: critical
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-fleet
      description: '{{- $together := printf "device_rack:gpunode_finding:together{cluster_uuid=%q}"
        $labels.cluster_uuid }} {{- $starts := printf "last_over_time(gpunode_finding_start_timestamp_seconds[1h])
        * on (job, instance, check, device) group_right () %s" $together }} {{- range
        printf "bottomk(1, %[1]s and on (job, instance, check, device) device_rack:gpunode_finding:together{role=''suspect''})
        or on () bottomk(1, %[1]s)" $starts | query }} {{- $finding := printf "job=%q,
        instance=%q, check=%q, device=%q" .Labels.job .Labels.instance .Labels.check
        .Labels.device }} {{- "First on " }}{{ .Labels.instance }}: {{- range printf
        "topk(1, device:gpunode_finding_info:held{%s})" $finding | query }} {{ .Labels.summary
        }}.{{ with .Labels.part }} Part: {{ . }}.{{ end }}{{ end }} {{- end }} Action:
        check_fabric. If every tray has lost the same links, check the rack''s switch
        trays. Otherwise start with that first node, whose fault the others may only
        have felt. Nodes: {{- range $i, $node := printf "group by (instance) (%s)"
        $together | query | sortByLabel "instance" }} {{- if lt $i 10 }} {{ $node.Labels.instance
        }}{{ else if eq $i 10 }} and more{{ end }} {{- end }}.'
      runbook_url: docs/alerts.md#gpunoderackfault
      summary: A fault of NVLink has hit several trays of one rack.
  - alert: GPUNodeRackFault
    expr: |
      (count by (cluster, cluster_uuid) (group by (cluster, cluster_uuid, job, instance) (device_rack:gpunode_finding:together))
      unless on (cluster_uuid) (device_rack:gpunode_finding:together and on (job, instance, check, device) device:gpunode_finding:held{severity="critical"}))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 5m
    labels:
      action: check_fabric
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-fleet
      description: '{{- $together := printf "device_rack:gpunode_finding:together{cluster_uuid=%q}"
        $labels.cluster_uuid }} {{- $starts := printf "last_over_time(gpunode_finding_start_timestamp_seconds[1h])
        * on (job, instance, check, device) group_right () %s" $together }} {{- range
        printf "bottomk(1, %[1]s and on (job, instance, check, device) device_rack:gpunode_finding:together{role=''suspect''})
        or on () bottomk(1, %[1]s)" $starts | query }} {{- $finding := printf "job=%q,
        instance=%q, check=%q, device=%q" .Labels.job .Labels.instance .Labels.check
        .Labels.device }} {{- "First on " }}{{ .Labels.instance }}: {{- range printf
        "topk(1, device:gpunode_finding_info:held{%s})" $finding | query }} {{ .Labels.summary
        }}.{{ with .Labels.part }} Part: {{ . }}.{{ end }}{{ end }} {{- end }} Action:
        check_fabric. If every tray has lost the same links, check the rack''s switch
        trays. Otherwise start with that first node, whose fault the others may only
        have felt. Nodes: {{- range $i, $node := printf "group by (instance) (%s)"
        $together | query | sortByLabel "instance" }} {{- if lt $i 10 }} {{ $node.Labels.instance
        }}{{ else if eq $i 10 }} and more{{ end }} {{- end }}.'
      runbook_url: docs/alerts.md#gpunoderackfault
      summary: A fault of NVLink has hit several trays of one rack.
  - alert: GPUNodeGPULost
    expr: |
      (device:gpunode_finding:held{severity="critical", check=~"gpu_off_bus|gpu_missing"})
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 0s
    labels:
      severity: critical
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $labels.instance
        }}: {{- range printf "topk(1, device:gpunode_finding_info:held{%s})" $finding
        | query }} {{ .Labels.summary }}. {{- if .Labels.part }} Part: {{ .Labels.part
        }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if $labels.device }}
        Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check }} on {{
        or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- range printf "topk(1, device:gpunode_finding_advice_info:held{%s})"
        $finding | query }} {{ .Labels.advice }}{{ end }} {{- range printf "group
        by (hpc_job, pod_namespace, pod_name) (device_owner:gpunode_finding_owner_info:held{%s})"
        $finding | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }} Used
        by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: A GPU is off the bus or missing.
  - alert: GPUNodeGPULost
    expr: |
      (device:gpunode_finding:held{severity="warning", check=~"gpu_off_bus|gpu_missing"})
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 0s
    labels:
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $labels.instance
        }}: {{- range printf "topk(1, device:gpunode_finding_info:held{%s})" $finding
        | query }} {{ .Labels.summary }}. {{- if .Labels.part }} Part: {{ .Labels.part
        }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if $labels.device }}
        Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check }} on {{
        or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- range printf "topk(1, device:gpunode_finding_advice_info:held{%s})"
        $finding | query }} {{ .Labels.advice }}{{ end }} {{- range printf "group
        by (hpc_job, pod_namespace, pod_name) (device_owner:gpunode_finding_owner_info:held{%s})"
        $finding | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }} Used
        by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: A GPU is off the bus or missing.
  - alert: GPUNodeDriverFault
    expr: |
      (device:gpunode_finding:held{severity="critical", check=~"gpu_bar_unassigned|gpu_firmware_missing|gpu_init_failed|gpu_driver_missing|gpu_driver_hung|gpu_unresponsive|driver_version_mismatch|gpu_uvm_fatal|confidential_no_persistence|rdma_driver_missing|rdma_verbs_missing|nic_driver_hung|gpu_reset_required|confidential_not_ready|vgpu_unlicensed|nic_probe_failed|persistence_mode_off|gpudirect_unavailable"} unless on (job, instance) instance:gpunode_uptime_seconds:booting)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 1m
    labels:
      severity: critical
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $labels.instance
        }}: {{- range printf "topk(1, device:gpunode_finding_info:held{%s})" $finding
        | query }} {{ .Labels.summary }}. {{- if .Labels.part }} Part: {{ .Labels.part
        }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if $labels.device }}
        Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check }} on {{
        or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- range printf "topk(1, device:gpunode_finding_advice_info:held{%s})"
        $finding | query }} {{ .Labels.advice }}{{ end }} {{- range printf "group
        by (hpc_job, pod_namespace, pod_name) (device_owner:gpunode_finding_owner_info:held{%s})"
        $finding | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }} Used
        by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: A GPU's or NIC's driver is not working.
  - alert: GPUNodeDriverFault
    expr: |
      (device:gpunode_finding:held{severity="warning", check=~"gpu_bar_unassigned|gpu_firmware_missing|gpu_init_failed|gpu_driver_missing|gpu_driver_hung|gpu_unresponsive|driver_version_mismatch|gpu_uvm_fatal|confidential_no_persistence|rdma_driver_missing|rdma_verbs_missing|nic_driver_hung|gpu_reset_required|confidential_not_ready|vgpu_unlicensed|nic_probe_failed|persistence_mode_off|gpudirect_unavailable"} unless on (job, instance) instance:gpunode_uptime_seconds:booting)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 5m
    labels:
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $labels.instance
        }}: {{- range printf "topk(1, device:gpunode_finding_info:held{%s})" $finding
        | query }} {{ .Labels.summary }}. {{- if .Labels.part }} Part: {{ .Labels.part
        }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if $labels.device }}
        Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check }} on {{
        or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- range printf "topk(1, device:gpunode_finding_advice_info:held{%s})"
        $finding | query }} {{ .Labels.advice }}{{ end }} {{- range printf "group
        by (hpc_job, pod_namespace, pod_name) (device_owner:gpunode_finding_owner_info:held{%s})"
        $finding | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }} Used
        by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: A GPU's or NIC's driver is not working.
  - alert: GPUNodeFabricFault
    expr: |
      (device:gpunode_finding:held{severity="critical", check=~"fabric_manager_down|fabric_failed|fabric_not_started|imex_down|nvlink_down|nvlink_error|fabric_degraded|nvlink_bit_errors"} unless on (job, instance) instance:gpunode_uptime_seconds:booting unless on (job, instance, check, device) device_rack:gpunode_finding:together)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 1m
    labels:
      severity: critical
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $labels.instance
        }}: {{- range printf "topk(1, device:gpunode_finding_info:held{%s})" $finding
        | query }} {{ .Labels.summary }}. {{- if .Labels.part }} Part: {{ .Labels.part
        }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if $labels.device }}
        Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check }} on {{
        or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- range printf "topk(1, device:gpunode_finding_advice_info:held{%s})"
        $finding | query }} {{ .Labels.advice }}{{ end }} {{- range printf "group
        by (hpc_job, pod_namespace, pod_name) (device_owner:gpunode_finding_owner_info:held{%s})"
        $finding | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }} Used
        by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: A GPU has lost NVLinks or the NVSwitch fabric.
  - alert: GPUNodeFabricFault
    expr: |
      (device:gpunode_finding:held{severity="warning", check=~"fabric_manager_down|fabric_failed|fabric_not_started|imex_down|nvlink_down|nvlink_error|fabric_degraded|nvlink_bit_errors"} unless on (job, instance) instance:gpunode_uptime_seconds:booting unless on (job, instance, check, device) device_rack:gpunode_finding:together)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 5m
    labels:
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $labels.instance
        }}: {{- range printf "topk(1, device:gpunode_finding_info:held{%s})" $finding
        | query }} {{ .Labels.summary }}. {{- if .Labels.part }} Part: {{ .Labels.part
        }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if $labels.device }}
        Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check }} on {{
        or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- range printf "topk(1, device:gpunode_finding_advice_info:held{%s})"
        $finding | query }} {{ .Labels.advice }}{{ end }} {{- range printf "group
        by (hpc_job, pod_namespace, pod_name) (device_owner:gpunode_finding_owner_info:held{%s})"
        $finding | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }} Used
        by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: A GPU has lost NVLinks or the NVSwitch fabric.
  - alert: GPUNodePortFault
    expr: |
      (device:gpunode_finding:held{severity="critical", check=~"rdma_port_down|rdma_port_no_sm|rdma_port_slow|rdma_counter_stuck|rdma_mtu_mismatch|rdma_gid_missing|rdma_port_moved"} unless on (job, instance) instance:gpunode_uptime_seconds:booting unless on (job, instance, check, device) device_switch:gpunode_finding:down_together)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 1m
    labels:
      severity: critical
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $labels.instance
        }}: {{- range printf "topk(1, device:gpunode_finding_info:held{%s})" $finding
        | query }} {{ .Labels.summary }}. {{- if .Labels.part }} Part: {{ .Labels.part
        }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if $labels.device }}
        Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check }} on {{
        or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- range printf "topk(1, device:gpunode_finding_advice_info:held{%s})"
        $finding | query }} {{ .Labels.advice }}{{ end }} {{- $port := printf "job=%q,
        instance=%q, device=%q, port=%q" $labels.job $labels.instance (reReplaceAll
        "/[0-9]+$" "" $labels.device) (reReplaceAll ".*/" "" $labels.device) }} {{-
        range printf "gpunode_rdma_port_far_end_info{%s}" $port | query }} Cabled
        to {{ or .Labels.switch .Labels.switch_guid }} port {{ .Labels.switch_port
        }}. {{- end }} {{- range printf "group by (hpc_job, pod_namespace, pod_name)
        (device_owner:gpunode_finding_owner_info:held{%s})" $finding | query | sortByLabel
        "pod_name" | sortByLabel "hpc_job" }} Used by {{ with .Labels.hpc_job }}job
        {{ . }}{{ else }}pod {{ .Labels.pod_namespace }}/{{ .Labels.pod_name }}{{
        end }}. {{- end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: An RDMA port is down, unmanaged or slow.
  - alert: GPUNodePortFault
    expr: |
      (device:gpunode_finding:held{severity="warning", check=~"rdma_port_down|rdma_port_no_sm|rdma_port_slow|rdma_counter_stuck|rdma_mtu_mismatch|rdma_gid_missing|rdma_port_moved"} unless on (job, instance) instance:gpunode_uptime_seconds:booting unless on (job, instance, check, device) device_switch:gpunode_finding:down_together)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 5m
    labels:
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $labels.instance
        }}: {{- range printf "topk(1, device:gpunode_finding_info:held{%s})" $finding
        | query }} {{ .Labels.summary }}. {{- if .Labels.part }} Part: {{ .Labels.part
        }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if $labels.device }}
        Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check }} on {{
        or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- range printf "topk(1, device:gpunode_finding_advice_info:held{%s})"
        $finding | query }} {{ .Labels.advice }}{{ end }} {{- $port := printf "job=%q,
        instance=%q, device=%q, port=%q" $labels.job $labels.instance (reReplaceAll
        "/[0-9]+$" "" $labels.device) (reReplaceAll ".*/" "" $labels.device) }} {{-
        range printf "gpunode_rdma_port_far_end_info{%s}" $port | query }} Cabled
        to {{ or .Labels.switch .Labels.switch_guid }} port {{ .Labels.switch_port
        }}. {{- end }} {{- range printf "group by (hpc_job, pod_namespace, pod_name)
        (device_owner:gpunode_finding_owner_info:held{%s})" $finding | query | sortByLabel
        "pod_name" | sortByLabel "hpc_job" }} Used by {{ with .Labels.hpc_job }}job
        {{ . }}{{ else }}pod {{ .Labels.pod_namespace }}/{{ .Labels.pod_name }}{{
        end }}. {{- end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: An RDMA port is down, unmanaged or slow.
  - alert: GPUNodeHardwareFault
    expr: |
      (device:gpunode_finding:held{severity="critical", check!~"gpu_off_bus|gpu_missing|gpu_bar_unassigned|gpu_firmware_missing|gpu_init_failed|gpu_driver_missing|gpu_driver_hung|gpu_unresponsive|driver_version_mismatch|gpu_uvm_fatal|fabric_manager_down|fabric_failed|fabric_not_started|imex_down|confidential_no_persistence|rdma_driver_missing|rdma_verbs_missing|rdma_port_down|rdma_port_no_sm|nic_driver_hung|gpu_reset_required|confidential_not_ready|vgpu_unlicensed|nvlink_down|nvlink_error|fabric_degraded|nvlink_bit_errors|rdma_port_slow|nic_probe_failed|persistence_mode_off|rdma_counter_stuck|gpudirect_unavailable|rdma_mtu_mismatch|rdma_gid_missing|rdma_port_moved|repair_(failed|unfinished)"} unless on (job, instance, check, device) device_rack:gpunode_finding:together)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 30s
    labels:
      severity: critical
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $labels.instance
        }}: {{- range printf "topk(1, device:gpunode_finding_info:held{%s})" $finding
        | query }} {{ .Labels.summary }}. {{- if .Labels.part }} Part: {{ .Labels.part
        }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if $labels.device }}
        Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check }} on {{
        or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- range printf "topk(1, device:gpunode_finding_advice_info:held{%s})"
        $finding | query }} {{ .Labels.advice }}{{ end }} {{- range printf "group
        by (hpc_job, pod_namespace, pod_name) (device_owner:gpunode_finding_owner_info:held{%s})"
        $finding | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }} Used
        by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: A GPU, a NIC, a PCIe link or a part of the host has a fault.
  - alert: GPUNodeHardwareFault
    expr: |
      (device:gpunode_finding:held{severity="warning", check!~"gpu_off_bus|gpu_missing|gpu_bar_unassigned|gpu_firmware_missing|gpu_init_failed|gpu_driver_missing|gpu_driver_hung|gpu_unresponsive|driver_version_mismatch|gpu_uvm_fatal|fabric_manager_down|fabric_failed|fabric_not_started|imex_down|confidential_no_persistence|rdma_driver_missing|rdma_verbs_missing|rdma_port_down|rdma_port_no_sm|nic_driver_hung|gpu_reset_required|confidential_not_ready|vgpu_unlicensed|nvlink_down|nvlink_error|fabric_degraded|nvlink_bit_errors|rdma_port_slow|nic_probe_failed|persistence_mode_off|rdma_counter_stuck|gpudirect_unavailable|rdma_mtu_mismatch|rdma_gid_missing|rdma_port_moved|repair_(failed|unfinished)"} unless on (job, instance, check, device) device_rack:gpunode_finding:together)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 5m
    labels:
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $labels.instance
        }}: {{- range printf "topk(1, device:gpunode_finding_info:held{%s})" $finding
        | query }} {{ .Labels.summary }}. {{- if .Labels.part }} Part: {{ .Labels.part
        }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if $labels.device }}
        Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check }} on {{
        or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- range printf "topk(1, device:gpunode_finding_advice_info:held{%s})"
        $finding | query }} {{ .Labels.advice }}{{ end }} {{- range printf "group
        by (hpc_job, pod_namespace, pod_name) (device_owner:gpunode_finding_owner_info:held{%s})"
        $finding | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }} Used
        by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: A GPU, a NIC, a PCIe link or a part of the host has a fault.
- name: gpunode-service
  interval: 1m
  rules:
  - record: instance:gpunode_gpus_expected:critical
    expr: |
      (last_over_time(gpunode_gpus_expected[5m]) or on (job, instance) instance:gpunode_gpus_expected:critical)
      and on (job, instance) device:gpunode_finding:held{severity="critical"}
  - alert: GPUNodeDrainBrakeHolds
    expr: |
      (last_over_time(gpunode_slurm_brake_holds[3m]) == 1)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 0s
    labels:
      action: investigate
      severity: critical
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-fleet
      description: '{{ $labels.instance }} is unhealthy but still takes jobs, since
        the Slurm hooks have drained too many nodes. {{- with printf "group by (check)
        (device:gpunode_finding:held{job=%q, instance=%q})" $labels.job $labels.instance
        | query | sortByLabel "check" }} It has{{ range $i, $_ := . }}{{ if $i }},{{
        end }} {{ .Labels.check }}{{ end }}. {{- end }} Action: investigate what the
        drained nodes have in common, with `sinfo -R`.'
      runbook_url: docs/alerts.md#gpunodedrainbrakeholds
      summary: The drain brake is engaged, so unhealthy nodes stay in service.
  - alert: GPUNodeRepairGaveUp
    expr: |
      (device:gpunode_finding:held{severity="critical", check="repair_failed"})
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 0s
    labels:
      severity: critical
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $labels.instance
        }}: {{- range printf "topk(1, device:gpunode_finding_info:held{%s})" $finding
        | query }} {{ .Labels.summary }}. {{- if .Labels.part }} Part: {{ .Labels.part
        }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if $labels.device }}
        Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check }} on {{
        or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- range printf "topk(1, device:gpunode_finding_advice_info:held{%s})"
        $finding | query }} {{ .Labels.advice }}{{ end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: A node could not repair itself, and needs a person.
  - alert: GPUNodeRepairGaveUp
    expr: |
      (device:gpunode_finding:held{severity="warning", check="repair_failed"})
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 0s
    labels:
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $labels.instance
        }}: {{- range printf "topk(1, device:gpunode_finding_info:held{%s})" $finding
        | query }} {{ .Labels.summary }}. {{- if .Labels.part }} Part: {{ .Labels.part
        }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if $labels.device }}
        Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check }} on {{
        or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- range printf "topk(1, device:gpunode_finding_advice_info:held{%s})"
        $finding | query }} {{ .Labels.advice }}{{ end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: A node could not repair itself, and needs a person.
  - alert: GPUNodeRepairGaveUp
    expr: |
      (device:gpunode_finding:held{check="repair_unfinished"})
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 2h
    labels:
      check: repair_unfinished
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $labels.instance
        }}: {{- range printf "topk(1, device:gpunode_finding_info:held{%s})" $finding
        | query }} {{ .Labels.summary }}. {{- if .Labels.part }} Part: {{ .Labels.part
        }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if $labels.device }}
        Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check }} on {{
        or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- range printf "topk(1, device:gpunode_finding_advice_info:held{%s})"
        $finding | query }} {{ .Labels.advice }}{{ end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: A node could not repair itself, and needs a person.
  - alert: GPUNodeSecondIncident
    expr: |
      (group without (severity) (gpunode_finding{check="second_incident", severity="advice"} == 1))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 0s
    labels:
      severity: info
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: {{ $labels.device }} has had two incidents
        lately, and is still in service. Action: investigate with `gpu_node_exporter
        history {{ $labels.device }}`, and have a spare ready.'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: A GPU or port has had a second incident, and a third would drain its
        node.
