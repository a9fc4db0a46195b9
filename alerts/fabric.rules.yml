# gpu_node_exporter rules writes this file. Its source, with comments, is alerts/templates/fabric.rules.tmpl.
groups:
- name: gpunode-switches
  interval: 10s
  rules:
  - record: device_switch:gpunode_finding:lately_down
    expr: |
      (
        (device:gpunode_finding:held{check="rdma_port_down"} unless device:gpunode_finding:held{check="rdma_port_down"} offset 15m)
        * on (job, instance, device) group_left (switch, switch_guid) label_join(gpunode_rdma_port_far_end_info, "device", "/", "device", "port")
        unless on (job, instance) instance:gpunode_uptime_seconds:booting unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
      )
      or on (job, instance, device) (
        device_switch:gpunode_finding:down_together and on (job, instance, check, device, severity) device:gpunode_finding:held
      )
  - record: device_switch:gpunode_finding:down_together
    expr: |
      device_switch:gpunode_finding:lately_down
      and on (cluster, severity, switch, switch_guid) (
        count by (cluster, severity, switch, switch_guid) (device_switch:gpunode_finding:lately_down) >= 4
        and count by (cluster, severity, switch, switch_guid) (group by (cluster, severity, switch, switch_guid, job, instance) (device_switch:gpunode_finding:lately_down)) > 1
      )
  - alert: GPUNodeSwitchFault
    expr: |
      (count by (cluster, severity, switch, switch_guid) (device_switch:gpunode_finding:down_together{severity="critical"}))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 1m
    labels:
      action: check_fabric
      severity: critical
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-fleet
      description: '{{ $value }} ports that are cabled to {{ or $labels.switch "one
        switch" }} (GUID {{ $labels.switch_guid }}) are down. Action: check_fabric.
        Check the switch''s power and log before any cable. Nodes: {{- range $i, $node
        := printf "group by (instance) (device_switch:gpunode_finding:down_together{switch_guid=%q})"
        $labels.switch_guid | query | sortByLabel "instance" }} {{- if lt $i 10 }}
        {{ $node.Labels.instance }}{{ else if eq $i 10 }} and more{{ end }} {{- end
        }}.'
      runbook_url: docs/alerts.md#gpunodeswitchfault
      summary: Many ports of one switch have gone down together.
  - alert: GPUNodeSwitchFault
    expr: |
      (count by (cluster, severity, switch, switch_guid) (device_switch:gpunode_finding:down_together{severity="warning"}))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 5m
    labels:
      action: check_fabric
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-fleet
      description: '{{ $value }} ports that are cabled to {{ or $labels.switch "one
        switch" }} (GUID {{ $labels.switch_guid }}) are down. Action: check_fabric.
        Check the switch''s power and log before any cable. Nodes: {{- range $i, $node
        := printf "group by (instance) (device_switch:gpunode_finding:down_together{switch_guid=%q})"
        $labels.switch_guid | query | sortByLabel "instance" }} {{- if lt $i 10 }}
        {{ $node.Labels.instance }}{{ else if eq $i 10 }} and more{{ end }} {{- end
        }}.'
      runbook_url: docs/alerts.md#gpunodeswitchfault
      summary: Many ports of one switch have gone down together.
