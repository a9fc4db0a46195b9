rule_files: [../findings.rules.yml, ../exporter.rules.yml]
evaluation_interval: 1m
tests:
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
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a

  - name: unknown checks are one alert, and none if that is by choice
    interval: 1m
    input_series:
      - series: gpunode_check_unknown{job="gpus", instance="a", check="xid", reason="unreadable"}
        values: 1x30
      - series: gpunode_check_unknown{job="gpus", instance="a", check="sxid", reason="unreadable"}
        values: 1x30
      - series: gpunode_check_unknown{job="gpus", instance="a", check="acs_redirect", reason="no_privilege"}
        values: 1x30
      - series: gpunode_check_unknown{job="gpus", instance="b", check="acs_redirect", reason="no_privilege"}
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
              summary: Some checks cannot run.
              description: "a: cannot check sxid (unreadable), xid (unreadable). Action: investigate with gpu_node_exporter check."
              runbook_url: docs/alerts.md#gpunodecheckunknown
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a

  - name: an exporter that may not read the kernel log would miss a broken GPU
    interval: 1m
    input_series:
      - series: gpunode_check_unknown{job="gpus", instance="a", check="xid", reason="no_privilege"}
        values: 1x30
      - series: gpunode_check_unknown{job="gpus", instance="a", check="acs_redirect", reason="no_privilege"}
        values: 1x30
    alert_rule_test:
      - eval_time: 17m
        alertname: GPUNodeCheckUnknown
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, action: investigate, severity: warning}
            exp_annotations:
              summary: Some checks cannot run.
              description: "a: cannot check xid (no_privilege). Action: investigate with gpu_node_exporter check."
              runbook_url: docs/alerts.md#gpunodecheckunknown
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a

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
              summary: Some checks cannot run.
              description: "a: cannot check nvlink_down (no_device_nodes). Action: investigate with gpu_node_exporter check."
              runbook_url: docs/alerts.md#gpunodecheckunknown
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a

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
              summary: The release file has been left in place, so the GPUs are not monitored.
              description: "a: NVML has been released for over an hour. Action: fix_config by removing the file that --nvml.release-file names."
              runbook_url: docs/alerts.md#gpunodenvmlreleased
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a
      - {eval_time: 68m, alertname: GPUNodeNVMLReleased, exp_alerts: []}

  - name: a refused configuration and an unsaved history must last
    interval: 1m
    input_series:
      - {series: 'gpunode_config_last_reload_successful{job="gpus", instance="a"}', values: 0x30}
      - {series: 'gpunode_config_last_reload_successful{job="gpus", instance="mended"}', values: 1x4 0 0 1x30}
      - {series: 'gpunode_history_write_successful{job="gpus", instance="a"}', values: 0x30}
      - {series: 'gpunode_history_write_successful{job="gpus", instance="mended"}', values: 1x4 0x5 1x30}
    alert_rule_test:
      - {eval_time: 4m, alertname: GPUNodeConfigNotReloaded, exp_alerts: []}
      - {eval_time: 14m, alertname: GPUNodeHistoryNotSaved, exp_alerts: []}
      - eval_time: 12m
        alertname: GPUNodeConfigNotReloaded
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, action: fix_config, severity: warning}
            exp_annotations:
              summary: The exporter has refused its new configuration.
              description: "a: the file of --config.file is bad, so the last good one stays in use and a restart would fail. Action: fix_config at the line that the exporter's log names, and send SIGHUP."
              runbook_url: docs/alerts.md#gpunodeconfignotreloaded
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a
      - eval_time: 22m
        alertname: GPUNodeHistoryNotSaved
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, action: investigate, severity: warning}
            exp_annotations:
              summary: The exporter cannot save its history of incidents.
              description: "a: a restart would lose new incidents, so a repeated fault could be missed. Action: investigate the exporter's log, and the state directory's space, permissions and lock."
              runbook_url: docs/alerts.md#gpunodehistorynotsaved
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a

  - name: leaving discovery is a warning with a finding open or while down, info if Kubernetes still has the node, and otherwise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="gpus", instance="broken"}', values: 1x5 stale}
      - {series: 'gpunode_build_info{job="gpus", instance="broken"}', values: 1x5 stale}
      - {series: 'gpunode_finding{job="gpus", instance="broken", check="gpu_off_bus", severity="critical", device="0000:18:00.0"}', values: 1x5 stale}
      - {series: 'up{job="gpus", instance="dead"}', values: 1 0x7 stale}
      - {series: 'gpunode_build_info{job="gpus", instance="dead"}', values: 1 stale}
      - {series: 'up{job="gpus", instance="retired"}', values: 1x5 stale}
      - {series: 'gpunode_build_info{job="gpus", instance="retired"}', values: 1x5 stale}
      - {series: 'up{job="gpus", instance="evicted"}', values: 1x5 stale}
      - {series: 'gpunode_build_info{job="gpus", instance="evicted"}', values: 1x5 stale}
      - {series: 'kube_node_info{job="kube-state-metrics", instance="replica0", node="evicted"}', values: 1x80}
      - {series: 'kube_node_info{job="kube-state-metrics", instance="replica1", node="evicted"}', values: 1x80}
      - {series: 'up{job="gpus", instance="upgraded"}', values: 1x5 stale _ 1x80}
      - {series: 'gpunode_build_info{job="gpus", instance="upgraded"}', values: 1x5 stale _ 1x80}
      - {series: 'up{job="gpus", instance="other"}', values: 0x5 stale}
    alert_rule_test:
      - {eval_time: 10m, alertname: GPUNodeExporterGone, exp_alerts: []}
      - eval_time: 25m
        alertname: GPUNodeExporterGone
        exp_alerts:
          - &broken
            exp_labels: {job: gpus, instance: broken, action: investigate, severity: warning}
            exp_annotations:
              summary: A GPU node's exporter has left service discovery.
              description: "broken: the exporter is no longer a target, so the node is not monitored. Still open: gpu_off_bus on 0000:18:00.0. Its alerts will end, unverified, 72 hours after it left. Action: investigate why its pod or target is gone, or silence the node if it was retired."
              runbook_url: docs/alerts.md#gpunodeexportergone
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=broken
          - &dead
            exp_labels: {job: gpus, instance: dead, action: investigate, severity: warning}
            exp_annotations:
              summary: A GPU node's exporter has left service discovery.
              description: "dead: the exporter is no longer a target, so the node is not monitored. It was down when it left. Action: investigate why its pod or target is gone, or silence the node if it was retired."
              runbook_url: docs/alerts.md#gpunodeexportergone
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=dead
          - exp_labels: {job: gpus, instance: evicted, action: investigate, severity: info}
            exp_annotations:
              summary: A GPU node's exporter has left service discovery.
              description: "evicted: the exporter is no longer a target, so the node is not monitored. Action: investigate why its pod or target is gone, or silence the node if it was retired."
              runbook_url: docs/alerts.md#gpunodeexportergone
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=evicted
      - {eval_time: 70m, alertname: GPUNodeExporterGone, exp_alerts: [*broken, *dead]}

  - name: a node that an autoscaler removes raises nothing, also if its last scrapes fail, or if it is marked and slow to go
    interval: 1m
    input_series:
      - {series: 'up{job="gpus", instance="quick"}', values: 1x5 0 0 0 stale}
      - {series: 'gpunode_build_info{job="gpus", instance="quick"}', values: 1x5 stale}
      - {series: 'kube_node_info{job="kube-state-metrics", node="quick"}', values: 1x12 stale}
      - {series: 'up{job="gpus", instance="slow"}', values: 1x5 0x14 stale}
      - {series: 'gpunode_build_info{job="gpus", instance="slow"}', values: 1x5 stale}
      - {series: 'kube_node_spec_taint{job="kube-state-metrics", node="slow", key="karpenter.sh/disrupted"}', values: _x4 1x14 stale}
    promql_expr_test:
      - {expr: 'last_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 80m, exp_samples: []}

  - name: the brake names each node that it keeps in service, and a second incident is a notice
    interval: 1m
    input_series:
      - {series: 'gpunode_slurm_brake_holds{job="gpus", instance="a"}', values: 1x5 stale}
      - {series: 'gpunode_finding{job="gpus", instance="a", check="xid", severity="critical", device="0000:18:00.0"}', values: 1x20}
      - {series: 'gpunode_finding{job="gpus", instance="a", check="xid", severity="critical", device="0000:2a:00.0"}', values: 1x20}
      - {series: 'gpunode_finding{job="gpus", instance="b", check="second_incident", severity="advice", device="mlx5_0/1", action="investigate"}', values: 1x20}
    alert_rule_test:
      - eval_time: 4m
        alertname: GPUNodeDrainBrakeHolds
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, action: investigate, severity: critical}
            exp_annotations:
              summary: The drain brake is engaged, so unhealthy nodes stay in service.
              description: "a is unhealthy but still takes jobs, since the Slurm hooks have drained too many nodes. It has xid. Action: investigate what the drained nodes have in common, with `sinfo -R`."
              runbook_url: docs/alerts.md#gpunodedrainbrakeholds
              dashboard_url: http://localhost:3000/d/gpunode-fleet
      - {eval_time: 12m, alertname: GPUNodeDrainBrakeHolds, exp_alerts: []}
      - eval_time: 4m
        alertname: GPUNodeSecondIncident
        exp_alerts:
          - exp_labels: {job: gpus, instance: b, check: second_incident, device: mlx5_0/1, action: investigate, severity: info}
            exp_annotations:
              summary: A GPU or port has had a second incident, and a third would drain its node.
              description: "b: mlx5_0/1 has had two incidents lately, and is still in service. Action: investigate with `gpu_node_exporter history mlx5_0/1`, and have a spare ready."
              runbook_url: docs/runbook.md#second_incident
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=b
