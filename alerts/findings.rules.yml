# gpu_node_exporter rules writes this file. Its source, with comments, is alerts/templates/findings.rules.tmpl.
groups:
- name: gpunode-findings
  interval: 10s
  rules:
  - record: device:gpunode_finding:held
    expr: |
      gpunode_finding{severity=~"critical|warning"} == 1
      or (
        device:gpunode_finding:held and on (job, instance) (up == 0 or instance:gpunode_listed_timestamp_seconds:last)
        unless on (job, instance) up == 1
      )
  - record: device:gpunode_finding_info:held
    expr: |
      (gpunode_finding_info or on (job, instance, check, device) device:gpunode_finding_info:held)
      and on (job, instance, check, device) (device:gpunode_finding:held or gpunode_finding{severity!="advice"})
  - record: device_owner:gpunode_finding_owner_info:held
    expr: |
      (gpunode_finding_owner_info or on (job, instance, check, device) device_owner:gpunode_finding_owner_info:held)
      and on (job, instance, check, device) (device:gpunode_finding:held or gpunode_finding{severity!="advice"})
  - record: instance:gpunode_uptime_seconds:booting
    expr: abs(time() - last_over_time(gpunode_boot_timestamp_seconds[10m])) < 600
  - alert: GPUNodeGPULost
    expr: device:gpunode_finding:held{severity="critical", check=~"gpu_off_bus|gpu_missing"}
    for: 0s
    labels:
      severity: critical
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $words :=
        printf "topk(1, device:gpunode_finding_info:held{%s})" $finding | query }}
        {{- $remedy := print $labels.check " " $labels.action }} {{- $labels.instance
        }}: {{- range $words }} {{ .Labels.summary }}. {{- if .Labels.part }} Part:
        {{ .Labels.part }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if
        $labels.device }} Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check
        }} on {{ or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- if eq $remedy "gpu_off_bus power_cycle" }} Drain the node and power
        it off and on; a warm reboot is often not enough. If the fault returns, check
        the GPU''s power and cooling, and contact the vendor.{{ end }} {{- if eq $remedy
        "gpu_missing power_cycle" }} Drain the node and power it off and on. If the
        GPU stays away, reseat a PCIe card, or contact the vendor about an SXM board.
        If it was removed on purpose, run `gpu_node_exporter forget {{ or $labels.pci_address
        "ADDRESS" }}`.{{ end }} {{- if eq $remedy "gpu_off_bus contact_vendor" "gpu_missing
        contact_vendor" }} Run nvidia-bug-report.sh and contact the vendor.{{ end
        }} {{- $owners := printf "device_owner:gpunode_finding_owner_info:held{%s}"
        $finding }} {{- if and (not $words) (or $labels.pci_address (eq $labels.check
        "gpu_unresponsive")) }} {{- $owners = printf "{__name__=~''gpunode_gpu_(job|pod)_info'',
        job=%q, instance=%q, pci_address=~%q}" $labels.job $labels.instance (or $labels.pci_address
        ".+") }} {{- end }} {{- range printf "group by (hpc_job, pod_namespace, pod_name)
        (%s)" $owners | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }}
        Held by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: A GPU is off the bus or missing.
  - alert: GPUNodeGPULost
    expr: device:gpunode_finding:held{severity="warning", check=~"gpu_off_bus|gpu_missing"}
    for: 0s
    labels:
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $words :=
        printf "topk(1, device:gpunode_finding_info:held{%s})" $finding | query }}
        {{- $remedy := print $labels.check " " $labels.action }} {{- $labels.instance
        }}: {{- range $words }} {{ .Labels.summary }}. {{- if .Labels.part }} Part:
        {{ .Labels.part }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if
        $labels.device }} Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check
        }} on {{ or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- if eq $remedy "gpu_off_bus power_cycle" }} Drain the node and power
        it off and on; a warm reboot is often not enough. If the fault returns, check
        the GPU''s power and cooling, and contact the vendor.{{ end }} {{- if eq $remedy
        "gpu_missing power_cycle" }} Drain the node and power it off and on. If the
        GPU stays away, reseat a PCIe card, or contact the vendor about an SXM board.
        If it was removed on purpose, run `gpu_node_exporter forget {{ or $labels.pci_address
        "ADDRESS" }}`.{{ end }} {{- if eq $remedy "gpu_off_bus contact_vendor" "gpu_missing
        contact_vendor" }} Run nvidia-bug-report.sh and contact the vendor.{{ end
        }} {{- $owners := printf "device_owner:gpunode_finding_owner_info:held{%s}"
        $finding }} {{- if and (not $words) (or $labels.pci_address (eq $labels.check
        "gpu_unresponsive")) }} {{- $owners = printf "{__name__=~''gpunode_gpu_(job|pod)_info'',
        job=%q, instance=%q, pci_address=~%q}" $labels.job $labels.instance (or $labels.pci_address
        ".+") }} {{- end }} {{- range printf "group by (hpc_job, pod_namespace, pod_name)
        (%s)" $owners | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }}
        Held by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: A GPU is off the bus or missing.
  - alert: GPUNodeDriverFault
    expr: device:gpunode_finding:held{severity="critical", check=~"gpu_bar_unassigned|gpu_firmware_missing|gpu_init_failed|gpu_driver_missing|gpu_driver_hung|gpu_unresponsive|driver_version_mismatch|gpu_uvm_fatal|confidential_no_persistence|rdma_driver_missing|rdma_verbs_missing|gpu_reset_required|confidential_not_ready|vgpu_unlicensed|persistence_mode_off|gpudirect_unavailable"}
      unless on (job, instance) instance:gpunode_uptime_seconds:booting
    for: 1m
    labels:
      severity: critical
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $words :=
        printf "topk(1, device:gpunode_finding_info:held{%s})" $finding | query }}
        {{- $remedy := print $labels.check " " $labels.action }} {{- $labels.instance
        }}: {{- range $words }} {{ .Labels.summary }}. {{- if .Labels.part }} Part:
        {{ .Labels.part }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if
        $labels.device }} Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check
        }} on {{ or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- if eq $remedy "gpu_bar_unassigned fix_config" }} Turn on Above 4G
        Decoding and widen the MMIO window, in the firmware or the VM''s settings,
        or boot with `pci=realloc`.{{ end }} {{- if eq $remedy "gpu_firmware_missing
        fix_driver" }} Install the firmware package of the driver''s exact version,
        rebuild the initramfs and reboot.{{ end }} {{- if eq $remedy "gpu_init_failed
        power_cycle" }} Power the node off and on; a warm reboot is often not enough.
        If the fault returns, give the vendor the numbers in the kernel''s line.{{
        end }} {{- if eq $remedy "gpu_init_failed fix_driver" }} The driver does not
        suit this GPU. `dmesg | gpu_node_exporter logs -` says whether it needs the
        open kernel modules, the proprietary ones, another release or its firmware.{{
        end }} {{- if eq $remedy "gpu_init_failed fix_config" }} If the IOMMU refused
        the GPU''s accesses, boot with `iommu=pt` or turn ACS off. If it has no address
        range, turn on Above 4G Decoding.{{ end }} {{- if eq $remedy "gpu_driver_missing
        fix_driver" }} Run `modprobe nvidia` and read its error; after a kernel update
        the module is often not built or not signed. Blacklist nouveau.{{ end }} {{-
        if eq $remedy "gpu_driver_hung reboot_node" }} Drain the node and reboot it:
        a task that hangs there cannot be killed. If the fault returns, change the
        driver''s version.{{ end }} {{- if eq $remedy "gpu_driver_hung investigate"
        }} The driver has gone on. Look for processes in state D, and change the driver''s
        version if the fault returns. `gpu_node_exporter clear node` ends the finding.{{
        end }} {{- if eq $remedy "gpu_unresponsive reboot_node" }} Drain the node
        and reboot it. Do not keep running `nvidia-smi`: each run may hang for good.{{
        end }} {{- if eq $remedy "gpu_unresponsive reset_gpu" }} Drain the GPU and
        reset it with `nvidia-smi -r -i {{ or $labels.pci_address "ADDRESS" }}`, or
        reboot.{{ end }} {{- if eq $remedy "driver_version_mismatch fix_driver" }}
        Reboot, or unload and load the NVIDIA modules. If the fault stays, remove
        the packages of the other version.{{ end }} {{- if eq $remedy "gpu_uvm_fatal
        reboot_node" }} Drain the node and reboot it. If the fault returns, contact
        the vendor.{{ end }} {{- if eq $remedy "confidential_no_persistence fix_config"
        }} Start `nvidia-persistenced --uvm-persistence-mode` before anything else
        uses the GPUs.{{ end }} {{- if eq $remedy "rdma_driver_missing fix_driver"
        }} Run `modprobe mlx5_ib`, or `modprobe efa` on AWS, and read its error. After
        a kernel update, rebuild OFED or install the kernel''s extra modules.{{ end
        }} {{- if eq $remedy "rdma_verbs_missing fix_driver" }} Run `modprobe ib_uverbs`,
        and have it load at boot.{{ end }} {{- if eq $remedy "gpu_reset_required reset_gpu"
        }} Drain the GPU that needs it and reset it with `nvidia-smi -r`, or reboot.{{
        end }} {{- if eq $remedy "confidential_not_ready fix_config" }} Attest the
        GPUs, or run `nvidia-smi conf-compute -srs 1`.{{ end }} {{- if eq $remedy
        "vgpu_unlicensed check_license" }} Check the client token, the clock and the
        route to the license server, then restart `nvidia-gridd`.{{ end }} {{- if
        eq $remedy "persistence_mode_off fix_config" }} Enable and start `nvidia-persistenced`.{{
        end }} {{- if eq $remedy "gpudirect_unavailable fix_driver" }} Run `modprobe
        nvidia_peermem`, or `modprobe efa_nv_peermem` on AWS, or move to NVIDIA''s
        open kernel module.{{ end }} {{- if eq $remedy "gpu_init_failed contact_vendor"
        "gpu_driver_hung contact_vendor" "gpu_unresponsive contact_vendor" "gpu_uvm_fatal
        contact_vendor" }} Run nvidia-bug-report.sh and contact the vendor.{{ end
        }} {{- if eq $remedy "gpu_driver_hung power_cycle" "gpu_unresponsive power_cycle"
        "gpu_uvm_fatal power_cycle" }} Drain the node and power it off and on; a warm
        reboot is often not enough.{{ end }} {{- $owners := printf "device_owner:gpunode_finding_owner_info:held{%s}"
        $finding }} {{- if and (not $words) (or $labels.pci_address (eq $labels.check
        "gpu_unresponsive")) }} {{- $owners = printf "{__name__=~''gpunode_gpu_(job|pod)_info'',
        job=%q, instance=%q, pci_address=~%q}" $labels.job $labels.instance (or $labels.pci_address
        ".+") }} {{- end }} {{- range printf "group by (hpc_job, pod_namespace, pod_name)
        (%s)" $owners | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }}
        Held by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: A GPU's or NIC's driver is not working.
  - alert: GPUNodeDriverFault
    expr: device:gpunode_finding:held{severity="warning", check=~"gpu_bar_unassigned|gpu_firmware_missing|gpu_init_failed|gpu_driver_missing|gpu_driver_hung|gpu_unresponsive|driver_version_mismatch|gpu_uvm_fatal|confidential_no_persistence|rdma_driver_missing|rdma_verbs_missing|gpu_reset_required|confidential_not_ready|vgpu_unlicensed|persistence_mode_off|gpudirect_unavailable"}
      unless on (job, instance) instance:gpunode_uptime_seconds:booting
    for: 5m
    labels:
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $words :=
        printf "topk(1, device:gpunode_finding_info:held{%s})" $finding | query }}
        {{- $remedy := print $labels.check " " $labels.action }} {{- $labels.instance
        }}: {{- range $words }} {{ .Labels.summary }}. {{- if .Labels.part }} Part:
        {{ .Labels.part }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if
        $labels.device }} Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check
        }} on {{ or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- if eq $remedy "gpu_bar_unassigned fix_config" }} Turn on Above 4G
        Decoding and widen the MMIO window, in the firmware or the VM''s settings,
        or boot with `pci=realloc`.{{ end }} {{- if eq $remedy "gpu_firmware_missing
        fix_driver" }} Install the firmware package of the driver''s exact version,
        rebuild the initramfs and reboot.{{ end }} {{- if eq $remedy "gpu_init_failed
        power_cycle" }} Power the node off and on; a warm reboot is often not enough.
        If the fault returns, give the vendor the numbers in the kernel''s line.{{
        end }} {{- if eq $remedy "gpu_init_failed fix_driver" }} The driver does not
        suit this GPU. `dmesg | gpu_node_exporter logs -` says whether it needs the
        open kernel modules, the proprietary ones, another release or its firmware.{{
        end }} {{- if eq $remedy "gpu_init_failed fix_config" }} If the IOMMU refused
        the GPU''s accesses, boot with `iommu=pt` or turn ACS off. If it has no address
        range, turn on Above 4G Decoding.{{ end }} {{- if eq $remedy "gpu_driver_missing
        fix_driver" }} Run `modprobe nvidia` and read its error; after a kernel update
        the module is often not built or not signed. Blacklist nouveau.{{ end }} {{-
        if eq $remedy "gpu_driver_hung reboot_node" }} Drain the node and reboot it:
        a task that hangs there cannot be killed. If the fault returns, change the
        driver''s version.{{ end }} {{- if eq $remedy "gpu_driver_hung investigate"
        }} The driver has gone on. Look for processes in state D, and change the driver''s
        version if the fault returns. `gpu_node_exporter clear node` ends the finding.{{
        end }} {{- if eq $remedy "gpu_unresponsive reboot_node" }} Drain the node
        and reboot it. Do not keep running `nvidia-smi`: each run may hang for good.{{
        end }} {{- if eq $remedy "gpu_unresponsive reset_gpu" }} Drain the GPU and
        reset it with `nvidia-smi -r -i {{ or $labels.pci_address "ADDRESS" }}`, or
        reboot.{{ end }} {{- if eq $remedy "driver_version_mismatch fix_driver" }}
        Reboot, or unload and load the NVIDIA modules. If the fault stays, remove
        the packages of the other version.{{ end }} {{- if eq $remedy "gpu_uvm_fatal
        reboot_node" }} Drain the node and reboot it. If the fault returns, contact
        the vendor.{{ end }} {{- if eq $remedy "confidential_no_persistence fix_config"
        }} Start `nvidia-persistenced --uvm-persistence-mode` before anything else
        uses the GPUs.{{ end }} {{- if eq $remedy "rdma_driver_missing fix_driver"
        }} Run `modprobe mlx5_ib`, or `modprobe efa` on AWS, and read its error. After
        a kernel update, rebuild OFED or install the kernel''s extra modules.{{ end
        }} {{- if eq $remedy "rdma_verbs_missing fix_driver" }} Run `modprobe ib_uverbs`,
        and have it load at boot.{{ end }} {{- if eq $remedy "gpu_reset_required reset_gpu"
        }} Drain the GPU that needs it and reset it with `nvidia-smi -r`, or reboot.{{
        end }} {{- if eq $remedy "confidential_not_ready fix_config" }} Attest the
        GPUs, or run `nvidia-smi conf-compute -srs 1`.{{ end }} {{- if eq $remedy
        "vgpu_unlicensed check_license" }} Check the client token, the clock and the
        route to the license server, then restart `nvidia-gridd`.{{ end }} {{- if
        eq $remedy "persistence_mode_off fix_config" }} Enable and start `nvidia-persistenced`.{{
        end }} {{- if eq $remedy "gpudirect_unavailable fix_driver" }} Run `modprobe
        nvidia_peermem`, or `modprobe efa_nv_peermem` on AWS, or move to NVIDIA''s
        open kernel module.{{ end }} {{- if eq $remedy "gpu_init_failed contact_vendor"
        "gpu_driver_hung contact_vendor" "gpu_unresponsive contact_vendor" "gpu_uvm_fatal
        contact_vendor" }} Run nvidia-bug-report.sh and contact the vendor.{{ end
        }} {{- if eq $remedy "gpu_driver_hung power_cycle" "gpu_unresponsive power_cycle"
        "gpu_uvm_fatal power_cycle" }} Drain the node and power it off and on; a warm
        reboot is often not enough.{{ end }} {{- $owners := printf "device_owner:gpunode_finding_owner_info:held{%s}"
        $finding }} {{- if and (not $words) (or $labels.pci_address (eq $labels.check
        "gpu_unresponsive")) }} {{- $owners = printf "{__name__=~''gpunode_gpu_(job|pod)_info'',
        job=%q, instance=%q, pci_address=~%q}" $labels.job $labels.instance (or $labels.pci_address
        ".+") }} {{- end }} {{- range printf "group by (hpc_job, pod_namespace, pod_name)
        (%s)" $owners | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }}
        Held by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: A GPU's or NIC's driver is not working.
  - alert: GPUNodeFabricFault
    expr: device:gpunode_finding:held{severity="critical", check=~"fabric_manager_down|fabric_failed|fabric_not_started|nvlink_down|fabric_degraded|nvlink_bit_errors"}
      unless on (job, instance) instance:gpunode_uptime_seconds:booting
    for: 1m
    labels:
      severity: critical
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $words :=
        printf "topk(1, device:gpunode_finding_info:held{%s})" $finding | query }}
        {{- $remedy := print $labels.check " " $labels.action }} {{- $labels.instance
        }}: {{- range $words }} {{ .Labels.summary }}. {{- if .Labels.part }} Part:
        {{ .Labels.part }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if
        $labels.device }} Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check
        }} on {{ or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- if eq $remedy "fabric_manager_down check_fabric" }} Start `nvidia-fabricmanager`,
        whose version must be the driver''s. If it does not start, read its log, and
        reset all GPUs or reboot.{{ end }} {{- if eq $remedy "fabric_failed check_fabric"
        }} Stop `nvidia-fabricmanager`, reset the GPUs and start it again, or reboot.{{
        end }} {{- if eq $remedy "fabric_not_started check_fabric" }} Start `nvidia-fabricmanager`.
        Its version must be the driver''s.{{ end }} {{- if eq $remedy "nvlink_down
        reset_gpu" }} Reset the GPUs or reboot. If the fault stays, contact the vendor.
        If a bridge was removed on purpose, forget the GPU.{{ end }} {{- if eq $remedy
        "fabric_degraded check_fabric" }} Read the log of the fabric manager or the
        NVLink switch, and check the partition and its trunk links.{{ end }} {{- if
        eq $remedy "nvlink_bit_errors contact_vendor" }} Run `nvidia-bug-report.sh`
        and have the vendor check the tray and its cable cartridge.{{ end }} {{- if
        eq $remedy "nvlink_down contact_vendor" }} Run nvidia-bug-report.sh and contact
        the vendor.{{ end }} {{- if eq $remedy "nvlink_down power_cycle" }} Drain
        the node and power it off and on; a warm reboot is often not enough.{{ end
        }} {{- if eq $remedy "nvlink_down reboot_node" }} Drain the node and reboot
        it. If the fault returns, contact the vendor.{{ end }} {{- $owners := printf
        "device_owner:gpunode_finding_owner_info:held{%s}" $finding }} {{- if and
        (not $words) (or $labels.pci_address (eq $labels.check "gpu_unresponsive"))
        }} {{- $owners = printf "{__name__=~''gpunode_gpu_(job|pod)_info'', job=%q,
        instance=%q, pci_address=~%q}" $labels.job $labels.instance (or $labels.pci_address
        ".+") }} {{- end }} {{- range printf "group by (hpc_job, pod_namespace, pod_name)
        (%s)" $owners | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }}
        Held by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: A GPU has lost NVLinks or the NVSwitch fabric.
  - alert: GPUNodeFabricFault
    expr: device:gpunode_finding:held{severity="warning", check=~"fabric_manager_down|fabric_failed|fabric_not_started|nvlink_down|fabric_degraded|nvlink_bit_errors"}
      unless on (job, instance) instance:gpunode_uptime_seconds:booting
    for: 5m
    labels:
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $words :=
        printf "topk(1, device:gpunode_finding_info:held{%s})" $finding | query }}
        {{- $remedy := print $labels.check " " $labels.action }} {{- $labels.instance
        }}: {{- range $words }} {{ .Labels.summary }}. {{- if .Labels.part }} Part:
        {{ .Labels.part }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if
        $labels.device }} Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check
        }} on {{ or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- if eq $remedy "fabric_manager_down check_fabric" }} Start `nvidia-fabricmanager`,
        whose version must be the driver''s. If it does not start, read its log, and
        reset all GPUs or reboot.{{ end }} {{- if eq $remedy "fabric_failed check_fabric"
        }} Stop `nvidia-fabricmanager`, reset the GPUs and start it again, or reboot.{{
        end }} {{- if eq $remedy "fabric_not_started check_fabric" }} Start `nvidia-fabricmanager`.
        Its version must be the driver''s.{{ end }} {{- if eq $remedy "nvlink_down
        reset_gpu" }} Reset the GPUs or reboot. If the fault stays, contact the vendor.
        If a bridge was removed on purpose, forget the GPU.{{ end }} {{- if eq $remedy
        "fabric_degraded check_fabric" }} Read the log of the fabric manager or the
        NVLink switch, and check the partition and its trunk links.{{ end }} {{- if
        eq $remedy "nvlink_bit_errors contact_vendor" }} Run `nvidia-bug-report.sh`
        and have the vendor check the tray and its cable cartridge.{{ end }} {{- if
        eq $remedy "nvlink_down contact_vendor" }} Run nvidia-bug-report.sh and contact
        the vendor.{{ end }} {{- if eq $remedy "nvlink_down power_cycle" }} Drain
        the node and power it off and on; a warm reboot is often not enough.{{ end
        }} {{- if eq $remedy "nvlink_down reboot_node" }} Drain the node and reboot
        it. If the fault returns, contact the vendor.{{ end }} {{- $owners := printf
        "device_owner:gpunode_finding_owner_info:held{%s}" $finding }} {{- if and
        (not $words) (or $labels.pci_address (eq $labels.check "gpu_unresponsive"))
        }} {{- $owners = printf "{__name__=~''gpunode_gpu_(job|pod)_info'', job=%q,
        instance=%q, pci_address=~%q}" $labels.job $labels.instance (or $labels.pci_address
        ".+") }} {{- end }} {{- range printf "group by (hpc_job, pod_namespace, pod_name)
        (%s)" $owners | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }}
        Held by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: A GPU has lost NVLinks or the NVSwitch fabric.
  - alert: GPUNodePortFault
    expr: device:gpunode_finding:held{severity="critical", check=~"rdma_port_down|rdma_port_no_sm|rdma_port_slow|rdma_counter_stuck|rdma_mtu_mismatch|rdma_gid_missing|rdma_port_moved"}
      unless on (job, instance) instance:gpunode_uptime_seconds:booting unless on
      (job, instance, check, device) device_switch:gpunode_finding:down_together
    for: 1m
    labels:
      severity: critical
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $words :=
        printf "topk(1, device:gpunode_finding_info:held{%s})" $finding | query }}
        {{- $remedy := print $labels.check " " $labels.action }} {{- $labels.instance
        }}: {{- range $words }} {{ .Labels.summary }}. {{- if .Labels.part }} Part:
        {{ .Labels.part }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if
        $labels.device }} Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check
        }} on {{ or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- if eq $remedy "rdma_port_down check_cable" }} Reseat the cable at
        both ends, check the switch port, then swap the cable. If it was unplugged
        on purpose, forget the port.{{ end }} {{- if eq $remedy "rdma_port_down power_cycle"
        }} Drain the node and power it off and on. If the card stays away, reseat
        it. If it was removed on purpose, forget it.{{ end }} {{- if eq $remedy "rdma_port_down
        fix_driver" }} Look in `dmesg` for why the card''s driver gave it up, and
        load the driver again.{{ end }} {{- if eq $remedy "rdma_port_down fix_config"
        }} Set the interface up with `ip link`. If it is to stay down, forget the
        port.{{ end }} {{- if eq $remedy "rdma_port_down reboot_node" }} Drain the
        node and reboot it: the NIC''s firmware has failed.{{ end }} {{- if eq $remedy
        "rdma_port_down check_cooling" }} Check the airflow over the card, which shuts
        down when too hot, and reboot.{{ end }} {{- if eq $remedy "rdma_port_no_sm
        check_fabric" }} On many nodes at once, start the subnet manager. On one,
        look for the port in the manager''s log.{{ end }} {{- if eq $remedy "rdma_port_slow
        check_cable" }} Reseat or swap the cable, and check the speed that the switch
        port allows.{{ end }} {{- if eq $remedy "rdma_counter_stuck clear_counters"
        }} Note the counts and clear them with `perfquery -R`. If errors fill them
        again, swap the cable.{{ end }} {{- if eq $remedy "rdma_mtu_mismatch fix_config"
        }} Set the MTU with `ip link set INTERFACE mtu BYTES`, and in the network''s
        configuration.{{ end }} {{- if eq $remedy "rdma_gid_missing fix_config" }}
        Give the port''s interface its IP address. If it has one, set the interface
        down and up.{{ end }} {{- if eq $remedy "rdma_port_moved check_cable" }} Move
        the cable back: on the wrong switch, a rail''s traffic takes a detour. If
        it was moved on purpose, or the switch was replaced, forget the port.{{ end
        }} {{- if eq $remedy "rdma_port_down contact_vendor" }} Run nvidia-bug-report.sh
        and contact the vendor.{{ end }} {{- $port := printf "job=%q, instance=%q,
        device=%q, port=%q" $labels.job $labels.instance (reReplaceAll "/[0-9]+$"
        "" $labels.device) (reReplaceAll ".*/" "" $labels.device) }} {{- range printf
        "gpunode_rdma_port_far_end_info{%s}" $port | query }} Cabled to {{ or .Labels.switch
        .Labels.switch_guid }} port {{ .Labels.switch_port }}. {{- end }} {{- $owners
        := printf "device_owner:gpunode_finding_owner_info:held{%s}" $finding }} {{-
        if and (not $words) (or $labels.pci_address (eq $labels.check "gpu_unresponsive"))
        }} {{- $owners = printf "{__name__=~''gpunode_gpu_(job|pod)_info'', job=%q,
        instance=%q, pci_address=~%q}" $labels.job $labels.instance (or $labels.pci_address
        ".+") }} {{- end }} {{- range printf "group by (hpc_job, pod_namespace, pod_name)
        (%s)" $owners | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }}
        Held by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: An RDMA port is down, unmanaged or slow.
  - alert: GPUNodePortFault
    expr: device:gpunode_finding:held{severity="warning", check=~"rdma_port_down|rdma_port_no_sm|rdma_port_slow|rdma_counter_stuck|rdma_mtu_mismatch|rdma_gid_missing|rdma_port_moved"}
      unless on (job, instance) instance:gpunode_uptime_seconds:booting unless on
      (job, instance, check, device) device_switch:gpunode_finding:down_together
    for: 5m
    labels:
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $words :=
        printf "topk(1, device:gpunode_finding_info:held{%s})" $finding | query }}
        {{- $remedy := print $labels.check " " $labels.action }} {{- $labels.instance
        }}: {{- range $words }} {{ .Labels.summary }}. {{- if .Labels.part }} Part:
        {{ .Labels.part }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if
        $labels.device }} Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check
        }} on {{ or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- if eq $remedy "rdma_port_down check_cable" }} Reseat the cable at
        both ends, check the switch port, then swap the cable. If it was unplugged
        on purpose, forget the port.{{ end }} {{- if eq $remedy "rdma_port_down power_cycle"
        }} Drain the node and power it off and on. If the card stays away, reseat
        it. If it was removed on purpose, forget it.{{ end }} {{- if eq $remedy "rdma_port_down
        fix_driver" }} Look in `dmesg` for why the card''s driver gave it up, and
        load the driver again.{{ end }} {{- if eq $remedy "rdma_port_down fix_config"
        }} Set the interface up with `ip link`. If it is to stay down, forget the
        port.{{ end }} {{- if eq $remedy "rdma_port_down reboot_node" }} Drain the
        node and reboot it: the NIC''s firmware has failed.{{ end }} {{- if eq $remedy
        "rdma_port_down check_cooling" }} Check the airflow over the card, which shuts
        down when too hot, and reboot.{{ end }} {{- if eq $remedy "rdma_port_no_sm
        check_fabric" }} On many nodes at once, start the subnet manager. On one,
        look for the port in the manager''s log.{{ end }} {{- if eq $remedy "rdma_port_slow
        check_cable" }} Reseat or swap the cable, and check the speed that the switch
        port allows.{{ end }} {{- if eq $remedy "rdma_counter_stuck clear_counters"
        }} Note the counts and clear them with `perfquery -R`. If errors fill them
        again, swap the cable.{{ end }} {{- if eq $remedy "rdma_mtu_mismatch fix_config"
        }} Set the MTU with `ip link set INTERFACE mtu BYTES`, and in the network''s
        configuration.{{ end }} {{- if eq $remedy "rdma_gid_missing fix_config" }}
        Give the port''s interface its IP address. If it has one, set the interface
        down and up.{{ end }} {{- if eq $remedy "rdma_port_moved check_cable" }} Move
        the cable back: on the wrong switch, a rail''s traffic takes a detour. If
        it was moved on purpose, or the switch was replaced, forget the port.{{ end
        }} {{- if eq $remedy "rdma_port_down contact_vendor" }} Run nvidia-bug-report.sh
        and contact the vendor.{{ end }} {{- $port := printf "job=%q, instance=%q,
        device=%q, port=%q" $labels.job $labels.instance (reReplaceAll "/[0-9]+$"
        "" $labels.device) (reReplaceAll ".*/" "" $labels.device) }} {{- range printf
        "gpunode_rdma_port_far_end_info{%s}" $port | query }} Cabled to {{ or .Labels.switch
        .Labels.switch_guid }} port {{ .Labels.switch_port }}. {{- end }} {{- $owners
        := printf "device_owner:gpunode_finding_owner_info:held{%s}" $finding }} {{-
        if and (not $words) (or $labels.pci_address (eq $labels.check "gpu_unresponsive"))
        }} {{- $owners = printf "{__name__=~''gpunode_gpu_(job|pod)_info'', job=%q,
        instance=%q, pci_address=~%q}" $labels.job $labels.instance (or $labels.pci_address
        ".+") }} {{- end }} {{- range printf "group by (hpc_job, pod_namespace, pod_name)
        (%s)" $owners | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }}
        Held by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: An RDMA port is down, unmanaged or slow.
  - alert: GPUNodeHardwareFault
    expr: device:gpunode_finding:held{severity="critical", check!~"gpu_off_bus|gpu_missing|gpu_bar_unassigned|gpu_firmware_missing|gpu_init_failed|gpu_driver_missing|gpu_driver_hung|gpu_unresponsive|driver_version_mismatch|gpu_uvm_fatal|fabric_manager_down|fabric_failed|fabric_not_started|confidential_no_persistence|rdma_driver_missing|rdma_verbs_missing|rdma_port_down|rdma_port_no_sm|gpu_reset_required|confidential_not_ready|vgpu_unlicensed|nvlink_down|fabric_degraded|nvlink_bit_errors|rdma_port_slow|persistence_mode_off|rdma_counter_stuck|gpudirect_unavailable|rdma_mtu_mismatch|rdma_gid_missing|rdma_port_moved"}
    for: 30s
    labels:
      severity: critical
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $words :=
        printf "topk(1, device:gpunode_finding_info:held{%s})" $finding | query }}
        {{- $remedy := print $labels.check " " $labels.action }} {{- $labels.instance
        }}: {{- range $words }} {{ .Labels.summary }}. {{- if .Labels.part }} Part:
        {{ .Labels.part }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if
        $labels.device }} Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check
        }} on {{ or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- if eq $remedy "xid reset_gpu" }} Drain the GPU and reset it with `nvidia-smi
        -r -i {{ or $labels.pci_address "ADDRESS" }}`, or reboot. A reset leaves no
        trace unless the driver (565 or later) had named a recovery action; otherwise
        run `gpu_node_exporter clear {{ or $labels.pci_address "ADDRESS" }}` afterwards.{{
        end }} {{- if eq $remedy "xid reboot_node" }} Drain the node and reboot it.
        If the fault returns, contact the vendor.{{ end }} {{- if eq $remedy "xid
        check_power" }} Drain the node, power it off, and check the GPU''s power cables.{{
        end }} {{- if eq $remedy "xid contact_vendor" }} Drain the node, run `nvidia-bug-report.sh`
        and contact the vendor.{{ end }} {{- if eq $remedy "xid investigate" }} Look
        the Xid up in NVIDIA''s catalogue, and contact the vendor if it returns. `gpu_node_exporter
        clear {{ or $labels.pci_address "ADDRESS" }}` ends the finding.{{ end }} {{-
        if eq $remedy "sxid reboot_node" }} Drain the node and reboot it. If the fault
        returns, contact the vendor.{{ end }} {{- if eq $remedy "gpu_recovery_action
        reset_gpu" }} Drain the GPU and reset it with `nvidia-smi -r -i {{ or $labels.pci_address
        "ADDRESS" }}`, or reboot.{{ end }} {{- if eq $remedy "gpu_recovery_action
        reboot_node" }} Drain the node and reboot it. If the fault returns, contact
        the vendor.{{ end }} {{- if eq $remedy "gpu_recovery_action restart_app" }}
        Stop the jobs that use the GPU''s NVLinks, and start them again once the action
        is none.{{ end }} {{- if eq $remedy "gpu_recovery_action check_fabric" }}
        Restart `nvidia-imex`, and check that all nodes of its domain are up.{{ end
        }} {{- if eq $remedy "gpu_recovery_action investigate" }} Look the action''s
        number up in NVIDIA''s documentation of NVML.{{ end }} {{- if eq $remedy "gpu_unavailable
        reboot_node" }} Drain the node and reboot it. If the fault returns, contact
        the vendor.{{ end }} {{- if eq $remedy "host_memory_uncorrected contact_vendor"
        }} Drain the node and have the DIMM replaced.{{ end }} {{- if eq $remedy "gpu_row_remap_failed
        contact_vendor" }} Have the vendor replace the GPU.{{ end }} {{- if eq $remedy
        "gpu_memory_failing contact_vendor" }} Drain the node, run `nvidia-bug-report.sh`
        and have the vendor replace the GPU.{{ end }} {{- if eq $remedy "gpu_ecc_uncorrectable
        reset_gpu" }} Drain the GPU and reset it with `nvidia-smi -r -i {{ or $labels.pci_address
        "ADDRESS" }}`, which maps the bad memory out. Restart the job from a checkpoint
        made before the error.{{ end }} {{- if eq $remedy "nic_health reboot_node"
        }} Drain the node and reboot it. If the fault returns, check the NIC''s cooling
        and update its firmware.{{ end }} {{- if eq $remedy "nic_health investigate"
        }} The NIC works on. If the fault returns, check its cooling and update its
        firmware.{{ end }} {{- if eq $remedy "nic_command_timeout reboot_node" }}
        Drain the node and reboot it. If the fault returns, update the NIC''s firmware,
        or on AWS replace the instance.{{ end }} {{- if eq $remedy "nic_command_timeout
        investigate" }} The NIC works on. If the fault returns, update its firmware.{{
        end }} {{- if eq $remedy "gpu_row_remap_pending reset_gpu" }} Reset the GPU
        with `nvidia-smi -r -i {{ or $labels.pci_address "ADDRESS" }}` once its job
        has ended.{{ end }} {{- if eq $remedy "gpu_thermal_slowdown check_cooling"
        }} Check the fans or coolant, the airflow and the inlet. One hot GPU among
        cool ones has a badly seated heat sink.{{ end }} {{- if eq $remedy "gpu_power_brake
        check_power" }} Look for a failed supply or feed, a loose cable, or a power
        cap on the chassis.{{ end }} {{- if eq $remedy "gpu_hardware_slowdown check_power"
        }} Check the GPU''s power cables and supplies, then its cooling.{{ end }}
        {{- if eq $remedy "gpu_inforom_corrupt contact_vendor" }} Run `nvidia-bug-report.sh`
        and contact the vendor.{{ end }} {{- if eq $remedy "gpu_mode_pending reset_gpu"
        }} Reset the GPU with `nvidia-smi -r -i {{ or $labels.pci_address "ADDRESS"
        }}`, or set the mode back.{{ end }} {{- if eq $remedy "c2c_link_down power_cycle"
        }} Drain the node and power it off and on. If the fault stays, contact the
        vendor.{{ end }} {{- if eq $remedy "pcie_link_degraded power_cycle" }} Drain
        the node and power it off and on. If the fault stays, reseat a PCIe card,
        its riser and its cables, or contact the vendor about an SXM board or a cloud
        node.{{ end }} {{- if eq $remedy "pcie_errors reseat" }} Drain the node, power
        it off, and reseat the card and its riser. If the errors follow the card to
        another slot, replace it.{{ end }} {{- if eq $remedy "device_inaccessible
        power_cycle" }} Drain the node and power it off and on. If the fault returns,
        reseat the card.{{ end }} {{- if eq $remedy "iommu_fault fix_config" }} Boot
        with `iommu=pt`, or turn ACS off. A reboot alone does not cure it.{{ end }}
        {{- if eq $remedy "acs_redirect fix_config" }} Turn ACS off in the firmware,
        or boot with `pci=disable_acs_redir={{ or $labels.pci_address "ADDRESS" }}`.
        `setpci -s {{ or $labels.pci_address "ADDRESS" }} ECAP_ACS+6.w=0` lasts until
        a reboot.{{ end }} {{- if eq $remedy "nic_module_error check_cable" }} Reseat
        the cable''s module, then swap it.{{ end }} {{- if eq $remedy "nic_temperature
        check_cooling" }} Check the airflow over the card.{{ end }} {{- if eq $remedy
        "nic_queue_errors investigate" }} Look for a PCIe fault before it. If it repeats,
        drain the node and update the NIC''s driver and firmware.{{ end }} {{- if
        eq $remedy "power_limit_lowered fix_config" }} Unless the limit is meant,
        raise it with `nvidia-smi -pl WATTS -i {{ or $labels.pci_address "ADDRESS"
        }}` or in the BMC.{{ end }} {{- if eq $remedy "ecc_disabled fix_config" }}
        Run `nvidia-smi -e 1 -i {{ or $labels.pci_address "ADDRESS" }}`, and reset
        the GPU.{{ end }} {{- if eq $remedy "firmware_mixed update_firmware" }} Bring
        the cards of one model to one firmware version.{{ end }} {{- if eq $remedy
        "iommu_translating fix_config" }} Boot with `iommu=pt`, or on Arm with `iommu.passthrough=1`.{{
        end }} {{- if eq $remedy "ats_disabled fix_config" }} Enable ATS on the NIC,
        and direct translation on the host''s switch ports.{{ end }} {{- if eq $remedy
        "gpu_process_stuck reboot_node" }} If its stack is in a file system, bring
        that server back. Otherwise drain the node, run `nvidia-bug-report.sh` and
        reboot.{{ end }} {{- if eq $remedy "gpu_process_leftover restart_app" }} Kill
        the process that the evidence names. Under Slurm, `ProctrackType=proctrack/cgroup`
        keeps processes from escaping.{{ end }} {{- if eq $remedy "gpu_process_leftover
        reboot_node" }} The process has been killed and does not go. If it waits for
        a file system, bring that server back; otherwise drain the node and reboot.{{
        end }} {{- if eq $remedy "repeated_fault contact_vendor" }} Keep the node
        drained, and send the vendor the output of `gpu_node_exporter history {{ or
        $labels.pci_address "ADDRESS" }}`. After a repair that keeps the card, run
        `gpu_node_exporter clear --repaired {{ or $labels.pci_address "ADDRESS" }}`.{{
        end }} {{- if eq $remedy "repeated_fault check_cable" }} Swap the cable, then
        try another switch port. Afterwards run `gpu_node_exporter clear --repaired
        {{ or $labels.pci_address "ADDRESS" }}`.{{ end }} {{- if eq $remedy "repeated_fault
        fix_driver" }} Keep the node drained, and change the driver''s version. Afterwards
        run `gpu_node_exporter clear --repaired node`.{{ end }} {{- if eq $remedy
        "second_incident investigate" }} Read `gpu_node_exporter history {{ or $labels.pci_address
        "ADDRESS" }}`, and have a spare card or cable ready. After a repair that keeps
        the card, run `gpu_node_exporter clear --repaired {{ or $labels.pci_address
        "ADDRESS" }}`.{{ end }} {{- if eq $remedy "diag_failed contact_vendor" }}
        Keep the node drained. For a slow link, reseat the card; for wrong data, send
        the vendor the output of `gpu_node_exporter history {{ or $labels.pci_address
        "ADDRESS" }}`. After the repair, run `gpu_node_exporter diag` with the test
        that failed.{{ end }} {{- if eq $remedy "diag_failed check_cable" }} Swap
        the cable, then try another switch port. Afterwards run `gpu_node_exporter
        diag --tests=rdma`.{{ end }} {{- if eq $remedy "unexpected_setting fix_config"
        }} Set the power limit with `nvidia-smi -pl WATTS -i {{ or $labels.pci_address
        "ADDRESS" }}`, or ECC with `nvidia-smi -e` and a reset, or correct the configuration.{{
        end }} {{- if eq $remedy "unexpected_setting fix_driver" }} Install the expected
        driver and reboot, or correct the configuration.{{ end }} {{- if eq $remedy
        "unexpected_setting update_firmware" }} Install the expected firmware, or
        correct the configuration.{{ end }} {{- if eq $remedy "sxid contact_vendor"
        "gpu_recovery_action contact_vendor" "gpu_unavailable contact_vendor" "gpu_ecc_uncorrectable
        contact_vendor" "nic_health contact_vendor" "nic_command_timeout contact_vendor"
        "gpu_row_remap_pending contact_vendor" "c2c_link_down contact_vendor" "pcie_link_degraded
        contact_vendor" }} Run nvidia-bug-report.sh and contact the vendor.{{ end
        }} {{- if eq $remedy "xid power_cycle" "sxid power_cycle" "gpu_recovery_action
        power_cycle" "gpu_unavailable power_cycle" "gpu_ecc_uncorrectable power_cycle"
        "nic_health power_cycle" "nic_command_timeout power_cycle" "gpu_row_remap_pending
        power_cycle" }} Drain the node and power it off and on; a warm reboot is often
        not enough.{{ end }} {{- if eq $remedy "gpu_ecc_uncorrectable reboot_node"
        "gpu_row_remap_pending reboot_node" }} Drain the node and reboot it. If the
        fault returns, contact the vendor.{{ end }} {{- $owners := printf "device_owner:gpunode_finding_owner_info:held{%s}"
        $finding }} {{- if and (not $words) (or $labels.pci_address (eq $labels.check
        "gpu_unresponsive")) }} {{- $owners = printf "{__name__=~''gpunode_gpu_(job|pod)_info'',
        job=%q, instance=%q, pci_address=~%q}" $labels.job $labels.instance (or $labels.pci_address
        ".+") }} {{- end }} {{- range printf "group by (hpc_job, pod_namespace, pod_name)
        (%s)" $owners | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }}
        Held by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: A GPU, NIC or PCIe link has a fault.
  - alert: GPUNodeHardwareFault
    expr: device:gpunode_finding:held{severity="warning", check!~"gpu_off_bus|gpu_missing|gpu_bar_unassigned|gpu_firmware_missing|gpu_init_failed|gpu_driver_missing|gpu_driver_hung|gpu_unresponsive|driver_version_mismatch|gpu_uvm_fatal|fabric_manager_down|fabric_failed|fabric_not_started|confidential_no_persistence|rdma_driver_missing|rdma_verbs_missing|rdma_port_down|rdma_port_no_sm|gpu_reset_required|confidential_not_ready|vgpu_unlicensed|nvlink_down|fabric_degraded|nvlink_bit_errors|rdma_port_slow|persistence_mode_off|rdma_counter_stuck|gpudirect_unavailable|rdma_mtu_mismatch|rdma_gid_missing|rdma_port_moved"}
    for: 5m
    labels:
      severity: warning
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{- $finding := printf "job=%q, instance=%q, check=%q, device=%q"
        $labels.job $labels.instance $labels.check $labels.device }} {{- $words :=
        printf "topk(1, device:gpunode_finding_info:held{%s})" $finding | query }}
        {{- $remedy := print $labels.check " " $labels.action }} {{- $labels.instance
        }}: {{- range $words }} {{ .Labels.summary }}. {{- if .Labels.part }} Part:
        {{ .Labels.part }}{{ with $labels.device }} ({{ . }}){{ end }}.{{ else if
        $labels.device }} Part: {{ $labels.device }}.{{ end }} {{- else }} {{ $labels.check
        }} on {{ or $labels.device "the whole node" }}.{{ end }} Action: {{ $labels.action
        }}. {{- if eq $remedy "xid reset_gpu" }} Drain the GPU and reset it with `nvidia-smi
        -r -i {{ or $labels.pci_address "ADDRESS" }}`, or reboot. A reset leaves no
        trace unless the driver (565 or later) had named a recovery action; otherwise
        run `gpu_node_exporter clear {{ or $labels.pci_address "ADDRESS" }}` afterwards.{{
        end }} {{- if eq $remedy "xid reboot_node" }} Drain the node and reboot it.
        If the fault returns, contact the vendor.{{ end }} {{- if eq $remedy "xid
        check_power" }} Drain the node, power it off, and check the GPU''s power cables.{{
        end }} {{- if eq $remedy "xid contact_vendor" }} Drain the node, run `nvidia-bug-report.sh`
        and contact the vendor.{{ end }} {{- if eq $remedy "xid investigate" }} Look
        the Xid up in NVIDIA''s catalogue, and contact the vendor if it returns. `gpu_node_exporter
        clear {{ or $labels.pci_address "ADDRESS" }}` ends the finding.{{ end }} {{-
        if eq $remedy "sxid reboot_node" }} Drain the node and reboot it. If the fault
        returns, contact the vendor.{{ end }} {{- if eq $remedy "gpu_recovery_action
        reset_gpu" }} Drain the GPU and reset it with `nvidia-smi -r -i {{ or $labels.pci_address
        "ADDRESS" }}`, or reboot.{{ end }} {{- if eq $remedy "gpu_recovery_action
        reboot_node" }} Drain the node and reboot it. If the fault returns, contact
        the vendor.{{ end }} {{- if eq $remedy "gpu_recovery_action restart_app" }}
        Stop the jobs that use the GPU''s NVLinks, and start them again once the action
        is none.{{ end }} {{- if eq $remedy "gpu_recovery_action check_fabric" }}
        Restart `nvidia-imex`, and check that all nodes of its domain are up.{{ end
        }} {{- if eq $remedy "gpu_recovery_action investigate" }} Look the action''s
        number up in NVIDIA''s documentation of NVML.{{ end }} {{- if eq $remedy "gpu_unavailable
        reboot_node" }} Drain the node and reboot it. If the fault returns, contact
        the vendor.{{ end }} {{- if eq $remedy "host_memory_uncorrected contact_vendor"
        }} Drain the node and have the DIMM replaced.{{ end }} {{- if eq $remedy "gpu_row_remap_failed
        contact_vendor" }} Have the vendor replace the GPU.{{ end }} {{- if eq $remedy
        "gpu_memory_failing contact_vendor" }} Drain the node, run `nvidia-bug-report.sh`
        and have the vendor replace the GPU.{{ end }} {{- if eq $remedy "gpu_ecc_uncorrectable
        reset_gpu" }} Drain the GPU and reset it with `nvidia-smi -r -i {{ or $labels.pci_address
        "ADDRESS" }}`, which maps the bad memory out. Restart the job from a checkpoint
        made before the error.{{ end }} {{- if eq $remedy "nic_health reboot_node"
        }} Drain the node and reboot it. If the fault returns, check the NIC''s cooling
        and update its firmware.{{ end }} {{- if eq $remedy "nic_health investigate"
        }} The NIC works on. If the fault returns, check its cooling and update its
        firmware.{{ end }} {{- if eq $remedy "nic_command_timeout reboot_node" }}
        Drain the node and reboot it. If the fault returns, update the NIC''s firmware,
        or on AWS replace the instance.{{ end }} {{- if eq $remedy "nic_command_timeout
        investigate" }} The NIC works on. If the fault returns, update its firmware.{{
        end }} {{- if eq $remedy "gpu_row_remap_pending reset_gpu" }} Reset the GPU
        with `nvidia-smi -r -i {{ or $labels.pci_address "ADDRESS" }}` once its job
        has ended.{{ end }} {{- if eq $remedy "gpu_thermal_slowdown check_cooling"
        }} Check the fans or coolant, the airflow and the inlet. One hot GPU among
        cool ones has a badly seated heat sink.{{ end }} {{- if eq $remedy "gpu_power_brake
        check_power" }} Look for a failed supply or feed, a loose cable, or a power
        cap on the chassis.{{ end }} {{- if eq $remedy "gpu_hardware_slowdown check_power"
        }} Check the GPU''s power cables and supplies, then its cooling.{{ end }}
        {{- if eq $remedy "gpu_inforom_corrupt contact_vendor" }} Run `nvidia-bug-report.sh`
        and contact the vendor.{{ end }} {{- if eq $remedy "gpu_mode_pending reset_gpu"
        }} Reset the GPU with `nvidia-smi -r -i {{ or $labels.pci_address "ADDRESS"
        }}`, or set the mode back.{{ end }} {{- if eq $remedy "c2c_link_down power_cycle"
        }} Drain the node and power it off and on. If the fault stays, contact the
        vendor.{{ end }} {{- if eq $remedy "pcie_link_degraded power_cycle" }} Drain
        the node and power it off and on. If the fault stays, reseat a PCIe card,
        its riser and its cables, or contact the vendor about an SXM board or a cloud
        node.{{ end }} {{- if eq $remedy "pcie_errors reseat" }} Drain the node, power
        it off, and reseat the card and its riser. If the errors follow the card to
        another slot, replace it.{{ end }} {{- if eq $remedy "device_inaccessible
        power_cycle" }} Drain the node and power it off and on. If the fault returns,
        reseat the card.{{ end }} {{- if eq $remedy "iommu_fault fix_config" }} Boot
        with `iommu=pt`, or turn ACS off. A reboot alone does not cure it.{{ end }}
        {{- if eq $remedy "acs_redirect fix_config" }} Turn ACS off in the firmware,
        or boot with `pci=disable_acs_redir={{ or $labels.pci_address "ADDRESS" }}`.
        `setpci -s {{ or $labels.pci_address "ADDRESS" }} ECAP_ACS+6.w=0` lasts until
        a reboot.{{ end }} {{- if eq $remedy "nic_module_error check_cable" }} Reseat
        the cable''s module, then swap it.{{ end }} {{- if eq $remedy "nic_temperature
        check_cooling" }} Check the airflow over the card.{{ end }} {{- if eq $remedy
        "nic_queue_errors investigate" }} Look for a PCIe fault before it. If it repeats,
        drain the node and update the NIC''s driver and firmware.{{ end }} {{- if
        eq $remedy "power_limit_lowered fix_config" }} Unless the limit is meant,
        raise it with `nvidia-smi -pl WATTS -i {{ or $labels.pci_address "ADDRESS"
        }}` or in the BMC.{{ end }} {{- if eq $remedy "ecc_disabled fix_config" }}
        Run `nvidia-smi -e 1 -i {{ or $labels.pci_address "ADDRESS" }}`, and reset
        the GPU.{{ end }} {{- if eq $remedy "firmware_mixed update_firmware" }} Bring
        the cards of one model to one firmware version.{{ end }} {{- if eq $remedy
        "iommu_translating fix_config" }} Boot with `iommu=pt`, or on Arm with `iommu.passthrough=1`.{{
        end }} {{- if eq $remedy "ats_disabled fix_config" }} Enable ATS on the NIC,
        and direct translation on the host''s switch ports.{{ end }} {{- if eq $remedy
        "gpu_process_stuck reboot_node" }} If its stack is in a file system, bring
        that server back. Otherwise drain the node, run `nvidia-bug-report.sh` and
        reboot.{{ end }} {{- if eq $remedy "gpu_process_leftover restart_app" }} Kill
        the process that the evidence names. Under Slurm, `ProctrackType=proctrack/cgroup`
        keeps processes from escaping.{{ end }} {{- if eq $remedy "gpu_process_leftover
        reboot_node" }} The process has been killed and does not go. If it waits for
        a file system, bring that server back; otherwise drain the node and reboot.{{
        end }} {{- if eq $remedy "repeated_fault contact_vendor" }} Keep the node
        drained, and send the vendor the output of `gpu_node_exporter history {{ or
        $labels.pci_address "ADDRESS" }}`. After a repair that keeps the card, run
        `gpu_node_exporter clear --repaired {{ or $labels.pci_address "ADDRESS" }}`.{{
        end }} {{- if eq $remedy "repeated_fault check_cable" }} Swap the cable, then
        try another switch port. Afterwards run `gpu_node_exporter clear --repaired
        {{ or $labels.pci_address "ADDRESS" }}`.{{ end }} {{- if eq $remedy "repeated_fault
        fix_driver" }} Keep the node drained, and change the driver''s version. Afterwards
        run `gpu_node_exporter clear --repaired node`.{{ end }} {{- if eq $remedy
        "second_incident investigate" }} Read `gpu_node_exporter history {{ or $labels.pci_address
        "ADDRESS" }}`, and have a spare card or cable ready. After a repair that keeps
        the card, run `gpu_node_exporter clear --repaired {{ or $labels.pci_address
        "ADDRESS" }}`.{{ end }} {{- if eq $remedy "diag_failed contact_vendor" }}
        Keep the node drained. For a slow link, reseat the card; for wrong data, send
        the vendor the output of `gpu_node_exporter history {{ or $labels.pci_address
        "ADDRESS" }}`. After the repair, run `gpu_node_exporter diag` with the test
        that failed.{{ end }} {{- if eq $remedy "diag_failed check_cable" }} Swap
        the cable, then try another switch port. Afterwards run `gpu_node_exporter
        diag --tests=rdma`.{{ end }} {{- if eq $remedy "unexpected_setting fix_config"
        }} Set the power limit with `nvidia-smi -pl WATTS -i {{ or $labels.pci_address
        "ADDRESS" }}`, or ECC with `nvidia-smi -e` and a reset, or correct the configuration.{{
        end }} {{- if eq $remedy "unexpected_setting fix_driver" }} Install the expected
        driver and reboot, or correct the configuration.{{ end }} {{- if eq $remedy
        "unexpected_setting update_firmware" }} Install the expected firmware, or
        correct the configuration.{{ end }} {{- if eq $remedy "sxid contact_vendor"
        "gpu_recovery_action contact_vendor" "gpu_unavailable contact_vendor" "gpu_ecc_uncorrectable
        contact_vendor" "nic_health contact_vendor" "nic_command_timeout contact_vendor"
        "gpu_row_remap_pending contact_vendor" "c2c_link_down contact_vendor" "pcie_link_degraded
        contact_vendor" }} Run nvidia-bug-report.sh and contact the vendor.{{ end
        }} {{- if eq $remedy "xid power_cycle" "sxid power_cycle" "gpu_recovery_action
        power_cycle" "gpu_unavailable power_cycle" "gpu_ecc_uncorrectable power_cycle"
        "nic_health power_cycle" "nic_command_timeout power_cycle" "gpu_row_remap_pending
        power_cycle" }} Drain the node and power it off and on; a warm reboot is often
        not enough.{{ end }} {{- if eq $remedy "gpu_ecc_uncorrectable reboot_node"
        "gpu_row_remap_pending reboot_node" }} Drain the node and reboot it. If the
        fault returns, contact the vendor.{{ end }} {{- $owners := printf "device_owner:gpunode_finding_owner_info:held{%s}"
        $finding }} {{- if and (not $words) (or $labels.pci_address (eq $labels.check
        "gpu_unresponsive")) }} {{- $owners = printf "{__name__=~''gpunode_gpu_(job|pod)_info'',
        job=%q, instance=%q, pci_address=~%q}" $labels.job $labels.instance (or $labels.pci_address
        ".+") }} {{- end }} {{- range printf "group by (hpc_job, pod_namespace, pod_name)
        (%s)" $owners | query | sortByLabel "pod_name" | sortByLabel "hpc_job" }}
        Held by {{ with .Labels.hpc_job }}job {{ . }}{{ else }}pod {{ .Labels.pod_namespace
        }}/{{ .Labels.pod_name }}{{ end }}. {{- end }}'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: A GPU, NIC or PCIe link has a fault.
- name: gpunode-service
  interval: 1m
  rules:
  - alert: GPUNodeDrainBrakeHolds
    expr: last_over_time(gpunode_slurm_brake_holds[3m]) == 1
    for: 0s
    labels:
      action: investigate
      severity: critical
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-fleet
      description: '{{ $labels.instance }} is unhealthy but still takes jobs, since
        the Slurm hooks have drained too many nodes. {{- with printf "group by (check)
        (device:gpunode_finding:held{job=%q, instance=%q})" $labels.job $labels.instance
        | query | sortByLabel "check" }} It has{{ range $i, $_ := . }}{{ if $i }},{{
        end }} {{ .Labels.check }}{{ end }}. {{- end }} Action: investigate what the
        drained nodes have in common, with `sinfo -R`.'
      runbook_url: docs/alerts.md#gpunodedrainbrakeholds
      summary: The brake holds, so unhealthy nodes stay in service.
  - alert: GPUNodeSecondIncident
    expr: group without (severity) (gpunode_finding{check="second_incident", severity="advice"}
      == 1)
    for: 0s
    labels:
      severity: info
    annotations:
      dashboard_url: http://localhost:3000/d/gpunode-node?var-instance={{ urlquery
        $labels.instance }}
      description: '{{ $labels.instance }}: {{ $labels.device }} has had two incidents
        lately, and is still in service. Action: investigate with `gpu_node_exporter
        history {{ $labels.device }}`, and have a spare ready.'
      runbook_url: docs/runbook.md#{{ $labels.check }}
      summary: A GPU or port has had a second incident, and a third would drain its
        node.
