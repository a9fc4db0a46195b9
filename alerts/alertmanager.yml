# One fault is one notification, and so is one fault on many nodes.
# Put your pager and your ticket queue in place of the two webhooks.
# notifications.tmpl has the words for receivers that take a title and a text.
templates: [notifications.tmpl]

receivers:
  - name: page
    webhook_configs:
      - url: http://127.0.0.1:5001/page
  - name: ticket
    webhook_configs:
      - url: http://127.0.0.1:5001/ticket
  - name: nobody

route:
  receiver: ticket
  # Not by instance: a dead switch is one notification that lists its nodes.
  group_by: [cluster, alertname, check, severity]
  # Longer than the interval of any cause's rule group, so that the cause is there in time to inhibit its symptoms.
  group_wait: 3m
  group_interval: 15m
  repeat_interval: 24h
  routes:
    - matchers: [severity="info"]
      receiver: nobody
    # One notification for each job. These are tickets until you trust their thresholds: then add receiver: page.
    - matchers: [alertname=~"GPUNodeJob.+"]
      group_by: [cluster, job, alertname, workload]
      group_wait: 30s
      group_interval: 5m
    - matchers: [severity="critical"]
      receiver: page
      # Long enough to hear from every node that one fault has hit.
      group_wait: 30s
      group_interval: 2m
      repeat_interval: 4h
      routes:
        # A GPU lost on a second node pages within the minute too.
        - matchers: [alertname="GPUNodeGPULost"]
          group_interval: 30s

