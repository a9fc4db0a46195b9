# What takes days, in the longest steps that a rate survives.
rule_files: [../trends.rules.yml]
evaluation_interval: 2m
tests:
  - name: an error of memory or of an NVLink is shown for a day, and a driver's Xid is not
    interval: 2m
    input_series:
      - {series: 'gpunode_gpu_ecc_volatile_errors_total{job="gpus", instance="a", pci_address="0000:18:00.0", type="corrected"}', values: 0+120x15}
      - {series: 'gpunode_gpu_nvlink_errors_total{job="gpus", instance="a", pci_address="0000:18:00.0", type="replay"}', values: 0x3 1x30}
      - {series: 'gpunode_gpu_xid_errors_total{job="gpus", instance="a", pci_address="0000:18:00.0", xid="94"}', values: 1x30}
      - {series: 'gpunode_gpu_xid_last_timestamp_seconds{job="gpus", instance="a", pci_address="0000:18:00.0", xid="94"}', values: 60x30}
      - {series: 'gpunode_xid_info{job="gpus", instance="a", xid="94", action="restart_app", class="hardware"}', values: 1x30}
      - {series: 'gpunode_gpu_xid_errors_total{job="gpus", instance="a", pci_address="0000:18:00.0", xid="32"}', values: 1x30}
      - {series: 'gpunode_gpu_xid_last_timestamp_seconds{job="gpus", instance="a", pci_address="0000:18:00.0", xid="32"}', values: 60x30}
      - {series: 'gpunode_xid_info{job="gpus", instance="a", xid="32", action="restart_app", class="driver"}', values: 1x30}
    promql_expr_test:
      - expr: group by (alertname, xid) (ALERTS{alertstate="firing"})
        eval_time: 24h
        exp_samples:
          - {labels: '{alertname="GPUNodeCorrectedECCErrors"}', value: 1}
          - {labels: '{alertname="GPUNodeNVLinkErrors"}', value: 1}
          - {labels: '{alertname="GPUNodeNewXid", xid="94"}', value: 1}
      - {expr: ALERTS, eval_time: 25h, exp_samples: []}
