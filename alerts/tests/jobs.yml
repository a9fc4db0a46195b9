# What the job alerts say. When they fire, and when not, is in internal/test/e2e/alerts/jobs_test.go.
rule_files: [../jobs.rules.yml]
evaluation_interval: 1m
tests:
  - name: a hung job, with and without an idle GPU
    interval: 1m
    input_series:
      - {series: 'gpunode_gpu_job_info{job="gpus", instance="a", pci_address="0000:18:00.0", hpc_job="1"}', values: 1x40}
      - {series: 'gpunode_gpu_utilization_ratio{job="gpus", instance="a", pci_address="0000:18:00.0"}', values: 1x40}
      - {series: 'gpunode_gpu_memory_utilization_ratio{job="gpus", instance="a", pci_address="0000:18:00.0"}', values: 0.4x14 0x25}
      - {series: 'gpunode_gpu_job_info{job="gpus", instance="b", pci_address="0000:18:00.0", hpc_job="1"}', values: 1x40}
      - {series: 'gpunode_gpu_utilization_ratio{job="gpus", instance="b", pci_address="0000:18:00.0"}', values: 1x40}
      - {series: 'gpunode_gpu_memory_utilization_ratio{job="gpus", instance="b", pci_address="0000:18:00.0"}', values: 0.4x14 0x25}
      - {series: 'gpunode_gpu_job_info{job="gpus", instance="c", pci_address="0000:18:00.0", hpc_job="2"}', values: 1x40}
      - {series: 'gpunode_gpu_utilization_ratio{job="gpus", instance="c", pci_address="0000:18:00.0"}', values: 1x40}
      - {series: 'gpunode_gpu_memory_utilization_ratio{job="gpus", instance="c", pci_address="0000:18:00.0"}', values: 0.4x14 0x25}
      - {series: 'gpunode_gpu_job_info{job="gpus", instance="d", pci_address="0000:18:00.0", hpc_job="2"}', values: 1x40}
      - {series: 'gpunode_gpu_utilization_ratio{job="gpus", instance="d", pci_address="0000:18:00.0"}', values: 1x14 0x25}
      - {series: 'gpunode_gpu_memory_utilization_ratio{job="gpus", instance="d", pci_address="0000:18:00.0"}', values: 0.4x14 0x25}
      - {series: 'gpunode_gpu_processes{job="gpus", instance="d", pci_address="0000:18:00.0"}', values: 1x14 0x25}
      - {series: 'gpunode_gpu_info{job="gpus", instance="d", pci_address="0000:18:00.0", gpu="0"}', values: 1x40}
      - {series: 'gpunode_part_info{job="gpus", instance="d", pci_address="0000:18:00.0", kind="gpu", slot="4", serial="165"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 17m, alertname: GPUNodeJobHung, exp_alerts: []}
      - eval_time: 32m
        alertname: GPUNodeJobHung
        exp_alerts:
          - exp_labels: {job: gpus, severity: warning, action: restart_app, workload: "1"}
            exp_annotations:
              summary: A job's GPUs look busy, but do no work and move no data.
              description: "Job 1: all its 2 GPUs spin, and none does work or moves data. Action: restart_app. First look on its dashboard for an incident, and take the ranks' stacks, as with `py-spy dump`."
              runbook_url: docs/alerts.md#gpunodejobhung
              dashboard_url: http://localhost:3000/d/gpunode-job?var-job=gpus&var-workload=1
          - exp_labels: {job: gpus, severity: warning, action: restart_app, workload: "2", instance: d, device: "0000:18:00.0", pci_address: "0000:18:00.0"}
            exp_annotations:
              summary: A job's GPUs look busy, but do no work and move no data.
              description: "d: 0000:18:00.0 is idle, and 1 other GPU(s) of job 2 wait for it. Action: restart_app. First take the stack of that rank's process, as with `py-spy dump`. Part: GPU 0, slot 4, serial 165. It has no process, so that rank has died."
              runbook_url: docs/alerts.md#gpunodejobhung
              dashboard_url: http://localhost:3000/d/gpunode-job?var-job=gpus&var-workload=2

  - name: a straggler has its cause
    interval: 1m
    input_series:
      - {series: 'gpunode_gpu_job_info{job="gpus", instance="a", pci_address="0000:18:00.0", hpc_job="1"}', values: 1x40}
      - {series: 'gpunode_gpu_utilization_ratio{job="gpus", instance="a", pci_address="0000:18:00.0"}', values: 1x40}
      - {series: 'gpunode_gpu_memory_utilization_ratio{job="gpus", instance="a", pci_address="0000:18:00.0"}', values: 0.4x40}
      - {series: 'gpu_load:gpunode_gpu_clock_hertz:busy_avg5m{job="gpus", instance="a", pci_address="0000:18:00.0", load="7"}', values: 2e9x40}
      - {series: 'gpunode_gpu_nic_path_info{job="gpus", instance="a", pci_address="0000:18:00.0", device="mlx5_0"}', values: 1x40}
      - {series: 'gpunode_rdma_port_transmit_bytes_total{job="gpus", instance="a", device="mlx5_0", port="1"}', values: 0+6e11x40}
      - {series: 'gpunode_rdma_port_rate_bytes_per_second{job="gpus", instance="a", device="mlx5_0", port="1"}', values: 50e9x40}
      - {series: 'gpunode_gpu_job_info{job="gpus", instance="b", pci_address="0000:18:00.0", hpc_job="1"}', values: 1x40}
      - {series: 'gpunode_gpu_utilization_ratio{job="gpus", instance="b", pci_address="0000:18:00.0"}', values: 1x40}
      - {series: 'gpunode_gpu_memory_utilization_ratio{job="gpus", instance="b", pci_address="0000:18:00.0"}', values: 0.4x40}
      - {series: 'gpu_load:gpunode_gpu_clock_hertz:busy_avg5m{job="gpus", instance="b", pci_address="0000:18:00.0", load="7"}', values: 2e9x40}
      - {series: 'gpunode_gpu_nic_path_info{job="gpus", instance="b", pci_address="0000:18:00.0", device="mlx5_0"}', values: 1x40}
      - {series: 'gpunode_rdma_port_transmit_bytes_total{job="gpus", instance="b", device="mlx5_0", port="1"}', values: 0+6e11x40}
      - {series: 'gpunode_rdma_port_rate_bytes_per_second{job="gpus", instance="b", device="mlx5_0", port="1"}', values: 50e9x40}
      - {series: 'gpunode_gpu_job_info{job="gpus", instance="c", pci_address="0000:18:00.0", hpc_job="1"}', values: 1x40}
      - {series: 'gpunode_gpu_utilization_ratio{job="gpus", instance="c", pci_address="0000:18:00.0"}', values: 1x40}
      - {series: 'gpunode_gpu_memory_utilization_ratio{job="gpus", instance="c", pci_address="0000:18:00.0"}', values: 0.4x40}
      - {series: 'gpu_load:gpunode_gpu_clock_hertz:busy_avg5m{job="gpus", instance="c", pci_address="0000:18:00.0", load="7"}', values: 2e9x40}
      - {series: 'gpunode_gpu_nic_path_info{job="gpus", instance="c", pci_address="0000:18:00.0", device="mlx5_0"}', values: 1x40}
      - {series: 'gpunode_rdma_port_transmit_bytes_total{job="gpus", instance="c", device="mlx5_0", port="1"}', values: 0+6e11x40}
      - {series: 'gpunode_rdma_port_rate_bytes_per_second{job="gpus", instance="c", device="mlx5_0", port="1"}', values: 25e9x40}
      - {series: 'gpunode_gpu_job_info{job="gpus", instance="hot", pci_address="0000:18:00.0", hpc_job="1"}', values: 1x40}
      - {series: 'gpunode_gpu_utilization_ratio{job="gpus", instance="hot", pci_address="0000:18:00.0"}', values: 1x40}
      - {series: 'gpunode_gpu_memory_utilization_ratio{job="gpus", instance="hot", pci_address="0000:18:00.0"}', values: 0.4x40}
      - {series: 'gpu_load:gpunode_gpu_clock_hertz:busy_avg5m{job="gpus", instance="hot", pci_address="0000:18:00.0", load="7"}', values: 1.6e9x40}
      - {series: 'gpunode_gpu_job_info{job="gpus", instance="capped", pci_address="0000:18:00.0", hpc_job="1"}', values: 1x40}
      - {series: 'gpunode_gpu_utilization_ratio{job="gpus", instance="capped", pci_address="0000:18:00.0"}', values: 1x40}
      - {series: 'gpunode_gpu_memory_utilization_ratio{job="gpus", instance="capped", pci_address="0000:18:00.0"}', values: 0.4x40}
      - {series: 'gpu_load:gpunode_gpu_clock_hertz:busy_avg5m{job="gpus", instance="capped", pci_address="0000:18:00.0", load="7"}', values: 1.6e9x40}
      - {series: 'gpunode_gpu_throttled_seconds_total{job="gpus", instance="hot", pci_address="0000:18:00.0", reason="sw_thermal"}', values: 0+30x40}
      - {series: 'gpunode_gpu_throttled_seconds_total{job="gpus", instance="capped", pci_address="0000:18:00.0", reason="sw_power_cap"}', values: 0+60x40}
      - {series: 'gpunode_gpu_power_limit_watts{job="gpus", instance="capped", pci_address="0000:18:00.0"}', values: 400x40}
      - {series: 'gpunode_gpu_default_power_limit_watts{job="gpus", instance="capped", pci_address="0000:18:00.0"}', values: 700x40}
    alert_rule_test:
      - {eval_time: 14m, alertname: GPUNodeJobStraggler, exp_alerts: []}
      - eval_time: 25m
        alertname: GPUNodeJobStraggler
        exp_alerts:
          - exp_labels: {job: gpus, severity: warning, action: investigate, workload: "1", instance: hot, device: "0000:18:00.0", pci_address: "0000:18:00.0"}
            exp_annotations:
              summary: A GPU or port is much slower than the others of its job.
              description: "hot: 0000:18:00.0 runs at 80% of the clock of most GPUs of job 1. Cause: it is slowed for heat. Action: investigate with `nvidia-smi -q -d CLOCK,PERFORMANCE,POWER`, or restart the job without this node."
              runbook_url: docs/alerts.md#gpunodejobstraggler
              dashboard_url: http://localhost:3000/d/gpunode-job?var-job=gpus&var-workload=1
          - exp_labels: {job: gpus, severity: warning, action: investigate, workload: "1", instance: capped, device: "0000:18:00.0", pci_address: "0000:18:00.0"}
            exp_annotations:
              summary: A GPU or port is much slower than the others of its job.
              description: "capped: 0000:18:00.0 runs at 80% of the clock of most GPUs of job 1. Cause: its power limit has been lowered. Action: investigate with `nvidia-smi -q -d CLOCK,PERFORMANCE,POWER`, or restart the job without this node."
              runbook_url: docs/alerts.md#gpunodejobstraggler
              dashboard_url: http://localhost:3000/d/gpunode-job?var-job=gpus&var-workload=1
          - exp_labels: {job: gpus, severity: warning, action: check_cable, workload: "1", instance: c, device: mlx5_0/1, port: "1"}
            exp_annotations:
              summary: A GPU or port is much slower than the others of its job.
              description: "c: mlx5_0/1 is at 50% of the speed of most ports of job 1. Cause: its link runs at only 200 Gb/s. Action: check_cable. Check the cable, the switch port and the card's PCIe link, or restart the job without this node."
              runbook_url: docs/alerts.md#gpunodejobstraggler
              dashboard_url: http://localhost:3000/d/gpunode-job?var-job=gpus&var-workload=1

  - name: an interruption outlasts its job, also on a port that counts no link losses
    interval: 1m
    input_series:
      - {series: 'gpunode_gpu_pod_info{job="gpus", instance="a", pci_address="0000:18:00.0", pod_namespace="ml", pod_name="llama-worker-0"}', values: 1x9 stale}
      - {series: 'gpunode_gpu_nic_path_info{job="gpus", instance="a", pci_address="0000:18:00.0", device="mlx5_0"}', values: 1x40}
      - {series: 'gpunode_rdma_port_transmit_bytes_total{job="gpus", instance="a", device="mlx5_0", port="1"}', values: 0+6e11x9 54e11x30}
      - {series: 'gpunode_gpu_pod_info{job="gpus", instance="b", pci_address="0000:18:00.0", pod_namespace="ml", pod_name="llama-worker-1"}', values: 1x9 stale}
      - {series: 'gpunode_gpu_nic_path_info{job="gpus", instance="b", pci_address="0000:18:00.0", device="mlx5_0"}', values: 1x40}
      - {series: 'gpunode_rdma_port_transmit_bytes_total{job="gpus", instance="b", device="mlx5_0", port="1"}', values: 0+6e11x9 54e11x30}
      - {series: 'gpunode_finding{job="gpus", instance="a", check="rdma_port_down", severity="critical", device="mlx5_0/1"}', values: _x10 1 stale}
      - {series: 'gpunode_rdma_port_retries_exhausted_total{job="gpus", instance="b", device="mlx5_0", port="1"}', values: 0x9 4x30}
      - {series: 'gpunode_rdma_device_info{job="gpus", instance="a", device="mlx5_0", pci_address="0000:19:00.0"}', values: 1x10 stale}
      - {series: 'gpunode_part_info{job="gpus", instance="a", kind="nic", slot="7", serial="MT23", pci_address="0000:19:00.0"}', values: 1x10 stale}
    alert_rule_test:
      - {eval_time: 9m, alertname: GPUNodeJobInterrupted, exp_alerts: []}
      - eval_time: 22m
        alertname: GPUNodeJobInterrupted
        exp_alerts:
          - exp_labels: {job: gpus, severity: warning, action: check_cable, cause: link_lost, workload: ml/llama, instance: a, device: mlx5_0/1, port: "1"}
            exp_annotations:
              summary: A port that a job uses has lost its link or its connections.
              description: "a: mlx5_0/1 lost its link under job ml/llama. Action: check_cable. Restart the job if it has stopped, and reseat the cable if the link is lost again. To see what failed first, run `gpu_node_exporter job ml/llama --prometheus=URL`. Part: NIC 0000:19:00.0, slot 7, serial MT23."
              runbook_url: docs/alerts.md#gpunodejobinterrupted
              dashboard_url: http://localhost:3000/d/gpunode-job?var-job=gpus&var-workload=ml%2Fllama
          - exp_labels: {job: gpus, severity: warning, action: check_fabric, cause: retries_exhausted, workload: ml/llama, instance: b, device: mlx5_0/1, port: "1"}
            exp_annotations:
              summary: A port that a job uses has lost its link or its connections.
              description: "b: mlx5_0/1 ran out of retries under job ml/llama, so a connection failed. Action: check_fabric. Restart the job, and look on its dashboard for a peer or a link that failed first. To see what failed first, run `gpu_node_exporter job ml/llama --prometheus=URL`."
              runbook_url: docs/alerts.md#gpunodejobinterrupted
              dashboard_url: http://localhost:3000/d/gpunode-job?var-job=gpus&var-workload=ml%2Fllama
      - {eval_time: 27m, alertname: GPUNodeJobInterrupted, exp_alerts: []}

  - name: a loss of carrier interrupts a job, unless a bond outlasts it
    interval: 1m
    input_series:
      - {series: 'gpunode_gpu_job_info{job="gpus", instance="plain", pci_address="0000:18:00.0", hpc_job="4711"}', values: 1x20}
      - {series: 'gpunode_gpu_nic_path_info{job="gpus", instance="plain", pci_address="0000:18:00.0", device="mlx5_0"}', values: 1x20}
      - {series: 'gpunode_rdma_port_transmit_bytes_total{job="gpus", instance="plain", device="mlx5_0", port="1"}', values: 0+6e11x20}
      - {series: 'gpunode_rdma_port_carrier_losses_total{job="gpus", instance="plain", device="mlx5_0", port="1", netdev="rail0"}', values: 1x9 2x10}
      - {series: 'gpunode_gpu_job_info{job="gpus", instance="bond", pci_address="0000:18:00.0", hpc_job="4711"}', values: 1x20}
      - {series: 'gpunode_gpu_nic_path_info{job="gpus", instance="bond", pci_address="0000:18:00.0", device="mlx5_0"}', values: 1x20}
      - {series: 'gpunode_rdma_port_transmit_bytes_total{job="gpus", instance="bond", device="mlx5_0", port="1"}', values: 0+6e11x20}
      - {series: 'gpunode_rdma_port_carrier_losses_total{job="gpus", instance="bond", device="mlx5_0", port="1", netdev="rail0"}', values: 1x9 2x10}
      - {series: 'gpunode_rdma_port_carrier_losses_total{job="gpus", instance="bond", device="mlx5_0", port="1", netdev="rail1"}', values: 1x20}
    promql_expr_test:
      - expr: group by (instance, cause) (ALERTS{alertname="GPUNodeJobInterrupted"})
        eval_time: 15m
        exp_samples: [{labels: '{instance="plain", cause="link_lost"}', value: 1}]
