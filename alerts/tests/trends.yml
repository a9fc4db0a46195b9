rule_files: [../trends.rules.yml]
evaluation_interval: 1m
tests:
  - name: the first Xid of a series fires, and so does a later one
    interval: 1m
    input_series:
      - series: gpunode_gpu_job_info{job="gpus", instance="a", hpc_job="4711", source="slurm", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_job_info{job="gpus", instance="a", hpc_job="4711", source="job_map", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_pod_info{job="gpus", instance="a", pod_namespace="ml", pod_name="train-0", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_xid_errors_total{job="gpus", instance="a", xid="32", pci_address="0000:18:00.0"}
        values: _x5 1x19 2x9
      - series: gpunode_gpu_xid_last_timestamp_seconds{job="gpus", instance="a", xid="32", pci_address="0000:18:00.0"}
        values: _x5 300x19 1500x9
      - series: gpunode_xid_info{job="gpus", instance="a", xid="32", action="restart_app", class="driver"}
        values: 1x40
    alert_rule_test:
      - {eval_time: 4m, alertname: GPUNodeNewXid, exp_alerts: []}
      - eval_time: 7m
        alertname: GPUNodeNewXid
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: restart_app, severity: warning, xid: "32", class: driver}
            exp_annotations:
              summary: A GPU has reported an Xid, and is still in service.
              description: "a: Xid 32 (driver) on 0000:18:00.0. Action, if a job failed or it comes back: restart_app. Used by pod ml/train-0. Used by job 4711."
              runbook_url: docs/alerts.md#gpunodenewxid
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a
      - {eval_time: 20m, alertname: GPUNodeNewXid, exp_alerts: []}
      - eval_time: 27m
        alertname: GPUNodeNewXid
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: restart_app, severity: warning, xid: "32", class: driver}
            exp_annotations:
              summary: A GPU has reported an Xid, and is still in service.
              description: "a: Xid 32 (driver) on 0000:18:00.0. Action, if a job failed or it comes back: restart_app. Used by pod ml/train-0. Used by job 4711."
              runbook_url: docs/alerts.md#gpunodenewxid
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a

  - name: an Xid names its GPU and the job that it killed, beside a finding that is only advice
    interval: 1m
    input_series:
      - {series: 'gpunode_gpu_job_info{job="gpus", instance="a", hpc_job="4711", pci_address="0000:18:00.0"}', values: 1x4 stale}
      - {series: 'gpunode_gpu_job_info{job="gpus", instance="a", hpc_job="4712", pci_address="0000:18:00.0"}', values: _x8 1x9}
      - {series: 'gpunode_gpu_info{job="gpus", instance="a", gpu="3", pci_address="0000:18:00.0"}', values: 1x20}
      - {series: 'gpunode_part_info{job="gpus", instance="a", kind="gpu", slot="4", serial="165", pci_address="0000:18:00.0"}', values: 1x20}
      - {series: 'gpunode_finding{job="gpus", instance="a", check="gpu_off_bus", severity="advice", pci_address="0000:5d:00.0"}', values: 1x20}
      - {series: 'gpunode_gpu_xid_errors_total{job="gpus", instance="a", xid="32", pci_address="0000:18:00.0"}', values: _x5 1x15}
      - {series: 'gpunode_gpu_xid_last_timestamp_seconds{job="gpus", instance="a", xid="32", pci_address="0000:18:00.0"}', values: _x5 300x15}
      - {series: 'gpunode_xid_info{job="gpus", instance="a", xid="32", action="restart_app", class="driver"}', values: 1x20}
    alert_rule_test:
      - eval_time: 12m
        alertname: GPUNodeNewXid
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: restart_app, severity: warning, xid: "32", class: driver}
            exp_annotations:
              summary: A GPU has reported an Xid, and is still in service.
              description: "a: Xid 32 (driver) on 0000:18:00.0. Action, if a job failed or it comes back: restart_app. Part: GPU 3, slot 4, serial 165. Used by job 4711."
              runbook_url: docs/alerts.md#gpunodenewxid
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a

  - name: an application's Xid is info
    interval: 1m
    input_series:
      - series: gpunode_gpu_xid_errors_total{job="gpus", instance="a", xid="13", pci_address="0000:18:00.0"}
        values: 1x9
      - series: gpunode_gpu_xid_last_timestamp_seconds{job="gpus", instance="a", xid="13", pci_address="0000:18:00.0"}
        values: 0x9
      - series: gpunode_xid_info{job="gpus", instance="a", xid="13", action="restart_app", class="application"}
        values: 1x40
    alert_rule_test:
      - eval_time: 2m
        alertname: GPUNodeNewXid
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: restart_app, severity: info, xid: "13", class: application}
            exp_annotations:
              summary: A GPU has reported an Xid, and is still in service.
              description: "a: Xid 13 (application) on 0000:18:00.0. Action, if a job failed or it comes back: restart_app."
              runbook_url: docs/alerts.md#gpunodenewxid
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a

  - name: an Xid fires on a node whose clock is wrong, but not when it is only replayed
    interval: 1m
    input_series:
      - series: gpunode_gpu_xid_errors_total{job="gpus", instance="a", xid="32", pci_address="0000:18:00.0"}
        values: _x15 1x15
      - series: gpunode_gpu_xid_last_timestamp_seconds{job="gpus", instance="a", xid="32", pci_address="0000:18:00.0"}
        values: _x15 90000x15
      - series: gpunode_xid_info{job="gpus", instance="a", xid="32", action="restart_app", class="driver"}
        values: 1x40
      - series: gpunode_xids_by_class_total{job="gpus", instance="a", class="driver"}
        values: 0x30
      - series: gpunode_gpu_xid_errors_total{job="gpus", instance="new", xid="32", pci_address="0000:18:00.0"}
        values: _x15 1x15
      - series: gpunode_gpu_xid_last_timestamp_seconds{job="gpus", instance="new", xid="32", pci_address="0000:18:00.0"}
        values: _x15 1x15
      - series: gpunode_xid_info{job="gpus", instance="new", xid="32", action="restart_app", class="driver"}
        values: 1x40
    alert_rule_test:
      - eval_time: 17m
        alertname: GPUNodeNewXid
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: restart_app, severity: warning, xid: "32", class: driver}
            exp_annotations:
              summary: A GPU has reported an Xid, and is still in service.
              description: "a: Xid 32 (driver) on 0000:18:00.0. Action, if a job failed or it comes back: restart_app."
              runbook_url: docs/alerts.md#gpunodenewxid
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a
      - {eval_time: 27m, alertname: GPUNodeNewXid, exp_alerts: []}

  - name: an Xid that a finding told of stays quiet after the repair
    interval: 1m
    input_series:
      - series: gpunode_gpu_xid_errors_total{job="gpus", instance="a", xid="79", pci_address="0000:18:00.0"}
        values: 1x20
      - series: gpunode_gpu_xid_last_timestamp_seconds{job="gpus", instance="a", xid="79", pci_address="0000:18:00.0"}
        values: 0x20
      - series: gpunode_xid_info{job="gpus", instance="a", xid="79", action="reboot_node", class="hardware"}
        values: 1x40
      - series: gpunode_finding{job="gpus", instance="a", check="gpu_off_bus", severity="critical", action="power_cycle", device="0000:18:00.0", pci_address="0000:18:00.0"}
        values: 1 1 stale
    alert_rule_test:
      - {eval_time: 1m, alertname: GPUNodeNewXid, exp_alerts: []}
      - {eval_time: 8m, alertname: GPUNodeNewXid, exp_alerts: []}

  - name: an Xid stays quiet beside a hung driver, whose finding names no GPU
    interval: 1m
    input_series:
      - series: gpunode_gpu_xid_errors_total{job="gpus", instance="a", xid="32", pci_address="0000:18:00.0"}
        values: 1x20
      - series: gpunode_gpu_xid_last_timestamp_seconds{job="gpus", instance="a", xid="32", pci_address="0000:18:00.0"}
        values: 0x20
      - series: gpunode_xid_info{job="gpus", instance="a", xid="32", action="restart_app", class="driver"}
        values: 1x20
      - series: gpunode_finding{job="gpus", instance="a", check="gpu_unresponsive", severity="critical", action="reboot_node"}
        values: 1 1 stale
    alert_rule_test:
      - {eval_time: 8m, alertname: GPUNodeNewXid, exp_alerts: []}

  - name: CorrectedECCErrors takes a lasting rate, not a low one or a burst
    interval: 1m
    input_series:
      - series: gpunode_gpu_ecc_volatile_errors_total{job="gpus", instance="a", pci_address="0000:18:00.0", type="corrected"}
        values: 0+60x30
      - series: gpunode_gpu_ecc_volatile_errors_total{job="gpus", instance="low", pci_address="0000:18:00.0", type="corrected"}
        values: 0+5x30
      - series: gpunode_gpu_ecc_volatile_errors_total{job="gpus", instance="burst", pci_address="0000:18:00.0", type="corrected"}
        values: 0x15 60000x15
    alert_rule_test:
      - {eval_time: 14m, alertname: GPUNodeCorrectedECCErrors, exp_alerts: []}
      - eval_time: 18m
        alertname: GPUNodeCorrectedECCErrors
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: contact_vendor, severity: warning, type: corrected}
            exp_annotations:
              summary: A GPU keeps correcting memory errors.
              description: "a: 0000:18:00.0 corrects 60 ECC errors a minute. Action: contact_vendor. Reset the GPU between jobs, and contact the vendor if the errors continue."
              runbook_url: docs/alerts.md#gpunodecorrectedeccerrors
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a

  - name: CorrectedPCIeErrors takes a lasting rate, not a low one or a burst
    interval: 1m
    input_series:
      - series: gpunode_pcie_aer_errors_total{job="gpus", instance="a", pci_address="0000:18:00.0", type="correctable"}
        values: 0+60x30
      - series: gpunode_pcie_aer_errors_total{job="gpus", instance="low", pci_address="0000:18:00.0", type="correctable"}
        values: 0+5x30
      - series: gpunode_pcie_aer_errors_total{job="gpus", instance="burst", pci_address="0000:18:00.0", type="correctable"}
        values: 0x15 60000x15
    alert_rule_test:
      - {eval_time: 14m, alertname: GPUNodeCorrectedPCIeErrors, exp_alerts: []}
      - eval_time: 18m
        alertname: GPUNodeCorrectedPCIeErrors
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: reseat, severity: warning, type: correctable}
            exp_annotations:
              summary: A PCIe device keeps correcting errors.
              description: "a: 0000:18:00.0 corrects 60 PCIe errors a minute. Action: reseat. Drain the node, and reseat the card and its riser."
              runbook_url: docs/alerts.md#gpunodecorrectedpcieerrors
              dashboard_url: http://localhost:3000/d/gpunode-pcie?var-instance=a

  - name: PCIeReplays takes a lasting rate, not a low one or a burst
    interval: 1m
    input_series:
      - series: gpunode_gpu_pcie_replays_total{job="gpus", instance="a", pci_address="0000:18:00.0"}
        values: 0+120x30
      - series: gpunode_gpu_pcie_replays_total{job="gpus", instance="low", pci_address="0000:18:00.0"}
        values: 0+30x30
      - series: gpunode_gpu_pcie_replays_total{job="gpus", instance="burst", pci_address="0000:18:00.0"}
        values: 0x15 60000x15
    alert_rule_test:
      - {eval_time: 14m, alertname: GPUNodePCIeReplays, exp_alerts: []}
      - eval_time: 18m
        alertname: GPUNodePCIeReplays
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: reseat, severity: warning}
            exp_annotations:
              summary: A GPU keeps resending PCIe packets.
              description: "a: 0000:18:00.0 resends 120 PCIe packets a minute. Action: reseat. Drain the node, and reseat the card and its riser."
              runbook_url: docs/alerts.md#gpunodepciereplays
              dashboard_url: http://localhost:3000/d/gpunode-pcie?var-instance=a

  - name: NVLinkErrors takes one replay or recovery, but not one of a boot or of a lost peer
    interval: 1m
    input_series:
      - series: gpunode_gpu_nvlink_errors_total{job="gpus", instance="a", pci_address="0000:18:00.0", type="replay"}
        values: 0x30 1x40
      - series: gpunode_gpu_nvlink_errors_total{job="gpus", instance="b", pci_address="0000:18:00.0", type="recovery_failed"}
        values: 0x30 1x40
      - series: gpunode_gpu_nvlink_errors_total{job="gpus", instance="old", pci_address="0000:18:00.0", type="recovery"}
        values: 3x70
      - series: gpunode_gpu_nvlink_errors_total{job="gpus", instance="booted", pci_address="0000:18:00.0", type="recovery"}
        values: 0x30 1x40
      - series: gpunode_boot_timestamp_seconds{job="gpus", instance="booted"}
        values: 1500x70
      - series: gpunode_gpu_nvlink_errors_total{job="gpus", instance="peer", pci_address="0000:18:00.0", type="recovery"}
        values: 0x30 1x40
      - series: gpunode_finding{job="gpus", instance="peer", check="gpu_off_bus", severity="critical", pci_address="0000:2a:00.0"}
        values: _x31 1 1 stale
    alert_rule_test:
      - {eval_time: 44m, alertname: GPUNodeNVLinkErrors, exp_alerts: []}
      - eval_time: 48m
        alertname: GPUNodeNVLinkErrors
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: reset_gpu, severity: warning}
            exp_annotations:
              summary: A GPU's NVLinks have errors.
              description: "a: the NVLinks of 0000:18:00.0 have had 1 recent error(s). Action: reset_gpu. Find the link with `nvidia-smi nvlink -e`, then drain and reset the GPU."
              runbook_url: docs/alerts.md#gpunodenvlinkerrors
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=a
          - exp_labels: {job: gpus, instance: b, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: reset_gpu, severity: warning}
            exp_annotations:
              summary: A GPU's NVLinks have errors.
              description: "b: the NVLinks of 0000:18:00.0 have had 1 recent error(s). Action: reset_gpu. Find the link with `nvidia-smi nvlink -e`, then drain and reset the GPU."
              runbook_url: docs/alerts.md#gpunodenvlinkerrors
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=b

  - name: NVLinkErrors takes a lasting 100 a second of CRC errors and of Blackwell's like them
    interval: 1m
    input_series:
      - series: gpunode_gpu_nvlink_errors_total{job="gpus", instance="a", pci_address="0000:18:00.0", type="crc"}
        values: 0+7200x40
      - series: gpunode_gpu_nvlink_errors_total{job="gpus", instance="b", pci_address="0000:18:00.0", type="symbol"}
        values: 0+7200x40
      - series: gpunode_gpu_nvlink_errors_total{job="gpus", instance="low", pci_address="0000:18:00.0", type="crc"}
        values: 0+5400x40
      - series: gpunode_gpu_nvlink_errors_total{job="gpus", instance="burst", pci_address="0000:18:00.0", type="crc"}
        values: 0x30 600000x10
      - series: gpunode_gpu_nvlink_errors_total{job="gpus", instance="blackwell", pci_address="0000:18:00.0", type="receive"}
        values: 0+600x40
      - series: gpunode_gpu_nvlink_errors_total{job="gpus", instance="blackwell", pci_address="0000:18:00.0", type="symbol"}
        values: 0+600x40
      - series: gpunode_gpu_nvlink_errors_total{job="gpus", instance="blackwell", pci_address="0000:18:00.0", type="transmit_discard"}
        values: 0+600x40
      - series: gpunode_gpu_nvlink_errors_total{job="gpus", instance="blackwell", pci_address="0000:18:00.0", type="recovery"}
        values: 2x40
    alert_rule_test:
      - {eval_time: 14m, alertname: GPUNodeNVLinkErrors, exp_alerts: []}
      - eval_time: 33m
        alertname: GPUNodeNVLinkErrors
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: reset_gpu, severity: warning}
            exp_annotations:
              summary: A GPU's NVLinks have errors.
              description: "a: the NVLinks of 0000:18:00.0 have had 36000 recent error(s). Action: reset_gpu. Find the link with `nvidia-smi nvlink -e`, then drain and reset the GPU."
              runbook_url: docs/alerts.md#gpunodenvlinkerrors
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=a
          - exp_labels: {job: gpus, instance: b, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: reset_gpu, severity: warning}
            exp_annotations:
              summary: A GPU's NVLinks have errors.
              description: "b: the NVLinks of 0000:18:00.0 have had 36000 recent error(s). Action: reset_gpu. Find the link with `nvidia-smi nvlink -e`, then drain and reset the GPU."
              runbook_url: docs/alerts.md#gpunodenvlinkerrors
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=b

  - name: ThermalThrottling takes a lasting rate, not a low one or a burst
    interval: 1m
    input_series:
      - series: gpunode_gpu_throttled_seconds_total{job="gpus", instance="a", pci_address="0000:18:00.0", reason="sw_thermal"}
        values: 0+30x30
      - series: gpunode_gpu_throttled_seconds_total{job="gpus", instance="low", pci_address="0000:18:00.0", reason="sw_thermal"}
        values: 0+3x30
      - series: gpunode_gpu_throttled_seconds_total{job="gpus", instance="burst", pci_address="0000:18:00.0", reason="sw_thermal"}
        values: 0x15 60000x15
    alert_rule_test:
      - {eval_time: 14m, alertname: GPUNodeThermalThrottling, exp_alerts: []}
      - eval_time: 18m
        alertname: GPUNodeThermalThrottling
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: check_cooling, severity: warning}
            exp_annotations:
              summary: A GPU keeps slowing down for heat.
              description: "a: 0000:18:00.0 is slowed for heat 50% of the time. Action: check_cooling. If all GPUs are hot, check the fans and the inlet; if one is, its heat sink."
              runbook_url: docs/alerts.md#gpunodethermalthrottling
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a

  - name: PortSymbolErrors takes a lasting rate, not a low one or a burst
    interval: 1m
    input_series:
      - series: gpunode_rdma_port_symbol_errors_total{job="gpus", instance="a", device="mlx5_0", port="1"}
        values: 0+6x30
      - series: gpunode_rdma_port_symbol_errors_total{job="gpus", instance="low", device="mlx5_0", port="1"}
        values: 0+1x30
      - series: gpunode_rdma_port_symbol_errors_total{job="gpus", instance="burst", device="mlx5_0", port="1"}
        values: 0x15 60000x15
    alert_rule_test:
      - {eval_time: 14m, alertname: GPUNodePortSymbolErrors, exp_alerts: []}
      - eval_time: 18m
        alertname: GPUNodePortSymbolErrors
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, device: mlx5_0/1, port: "1", action: check_cable, severity: warning}
            exp_annotations:
              summary: An RDMA port keeps seeing errors on the wire.
              description: "a: mlx5_0/1 sees 6 symbol errors a minute. Action: check_cable. Clean or replace the cable and its modules."
              runbook_url: docs/alerts.md#gpunodeportsymbolerrors
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=a

  - name: PortRetries takes a lasting rate, not a low one or a burst
    interval: 1m
    input_series:
      - series: gpunode_rdma_port_retries_total{job="gpus", instance="a", device="mlx5_0", port="1"}
        values: 0+1200x30
      - series: gpunode_rdma_port_retries_total{job="gpus", instance="low", device="mlx5_0", port="1"}
        values: 0+60x30
      - series: gpunode_rdma_port_retries_total{job="gpus", instance="burst", device="mlx5_0", port="1"}
        values: 0x15 60000x15
    alert_rule_test:
      - {eval_time: 14m, alertname: GPUNodePortRetries, exp_alerts: []}
      - eval_time: 18m
        alertname: GPUNodePortRetries
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, device: mlx5_0/1, port: "1", action: check_fabric, severity: warning}
            exp_annotations:
              summary: An RDMA port keeps resending.
              description: "a: mlx5_0/1 retries 20 times a second. Action: check_fabric. If it is one port, check its cable and switch port; if many, a switch."
              runbook_url: docs/alerts.md#gpunodeportretries
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=a

  - name: EFA resends far more in normal use
    interval: 1m
    input_series:
      - {series: 'gpunode_rdma_port_efa_resends_total{job="gpus", instance="normal", device="efa_0", port="1"}', values: 0+54000x30}
      - {series: 'gpunode_rdma_port_efa_timeouts_total{job="gpus", instance="normal", device="efa_0", port="1"}', values: 0+5400x30}
      - {series: 'gpunode_rdma_port_efa_resends_total{job="gpus", instance="resends", device="efa_0", port="1"}', values: 0+66000x30}
      - {series: 'gpunode_rdma_port_efa_timeouts_total{job="gpus", instance="timeouts", device="efa_0", port="1"}', values: 0+6600x30}
    promql_expr_test:
      - expr: group by (instance) (ALERTS{alertname="GPUNodePortRetries", alertstate="firing"})
        eval_time: 25m
        exp_samples: [{labels: '{instance="resends"}', value: 1}, {labels: '{instance="timeouts"}', value: 1}]

  - name: a low thermal margin must last, and needs no peers
    interval: 1m
    input_series:
      - {series: 'gpunode_gpu_slowdown_margin_celsius{job="gpus", instance="a", pci_address="0000:18:00.0"}', values: 6x40}
      - {series: 'gpunode_gpu_slowdown_margin_celsius{job="gpus", instance="warm", pci_address="0000:18:00.0"}', values: 12x40}
      - {series: 'gpunode_gpu_slowdown_margin_celsius{job="gpus", instance="brief", pci_address="0000:18:00.0"}', values: 30x14 2x25}
    alert_rule_test:
      - {eval_time: 28m, alertname: GPUNodeLowThermalMargin, exp_alerts: []}
      - eval_time: 36m
        alertname: GPUNodeLowThermalMargin
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: check_cooling, severity: warning}
            exp_annotations:
              summary: A GPU stays close to the temperature at which it slows down.
              description: "a: 0000:18:00.0 has only 6 °C left until it slows down for heat. Action: check_cooling. If all GPUs are hot, check the fans and the inlet; if one is, its heat sink."
              runbook_url: docs/alerts.md#gpunodelowthermalmargin
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a

  - name: a link is saturated by its share of the observed time
    interval: 1m
    input_series:
      - series: gpunode_gpu_pcie_near_capacity_seconds_total{job="gpus", instance="a", direction="rx", pci_address="0000:18:00.0"}
        values: 0+24x30
      - series: gpunode_gpu_pcie_observed_seconds_total{job="gpus", instance="a", direction="rx", pci_address="0000:18:00.0"}
        values: 0+30x30
      - series: gpunode_gpu_pcie_near_capacity_seconds_total{job="gpus", instance="b", direction="rx", pci_address="0000:18:00.0"}
        values: 0+6x30
      - series: gpunode_gpu_pcie_observed_seconds_total{job="gpus", instance="b", direction="rx", pci_address="0000:18:00.0"}
        values: 0+30x30
    alert_rule_test:
      - eval_time: 18m
        alertname: GPUNodePCIeSaturated
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: investigate, severity: warning, direction: rx}
            exp_annotations:
              summary: A GPU's PCIe link is full most of the time.
              description: "a: the link of 0000:18:00.0 is near its capacity (rx) 80% of the time. Action: investigate what the job copies."
              runbook_url: docs/alerts.md#gpunodepciesaturated
              dashboard_url: http://localhost:3000/d/gpunode-pcie?var-instance=a

  - name: a link that is often idle is not saturated
    interval: 1m
    input_series:
      - series: gpunode_gpu_pcie_near_capacity_seconds_total{job="gpus", instance="a", direction="rx", pci_address="0000:18:00.0"}
        values: 0+24x30
      - series: gpunode_gpu_pcie_observed_seconds_total{job="gpus", instance="a", direction="rx", pci_address="0000:18:00.0"}
        values: 0+30x30
      - series: gpunode_gpu_pcie_idle{job="gpus", instance="a", pci_address="0000:18:00.0"}
        values: 0x30
      - series: gpunode_gpu_pcie_near_capacity_seconds_total{job="gpus", instance="idle", direction="rx", pci_address="0000:18:00.0"}
        values: 0+24x30
      - series: gpunode_gpu_pcie_observed_seconds_total{job="gpus", instance="idle", direction="rx", pci_address="0000:18:00.0"}
        values: 0+30x30
      - series: gpunode_gpu_pcie_idle{job="gpus", instance="idle", pci_address="0000:18:00.0"}
        values: 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0
    alert_rule_test:
      - eval_time: 18m
        alertname: GPUNodePCIeSaturated
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: investigate, severity: warning, direction: rx}
            exp_annotations:
              summary: A GPU's PCIe link is full most of the time.
              description: "a: the link of 0000:18:00.0 is near its capacity (rx) 80% of the time. Action: investigate what the job copies."
              runbook_url: docs/alerts.md#gpunodepciesaturated
              dashboard_url: http://localhost:3000/d/gpunode-pcie?var-instance=a

  - name: a power cap counts only under load, which with MIG is that of an instance
    interval: 1m
    input_series:
      - series: gpunode_gpu_clock_hertz{job="gpus", instance="idle", clock="sm", pci_address="0000:18:00.0"}
        values: 1e9x30
      - series: gpunode_gpu_max_clock_hertz{job="gpus", instance="idle", clock="sm", pci_address="0000:18:00.0"}
        values: 2e9x30
      - series: gpunode_gpu_throttled_seconds_total{job="gpus", instance="idle", reason="sw_power_cap", pci_address="0000:18:00.0"}
        values: 0+60x30
      - series: gpunode_gpu_utilization_ratio{job="gpus", instance="idle", pci_address="0000:18:00.0"}
        values: 0x30
      - series: gpunode_gpu_clock_hertz{job="gpus", instance="mig", clock="sm", pci_address="0000:18:00.0"}
        values: 1e9x30
      - series: gpunode_gpu_max_clock_hertz{job="gpus", instance="mig", clock="sm", pci_address="0000:18:00.0"}
        values: 2e9x30
      - series: gpunode_gpu_throttled_seconds_total{job="gpus", instance="mig", reason="sw_power_cap", pci_address="0000:18:00.0"}
        values: 0+60x30
      - series: gpunode_gpu_mig_sm_active_ratio{job="gpus", instance="mig", gpu_instance="1", pci_address="0000:18:00.0"}
        values: 0.8x30
    alert_rule_test:
      - eval_time: 18m
        alertname: GPUNodePowerThrottling
        exp_alerts:
          - exp_labels: {job: gpus, instance: mig, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: check_power, severity: info}
            exp_annotations:
              summary: A GPU's power cap lowers its clock by a large amount.
              description: "mig: the power cap holds 0000:18:00.0 at 50% of its top clock. Action: check_power. Compare its limit with the default in `nvidia-smi -q -d POWER`."
              runbook_url: docs/alerts.md#gpunodepowerthrottling
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=mig

  - name: a power cap counts only when it costs much of the clock
    interval: 1m
    input_series:
      - series: gpunode_gpu_utilization_ratio{job="gpus", instance="a", pci_address="0000:18:00.0"}
        values: 0.9x30
      - series: gpunode_gpu_utilization_ratio{job="gpus", instance="b", pci_address="0000:18:00.0"}
        values: 0.9x30
      - series: gpunode_gpu_clock_hertz{job="gpus", instance="a", clock="sm", pci_address="0000:18:00.0"}
        values: 1e9x30
      - series: gpunode_gpu_max_clock_hertz{job="gpus", instance="a", clock="sm", pci_address="0000:18:00.0"}
        values: 2e9x30
      - series: gpunode_gpu_throttled_seconds_total{job="gpus", instance="a", reason="sw_power_cap", pci_address="0000:18:00.0"}
        values: 0+60x30
      - series: gpunode_gpu_clock_hertz{job="gpus", instance="b", clock="sm", pci_address="0000:18:00.0"}
        values: 1.7e9x30
      - series: gpunode_gpu_max_clock_hertz{job="gpus", instance="b", clock="sm", pci_address="0000:18:00.0"}
        values: 2e9x30
      - series: gpunode_gpu_throttled_seconds_total{job="gpus", instance="b", reason="sw_power_cap", pci_address="0000:18:00.0"}
        values: 0+60x30
    alert_rule_test:
      - eval_time: 18m
        alertname: GPUNodePowerThrottling
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: check_power, severity: info}
            exp_annotations:
              summary: A GPU's power cap lowers its clock by a large amount.
              description: "a: the power cap holds 0000:18:00.0 at 50% of its top clock. Action: check_power. Compare its limit with the default in `nvidia-smi -q -d POWER`."
              runbook_url: docs/alerts.md#gpunodepowerthrottling
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a
      - {eval_time: 18m, alertname: GPUNodeThermalThrottling, exp_alerts: []}

  - name: a license that is renewed, or already lost, is not expiring
    interval: 1m
    input_series:
      - series: gpunode_gpu_license_expiry_timestamp_seconds{job="gpus", instance="a", product="vWS", pci_address="0000:18:00.0"}
        values: 4800x30
      - series: gpunode_gpu_licensed{job="gpus", instance="a", product="vWS", pci_address="0000:18:00.0"}
        values: 1x30
      - series: gpunode_gpu_license_expiry_timestamp_seconds{job="gpus", instance="renewed", product="vWS", pci_address="0000:18:00.0"}
        values: 86400+60x30
      - series: gpunode_gpu_licensed{job="gpus", instance="renewed", product="vWS", pci_address="0000:18:00.0"}
        values: 1x30
      - series: gpunode_gpu_license_expiry_timestamp_seconds{job="gpus", instance="lost", product="vWS", pci_address="0000:18:00.0"}
        values: 0x30
      - series: gpunode_gpu_licensed{job="gpus", instance="lost", product="vWS", pci_address="0000:18:00.0"}
        values: 0x30
    alert_rule_test:
      - eval_time: 20m
        alertname: GPUNodeLicenseExpiring
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: check_license, severity: warning, product: vWS}
            exp_annotations:
              summary: A vGPU license is about to expire.
              description: "a: the vWS license of 0000:18:00.0 expires in 1h 0m 0s. Action: check_license. Read `journalctl -u nvidia-gridd`, and check the token and the license server."
              runbook_url: docs/alerts.md#gpunodelicenseexpiring
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a

  - name: three link losses are flapping, but not two, nor those of a boot
    interval: 1m
    input_series:
      - series: gpunode_rdma_port_link_downed_total{job="gpus", instance="a", device="mlx5_0", port="1"}
        values: 0x20 1x4 2x4 3x30
      - series: gpunode_rdma_port_link_downed_total{job="gpus", instance="twice", device="mlx5_0", port="1"}
        values: 0x20 1x4 2x30
      - series: gpunode_rdma_port_link_downed_total{job="gpus", instance="booting", device="mlx5_0", port="1"}
        values: _x20 0 2 4x30
      - series: gpunode_boot_timestamp_seconds{job="gpus", instance="booting"}
        values: _x20 1200x30
    alert_rule_test:
      - {eval_time: 24m, alertname: GPUNodePortFlapping, exp_alerts: []}
      - eval_time: 36m
        alertname: GPUNodePortFlapping
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, device: mlx5_0/1, port: "1", action: check_cable, severity: warning}
            exp_annotations:
              summary: An RDMA port keeps losing its link.
              description: "a: mlx5_0/1 has lost its link 3 times within 30 minutes. Action: check_cable. Reseat or replace the cable and its modules."
              runbook_url: docs/alerts.md#gpunodeportflapping
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=a

  - name: an Ethernet port flaps by its carrier, and a loss that two counters show is one
    interval: 1m
    input_series:
      - {series: 'gpunode_rdma_port_carrier_losses_total{job="gpus", instance="ethernet", device="mlx5_0", port="1", netdev="rail0"}', values: 1x20 2x4 3x4 4x30}
      - {series: 'gpunode_rdma_port_link_downed_total{job="gpus", instance="ethernet", device="mlx5_0", port="1"}', values: 0x60}
      - {series: 'gpunode_rdma_port_carrier_losses_total{job="gpus", instance="both", device="mlx5_0", port="1", netdev="rail0"}', values: 1x20 2x4 3x30}
      - {series: 'gpunode_rdma_port_link_downed_total{job="gpus", instance="both", device="mlx5_0", port="1"}', values: 0x20 1x4 2x30}
      - {series: 'gpunode_rdma_port_carrier_losses_total{job="gpus", instance="new", device="mlx5_0", port="1", netdev="rail0"}', values: _x25 4x30}
    promql_expr_test:
      - expr: group by (instance) (ALERTS{alertname="GPUNodePortFlapping", alertstate="firing"})
        eval_time: 36m
        exp_samples: [{labels: '{instance="ethernet"}', value: 1}]

  - name: congestion shows as waiting, notices or discards, on a port with traffic
    interval: 1m
    input_series:
      - series: gpunode_rdma_port_transmit_packets_total{job="gpus", instance="a", device="mlx5_0", port="1"}
        values: 0+6e6x30
      - series: gpunode_rdma_port_transmit_packets_total{job="gpus", instance="b", device="mlx5_0", port="1"}
        values: 0+6e6x30
      - series: gpunode_rdma_port_transmit_packets_total{job="gpus", instance="c", device="mlx5_0", port="1"}
        values: 0+6e6x30
      - series: gpunode_rdma_port_transmit_packets_total{job="gpus", instance="fine", device="mlx5_0", port="1"}
        values: 0+6e6x30
      - series: gpunode_rdma_port_transmit_packets_total{job="gpus", instance="idle", device="mlx5_0", port="1"}
        values: 0+60x30
      - series: gpunode_rdma_port_transmit_wait_ticks_total{job="gpus", instance="a", device="mlx5_0", port="1"}
        values: 0+6e8x30
      - series: gpunode_rdma_port_transmit_wait_ticks_total{job="gpus", instance="fine", device="mlx5_0", port="1"}
        values: 0+6e6x30
      - series: gpunode_rdma_port_transmit_wait_ticks_total{job="gpus", instance="idle", device="mlx5_0", port="1"}
        values: 0+6e8x30
      - series: gpunode_rdma_port_congestion_notices_total{job="gpus", instance="b", device="mlx5_0", port="1"}
        values: 0+6e5x30
      - series: gpunode_rdma_port_transmit_discards_total{job="gpus", instance="c", device="mlx5_0", port="1"}
        values: 0+600x30
    alert_rule_test:
      - eval_time: 18m
        alertname: GPUNodePortCongested
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, device: mlx5_0/1, port: "1", action: check_fabric, severity: warning}
            exp_annotations:
              summary: Congestion keeps slowing an RDMA port down.
              description: "a: mlx5_0/1 waits, is told to slow down, or discards packets. Action: check_fabric. Look for a slow link or receiver on the way."
              runbook_url: docs/alerts.md#gpunodeportcongested
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=a
          - exp_labels: {job: gpus, instance: b, device: mlx5_0/1, port: "1", action: check_fabric, severity: warning}
            exp_annotations:
              summary: Congestion keeps slowing an RDMA port down.
              description: "b: mlx5_0/1 waits, is told to slow down, or discards packets. Action: check_fabric. Look for a slow link or receiver on the way."
              runbook_url: docs/alerts.md#gpunodeportcongested
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=b
          - exp_labels: {job: gpus, instance: c, device: mlx5_0/1, port: "1", action: check_fabric, severity: warning}
            exp_annotations:
              summary: Congestion keeps slowing an RDMA port down.
              description: "c: mlx5_0/1 waits, is told to slow down, or discards packets. Action: check_fabric. Look for a slow link or receiver on the way."
              runbook_url: docs/alerts.md#gpunodeportcongested
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=c

  - name: a full 400 Gb/s port fills its count of waiting in seconds at 15 ticks a packet, and in minutes at a harmless 2
    interval: 15s
    input_series:
      - {series: 'gpunode_scrape_collector_success{job="gpus", instance="a", collector="rdma"}', values: 1x160}
      - {series: 'gpunode_rdma_port_transmit_packets_total{job="gpus", instance="a", device="mlx5_0", port="1"}', values: 0+18e7x160}
      - {series: 'gpunode_rdma_port_transmit_wait_ticks_total{job="gpus", instance="a", device="mlx5_0", port="1"}', values: 0x20 27e8 4294967295x138}
      - {series: 'gpunode_rdma_port_counter_saturated{job="gpus", instance="a", device="mlx5_0", port="1", counter="port_xmit_wait"}', values: _x22 1x138}
      - {series: 'gpunode_scrape_collector_success{job="gpus", instance="harmless", collector="rdma"}', values: 1x160}
      - {series: 'gpunode_rdma_port_transmit_packets_total{job="gpus", instance="harmless", device="mlx5_0", port="1"}', values: 0+18e7x160}
      - {series: 'gpunode_rdma_port_transmit_wait_ticks_total{job="gpus", instance="harmless", device="mlx5_0", port="1"}', values: 0x20 36e7+36e7x10 4294967295x128}
      - {series: 'gpunode_rdma_port_counter_saturated{job="gpus", instance="harmless", device="mlx5_0", port="1", counter="port_xmit_wait"}', values: _x32 1x128}
      - {series: 'gpunode_scrape_collector_success{job="gpus", instance="long-full", collector="rdma"}', values: 1x160}
      - {series: 'gpunode_rdma_port_transmit_packets_total{job="gpus", instance="long-full", device="mlx5_0", port="1"}', values: 0+18e7x160}
      - {series: 'gpunode_rdma_port_transmit_wait_ticks_total{job="gpus", instance="long-full", device="mlx5_0", port="1"}', values: 4294967295x160}
      - {series: 'gpunode_rdma_port_counter_saturated{job="gpus", instance="long-full", device="mlx5_0", port="1", counter="port_xmit_wait"}', values: 1x160}
      - {series: 'gpunode_rdma_device_info{job="gpus", instance="a", device="mlx5_0", pci_address="0000:19:00.0"}', values: 1x160}
      - {series: 'gpunode_part_info{job="gpus", instance="a", kind="nic", slot="7", serial="MT23", pci_address="0000:19:00.0"}', values: 1x160}
      - {series: 'gpunode_gpu_nic_path_info{job="gpus", instance="a", device="mlx5_0", pci_address="0000:18:00.0"}', values: 1x160}
      - {series: 'gpunode_gpu_job_info{job="gpus", instance="a", hpc_job="4711", pci_address="0000:18:00.0"}', values: 1x160}
    alert_rule_test:
      - eval_time: 28m
        alertname: GPUNodePortCongested
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, device: mlx5_0/1, port: "1", action: check_fabric, severity: warning}
            exp_annotations:
              summary: Congestion keeps slowing an RDMA port down.
              description: "a: mlx5_0/1 waits, is told to slow down, or discards packets. Action: check_fabric. Look for a slow link or receiver on the way. Part: NIC 0000:19:00.0, slot 7, serial MT23. Used by job 4711. Its count of waiting is full, so clear it with `perfquery -R` to see whether that goes on."
              runbook_url: docs/alerts.md#gpunodeportcongested
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=a

  - name: TCP in place of RDMA, on RoCE and as IP over InfiniBand
    interval: 1m
    input_series:
      - series: gpunode_rdma_port_netdev_transmit_bytes_total{job="gpus", instance="a", device="mlx5_0", port="1"}
        values: 0+6e10x30
      - series: gpunode_rdma_port_transmit_bytes_total{job="gpus", instance="a", device="mlx5_0", port="1"}
        values: 0+0x30
      - series: gpunode_rdma_port_info{job="gpus", instance="a", link_layer="Ethernet", device="mlx5_0", port="1"}
        values: 1x30
      - series: gpunode_gpu_utilization_ratio{job="gpus", instance="a", pci_address="0000:18:00.0"}
        values: 0.9x30
      - series: gpunode_rdma_port_netdev_transmit_bytes_total{job="gpus", instance="b", device="mlx5_0", port="1"}
        values: 0+6e10x30
      - series: gpunode_rdma_port_transmit_bytes_total{job="gpus", instance="b", device="mlx5_0", port="1"}
        values: 0+6.1e10x30
      - series: gpunode_rdma_port_info{job="gpus", instance="b", link_layer="InfiniBand", device="mlx5_0", port="1"}
        values: 1x30
      - series: gpunode_gpu_utilization_ratio{job="gpus", instance="b", pci_address="0000:18:00.0"}
        values: 0.9x30
      - series: gpunode_rdma_port_netdev_transmit_bytes_total{job="gpus", instance="both", device="mlx5_0", port="1"}
        values: 0+6e10x30
      - series: gpunode_rdma_port_transmit_bytes_total{job="gpus", instance="both", device="mlx5_0", port="1"}
        values: 0+6.1e10x30
      - series: gpunode_rdma_port_info{job="gpus", instance="both", link_layer="Ethernet", device="mlx5_0", port="1"}
        values: 1x30
      - series: gpunode_gpu_utilization_ratio{job="gpus", instance="both", pci_address="0000:18:00.0"}
        values: 0.9x30
      - series: gpunode_rdma_port_netdev_transmit_bytes_total{job="gpus", instance="rdma", device="mlx5_0", port="1"}
        values: 0+6e10x30
      - series: gpunode_rdma_port_transmit_bytes_total{job="gpus", instance="rdma", device="mlx5_0", port="1"}
        values: 0+6e11x30
      - series: gpunode_rdma_port_info{job="gpus", instance="rdma", link_layer="InfiniBand", device="mlx5_0", port="1"}
        values: 1x30
      - series: gpunode_gpu_utilization_ratio{job="gpus", instance="rdma", pci_address="0000:18:00.0"}
        values: 0.9x30
      - series: gpunode_rdma_port_netdev_transmit_bytes_total{job="gpus", instance="idle", device="mlx5_0", port="1"}
        values: 0+6e10x30
      - series: gpunode_rdma_port_transmit_bytes_total{job="gpus", instance="idle", device="mlx5_0", port="1"}
        values: 0+0x30
      - series: gpunode_rdma_port_info{job="gpus", instance="idle", link_layer="Ethernet", device="mlx5_0", port="1"}
        values: 1x30
      - series: gpunode_gpu_utilization_ratio{job="gpus", instance="idle", pci_address="0000:18:00.0"}
        values: 0x30
    alert_rule_test:
      - eval_time: 18m
        alertname: GPUNodeTCPFallback
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, action: fix_config, severity: info}
            exp_annotations:
              summary: A job seems to use TCP where it could use RDMA.
              description: "a: GPUs are busy and the RDMA NICs send 1GB/s of TCP, with RDMA idle. Action: fix_config of the job."
              runbook_url: docs/alerts.md#gpunodetcpfallback
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=a
          - exp_labels: {job: gpus, instance: b, action: fix_config, severity: info}
            exp_annotations:
              summary: A job seems to use TCP where it could use RDMA.
              description: "b: GPUs are busy and the RDMA NICs send 1GB/s of TCP, with RDMA idle. Action: fix_config of the job."
              runbook_url: docs/alerts.md#gpunodetcpfallback
              dashboard_url: http://localhost:3000/d/gpunode-fabric?var-instance=b

  - name: only a GPU that is both owned and idle
    interval: 1m
    input_series:
      - series: gpunode_gpu_job_info{job="gpus", instance="a", hpc_job="4711", source="slurm", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_job_info{job="gpus", instance="a", hpc_job="4711", source="job_map", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_pod_info{job="gpus", instance="a", pod_namespace="ml", pod_name="train-0", pci_address="0000:18:00.0"}
        values: 1x70
      - series: gpunode_gpu_utilization_ratio{job="gpus", instance="a", pci_address="0000:18:00.0"}
        values: 0x40
      - series: gpunode_gpu_utilization_ratio{job="gpus", instance="a", pci_address="0000:2a:00.0"}
        values: 0x40
      - series: gpunode_gpu_utilization_ratio{job="gpus", instance="b", pci_address="0000:18:00.0"}
        values: 0.9x40
      - series: gpunode_gpu_job_info{job="gpus", instance="b", hpc_job="1", pci_address="0000:18:00.0"}
        values: 1x40
    alert_rule_test:
      - {eval_time: 29m, alertname: GPUNodeOwnedGPUIdle, exp_alerts: []}
      - eval_time: 32m
        alertname: GPUNodeOwnedGPUIdle
        exp_alerts:
          - exp_labels: {job: gpus, instance: a, pci_address: "0000:18:00.0", device: "0000:18:00.0", action: investigate, severity: info}
            exp_annotations:
              summary: A GPU is allocated and does nothing.
              description: "a: 0000:18:00.0 has been idle for 30 minutes. Action: investigate. Ask the owner whether it hangs or can give the GPU back. Used by pod ml/train-0. Used by job 4711."
              runbook_url: docs/alerts.md#gpunodeownedgpuidle
              dashboard_url: http://localhost:3000/d/gpunode-node?var-instance=a
