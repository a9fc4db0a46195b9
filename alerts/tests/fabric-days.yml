rule_files: [../fabric.rules.yml]
evaluation_interval: 4m
tests:
  - name: a ratio below the limit fires once it is ten times that of the day before
    interval: 1m
    input_series:
      - {series: 'gpunode_rdma_port_rate_bytes_per_second{job="gpus", instance="rising", device="mlx5_0", port="1"}', values: 50e9x40 _x1400 50e9x40}
      - {series: 'gpunode_netdev_bit_errors_total{job="gpus", instance="rising", device="mlx5_0", port="1", netdev="rail0", type="corrected"}', values: 0+4.8e5x40 _x1400 1e9+2.4e7x40}
      - {series: 'gpunode_rdma_port_rate_bytes_per_second{job="gpus", instance="steady", device="mlx5_0", port="1"}', values: 50e9x40 _x1400 50e9x40}
      - {series: 'gpunode_netdev_bit_errors_total{job="gpus", instance="steady", device="mlx5_0", port="1", netdev="rail0", type="corrected"}', values: 0+2.4e7x40 _x1400 1e9+2.4e7x40}
      - {series: 'gpunode_rdma_port_rate_bytes_per_second{job="gpus", instance="tiny", device="mlx5_0", port="1"}', values: 50e9x40 _x1400 50e9x40}
      - {series: 'gpunode_netdev_bit_errors_total{job="gpus", instance="tiny", device="mlx5_0", port="1", netdev="rail0", type="corrected"}', values: 0+24x40 _x1400 1e9+2.4e4x40}
      - {series: 'gpunode_rdma_port_rate_bytes_per_second{job="gpus", instance="was-down", device="mlx5_0", port="1"}', values: 50e9x40 _x1400 50e9x40}
      - {series: 'gpunode_netdev_bit_errors_total{job="gpus", instance="was-down", device="mlx5_0", port="1", netdev="rail0", type="corrected"}', values: 0x40 _x1400 1e9+2.4e7x40}
    promql_expr_test:
      - expr: group by (instance) (ALERTS{alertname="GPUNodePortBitErrors", alertstate="firing"})
        eval_time: 24h36m
        exp_samples: [{labels: '{instance="rising"}', value: 1}]
