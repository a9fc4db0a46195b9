rule_files: [../exporter.rules.yml]
evaluation_interval: 1m
tests:
  - name: only our own targets are down, for a day
    interval: 1m
    input_series:
      - series: up{job="gpus", instance="a"}
        values: 1 1 0x1500
      - series: gpunode_build_info{job="gpus", instance="a", version="1"}
        values: 1 stale
      - series: gpunode_build_info{job="gpus", instance="a", version="2"}
        values: _ 1 stale
      - series: up{job="gpus", instance="other"}
        values: 0x1500
    alert_rule_test:
      - {eval_time: 5m, alertname: GPUNodeExporterDown, exp_alerts: []}
      - eval_time: 8m
        alertname: GPUNodeExporterDown
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, action: investigate, severity: critical}
            exp_annotations:
              summary: A GPU node's exporter does not answer.
              description: "a: the exporter cannot be scraped, so the node is down or unwatched. Action: investigate the node, then the service."
              runbook_url: docs/alerts.md#gpunodeexporterdown
      - eval_time: 23h
        alertname: GPUNodeExporterDown
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, action: investigate, severity: critical}
            exp_annotations:
              summary: A GPU node's exporter does not answer.
              description: "a: the exporter cannot be scraped, so the node is down or unwatched. Action: investigate the node, then the service."
              runbook_url: docs/alerts.md#gpunodeexporterdown
      - {eval_time: 24h10m, alertname: GPUNodeExporterDown, exp_alerts: []}

  - name: a collector must keep failing
    interval: 1m
    input_series:
      - series: up{job="gpus", instance="a"}
        values: 1x30
      - series: gpunode_scrape_collector_success{job="gpus", instance="a", collector="rdma"}
        values: 0x9 1 0x20
      - series: gpunode_scrape_collector_success{job="gpus", instance="a", collector="gpu"}
        values: 1x13 0x3 1x15
      # This node's lost GPU explains its collector.
      - series: up{job="gpus", instance="b"}
        values: 1x30
      - series: gpunode_scrape_collector_success{job="gpus", instance="b", collector="nvlink"}
        values: 0x30
      - series: gpunode_gpu_up{job="gpus", instance="b", pci_address="0000:5d:00.0"}
        values: 0x30
      - series: gpunode_finding{job="gpus", instance="b", check="gpu_off_bus", severity="critical"}
        values: 1x30
    alert_rule_test:
      - {eval_time: 14m, alertname: GPUNodeCollectorFailing, exp_alerts: []}
      - eval_time: 17m
        alertname: GPUNodeCollectorFailing
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, action: investigate, severity: warning, collector: rdma}
            exp_annotations:
              summary: A collector keeps failing.
              description: "a: the rdma collector fails in most scrapes. Action: investigate the exporter's log."
              runbook_url: docs/alerts.md#gpunodecollectorfailing

  - name: unknown checks are one alert, and none if that is by choice
    interval: 1m
    input_series:
      - series: gpunode_check_unknown{job="gpus", instance="a", check="xid", reason="unreadable"}
        values: 1x30
      - series: gpunode_check_unknown{job="gpus", instance="a", check="sxid", reason="unreadable"}
        values: 1x30
      - series: gpunode_check_unknown{job="gpus", instance="a", check="acs_redirect", reason="no_privilege"}
        values: 1x30
      - series: gpunode_check_unknown{job="gpus", instance="b", check="xid", reason="no_privilege"}
        values: 1x30
      - series: gpunode_check_unknown{job="gpus", instance="b", check="nvlink_down", reason="released"}
        values: 1x30
    alert_rule_test:
      - {eval_time: 14m, alertname: GPUNodeCheckUnknown, exp_alerts: []}
      - eval_time: 17m
        alertname: GPUNodeCheckUnknown
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, action: investigate, severity: warning}
            exp_annotations:
              summary: Some checks cannot be made.
              description: "a: cannot check sxid (unreadable), xid (unreadable). Action: investigate with gpu_node_exporter check."
              runbook_url: docs/alerts.md#gpunodecheckunknown

  - name: missing device nodes are told of like a missing library
    interval: 1m
    input_series:
      - series: gpunode_check_unknown{job="gpus", instance="a", check="nvlink_down", reason="no_device_nodes"}
        values: 1x30
    alert_rule_test:
      - eval_time: 17m
        alertname: GPUNodeCheckUnknown
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, action: investigate, severity: warning}
            exp_annotations:
              summary: Some checks cannot be made.
              description: "a: cannot check nvlink_down (no_device_nodes). Action: investigate with gpu_node_exporter check."
              runbook_url: docs/alerts.md#gpunodecheckunknown

  - name: a release must last an hour, over both its states and a failed scrape
    interval: 1m
    input_series:
      - series: gpunode_nvml_state{job="gpus", instance="a", state="releasing"}
        values: 1x9 0x19 stale 0x39
      - series: gpunode_nvml_state{job="gpus", instance="a", state="released"}
        values: 0x9 1x19 stale 1x34 0x4
      - series: gpunode_nvml_state{job="gpus", instance="brief", state="released"}
        values: 1x50 0x20
      - series: gpunode_nvml_state{job="gpus", instance="brief", state="attached"}
        values: 0x50 1x20
    alert_rule_test:
      - {eval_time: 59m, alertname: GPUNodeNVMLReleased, exp_alerts: []}
      - eval_time: 61m
        alertname: GPUNodeNVMLReleased
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, action: fix_config, severity: warning}
            exp_annotations:
              summary: The release file has been left in place, so the GPUs are unwatched.
              description: "a: NVML has been released for over an hour. Action: fix_config by removing the file that --nvml.release-file names."
              runbook_url: docs/alerts.md#gpunodenvmlreleased
      - {eval_time: 68m, alertname: GPUNodeNVMLReleased, exp_alerts: []}