# A site may give any check any severity. So a rule whose target can be critical takes only a critical source.
inhibit_rules:
  # A critical fault says all there is to say of its part, and of the node's workloads.
  - source_matchers: [severity="critical", alertname=~"GPUNode.+", device!=""]
    target_matchers: [severity="warning", alertname=~"GPUNode.+"]
    equal: [cluster, instance, device]
  - source_matchers: [severity="critical", alertname=~"GPUNode.+"]
    target_matchers: [severity="info", alertname=~"GPUNode.+"]
    equal: [cluster, instance]

  # A GPU that falls off the bus upsets its port and the other GPUs, and the node needs a reboot anyway.
  # make generate writes what follows, from the catalogue of checks.
  - source_matchers: [check="gpu_off_bus", severity="critical"]
    target_matchers: [check=~"gpu_missing|gpu_driver_hung|gpu_unresponsive|xid|sxid|gpu_recovery_action|gpu_unavailable|gpu_uvm_fatal|fabric_manager_down|fabric_failed|fabric_not_started|nvlink_down|fabric_degraded|pcie_link_degraded|pcie_errors"]
    equal: [cluster, instance]
  - source_matchers: [check="gpu_off_bus"]
    target_matchers: [check=~"gpu_missing|gpu_driver_hung|gpu_unresponsive|xid|sxid|gpu_recovery_action|gpu_unavailable|gpu_uvm_fatal|fabric_manager_down|fabric_failed|fabric_not_started|nvlink_down|fabric_degraded|pcie_link_degraded|pcie_errors", severity!="critical"]
    equal: [cluster, instance]
  - source_matchers: [check="gpu_missing", severity="critical"]
    target_matchers: [check=~"fabric_manager_down|fabric_failed|fabric_not_started|nvlink_down|fabric_degraded"]
    equal: [cluster, instance]
  - source_matchers: [check="gpu_missing"]
    target_matchers: [check=~"fabric_manager_down|fabric_failed|fabric_not_started|nvlink_down|fabric_degraded", severity!="critical"]
    equal: [cluster, instance]
  - source_matchers: [check="xid", severity="critical"]
    target_matchers: [check=~"gpu_uvm_fatal"]
    equal: [cluster, instance]
  - source_matchers: [check="xid"]
    target_matchers: [check=~"gpu_uvm_fatal", severity!="critical"]
    equal: [cluster, instance]
  - source_matchers: [check="sxid", severity="critical"]
    target_matchers: [check=~"xid|gpu_recovery_action|gpu_unavailable|fabric_manager_down|fabric_failed|fabric_not_started|nvlink_down|fabric_degraded"]
    equal: [cluster, instance]
  - source_matchers: [check="sxid"]
    target_matchers: [check=~"xid|gpu_recovery_action|gpu_unavailable|fabric_manager_down|fabric_failed|fabric_not_started|nvlink_down|fabric_degraded", severity!="critical"]
    equal: [cluster, instance]
  # end of generated text
  - source_matchers: [check=~"gpu_off_bus|gpu_missing|sxid"]
    target_matchers: [alertname="GPUNodeNVLinkErrors"]
    equal: [cluster, instance]
  - source_matchers: [alertname="GPUNodeFabricFault"]
    target_matchers: [alertname="GPUNodeNVLinkErrors"]
    equal: [cluster, instance]
  - source_matchers: [alertname="GPUNodeFewerGPUs"]
    target_matchers: [alertname="GPUNodeFewerNVLinks"]
    equal: [cluster, instance]

  # A hung driver is one finding that names no device, and speaks for every GPU.
  - source_matchers: [check=~"gpu_unresponsive|gpu_driver_hung", device=""]
    target_matchers: [alertname=~"GPUNode(NewXid|CorrectedECCErrors|PCIeReplays|PCIeSaturated|NVLinkErrors|ThermalThrottling|LowThermalMargin|HotterThanPeers|SlowerThanPeers)"]
    equal: [cluster, instance]

  # Whoever was paged to reboot a node or to open it knows why it is down.
  - source_matchers: [severity="critical", check!="", action=~"reboot_node|power_cycle|reseat"]
    target_matchers: [alertname="GPUNodeExporterDown"]
    equal: [cluster, instance]

  # What is broken cannot be read.
  - source_matchers: [alertname=~"GPUNodeGPULost|GPUNodeDriverFault", severity="critical"]
    target_matchers: [alertname=~"GPUNodeCheckUnknown|GPUNodeCollectorFailing", collector!="owners"]
    equal: [cluster, instance]
  - source_matchers: [check=~"gpu_(off_bus|missing|unresponsive|driver_missing|driver_hung|init_failed)|driver_version_mismatch"]
    target_matchers: [alertname=~"GPUNodeCheckUnknown|GPUNodeCollectorFailing", collector!="owners"]
    equal: [cluster, instance]
  - source_matchers: [check=~"nic_health|rdma_port_down", severity="critical"]
    target_matchers: [alertname="GPUNodeCollectorFailing", collector=~"rdma|netdev|topology"]
    equal: [cluster, instance]
  - source_matchers: [alertname="GPUNodeCheckUnknown"]
    target_matchers: [alertname="GPUNodeCollectorFailing", collector!="owners"]
    equal: [cluster, instance]

  # Heat and power: the cause before the slowness.
  - source_matchers: [check="gpu_thermal_slowdown"]
    target_matchers: [alertname=~"GPUNode(ThermalThrottling|LowThermalMargin|HotterThanPeers)"]
    equal: [cluster, instance, device]
  - source_matchers: [alertname="GPUNodeThermalThrottling"]
    target_matchers: [alertname=~"GPUNodeLowThermalMargin|GPUNodeHotterThanPeers"]
    equal: [cluster, instance, device]
  - source_matchers: [alertname="GPUNodeLowThermalMargin"]
    target_matchers: [alertname="GPUNodeHotterThanPeers"]
    equal: [cluster, instance, device]
  - source_matchers: [action=~"check_cooling|check_power|check_license", severity!="info"]
    target_matchers: [alertname="GPUNodeSlowerThanPeers"]
    equal: [cluster, instance, device]
  - source_matchers: [alertname="GPUNodeJobStraggler"]
    target_matchers: [alertname="GPUNodeSlowerThanPeers"]
    equal: [cluster, instance, device]

  # When one port loses its link, the job's other ports run out of retries.
  - source_matchers: [alertname="GPUNodeJobInterrupted", cause="link_lost"]
    target_matchers: [alertname="GPUNodeJobInterrupted", cause="retries_exhausted"]
    equal: [cluster, job, workload]

  # Memory.
  - source_matchers: [check="gpu_row_remap_pending"]
    target_matchers: [alertname=~"GPUNodeCorrectedECCErrors|GPUNodeNewXid"]
    equal: [cluster, instance, device]

  # PCIe. A bad link shows at both its ends and below them, so these go by node.
  - source_matchers: [check=~"gpu_off_bus|pcie_link_degraded|pcie_errors"]
    target_matchers: [alertname=~"GPUNodeCorrectedPCIeErrors|GPUNodePCIeReplays|GPUNodePCIeSaturated"]
    equal: [cluster, instance]
  - source_matchers: [alertname="GPUNodeCorrectedPCIeErrors"]
    target_matchers: [alertname="GPUNodePCIeReplays"]
    equal: [cluster, instance]

  # RDMA: the lowest layer that is wrong speaks for those above it. A NIC's findings name the card, not the port.
  - source_matchers: [check=~"nic_health|nic_module_error"]
    target_matchers: [alertname=~"GPUNodePort(Flapping|BitErrors|SymbolErrors|ReceiveErrors|Retries|Congested)"]
    equal: [cluster, instance]
  - source_matchers: [alertname="GPUNodePortFault"]
    target_matchers: [alertname=~"GPUNodePort(Flapping|BitErrors|SymbolErrors|ReceiveErrors|Retries|Congested)"]
    equal: [cluster, instance, device]
  - source_matchers: [alertname="GPUNodePortFlapping"]
    target_matchers: [alertname=~"GPUNodePort(BitErrors|SymbolErrors|ReceiveErrors|Retries|Congested)"]
    equal: [cluster, instance, device]
  - source_matchers: [alertname="GPUNodePortBitErrors"]
    target_matchers: [alertname=~"GPUNodePort(SymbolErrors|ReceiveErrors|Retries|Congested)"]
    equal: [cluster, instance, device]
  - source_matchers: [alertname="GPUNodePortSymbolErrors"]
    target_matchers: [alertname=~"GPUNodePort(ReceiveErrors|Retries|Congested)"]
    equal: [cluster, instance, device]
  - source_matchers: [alertname="GPUNodePortPauseStorm"]
    target_matchers: [alertname=~"GPUNodePort(Paused|LosslessDrops)"]
    equal: [cluster, instance, device]
  - source_matchers: [alertname=~"GPUNodePort(ReceiveErrors|PauseStorm|Paused|LosslessDrops)"]
    target_matchers: [alertname=~"GPUNodePort(Retries|Congested)"]
    equal: [cluster, instance, device]
  - source_matchers: [alertname="GPUNodePortCongested"]
    target_matchers: [alertname="GPUNodePortRetries"]
    equal: [cluster, instance, device]
