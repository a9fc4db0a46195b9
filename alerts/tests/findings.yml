rule_files: [../findings.rules.yml, ../exporter.rules.yml]
evaluation_interval: 1m
tests:
  - name: a lost GPU fires at once in a boot, names its owners, and holds until a scrape disproves it
    interval: 1m
    input_series:
      - series: gpunode_finding_owner_info{job="gpus", instance="a", check="gpu_off_bus", device="0000:18:00.0", hpc_job="4711"}
        values: _ 1 stale
      - series: gpunode_finding_owner_info{job="gpus", instance="a", check="gpu_off_bus", device="0000:18:00.0", pod_namespace="ml", pod_name="train-0"}
        values: _ 1 stale
      - series: gpunode_finding_advice_info{job="gpus", instance="a", check="gpu_off_bus", device="0000:18:00.0", advice="Power it off and on."}
        values: _ 1 stale
      - series: gpunode_boot_timestamp_seconds{job="gpus", instance="a"}
        values: 0x9
      - series: gpunode_finding{job="gpus", instance="a", rack="r1", check="gpu_off_bus", severity="critical", action="power_cycle", device="0000:18:00.0", pci_address="0000:18:00.0"}
        values: _ 1 stale
      - series: up{job="gpus", instance="a", rack="r1"}
        values: 1 1 0x6 1
    alert_rule_test:
      - {eval_time: 0m, alertname: GPUNodeGPULost, exp_alerts: []}
      # vmalert is a round later than Prometheus.
      - eval_time: 2m
        alertname: GPUNodeGPULost
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, check: gpu_off_bus, severity: critical, action: power_cycle, device: "0000:18:00.0", pci_address: "0000:18:00.0", rack: r1}
            exp_annotations:
              summary: A GPU is off the bus or missing.
              description: "a: gpu_off_bus on 0000:18:00.0. Action: power_cycle. Power it off and on. Used by pod ml/train-0. Used by job 4711."
              runbook_url: docs/runbook.md#gpu_off_bus
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a
      - eval_time: 8m
        alertname: GPUNodeGPULost
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, check: gpu_off_bus, severity: critical, action: power_cycle, device: "0000:18:00.0", pci_address: "0000:18:00.0", rack: r1}
            exp_annotations:
              summary: A GPU is off the bus or missing.
              description: "a: gpu_off_bus on 0000:18:00.0. Action: power_cycle. Power it off and on. Used by pod ml/train-0. Used by job 4711."
              runbook_url: docs/runbook.md#gpu_off_bus
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a
      - {eval_time: 10m, alertname: GPUNodeGPULost, exp_alerts: []}

  - name: DriverFault waits out a boot, even if the exporter goes away
    interval: 1m
    input_series:
      - series: gpunode_finding{job="gpus", instance="a", check="driver_version_mismatch", severity="critical", action="fix_driver"}
        values: 1x4 stale
      - series: up{job="gpus", instance="a"}
        values: 1x4 0x10
      - series: gpunode_boot_timestamp_seconds{job="gpus", instance="a"}
        values: 0x4 stale
    alert_rule_test:
      - {eval_time: 9m, alertname: GPUNodeDriverFault, exp_alerts: []}
      - eval_time: 12m
        alertname: GPUNodeDriverFault
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, check: driver_version_mismatch, severity: critical, action: fix_driver}
            exp_annotations:
              summary: A GPU's or NIC's driver is not working.
              description: "a: driver_version_mismatch on the whole node. Action: fix_driver."
              runbook_url: docs/runbook.md#driver_version_mismatch
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a

  - name: FabricFault waits out a boot, even if the exporter goes away
    interval: 1m
    input_series:
      - series: gpunode_finding{job="gpus", instance="a", check="fabric_not_started", severity="critical", action="check_fabric", device="0000:18:00.0", pci_address="0000:18:00.0"}
        values: 1x4 stale
      - series: up{job="gpus", instance="a"}
        values: 1x4 0x10
      - series: gpunode_boot_timestamp_seconds{job="gpus", instance="a"}
        values: 0x4 stale
    alert_rule_test:
      - {eval_time: 9m, alertname: GPUNodeFabricFault, exp_alerts: []}
      - eval_time: 12m
        alertname: GPUNodeFabricFault
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, check: fabric_not_started, severity: critical, action: check_fabric, device: "0000:18:00.0", pci_address: "0000:18:00.0"}
            exp_annotations:
              summary: A GPU has lost NVLinks or the NVSwitch fabric.
              description: "a: fabric_not_started on 0000:18:00.0. Action: check_fabric."
              runbook_url: docs/runbook.md#fabric_not_started
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a

  - name: PortFault waits out a boot, even if the exporter goes away
    interval: 1m
    input_series:
      - series: gpunode_finding{job="gpus", instance="a", check="rdma_port_down", severity="critical", action="check_cable", device="mlx5_3/1", pci_address="0000:18:00.0"}
        values: 1x4 stale
      - series: up{job="gpus", instance="a"}
        values: 1x4 0x10
      - series: gpunode_boot_timestamp_seconds{job="gpus", instance="a"}
        values: 0x4 stale
    alert_rule_test:
      - {eval_time: 9m, alertname: GPUNodePortFault, exp_alerts: []}
      - eval_time: 12m
        alertname: GPUNodePortFault
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, check: rdma_port_down, severity: critical, action: check_cable, device: mlx5_3/1, pci_address: "0000:18:00.0"}
            exp_annotations:
              summary: An RDMA port is down, unmanaged or slow.
              description: "a: rdma_port_down on mlx5_3/1. Action: check_cable."
              runbook_url: docs/runbook.md#rdma_port_down
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a

  - name: a warning must last, and advice raises nothing
    interval: 1m
    input_series:
      - series: gpunode_finding{job="gpus", instance="a", check="pcie_link_degraded", severity="warning", action="power_cycle", device="0000:18:00.0", pci_address="0000:18:00.0"}
        values: 1x9
      - series: gpunode_finding{job="gpus", instance="b", check="pcie_link_degraded", severity="warning", action="power_cycle", device="0000:18:00.0", pci_address="0000:18:00.0"}
        values: 1 1 stale
      - series: gpunode_finding{job="gpus", instance="c", check="persistence_mode_off", severity="advice", action="fix_config", device="0000:18:00.0", pci_address="0000:18:00.0"}
        values: 1x9
    alert_rule_test:
      - {eval_time: 4m, alertname: GPUNodeHardwareFault, exp_alerts: []}
      - eval_time: 6m
        alertname: GPUNodeHardwareFault
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, check: pcie_link_degraded, severity: warning, action: power_cycle, device: "0000:18:00.0", pci_address: "0000:18:00.0"}
            exp_annotations:
              summary: A GPU, a NIC, a PCIe link or a part of the host has a fault.
              description: "a: pcie_link_degraded on 0000:18:00.0. Action: power_cycle."
              runbook_url: docs/runbook.md#pcie_link_degraded
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a

  - name: a hung driver is one alert for the node, and names the owners of all its GPUs
    interval: 1m
    input_series:
      - series: gpunode_finding{job="gpus", instance="a", check="gpu_unresponsive", severity="critical", action="reboot_node"}
        values: 1x9
      - series: gpunode_finding_owner_info{job="gpus", instance="a", check="gpu_unresponsive", hpc_job="4711"}
        values: 1x9
      - series: gpunode_finding_owner_info{job="gpus", instance="a", check="gpu_unresponsive", hpc_job="4712"}
        values: 1x9
    alert_rule_test:
      - eval_time: 2m
        alertname: GPUNodeDriverFault
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, check: gpu_unresponsive, severity: critical, action: reboot_node}
            exp_annotations:
              summary: A GPU's or NIC's driver is not working.
              description: "a: gpu_unresponsive on the whole node. Action: reboot_node. Used by job 4711. Used by job 4712."
              runbook_url: docs/runbook.md#gpu_unresponsive
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a

  - name: a finding's summary, latest advice and owner outlast the job, the exporter and its place in discovery
    interval: 1m
    input_series:
      - {series: 'up{job="gpus", instance="a"}', values: 1x4 0x4 stale _x19 1x5}
      - {series: 'gpunode_build_info{job="gpus", instance="a"}', values: 1x4 stale _x24 1x5}
      - series: gpunode_finding{job="gpus", instance="a", check="xid", severity="critical", action="reboot_node", device="0000:5d:00.0", pci_address="0000:5d:00.0"}
        values: _ 1x3 stale
      - series: gpunode_finding_info{job="gpus", instance="a", check="xid", device="0000:5d:00.0", summary="Xid 119, GSP timeout", part="GPU 3, slot 4, serial 1654923012345"}
        values: _ 1x3 stale
      - series: gpunode_finding_advice_info{job="gpus", instance="a", check="xid", device="0000:5d:00.0", advice="Reset it."}
        values: _ 1 stale
      - series: gpunode_finding_advice_info{job="gpus", instance="a", check="xid", device="0000:5d:00.0", advice="Run `reboot`, since {{ this }} <failed>."}
        values: _ _ 1x2 stale
      - series: gpunode_finding_owner_info{job="gpus", instance="a", check="xid", device="0000:5d:00.0", hpc_job="4711"}
        values: _ 1x3 stale
      - {series: 'gpunode_gpu_job_info{job="gpus", instance="a", hpc_job="4712", pci_address="0000:5d:00.0"}', values: _ _ 1x2 stale}
    alert_rule_test:
      - eval_time: 4m
        alertname: GPUNodeHardwareFault
        exp_alerts: &xid
          - exp_labels: {job: gpus, instance: a, check: xid, severity: critical, action: reboot_node, device: "0000:5d:00.0", pci_address: "0000:5d:00.0"}
            exp_annotations:
              summary: A GPU, a NIC, a PCIe link or a part of the host has a fault.
              description: "a: Xid 119, GSP timeout. Part: GPU 3, slot 4, serial 1654923012345 (0000:5d:00.0). Action: reboot_node. Run `reboot`, since {{ this }} <failed>. Used by job 4711."
              runbook_url: docs/runbook.md#xid
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a
      - {eval_time: 9m, alertname: GPUNodeHardwareFault, exp_alerts: *xid}
      - {eval_time: 28m, alertname: GPUNodeHardwareFault, exp_alerts: *xid}
      - {eval_time: 32m, alertname: GPUNodeHardwareFault, exp_alerts: []}

  - name: a fault on three trays is one alert for the rack, which names the suspect before an earlier victim
    interval: 1m
    input_series:
      - {series: 'gpunode_finding{job="gpus", instance="a", check="nvlink_down", device="0000:18:00.0", severity="critical", action="check_fabric"}', values: _ 1x9}
      - {series: 'gpunode_finding_rack_info{job="gpus", instance="a", check="nvlink_down", device="0000:18:00.0", cluster_uuid="r1", role="victim"}', values: _ 1x9}
      - {series: 'gpunode_finding_start_timestamp_seconds{job="gpus", instance="a", check="nvlink_down", device="0000:18:00.0"}', values: _ 50x9}
      - {series: 'gpunode_finding{job="gpus", instance="b", check="nvlink_down", device="0000:18:00.0", severity="critical", action="check_fabric"}', values: _ 1x9}
      - {series: 'gpunode_finding_rack_info{job="gpus", instance="b", check="nvlink_down", device="0000:18:00.0", cluster_uuid="r1", role="suspect"}', values: _ 1x9}
      - {series: 'gpunode_finding_start_timestamp_seconds{job="gpus", instance="b", check="nvlink_down", device="0000:18:00.0"}', values: _ 55x9}
      - {series: 'gpunode_finding{job="gpus", instance="c", check="nvlink_down", device="0000:18:00.0", severity="critical", action="check_fabric"}', values: _ 1x9}
      - {series: 'gpunode_finding_rack_info{job="gpus", instance="c", check="nvlink_down", device="0000:18:00.0", cluster_uuid="r1", role="victim"}', values: _ 1x9}
      - {series: 'gpunode_finding_start_timestamp_seconds{job="gpus", instance="c", check="nvlink_down", device="0000:18:00.0"}', values: _ 58x9}
    alert_rule_test:
      - eval_time: 8m
        alertname: GPUNodeRackFault
        exp_alerts:
          - exp_labels: {cluster_uuid: r1, severity: critical, action: check_fabric}
            exp_annotations:
              summary: A fault of NVLink has hit several trays of one rack.
              description: "First on b: Action: check_fabric. If every tray has lost the same links, check the rack's switch trays. Otherwise start with that first node, whose fault the others may only have felt. Nodes: a b c."
              runbook_url: docs/alerts.md#gpunoderackfault
              dashboard_url: http://localhost:3000/d/gpunode-fleet

  - name: a repair pages only when it gives up
    interval: 1m
    input_series:
      - {series: 'gpunode_finding{job="gpus", instance="a", check="repair_unfinished", severity="critical", action="investigate"}', values: 1x9 stale}
      - {series: 'gpunode_finding{job="gpus", instance="a", check="repair_failed", severity="critical", action="investigate"}', values: _x10 1x9}
      - {series: 'up{job="gpus", instance="a"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 8m, alertname: GPUNodeRepairGaveUp, exp_alerts: []}
      - {eval_time: 8m, alertname: GPUNodeHardwareFault, exp_alerts: []}
      - {eval_time: 15m, alertname: GPUNodeHardwareFault, exp_alerts: []}
      - eval_time: 15m
        alertname: GPUNodeRepairGaveUp
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, check: repair_failed, severity: critical, action: investigate}
            exp_annotations:
              summary: A node could not repair itself, and needs a person.
              description: "a: repair_failed on the whole node. Action: investigate."
              runbook_url: docs/runbook.md#repair_failed
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a

  - name: maintenance silences a node, also while it is down, and ends by itself
    interval: 1m
    input_series:
      - {series: 'gpunode_maintenance_end_timestamp_seconds{job="gpus", instance="a"}', values: 1200x4 stale}
      - {series: 'gpunode_finding{job="gpus", instance="a", check="gpu_missing", severity="critical", action="reseat"}', values: _ _ 1x2 stale}
      - {series: 'gpunode_build_info{job="gpus", instance="a"}', values: 1x4 stale}
      - {series: 'up{job="gpus", instance="a"}', values: 1x4 0x30}
    promql_expr_test:
      - {expr: 'count(ALERTS)', eval_time: 4m, exp_samples: []}
      - {expr: 'count(ALERTS)', eval_time: 18m, exp_samples: []}
      - expr: 'group by (alertname) (ALERTS{alertstate="firing"})'
        eval_time: 30m
        exp_samples: [{labels: '{alertname="GPUNodeGPULost"}', value: 1}, {labels: '{alertname="GPUNodeExporterDown"}', value: 1}]
