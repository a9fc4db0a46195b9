rule_files: [../fleet.rules.yml]
evaluation_interval: 1m
tests:
  - name: fewer GPUs than comparable nodes, through an overlap of series
    interval: 1m
    input_series:
      - series: gpunode_gpu_info{job="gpus", instance="a", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="b", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="c", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="d", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="e", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="knows", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="a", model="H100", virtualization="none", pci_address="0000:18:00.0", driver_version="new"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="small", model="L4", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpus_present{job="gpus", instance="small"}
        values: 1x40
      - series: gpunode_gpu_info{job="gpus", instance="vm", model="H100", virtualization="passthrough", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpus_present{job="gpus", instance="vm"}
        values: 1x40
      - series: gpunode_finding{job="gpus", instance="knows", check="gpu_missing"}
        values: 1x40
      - series: gpunode_gpus_present{job="gpus", instance="a", rack="r1"}
        values: 7x40
      - series: gpunode_gpus_present{job="gpus", instance="b", rack="r1"}
        values: 8x40
      - series: gpunode_gpus_present{job="gpus", instance="c", rack="r1"}
        values: 8x40
      - series: gpunode_gpus_present{job="gpus", instance="d", rack="r1"}
        values: 8x40
      - series: gpunode_gpus_present{job="gpus", instance="e", rack="r1"}
        values: 8x40
      - series: gpunode_gpus_present{job="gpus", instance="knows", rack="r1"}
        values: 7x40
    alert_rule_test:
      - {eval_time: 14m, alertname: GPUNodeFewerGPUs, exp_alerts: []}
      - eval_time: 18m
        alertname: GPUNodeFewerGPUs
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, model: H100, virtualization: none, rack: r1, action: power_cycle, severity: warning}
            exp_annotations:
              summary: A node has fewer GPUs than comparable nodes.
              description: "a: 7 GPUs are on the bus, fewer than on most H100 nodes. Action: power_cycle. Power the node off and on, then reseat the missing GPU."
              runbook_url: docs/alerts.md#gpunodefewergpus
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a

  - name: fewer NVLinks, unless MIG took them down
    interval: 1m
    input_series:
      - series: gpunode_gpus_present{job="gpus", instance="a"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="a", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="b", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="c", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="d", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="e", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="knows", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="a", model="H100", virtualization="none", pci_address="0000:18:00.0", driver_version="new"}
        values: 1x70
      - series: gpunode_gpu_mig_enabled{job="gpus", instance="knows", mode="current", pci_address="0000:18:00.0"}
        values: 1x40
      - series: gpunode_gpu_nvlink_up{job="gpus", instance="a", link="0", pci_address="0000:18:00.0"}
        values: 0x40
      - series: gpunode_gpu_nvlink_up{job="gpus", instance="b", link="0", pci_address="0000:18:00.0"}
        values: 1x40
      - series: gpunode_gpu_nvlink_up{job="gpus", instance="c", link="0", pci_address="0000:18:00.0"}
        values: 1x40
      - series: gpunode_gpu_nvlink_up{job="gpus", instance="d", link="0", pci_address="0000:18:00.0"}
        values: 1x40
      - series: gpunode_gpu_nvlink_up{job="gpus", instance="e", link="0", pci_address="0000:18:00.0"}
        values: 1x40
      - series: gpunode_gpu_nvlink_up{job="gpus", instance="knows", link="0", pci_address="0000:18:00.0"}
        values: 0x40
    alert_rule_test:
      - eval_time: 18m
        alertname: GPUNodeFewerNVLinks
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: reset_gpu, severity: warning, model: H100, virtualization: none}
            exp_annotations:
              summary: A GPU has fewer NVLinks than comparable GPUs.
              description: "a: 0000:18:00.0 has 0 NVLinks up, fewer than most H100 GPUs. Action: reset_gpu. Drain and reset the GPU, and check the fabric manager or the bridge."
              runbook_url: docs/alerts.md#gpunodefewernvlinks
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=a

  - name: no RDMA device is fewer ports, but an unreadable one is not
    interval: 1m
    input_series:
      - series: gpunode_gpu_info{job="gpus", instance="a", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="b", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="c", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="d", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="e", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="knows", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_rdma_port_state{job="gpus", instance="b", state="active", device="mlx5_0", port="1"}
        values: 1x40
      - series: gpunode_rdma_port_state{job="gpus", instance="c", state="active", device="mlx5_0", port="1"}
        values: 1x40
      - series: gpunode_rdma_port_state{job="gpus", instance="d", state="active", device="mlx5_0", port="1"}
        values: 1x40
      - series: gpunode_rdma_port_state{job="gpus", instance="e", state="active", device="mlx5_0", port="1"}
        values: 1x40
      - series: gpunode_scrape_collector_success{job="gpus", instance="a", collector="rdma"}
        values: 1x40
      - series: gpunode_scrape_collector_success{job="gpus", instance="knows", collector="rdma"}
        values: 0x40
    alert_rule_test:
      - eval_time: 18m
        alertname: GPUNodeFewerPorts
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, model: H100, virtualization: none, action: check_cable, severity: warning}
            exp_annotations:
              summary: A node has fewer active RDMA ports than comparable nodes.
              description: "a: 0 RDMA ports are active, fewer than on most H100 nodes. Action: check_cable. Compare `ibstat` with a neighbor's, and check the missing port's cable."
              runbook_url: docs/alerts.md#gpunodefewerports
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=a

  - name: hot is measured against like load, and only near the slowdown temperature
    interval: 1m
    input_series:
      - {series: 'gpunode_gpu_slowdown_margin_celsius{job="gpus", instance="a", pci_address="0000:18:00.0"}', values: 14x40}
      - {series: 'gpunode_gpu_info{job="gpus", instance="far", model="H100", virtualization="none", pci_address="0000:18:00.0"}', values: 1x70}
      - {series: 'gpunode_gpu_power_watts{job="gpus", instance="far", pci_address="0000:18:00.0"}', values: 100x40}
      - {series: 'gpunode_gpu_power_limit_watts{job="gpus", instance="far", pci_address="0000:18:00.0"}', values: 700x40}
      - {series: 'gpunode_gpu_temperature_celsius{job="gpus", instance="far", pci_address="0000:18:00.0"}', values: 55x40}
      - {series: 'gpunode_gpu_slowdown_margin_celsius{job="gpus", instance="far", pci_address="0000:18:00.0"}', values: 32x40}
      - series: gpunode_gpu_info{job="gpus", instance="a", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_power_watts{job="gpus", instance="a", pci_address="0000:18:00.0"}
        values: 100x40
      - series: gpunode_gpu_power_limit_watts{job="gpus", instance="a", pci_address="0000:18:00.0"}
        values: 700x40
      - series: gpunode_gpu_temperature_celsius{job="gpus", instance="a", pci_address="0000:18:00.0"}
        values: 55x40
      - series: gpunode_gpu_info{job="gpus", instance="b", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_power_watts{job="gpus", instance="b", pci_address="0000:18:00.0"}
        values: 100x40
      - series: gpunode_gpu_power_limit_watts{job="gpus", instance="b", pci_address="0000:18:00.0"}
        values: 700x40
      - series: gpunode_gpu_temperature_celsius{job="gpus", instance="b", pci_address="0000:18:00.0"}
        values: 35x40
      - series: gpunode_gpu_info{job="gpus", instance="c", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_power_watts{job="gpus", instance="c", pci_address="0000:18:00.0"}
        values: 100x40
      - series: gpunode_gpu_power_limit_watts{job="gpus", instance="c", pci_address="0000:18:00.0"}
        values: 700x40
      - series: gpunode_gpu_temperature_celsius{job="gpus", instance="c", pci_address="0000:18:00.0"}
        values: 35x40
      - series: gpunode_gpu_info{job="gpus", instance="d", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_power_watts{job="gpus", instance="d", pci_address="0000:18:00.0"}
        values: 100x40
      - series: gpunode_gpu_power_limit_watts{job="gpus", instance="d", pci_address="0000:18:00.0"}
        values: 700x40
      - series: gpunode_gpu_temperature_celsius{job="gpus", instance="d", pci_address="0000:18:00.0"}
        values: 35x40
      - series: gpunode_gpu_info{job="gpus", instance="loaded", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_power_watts{job="gpus", instance="loaded", pci_address="0000:18:00.0"}
        values: 690x40
      - series: gpunode_gpu_power_limit_watts{job="gpus", instance="loaded", pci_address="0000:18:00.0"}
        values: 700x40
      - series: gpunode_gpu_temperature_celsius{job="gpus", instance="loaded", pci_address="0000:18:00.0"}
        values: 75x40
    alert_rule_test:
      - {eval_time: 28m, alertname: GPUNodeHotterThanPeers, exp_alerts: []}
      - eval_time: 34m
        alertname: GPUNodeHotterThanPeers
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: check_cooling, severity: warning, model: H100, virtualization: none}
            exp_annotations:
              summary: A GPU is much hotter than its peers at similar power.
              description: "a: 0000:18:00.0 is 20 °C hotter than most H100 GPUs at similar power. Action: check_cooling. Check the airflow, then the heat sink or cold plate."
              runbook_url: docs/alerts.md#gpunodehotterthanpeers
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a

  - name: idle GPUs and those under heavy work are not slow
    interval: 1m
    input_series:
      - series: gpunode_gpu_info{job="gpus", instance="a", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_power_watts{job="gpus", instance="a", pci_address="0000:18:00.0"}
        values: 300x40
      - series: gpunode_gpu_power_limit_watts{job="gpus", instance="a", pci_address="0000:18:00.0"}
        values: 700x40
      - series: gpunode_gpu_clock_hertz{job="gpus", instance="a", pci_address="0000:18:00.0", clock="sm"}
        values: 1e9x40
      - series: gpunode_gpu_utilization_ratio{job="gpus", instance="a", pci_address="0000:18:00.0"}
        values: 1x40
      - series: gpunode_gpu_info{job="gpus", instance="b", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_power_watts{job="gpus", instance="b", pci_address="0000:18:00.0"}
        values: 500x40
      - series: gpunode_gpu_power_limit_watts{job="gpus", instance="b", pci_address="0000:18:00.0"}
        values: 700x40
      - series: gpunode_gpu_clock_hertz{job="gpus", instance="b", pci_address="0000:18:00.0", clock="sm"}
        values: 2e9x40
      - series: gpunode_gpu_utilization_ratio{job="gpus", instance="b", pci_address="0000:18:00.0"}
        values: 1x40
      - series: gpunode_gpu_info{job="gpus", instance="c", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_power_watts{job="gpus", instance="c", pci_address="0000:18:00.0"}
        values: 500x40
      - series: gpunode_gpu_power_limit_watts{job="gpus", instance="c", pci_address="0000:18:00.0"}
        values: 700x40
      - series: gpunode_gpu_clock_hertz{job="gpus", instance="c", pci_address="0000:18:00.0", clock="sm"}
        values: 2e9x40
      - series: gpunode_gpu_utilization_ratio{job="gpus", instance="c", pci_address="0000:18:00.0"}
        values: 1x40
      - series: gpunode_gpu_info{job="gpus", instance="d", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_power_watts{job="gpus", instance="d", pci_address="0000:18:00.0"}
        values: 500x40
      - series: gpunode_gpu_power_limit_watts{job="gpus", instance="d", pci_address="0000:18:00.0"}
        values: 700x40
      - series: gpunode_gpu_clock_hertz{job="gpus", instance="d", pci_address="0000:18:00.0", clock="sm"}
        values: 2e9x40
      - series: gpunode_gpu_utilization_ratio{job="gpus", instance="d", pci_address="0000:18:00.0"}
        values: 1x40
      - series: gpunode_gpu_info{job="gpus", instance="e", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_power_watts{job="gpus", instance="e", pci_address="0000:18:00.0"}
        values: 500x40
      - series: gpunode_gpu_power_limit_watts{job="gpus", instance="e", pci_address="0000:18:00.0"}
        values: 700x40
      - series: gpunode_gpu_clock_hertz{job="gpus", instance="e", pci_address="0000:18:00.0", clock="sm"}
        values: 2e9x40
      - series: gpunode_gpu_utilization_ratio{job="gpus", instance="e", pci_address="0000:18:00.0"}
        values: 1x40
      - series: gpunode_gpu_info{job="gpus", instance="heavy1", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_power_watts{job="gpus", instance="heavy1", pci_address="0000:18:00.0"}
        values: 690x40
      - series: gpunode_gpu_power_limit_watts{job="gpus", instance="heavy1", pci_address="0000:18:00.0"}
        values: 700x40
      - series: gpunode_gpu_clock_hertz{job="gpus", instance="heavy1", pci_address="0000:18:00.0", clock="sm"}
        values: 1.5e9x40
      - series: gpunode_gpu_utilization_ratio{job="gpus", instance="heavy1", pci_address="0000:18:00.0"}
        values: 1x40
      - series: gpunode_gpu_info{job="gpus", instance="heavy2", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_power_watts{job="gpus", instance="heavy2", pci_address="0000:18:00.0"}
        values: 690x40
      - series: gpunode_gpu_power_limit_watts{job="gpus", instance="heavy2", pci_address="0000:18:00.0"}
        values: 700x40
      - series: gpunode_gpu_clock_hertz{job="gpus", instance="heavy2", pci_address="0000:18:00.0", clock="sm"}
        values: 1.5e9x40
      - series: gpunode_gpu_utilization_ratio{job="gpus", instance="heavy2", pci_address="0000:18:00.0"}
        values: 1x40
      - series: gpunode_gpu_info{job="gpus", instance="idle", model="H100", virtualization="none", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_power_watts{job="gpus", instance="idle", pci_address="0000:18:00.0"}
        values: 80x40
      - series: gpunode_gpu_power_limit_watts{job="gpus", instance="idle", pci_address="0000:18:00.0"}
        values: 700x40
      - series: gpunode_gpu_clock_hertz{job="gpus", instance="idle", pci_address="0000:18:00.0", clock="sm"}
        values: 2e8x40
      - series: gpunode_gpu_utilization_ratio{job="gpus", instance="idle", pci_address="0000:18:00.0"}
        values: 0x40
    alert_rule_test:
      - eval_time: 34m
        alertname: GPUNodeSlowerThanPeers
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: investigate, severity: warning, model: H100, virtualization: none}
            exp_annotations:
              summary: A busy GPU is much slower than its busy peers.
              description: "a: 0000:18:00.0 runs at 50% of the clock of most busy H100 GPUs. Action: investigate its clock and power settings."
              runbook_url: docs/alerts.md#gpunodeslowerthanpeers
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a

  - name: differing versions are one alert for the group
    interval: 1m
    input_series:
      - series: gpunode_gpu_info{job="gpus", instance="a", model="H100", virtualization="none", pci_address="0000:18:00.0", driver_version="570", vbios_version="96"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="b", model="H100", virtualization="none", pci_address="0000:18:00.0", driver_version="580", vbios_version="96"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="c", model="H100", virtualization="none", pci_address="0000:18:00.0", driver_version="580", vbios_version="96"}
        values: 1x70
      - series: gpunode_gpu_info{job="gpus", instance="other", model="L4", virtualization="none", pci_address="0000:18:00.0", driver_version="535", vbios_version="95"}
        values: 1x70
      - series: gpunode_rdma_device_info{job="gpus", instance="a", model="MT4129", board_id="MT_8", firmware_version="28.1"}
        values: 1x70
      - series: gpunode_rdma_device_info{job="gpus", instance="b", model="MT4129", board_id="MT_8", firmware_version="28.2"}
        values: 1x70
      - series: gpunode_rdma_device_info{job="gpus", instance="b", model="MT4129", board_id="MT_3", firmware_version="22.1"}
        values: 1x70
    alert_rule_test:
      - {eval_time: 58m, alertname: GPUNodeVersionsDiffer, exp_alerts: []}
      - eval_time: 64m
        alertname: GPUNodeVersionsDiffer
        exp_alerts:
          - exp_labels: {job: gpus, model: H100, virtualization: none, build: 1+0, action: update_firmware, severity: info}
            exp_annotations:
              summary: Comparable nodes run different driver or firmware versions.
              description: "The H100 nodes of gpus differ. Devices with MT_8 firmware 28.1: 1. Devices with MT_8 firmware 28.2: 1. Devices with driver 570: 1. Devices with driver 580: 2. Action: update_firmware or the driver."
              runbook_url: docs/alerts.md#gpunodeversionsdiffer
              dashboard_url: http://localhost:3000/d/gpunode-fleet
