# gpu_node_exporter rules writes this file. Its source, with comments, is alerts/templates/exporter.rules.tmpl.
groups:
- name: gpunode-exporter
  interval: 1m
  rules:
  - record: instance:gpunode_listed_timestamp_seconds:last
    expr: |
      (
        0 * (
          up and on (job, instance) gpunode_build_info
          or up == 0 and on (job, instance) (last_over_time(gpunode_build_info[1d]) or last_over_time(instance:gpunode_listed_timestamp_seconds:last[1h]))
        ) + time()
        or (instance:gpunode_listed_timestamp_seconds:last > time() - 72 * 3600 unless on (job, instance) up)
      )
      unless on (instance) label_join(group by (node) (last_over_time(kube_node_spec_taint{key=~"karpenter.sh/disrupt(ed|ion)|ToBeDeletedByClusterAutoscaler"}[10m])), "instance", "", "node")
  - record: instance:gpunode_exporter_down:held
    expr: |
      (up == 0 and max_over_time(up[6m]) == 0 or (instance:gpunode_exporter_down:held unless on (job, instance) up))
      and on (job, instance) instance:gpunode_listed_timestamp_seconds:last
  - alert: GPUNodeExporterDown
    expr: |
      (up == 0 and on (job, instance) instance:gpunode_listed_timestamp_seconds:last)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 5m
    labels:
      action: investigate
      severity: critical
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: the exporter cannot be scraped, so the
        node is down or not monitored. Action: investigate the node, then the service.'
      runbook_url: docs/alerts.md#gpunodeexporterdown
      summary: A GPU node's exporter does not answer.
  - alert: GPUNodeExporterGone
    expr: |
      (instance:gpunode_listed_timestamp_seconds:last and on (job, instance) (device:gpunode_finding:held or instance:gpunode_exporter_down:held)
      unless on (job, instance) up)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 5m
    labels:
      action: investigate
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: the exporter is no longer a target, so
        the node is not monitored. {{- $node := printf "job=%q, instance=%q" $labels.job
        $labels.instance }} {{- if printf "instance:gpunode_exporter_down:held{%s}"
        $node | query }} It was down when it left.{{ end }} {{- with printf "group
        by (check, device) (device:gpunode_finding:held{%s})" $node | query | sortByLabel
        "device" | sortByLabel "check" }} Still open:{{ range $i, $_ := . }}{{ if
        $i }},{{ end }} {{ .Labels.check }}{{ with .Labels.device }} on {{ . }}{{
        end }}{{ end }}. Its alerts will end, unverified, 72 hours after it left.
        {{- end }} Action: investigate why its pod or target is gone, or silence the
        node if it was retired.'
      runbook_url: docs/alerts.md#gpunodeexportergone
      summary: A GPU node's exporter has left service discovery.
  - alert: GPUNodeExporterGone
    expr: |
      (instance:gpunode_listed_timestamp_seconds:last > time() - 3600
      and on (instance) label_join(group by (node) (kube_node_info), "instance", "", "node")
      unless on (job, instance) (up or device:gpunode_finding:held or instance:gpunode_exporter_down:held))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    labels:
      action: investigate
      severity: info
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: the exporter is no longer a target, so
        the node is not monitored. {{- $node := printf "job=%q, instance=%q" $labels.job
        $labels.instance }} {{- if printf "instance:gpunode_exporter_down:held{%s}"
        $node | query }} It was down when it left.{{ end }} {{- with printf "group
        by (check, device) (device:gpunode_finding:held{%s})" $node | query | sortByLabel
        "device" | sortByLabel "check" }} Still open:{{ range $i, $_ := . }}{{ if
        $i }},{{ end }} {{ .Labels.check }}{{ with .Labels.device }} on {{ . }}{{
        end }}{{ end }}. Its alerts will end, unverified, 72 hours after it left.
        {{- end }} Action: investigate why its pod or target is gone, or silence the
        node if it was retired.'
      runbook_url: docs/alerts.md#gpunodeexportergone
      summary: A GPU node's exporter has left service discovery.
  - alert: GPUNodeCollectorFailing
    expr: |
      ((
        avg_over_time(gpunode_scrape_collector_success{collector!~"gpu|pcie_throughput|profiling|nvlink|mig|vgpu"}[5m]) < 0.5
        or avg_over_time(gpunode_scrape_collector_success{collector=~"gpu|pcie_throughput|profiling|nvlink|mig|vgpu"}[5m]) < 0.5 unless on (job, instance) (
          gpunode_gpu_up == 0
          and on (job, instance) (gpunode_finding{check=~"gpu_.+", severity="critical"} or gpunode_finding{check=~"gpu_(off_bus|missing|unresponsive)"})
        )
      )
      and on (job, instance) up == 1)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    labels:
      action: investigate
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: the {{ $labels.collector }} collector
        fails in most scrapes. Action: investigate the exporter''s log.'
      runbook_url: docs/alerts.md#gpunodecollectorfailing
      summary: A collector keeps failing.
  - alert: GPUNodeCheckUnknown
    expr: |
      (count without (check, reason) (
        gpunode_check_unknown{reason!~"no_privilege|released"} == 1
        or gpunode_check_unknown{reason="no_privilege", check=~"xid|gpu_unresponsive|gpu_missing"} == 1
      ))
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    labels:
      action: investigate
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: cannot check {{- range $i, $_ := printf
        "group by (check, reason) (gpunode_check_unknown{job=%[1]q, instance=%[2]q,
        reason!~''no_privilege|released''} or gpunode_check_unknown{job=%[1]q, instance=%[2]q,
        reason=''no_privilege'', check=~''xid|gpu_unresponsive|gpu_missing''})" $labels.job
        $labels.instance | query | sortByLabel "check" }} {{- if $i }},{{ end }} {{
        .Labels.check }} ({{ .Labels.reason }}) {{- end }}. Action: investigate with
        gpu_node_exporter check.'
      runbook_url: docs/alerts.md#gpunodecheckunknown
      summary: Some checks cannot run.
  - alert: GPUNodeNVMLReleased
    expr: |
      (max without (state) (last_over_time(gpunode_nvml_state{state=~"released|releasing"}[5m])) == 1)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 1h
    labels:
      action: fix_config
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: NVML has been released for over an hour.
        Action: fix_config by removing the file that --nvml.release-file names.'
      runbook_url: docs/alerts.md#gpunodenvmlreleased
      summary: The release file has been left in place, so the GPUs are not monitored.
  - alert: GPUNodeConfigNotReloaded
    expr: |
      (last_over_time(gpunode_config_last_reload_successful[5m]) == 0)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 5m
    labels:
      action: fix_config
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: the file of --config.file is bad, so the
        last good one stays in use and a restart would fail. Action: fix_config at
        the line that the exporter''s log names, and send SIGHUP.'
      runbook_url: docs/alerts.md#gpunodeconfignotreloaded
      summary: The exporter has refused its new configuration.
  - alert: GPUNodeHistoryNotSaved
    expr: |
      (last_over_time(gpunode_history_write_successful[5m]) == 0)
      unless on (job, instance) instance:gpunode_maintenance_end_timestamp_seconds:held
    for: 15m
    labels:
      action: investigate
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: a restart would lose new incidents, so
        a repeated fault could be missed. Action: investigate the exporter''s log,
        and the state directory''s space, permissions and lock.'
      runbook_url: docs/alerts.md#gpunodehistorynotsaved
      summary: The exporter cannot save its history of incidents.
