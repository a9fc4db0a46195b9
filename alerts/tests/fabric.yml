rule_files: [../fabric.rules.yml]
evaluation_interval: 1m
tests:
  - name: a pause storm fires, and an old count does not
    interval: 1m
    input_series:
      - {series: 'gpunode_netdev_pause_storms_total{job="gpus", instance="a", device="mlx5_0", port="1", netdev="rail0", level="error"}', values: 0x5 1x30}
      - {series: 'gpunode_netdev_pause_storms_total{job="gpus", instance="a", device="mlx5_0", port="1", netdev="rail0", level="warning"}', values: 0x5 1x30}
      - {series: 'gpunode_netdev_pause_storms_total{job="gpus", instance="old", device="mlx5_0", port="1", netdev="rail0", level="error"}', values: 7x35}
    alert_rule_test:
      - {eval_time: 5m, alertname: GPUNodePortPauseStorm, exp_alerts: []}
      - eval_time: 9m
        alertname: GPUNodePortPauseStorm
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, device: mlx5_0/1, port: "1", netdev: rail0, action: check_fabric, severity: warning}
            exp_annotations:
              summary: A RoCE port has stalled its switch with pause frames.
              description: "a: mlx5_0/1 (rail0) stopped taking packets, and kept pausing its switch. Action: check_fabric. The cause is in this node: look at the card's PCIe link and stalls, and at the kernel log."
              runbook_url: docs/alerts.md#gpunodeportpausestorm
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=a
      - {eval_time: 25m, alertname: GPUNodePortPauseStorm, exp_alerts: []}

  - name: sustained pausing says which side is behind, and a little or a burst is normal
    interval: 1m
    input_series:
      - {series: 'gpunode_netdev_pause_seconds_total{job="gpus", instance="a", device="mlx5_0", port="1", netdev="rail0", direction="rx", priority="3"}', values: 0+15x30}
      - {series: 'gpunode_netdev_pause_seconds_total{job="gpus", instance="b", device="mlx5_0", port="1", netdev="rail0", direction="tx", priority="global"}', values: 0+30x30}
      - {series: 'gpunode_netdev_pause_seconds_total{job="gpus", instance="little", device="mlx5_0", port="1", netdev="rail0", direction="rx", priority="3"}', values: 0+3x30}
      - {series: 'gpunode_netdev_pause_seconds_total{job="gpus", instance="burst", device="mlx5_0", port="1", netdev="rail0", direction="rx", priority="3"}', values: 0x5 60 120x25}
    alert_rule_test:
      - {eval_time: 12m, alertname: GPUNodePortPaused, exp_alerts: []}
      - eval_time: 25m
        alertname: GPUNodePortPaused
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, device: mlx5_0/1, port: "1", netdev: rail0, direction: rx, action: check_fabric, severity: warning}
            exp_annotations:
              summary: A RoCE link is paused much of the time.
              description: "a: mlx5_0/1 (rail0) is paused by its switch 25% of the time. Action: check_fabric. Look for a node that sends pauses, and at the ECN settings."
              runbook_url: docs/alerts.md#gpunodeportpaused
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=a
          - exp_labels: {job: gpus, instance: b, device: mlx5_0/1, port: "1", netdev: rail0, direction: tx, action: check_fabric, severity: warning}
            exp_annotations:
              summary: A RoCE link is paused much of the time.
              description: "b: mlx5_0/1 (rail0) pauses its switch 50% of the time. Action: check_fabric. This node cannot keep up: look at the card's PCIe link and stalls."
              runbook_url: docs/alerts.md#gpunodeportpaused
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=b

  - name: drops count in a lossless priority only
    interval: 1m
    input_series:
      - {series: 'gpunode_netdev_lossless_discards_total{job="gpus", instance="a", device="mlx5_0", port="1", netdev="rail0", priority="3"}', values: 0+20x30}
      - {series: 'gpunode_netdev_lossless_discards_total{job="gpus", instance="lossy", device="mlx5_0", port="1", netdev="rail0", priority="3"}', values: 4x30}
      - {series: 'gpunode_netdev_discards_total{job="gpus", instance="lossy", device="mlx5_0", port="1", netdev="rail0", direction="rx"}', values: 0+900x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: GPUNodePortLosslessDrops
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, device: mlx5_0/1, port: "1", netdev: rail0, priority: "3", action: fix_config, severity: warning}
            exp_annotations:
              summary: A RoCE port drops packets in a priority that should lose none.
              description: "a: mlx5_0/1 (rail0) drops 20 packets a minute in priority 3. Action: fix_config. Check that the switch port has PFC on for it, and that the card's buffer suits the cable's length."
              runbook_url: docs/alerts.md#gpunodeportlosslessdrops
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=a

  - name: a high ratio of bit errors is one alert, which names the far end
    interval: 1m
    input_series:
      - {series: 'gpunode_rdma_port_rate_bytes_per_second{job="gpus", instance="a", device="mlx5_0", port="1"}', values: 50e9x30}
      - {series: 'gpunode_netdev_bit_errors_total{job="gpus", instance="a", device="mlx5_0", port="1", netdev="rail0", type="corrected"}', values: 0+4.8e8x30}
      - {series: 'gpunode_netdev_bit_errors_total{job="gpus", instance="a", device="mlx5_0", port="1", netdev="rail0", type="uncorrected"}', values: 0+240x30}
      - {series: 'gpunode_rdma_port_far_end_info{job="gpus", instance="a", device="mlx5_0", port="1", switch="leaf-07", switch_guid="fc6a:1c03:0000:0007", switch_port="12"}', values: 1x30}
      - {series: 'gpunode_rdma_port_rate_bytes_per_second{job="gpus", instance="b", device="mlx5_0", port="1"}', values: 50e9x30}
      - {series: 'gpunode_netdev_bit_errors_total{job="gpus", instance="b", device="mlx5_0", port="1", netdev="rail0", type="corrected"}', values: 0+4.8e8x30}
      - {series: 'gpunode_rdma_port_rate_bytes_per_second{job="gpus", instance="fine", device="mlx5_0", port="1"}', values: 50e9x30}
      - {series: 'gpunode_netdev_bit_errors_total{job="gpus", instance="fine", device="mlx5_0", port="1", netdev="rail0", type="corrected"}', values: 0+2.4e7x30}
      - {series: 'gpunode_netdev_bit_errors_total{job="gpus", instance="fine", device="mlx5_0", port="1", netdev="rail0", type="uncorrected"}', values: 0+2x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: GPUNodePortBitErrors
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, device: mlx5_0/1, port: "1", netdev: rail0, type: uncorrected, action: check_cable, severity: warning}
            exp_annotations:
              summary: An RDMA link's bit error ratio is high or rising.
              description: "a: mlx5_0/1 (rail0) has uncorrected errors at a ratio of 1.0e-11. Action: check_cable. Clean or replace the cable and its modules, and look at the module's temperature. Cabled to leaf-07 port 12."
              runbook_url: docs/alerts.md#gpunodeportbiterrors
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=a
          - exp_labels: {job: gpus, instance: b, device: mlx5_0/1, port: "1", netdev: rail0, type: corrected, action: check_cable, severity: warning}
            exp_annotations:
              summary: An RDMA link's bit error ratio is high or rising.
              description: "b: mlx5_0/1 (rail0) has corrected errors at a ratio of 2.0e-05. Action: check_cable. Clean or replace the cable and its modules, and look at the module's temperature."
              runbook_url: docs/alerts.md#gpunodeportbiterrors
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=b

  - name: damaged packets count if they are steady or come with retraining, but not with one, nor in a boot
    interval: 1m
    input_series:
      - {series: 'gpunode_rdma_port_receive_errors_total{job="gpus", instance="a", device="mlx5_0", port="1"}', values: 0x34 4x40}
      - {series: 'gpunode_rdma_port_link_error_recoveries_total{job="gpus", instance="a", device="mlx5_0", port="1"}', values: 0x34 2x40}
      - {series: 'gpunode_netdev_crc_errors_total{job="gpus", instance="ethernet", device="mlx5_0", port="1", netdev="rail0"}', values: 0x34 4x40}
      - {series: 'gpunode_rdma_port_carrier_losses_total{job="gpus", instance="ethernet", device="mlx5_0", port="1", netdev="rail0"}', values: 1x34 3x40}
      - {series: 'gpunode_netdev_crc_errors_total{job="gpus", instance="steady", device="mlx5_0", port="1", netdev="rail0"}', values: 0x64 0+10x30}
      - {series: 'gpunode_rdma_port_receive_errors_total{job="gpus", instance="once", device="mlx5_0", port="1"}', values: 0x34 50x40}
      - {series: 'gpunode_rdma_port_link_error_recoveries_total{job="gpus", instance="once", device="mlx5_0", port="1"}', values: 0x34 1x40}
      - {series: 'gpunode_rdma_port_receive_errors_total{job="gpus", instance="clean", device="mlx5_0", port="1"}', values: 0x75}
      - {series: 'gpunode_rdma_port_link_error_recoveries_total{job="gpus", instance="clean", device="mlx5_0", port="1"}', values: 0x34 2x40}
      - {series: 'gpunode_rdma_port_receive_errors_total{job="gpus", instance="booting", device="mlx5_0", port="1"}', values: 0x34 4x40}
      - {series: 'gpunode_rdma_port_link_error_recoveries_total{job="gpus", instance="booting", device="mlx5_0", port="1"}', values: 0x34 2x40}
      - {series: 'gpunode_boot_timestamp_seconds{job="gpus", instance="booting"}', values: 1980x75}
    alert_rule_test:
      - eval_time: 55m
        alertname: GPUNodePortReceiveErrors
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, device: mlx5_0/1, port: "1", action: check_cable, severity: warning}
            exp_annotations:
              summary: An RDMA port receives damaged packets steadily, or while its link keeps retraining.
              description: "a: mlx5_0/1 has received 4 damaged packets within 30 minutes. Action: check_cable. Clean or replace the cable and its modules."
              runbook_url: docs/alerts.md#gpunodeportreceiveerrors
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=a
          - exp_labels: {job: gpus, instance: ethernet, device: mlx5_0/1, port: "1", action: check_cable, severity: warning}
            exp_annotations:
              summary: An RDMA port receives damaged packets steadily, or while its link keeps retraining.
              description: "ethernet: mlx5_0/1 has received 4 damaged packets within 30 minutes. Action: check_cable. Clean or replace the cable and its modules."
              runbook_url: docs/alerts.md#gpunodeportreceiveerrors
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=ethernet
    promql_expr_test:
      - expr: group by (instance) (ALERTS{alertname="GPUNodePortReceiveErrors", alertstate="firing"})
        eval_time: 90m
        exp_samples: [{labels: '{instance="steady"}', value: 1}]