- name: gpunode-pause-storms
  interval: 1m
  rules:
  - alert: GPUNodePortPauseStorm
    expr: |
      (label_join(
        sum without (level) (increase(gpunode_netdev_pause_storms_total[15m]) > 0 and stddev_over_time(gpunode_netdev_pause_storms_total[15m]) > 0) > 1 - 0.5,
        "device", "/", "device", "port"
      ))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 1m
    labels:
      action: check_fabric
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: {{ $labels.device }} ({{ $labels.netdev
        }}) stopped taking packets, and kept pausing its switch. Action: check_fabric.
        The cause is in this node: look at the card''s PCIe link and stalls, and at
        the kernel log. {{- $node := printf "job=%q, instance=%q" $labels.job $labels.instance
        }} {{- $card := printf "%s, device=%q" $node (reReplaceAll "/[0-9]+$" "" $labels.device)
        }} {{- range printf "topk(1, last_over_time(gpunode_part_info{%s}[20m]) and
        on (pci_address) last_over_time(gpunode_rdma_device_info{%s}[20m]))" $node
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
      runbook_url: docs/alerts.md#gpunodeportpausestorm
      summary: A RoCE port has stalled its switch with pause frames.
- name: gpunode-links
  interval: 4m
  rules:
  - alert: GPUNodePortPaused
    expr: |
      (label_join(
        max without (priority) (rate(gpunode_netdev_pause_seconds_total[5m]) > 0.1),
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
      description: '{{ $labels.instance }}: {{ $labels.device }} ({{ $labels.netdev
        }}) {{- if eq $labels.direction "rx" }} is paused by its switch {{ humanizePercentage
        $value }} of the time. Action: check_fabric. Look for a node that sends pauses,
        and at the ECN settings. {{- else }} pauses its switch {{ humanizePercentage
        $value }} of the time. Action: check_fabric. This node cannot keep up: look
        at the card''s PCIe link and stalls. {{- end }} {{- $node := printf "job=%q,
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
      runbook_url: docs/alerts.md#gpunodeportpaused
      summary: A RoCE link is paused much of the time.
  - alert: GPUNodePortLosslessDrops
    expr: |
      (label_join(
        60 * rate(gpunode_netdev_lossless_discards_total[5m]) > 1,
        "device", "/", "device", "port"
      ))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    labels:
      action: fix_config
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: {{ $labels.device }} ({{ $labels.netdev
        }}) drops {{ printf "%.0f" $value }} packets a minute in priority {{ $labels.priority
        }}. Action: fix_config. Check that the switch port has PFC on for it, and
        that the card''s buffer suits the cable''s length. {{- $node := printf "job=%q,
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
      runbook_url: docs/alerts.md#gpunodeportlosslessdrops
      summary: A RoCE port drops packets in a priority that should lose none.
  - record: netdev_type:gpunode_netdev_bit_errors:ratio_rate5m
    expr: rate(gpunode_netdev_bit_errors_total[5m]) / ignoring (netdev, type) group_left
      () (8 * gpunode_rdma_port_rate_bytes_per_second)
  - alert: GPUNodePortBitErrors
    expr: |
      (label_join(
        netdev_type:gpunode_netdev_bit_errors:ratio_rate5m{type="uncorrected"} > 1e-12
        or ignoring (type) netdev_type:gpunode_netdev_bit_errors:ratio_rate5m{type="corrected"} > 1e-05
        or ignoring (type) (
          (netdev_type:gpunode_netdev_bit_errors:ratio_rate5m{type="corrected"} > 1e-05 / 100)
          > 10 * (max_over_time(netdev_type:gpunode_netdev_bit_errors:ratio_rate5m{type="corrected"}[15m] offset 1d) > 0)
        ),
        "device", "/", "device", "port"
      ))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    labels:
      action: check_cable
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: {{ $labels.device }} ({{ $labels.netdev
        }}) has {{ $labels.type }} errors at a ratio of {{ printf "%.1e" $value }}.
        Action: check_cable. Clean or replace the cable and its modules, and look
        at the module''s temperature. {{- $node := printf "job=%q, instance=%q" $labels.job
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
      runbook_url: docs/alerts.md#gpunodeportbiterrors
      summary: An RDMA link's bit error ratio is high or rising.
  - alert: GPUNodePortReceiveErrors
    expr: |
      (label_join(
        (
          increase(gpunode_rdma_port_receive_errors_total[30m]) > 0
          or max without (netdev) (increase(gpunode_netdev_crc_errors_total[30m]) > 0)
        )
        and (
          (
          increase(gpunode_rdma_port_receive_errors_total[5m]) > 0
          or max without (netdev) (increase(gpunode_netdev_crc_errors_total[5m]) > 0)
        ) > 5 * 2
          or (
            increase(gpunode_rdma_port_link_error_recoveries_total[30m]) > 2 - 0.5
            or max without (netdev) (increase(gpunode_rdma_port_carrier_losses_total[30m]) > 0 and stddev_over_time(gpunode_rdma_port_carrier_losses_total[30m]) > 0) > 2 - 0.5
          ) unless on (job, instance) abs(time() - gpunode_boot_timestamp_seconds) < 40 * 60
        ),
        "device", "/", "device", "port"
      ))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    labels:
      action: check_cable
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: {{ $labels.device }} has received {{ printf
        "%.0f" $value }} damaged packets within 30 minutes. Action: check_cable. Clean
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
      runbook_url: docs/alerts.md#gpunodeportreceiveerrors
      summary: An RDMA port receives damaged packets steadily, or while its link keeps
        retraining.
