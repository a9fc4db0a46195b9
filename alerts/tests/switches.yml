rule_files: [../findings.rules.yml, ../fabric.rules.yml]
group_eval_order: [gpunode-findings, gpunode-switches]
evaluation_interval: 1m
tests:
  - name: ports that go down together are one alert, until too few are left
    interval: 1m
    input_series:
      - {series: 'gpunode_finding{job="gpus", instance="a", check="rdma_port_down", severity="critical", device="mlx5_0/1", action="check_cable"}', values: _x5 1x65}
      - {series: 'gpunode_rdma_port_far_end_info{job="gpus", instance="a", device="mlx5_0", port="1", switch="leaf-07", switch_guid="guid-7", switch_port="10"}', values: 1x70}
      - {series: 'gpunode_finding{job="gpus", instance="b", check="rdma_port_down", severity="critical", device="mlx5_0/1", action="check_cable"}', values: _x5 1x35 stale}
      - {series: 'gpunode_rdma_port_far_end_info{job="gpus", instance="b", device="mlx5_0", port="1", switch="leaf-07", switch_guid="guid-7", switch_port="10"}', values: 1x70}
      - {series: 'gpunode_finding{job="gpus", instance="c", check="rdma_port_down", severity="critical", device="mlx5_0/1", action="check_cable"}', values: _x5 1x35 stale}
      - {series: 'gpunode_rdma_port_far_end_info{job="gpus", instance="c", device="mlx5_0", port="1", switch="leaf-07", switch_guid="guid-7", switch_port="10"}', values: 1x70}
      - {series: 'gpunode_finding{job="gpus", instance="d", check="rdma_port_down", severity="critical", device="mlx5_0/1", action="check_cable"}', values: _x5 1x35 stale}
      - {series: 'gpunode_rdma_port_far_end_info{job="gpus", instance="d", device="mlx5_0", port="1", switch="leaf-07", switch_guid="guid-7", switch_port="10"}', values: 1x70}
      - {series: 'gpunode_finding{job="gpus", instance="e", check="rdma_port_down", severity="critical", device="mlx5_0/1", action="check_cable"}', values: _x5 1x65}
      - {series: 'gpunode_rdma_port_far_end_info{job="gpus", instance="e", device="mlx5_0", port="1", switch="leaf-08", switch_guid="guid-8", switch_port="10"}', values: 1x70}
    alert_rule_test:
      - eval_time: 35m
        alertname: GPUNodeSwitchFault
        exp_alerts:
          - exp_labels: {switch: leaf-07, switch_guid: guid-7, action: check_fabric, severity: critical}
            exp_annotations:
              summary: Many ports of one switch have gone down together.
              description: "4 ports that are cabled to leaf-07 (GUID guid-7) are down. Action: check_fabric. Check the switch's power and log before any cable. Nodes: a b c d."
              runbook_url: docs/alerts.md#gpunodeswitchfault
              dashboard_url: http://localhost:3000/d/gpunode-fleet
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="GPUNodeSwitchFault", severity="critical"}', value: 1}
          - {labels: '{alertname="GPUNodePortFault", severity="critical"}', value: 1}
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 55m
        exp_samples:
          - {labels: '{alertname="GPUNodePortFault", severity="critical"}', value: 2}

  - name: the ports of one node are that node's fault
    interval: 1m
    input_series:
      - {series: 'gpunode_finding{job="gpus", instance="a", check="rdma_port_down", severity="critical", device="mlx5_0/1", action="check_cable"}', values: 1x20}
      - {series: 'gpunode_rdma_port_far_end_info{job="gpus", instance="a", device="mlx5_0", port="1", switch="leaf-07", switch_guid="guid-7", switch_port="10"}', values: 1x70}
      - {series: 'gpunode_finding{job="gpus", instance="a", check="rdma_port_down", severity="critical", device="mlx5_1/1", action="check_cable"}', values: 1x20}
      - {series: 'gpunode_rdma_port_far_end_info{job="gpus", instance="a", device="mlx5_1", port="1", switch="leaf-07", switch_guid="guid-7", switch_port="11"}', values: 1x70}
      - {series: 'gpunode_finding{job="gpus", instance="a", check="rdma_port_down", severity="critical", device="mlx5_2/1", action="check_cable"}', values: 1x20}
      - {series: 'gpunode_rdma_port_far_end_info{job="gpus", instance="a", device="mlx5_2", port="1", switch="leaf-07", switch_guid="guid-7", switch_port="12"}', values: 1x70}
      - {series: 'gpunode_finding{job="gpus", instance="a", check="rdma_port_down", severity="critical", device="mlx5_3/1", action="check_cable"}', values: 1x20}
      - {series: 'gpunode_rdma_port_far_end_info{job="gpus", instance="a", device="mlx5_3", port="1", switch="leaf-07", switch_guid="guid-7", switch_port="13"}', values: 1x70}
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="GPUNodePortFault", severity="critical"}', value: 4}

  - name: ports that die one by one do not add up
    interval: 1m
    input_series:
      - {series: 'gpunode_finding{job="gpus", instance="a", check="rdma_port_down", severity="critical", device="mlx5_0/1", action="check_cable"}', values: 1x60}
      - {series: 'gpunode_rdma_port_far_end_info{job="gpus", instance="a", device="mlx5_0", port="1", switch="leaf-07", switch_guid="guid-7", switch_port="10"}', values: 1x70}
      - {series: 'gpunode_finding{job="gpus", instance="b", check="rdma_port_down", severity="critical", device="mlx5_0/1", action="check_cable"}', values: 1x60}
      - {series: 'gpunode_rdma_port_far_end_info{job="gpus", instance="b", device="mlx5_0", port="1", switch="leaf-07", switch_guid="guid-7", switch_port="10"}', values: 1x70}
      - {series: 'gpunode_finding{job="gpus", instance="c", check="rdma_port_down", severity="critical", device="mlx5_0/1", action="check_cable"}', values: _x30 1x30}
      - {series: 'gpunode_rdma_port_far_end_info{job="gpus", instance="c", device="mlx5_0", port="1", switch="leaf-07", switch_guid="guid-7", switch_port="10"}', values: 1x70}
      - {series: 'gpunode_finding{job="gpus", instance="d", check="rdma_port_down", severity="critical", device="mlx5_0/1", action="check_cable"}', values: _x30 1x30}
      - {series: 'gpunode_rdma_port_far_end_info{job="gpus", instance="d", device="mlx5_0", port="1", switch="leaf-07", switch_guid="guid-7", switch_port="10"}', values: 1x70}
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="GPUNodePortFault", severity="critical"}', value: 4}

  - name: where a dead port is only a warning, so is a dead switch
    interval: 1m
    input_series:
      - {series: 'gpunode_finding{job="gpus", instance="a", check="rdma_port_down", severity="warning", device="mlx5_0/1", action="check_cable"}', values: 1x20}
      - {series: 'gpunode_rdma_port_far_end_info{job="gpus", instance="a", device="mlx5_0", port="1", switch="leaf-07", switch_guid="guid-7", switch_port="10"}', values: 1x70}
      - {series: 'gpunode_finding{job="gpus", instance="b", check="rdma_port_down", severity="warning", device="mlx5_0/1", action="check_cable"}', values: 1x20}
      - {series: 'gpunode_rdma_port_far_end_info{job="gpus", instance="b", device="mlx5_0", port="1", switch="leaf-07", switch_guid="guid-7", switch_port="10"}', values: 1x70}
      - {series: 'gpunode_finding{job="gpus", instance="c", check="rdma_port_down", severity="warning", device="mlx5_0/1", action="check_cable"}', values: 1x20}
      - {series: 'gpunode_rdma_port_far_end_info{job="gpus", instance="c", device="mlx5_0", port="1", switch="leaf-07", switch_guid="guid-7", switch_port="10"}', values: 1x70}
      - {series: 'gpunode_finding{job="gpus", instance="d", check="rdma_port_down", severity="warning", device="mlx5_0/1", action="check_cable"}', values: 1x20}
      - {series: 'gpunode_rdma_port_far_end_info{job="gpus", instance="d", device="mlx5_0", port="1", switch="leaf-07", switch_guid="guid-7", switch_port="10"}', values: 1x70}
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="GPUNodeSwitchFault", severity="warning"}', value: 1}
