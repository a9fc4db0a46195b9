# What takes days, in the longest steps that a record survives.
rule_files: [../exporter.rules.yml]
evaluation_interval: 4m
tests:
  - name: only our own targets are down, for as long as they are
    interval: 4m
    input_series:
      - series: up{job="gpus", instance="a"}
        values: 1 1 0x400
      - series: gpunode_build_info{job="gpus", instance="a", version="1"}
        values: 1 stale
      - series: gpunode_build_info{job="gpus", instance="a", version="2"}
        values: _ 1 stale
      - series: up{job="gpus", instance="other"}
        values: 0x400
    alert_rule_test:
      - {eval_time: 12m, alertname: GPUNodeExporterDown, exp_alerts: []}
      - eval_time: 20m
        alertname: GPUNodeExporterDown
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, action: investigate, severity: critical}
            exp_annotations:
              summary: A GPU node's exporter does not answer.
              description: "a: the exporter cannot be scraped, so the node is down or not monitored. Action: investigate the node, then the service."
              runbook_url: docs/alerts.md#gpunodeexporterdown
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a
      - eval_time: 26h
        alertname: GPUNodeExporterDown
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, action: investigate, severity: critical}
            exp_annotations:
              summary: A GPU node's exporter does not answer.
              description: "a: the exporter cannot be scraped, so the node is down or not monitored. Action: investigate the node, then the service."
              runbook_url: docs/alerts.md#gpunodeexporterdown
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a
