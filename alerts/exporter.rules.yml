# The exporter itself: while one of these fires, silence from the others proves nothing.
groups:
  - name: gpunode-exporter
    interval: 1m
    rules:
      # The build info tells our targets from others, whatever their job is called.
      - alert: GPUNodeExporterDown
        expr: up == 0 and on (job, instance) last_over_time(gpunode_build_info[1d])
        for: 5m
        labels:
          severity: critical
          action: investigate
        annotations:
          summary: A GPU node's exporter does not answer.
          description: >-
            {{ $labels.instance }}: the exporter cannot be scraped, so the node is down or unwatched.
            Action: investigate the node, then the service.
          runbook_url: docs/alerts.md#gpunodeexporterdown

      # The mean catches a collector that works now and then. The wait outlasts a boot.
      # A lost GPU fails every collector that reads NVML, and has an alert of its own.
      - alert: GPUNodeCollectorFailing
        expr: |
          avg_over_time(gpunode_scrape_collector_success[5m]) < 0.5 and on (job, instance) up == 1
          unless (
            gpunode_scrape_collector_success{collector=~"gpu|pcie_throughput|profiling|nvlink|mig|vgpu"}
            and on (job, instance) gpunode_gpu_up == 0
            and on (job, instance) gpunode_finding{check=~"gpu_.+", severity="critical"}
          )
        for: 15m
        labels:
          severity: warning
          action: investigate
        annotations:
          summary: A collector keeps failing.
          description: >-
            {{ $labels.instance }}: the {{ $labels.collector }} collector fails in most scrapes.
            Action: investigate the exporter's log.
          runbook_url: docs/alerts.md#gpunodecollectorfailing

      # One cause blinds many checks, so there is one alert for a node. The two reasons left out are the operator's choice.
      - alert: GPUNodeCheckUnknown
        expr: count without (check, reason) (gpunode_check_unknown{reason!~"no_privilege|released"} == 1)
        for: 15m
        labels:
          severity: warning
          action: investigate
        annotations:
          summary: Some checks cannot be made.
          description: >-
            {{ $labels.instance }}: cannot check
            {{- range $i, $_ := printf "group by (check, reason) (gpunode_check_unknown{job=%q, instance=%q, reason!~'no_privilege|released'})" $labels.job $labels.instance | query | sortByLabel "check" }}
            {{- if $i }},{{ end }} {{ .Labels.check }} ({{ .Labels.reason }})
            {{- end }}.
            Action: investigate with gpu_node_exporter check.
          runbook_url: docs/alerts.md#gpunodecheckunknown

      # GPUNodeCheckUnknown passes over a release, so this tells of one that was forgotten. A failed scrape does not restart the wait.
      - alert: GPUNodeNVMLReleased
        expr: max without (state) (last_over_time(gpunode_nvml_state{state=~"released|releasing"}[5m])) == 1
        for: 1h
        labels:
          severity: warning
          action: fix_config
        annotations:
          summary: The release file has been left in place, so the GPUs are unwatched.
          description: >-
            {{ $labels.instance }}: NVML has been released for over an hour.
            Action: fix_config by removing the file that --nvml.release-file names.
          runbook_url: docs/alerts.md#gpunodenvmlreleased
