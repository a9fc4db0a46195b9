# The exporter's own findings. Each keeps its labels: check, device, pci_address and action.
groups:
  - name: gpunode-findings
    # With a scrape every 15 s and alertmanager.yml's wait of 30 s, a lost GPU pages within a minute.
    interval: 10s
    rules:
      # A failed scrape disproves nothing, so it must not resolve an alert.
      - record: device:gpunode_finding:held
        expr: |
          gpunode_finding{severity=~"critical|warning"} == 1
          or (device:gpunode_finding:held and on (job, instance) up == 0)

      # abs keeps a node whose clock is ahead from booting for ever.
      - record: instance:gpunode_uptime_seconds:booting
        expr: abs(time() - last_over_time(gpunode_boot_timestamp_seconds[10m])) < 600

      - alert: GPUNodeGPULost
        expr: device:gpunode_finding:held{check=~"gpu_off_bus|gpu_missing"}
        for: 0s
        labels:
          severity: critical
        annotations:
          summary: A GPU is off the bus or missing.
          description: &finding >-
            {{ $labels.instance }}: {{ $labels.check }} on {{ or $labels.device "the whole node" }}.
            Action: {{ $labels.action }}.
            {{- if $labels.pci_address }}
            {{- range printf "group by (hpc_job, pod_namespace, pod_name) ({__name__=~'gpunode_gpu_(job|pod)_info', job=%q, instance=%q, pci_address=%q})" $labels.job $labels.instance $labels.pci_address | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }}
            Held by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace }}/{{ .Labels.pod_name }}{{ end }}.
            {{- end }}{{ end }}
          runbook_url: &runbook docs/runbook.md#{{ $labels.check }}

      - alert: GPUNodeDriverFault
        expr: |
          device:gpunode_finding:held{severity="critical", check=~"gpu_(bar_unassigned|firmware_missing|init_failed|driver_missing|unresponsive)|driver_version_mismatch|rdma_(driver|verbs)_missing|vgpu_unlicensed"}
          unless on (job, instance) instance:gpunode_uptime_seconds:booting
        for: 1m
        labels:
          severity: critical
        annotations: &driver
          summary: A GPU's or NIC's driver is not working.
          description: *finding
          runbook_url: *runbook

      - alert: GPUNodeDriverFault
        expr: |
          device:gpunode_finding:held{severity="warning", check=~"gpu_(bar_unassigned|firmware_missing|init_failed|driver_missing|unresponsive)|driver_version_mismatch|rdma_(driver|verbs)_missing|vgpu_unlicensed"}
          unless on (job, instance) instance:gpunode_uptime_seconds:booting
        for: 5m
        labels:
          severity: warning
        annotations: *driver

      - alert: GPUNodeFabricFault
        expr: |
          device:gpunode_finding:held{severity="critical", check=~"fabric_.+|nvlink_down"}
          unless on (job, instance) instance:gpunode_uptime_seconds:booting
        for: 1m
        labels:
          severity: critical
        annotations: &fabric
          summary: A GPU has lost NVLinks or the NVSwitch fabric.
          description: *finding
          runbook_url: *runbook

      - alert: GPUNodeFabricFault
        expr: |
          device:gpunode_finding:held{severity="warning", check=~"fabric_.+|nvlink_down"}
          unless on (job, instance) instance:gpunode_uptime_seconds:booting
        for: 5m
        labels:
          severity: warning
        annotations: *fabric

      - alert: GPUNodePortFault
        expr: |
          device:gpunode_finding:held{severity="critical", check=~"rdma_port_.+"}
          unless on (job, instance) instance:gpunode_uptime_seconds:booting
        for: 1m
        labels:
          severity: critical
        annotations: &port
          summary: An RDMA port is down, unmanaged or slow.
          description: *finding
          runbook_url: *runbook

      - alert: GPUNodePortFault
        expr: |
          device:gpunode_finding:held{severity="warning", check=~"rdma_port_.+"}
          unless on (job, instance) instance:gpunode_uptime_seconds:booting
        for: 5m
        labels:
          severity: warning
        annotations: *port

      # Every other check, so that one from a newer exporter is never lost.
      - alert: GPUNodeHardwareFault
        expr: |
          device:gpunode_finding:held{severity="critical", check!~"gpu_(off_bus|missing|bar_unassigned|firmware_missing|init_failed|driver_missing|unresponsive)|driver_version_mismatch|rdma_(driver|verbs)_missing|vgpu_unlicensed|fabric_.+|nvlink_down|rdma_port_.+"}
        for: 30s
        labels:
          severity: critical
        annotations: &hardware
          summary: A GPU, NIC or PCIe link has a fault.
          description: *finding
          runbook_url: *runbook

      - alert: GPUNodeHardwareFault
        expr: |
          device:gpunode_finding:held{severity="warning", check!~"gpu_(off_bus|missing|bar_unassigned|firmware_missing|init_failed|driver_missing|unresponsive)|driver_version_mismatch|rdma_(driver|verbs)_missing|vgpu_unlicensed|fabric_.+|nvlink_down|rdma_port_.+"}
        for: 5m
        labels:
          severity: warning
        annotations: *hardware
