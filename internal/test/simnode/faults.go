package simnode

import (
	"fmt"
	"slices"
)

// Fault is something that can be done to an HGX node while it runs. Repair undoes it.
type Fault struct {
	Name string
	// Check is the one finding that it must give, or empty if it must give none.
	Check string
	// Apply breaks the GPU or NIC of an index, and returns the device that the finding must name.
	Apply func(n *Node, index int) (device string)
}

// NeedsReboot reports whether the fault outlasts Repair.
func (f Fault) NeedsReboot() bool {
	return slices.Contains([]string{"nic-lockup", "nvme-gone", "filesystem-shut-down", "nfs-silent", "dimm-storm"}, f.Name)
}

// AtStart reports whether the fault is one that a node boots with, or that a running exporter is slow to see.
func (f Fault) AtStart() bool {
	return slices.Contains([]string{
		"gpu-no-driver", "gpu-nouveau", "gpu-init-failed", "gpu-no-firmware", "gpu-no-bar", "gpu-on-vfio", "library-mismatch", "unlicensed", "ats-off",
		"gpu-needs-open-driver", "vfio-gpu-inaccessible",
		// These are read rarely.
		"sram-worn", "memory-unrepairable", "tpc-repair-pending", "inforom-corrupt", "nvlink-none-left",
	}, f.Name)
}

func ofGPU(apply func(*Node, GPU)) func(*Node, int) string {
	return func(n *Node, index int) string {
		apply(n, n.GPUs[index])
		return n.GPUs[index].Address
	}
}

func setting(keysAndValues ...string) func(*Node, int) string {
	return ofGPU(func(n *Node, g GPU) { n.SetGPU(g, keysAndValues...) })
}

func ofCard(apply func(*Node, NIC)) func(*Node, int) string {
	return func(n *Node, index int) string {
		apply(n, n.NICs[index])
		return n.NICs[index].Address
	}
}

func ofPort(apply func(*Node, NIC)) func(*Node, int) string {
	return func(n *Node, index int) string {
		apply(n, n.NICs[index])
		return n.NICs[index].Name + "/1"
	}
}

func ofNode(apply func(*Node)) func(*Node, int) string {
	return func(n *Node, _ int) string {
		apply(n)
		return ""
	}
}

func nicLog(message string) func(*Node, int) string {
	return ofCard(func(n *Node, nic NIC) { n.Log("mlx5_core " + nic.Address + ": " + message) })
}

func nodeLog(messages ...string) func(*Node, int) string {
	return ofNode(func(n *Node) { n.Log(messages...) })
}

// Unlist takes a GPU from NVML: a running process loses it, and a new one does not find it.
func (n *Node) Unlist(g GPU) { n.SetGPU(g, "fault", Lost, "unlisted", "1") }

// neverStarted is a GPU that failed as the driver loaded.
func neverStarted(driver string, messages ...string) func(*Node, int) string {
	return ofGPU(func(n *Node, g GPU) {
		n.Unlist(g)
		n.Bind(g.Address, driver)
		for _, message := range messages {
			n.Log(fmt.Sprintf(message, g.Address))
		}
	})
}

// Faults lists every Fault.
var Faults = []Fault{
	{"gpu-off-bus", "gpu_off_bus", ofGPU(func(n *Node, g GPU) {
		n.Kill(g.Address)
		n.SetGPU(g, "fault", Lost)
		n.Log(XidLine(g.Address, 79, "GPU has fallen off the bus."), "NVRM: GPU "+g.Address+": GPU has fallen off the bus.")
	})},
	{"gpu-unplugged", "gpu_missing", ofGPU(func(n *Node, g GPU) {
		n.Remove(Device(g.Address))
		n.Unlist(g)
	})},
	{"gpu-lost", "gpu_unresponsive", setting("fault", Lost)},
	{"gpu-hung", "gpu_unresponsive", setting("fault", Hang)},
	{"gpu-no-driver", "gpu_driver_missing", neverStarted("")},
	{"gpu-nouveau", "gpu_driver_missing", neverStarted("nouveau", "NVRM: GPU %s is already bound to nouveau.")},
	{"gpu-init-failed", "gpu_init_failed", neverStarted("nvidia", "NVRM: GPU %s: RmInitAdapter failed! (0x62:0x65:1863)")},
	{"gpu-needs-open-driver", "gpu_init_failed", neverStarted("nvidia",
		"NVRM: The NVIDIA GPU %s (PCI ID: 10de:2901)\nNVRM: installed in this system requires use of the NVIDIA open kernel modules.",
		"NVRM: GPU %s: RmInitAdapter failed! (0x22:0x56:884)")},
	{"vfio-gpu-inaccessible", "device_inaccessible", neverStarted("vfio-pci", "vfio-pci %s: Unable to change power state from D3cold to D0, device inaccessible")},
	{"gpu-no-firmware", "gpu_firmware_missing", neverStarted("nvidia",
		"nvidia %s: Direct firmware load for nvidia/580.82.07/gsp_ga10x.bin failed with error -2", "NVRM: GPU %s: RmInitAdapter failed! (0x61:0x56:1770)")},
	{"gpu-no-bar", "gpu_bar_unassigned", neverStarted("",
		"NVRM: This PCI I/O region assigned to your NVIDIA device is invalid:\nNVRM: BAR2 is 0M @ 0x0 (PCI:%s)", "nvidia: probe of %s failed with error -1")},
	{"library-mismatch", "driver_version_mismatch", ofNode(func(n *Node) { n.Set("init", "!18") })},
	{"xid-gsp-timeout", "xid", ofGPU(func(n *Node, g GPU) {
		n.Log(XidLine(g.Address, 119, "pid=4242, name=python3, Timeout after 6s of waiting for RPC response from GPU0 GSP!"))
	})},
	{"process-leftover", "gpu_process_leftover", ofGPU(func(n *Node, g GPU) {
		n.Run(Process{PID: 4242, Cgroup: StepCgroup("job_7071") + "/user/task_0"})
		n.SetGPU(g, "pids", "4242:1024")
	})},
	{"xid-double-bit", "xid", ofGPU(func(n *Node, g GPU) {
		n.Log(XidLine(g.Address, 48, "pid=4242, name=python3, An uncorrectable double bit error (DBE) has been detected on GPU in the framebuffer"))
		n.SendXid(g, 48)
		n.SetGPU(g, "ecc_volatile.1", "1", "remap_pending", "1", "field.230", "1")
	})},
	{"sxid-fatal", "sxid", func(n *Node, index int) string {
		nvswitch := address(0, 5+index%4, 0)
		n.Log("nvidia-nvswitch0: SXid (PCI:" + nvswitch + "): 20034, Fatal, Link 30 LTSSM Fault Up")
		return nvswitch
	}},
	{"driver-hung", "gpu_driver_hung", nodeLog("INFO: task python3:4242 blocked for more than 122 seconds.", "Call Trace:", " os_acquire_mutex+0x30/0x40 [nvidia]")},
	{"driver-oops", "gpu_driver_hung", nodeLog("BUG: kernel NULL pointer dereference, address: 0000000000000008", "RIP: 0010:nv_free_pages+0x12/0x90 [nvidia]")},
	{"uvm-fatal", "gpu_uvm_fatal", nodeLog("NVRM: nvGpuOpsReportFatalError: uvm encountered global fatal error 0x60, requiring os reboot to recover.")},
	{"reset-required", "gpu_reset_required", nodeLog("NVRM: nvCheckOkFailedNoLog: Check failed: Reset required [NV_ERR_RESET_REQUIRED] (0x00000062)")},
	{"recovery-action", "gpu_recovery_action", setting("field.230", "2")},
	{"ecc-uncorrectable", "gpu_ecc_uncorrectable", setting("ecc_volatile.1", "2")},
	{"remap-pending", "gpu_row_remap_pending", setting("remap_pending", "1")},
	{"remap-failed", "gpu_row_remap_failed", setting("remap_failed", "1")},
	{"sram-worn", "gpu_memory_failing", setting("sram_threshold", "1")},
	{"memory-unrepairable", "gpu_memory_failing", setting("unrepairable", "1")},
	{"tpc-repair-pending", "gpu_row_remap_pending", setting("tpc_repair", "1")},
	{"inforom-corrupt", "gpu_inforom_corrupt", setting("inforom", "!14")},
	{"gpu-hot", "gpu_thermal_slowdown", ofGPU(func(n *Node, g GPU) {
		n.SetGPU(g, "temperature.0", "89", "margin", "-2", "clock.1", "990")
		n.Raise(g, "field.270", Traffic{Steady: 0.8e9})
	})},
	{"power-brake", "gpu_power_brake", ofGPU(func(n *Node, g GPU) { n.Raise(g, "field.271", Traffic{Steady: 0.3e9}) })},
	{"mig-pending", "gpu_mode_pending", setting("mig_pending", "1")},
	{"unlicensed", "vgpu_unlicensed", setting("virtualization", "2", "license_product", "NVIDIA Virtual Compute Server", "licensed", "0", "license_expiry", "0")},
	{"fabric-manager-stopped", "fabric_manager_down", ofNode(func(n *Node) {
		n.SetFabricManager(ManagerAbsent)
		n.Log("NVRM: _clearFmState: nvidia-fabricmanager daemon shutdown detected, robust channel recovery invoked!")
	})},
	{"fabric-failed", "fabric_failed", setting("fabric_status", "999")},
	{"fabric-not-started", "fabric_not_started", setting("fabric_state", "1")},
	{"fabric-degraded", "fabric_degraded", setting("fabric_mask", "1")},
	{"nvlink-discovery", "fabric_degraded", nodeLog("NVRM: knvlinkDiscoverPostRxDetLinks_GH100: Getting peer0's postRxDetLinkMask failed!")},
	{"fabric-split", "fabric_degraded", setting("fabric_clique", "7")},
	{"nvlink-none-left", "nvlink_down", setting("field.91", "0")},
	{"nvlink-down", "nvlink_down", setting("field.165.7", "0", "nvlink.7", "0")},
	{"pcie-narrow", "pcie_link_degraded", ofGPU(func(n *Node, g GPU) {
		n.TrainLink(g.Address, 5, 8)
		n.SetGPU(g, "width", "8")
	})},
	{"pcie-slow-uplink", "pcie_link_degraded", func(n *Node, index int) string {
		upstream := n.PCIPath(n.GPUs[index].Address)[1]
		n.TrainLink(upstream, 3, 16)
		return upstream
	}},
	{"pcie-fatal", "pcie_errors", ofCard(func(n *Node, nic NIC) { n.SetAER(nic.Address, "fatal", 1) })},
	{"pcie-nonfatal", "pcie_errors", ofGPU(func(n *Node, g GPU) { n.SetAER(g.Address, "nonfatal", 3) })},
	{"acs-on", "acs_redirect", func(n *Node, index int) string {
		port := n.PCIPath(n.NICs[index].Address)[2]
		n.SetControl(port, 0x1d)
		return port
	}},
	{"port-down", "rdma_port_down", ofPort(func(n *Node, nic NIC) {
		n.SetPortDown(nic)
		n.Add(nic.Port()+"/counters/link_downed", 1)
	})},
	{"nic-unplugged", "rdma_port_down", ofPort(func(n *Node, nic NIC) { n.Remove(nic.Dir(), Device(nic.Address)) })},
	{"port-no-sm", "rdma_port_no_sm", ofPort(func(n *Node, nic NIC) { n.Write(nic.Port()+"/state", "2: INIT") })},
	{"port-slow", "rdma_port_slow", ofPort(func(n *Node, nic NIC) { n.Write(nic.Port()+"/rate", "200 Gb/sec (2X NDR)") })},
	{"rdma-driver-unloaded", "rdma_driver_missing", ofCard(func(n *Node, nic NIC) {
		n.Remove("sys/module/mlx5_ib")
		n.RemoveRDMA(nic)
	})},
	{"verbs-unloaded", "rdma_verbs_missing", ofNode(func(n *Node) { n.Remove("sys/class/infiniband_verbs", "sys/module/ib_uverbs") })},
	{"nic-firmware-crash", "nic_health", nicLog("poll_health:801:(pid 0): device's health compromised - reached miss count")},
	{"nic-recovery-failed", "nic_health", nicLog("mlx5_health_try_recover:389:(pid 7): health recovery failed")},
	{"nic-probe-failed", "nic_probe_failed", nicLog("probe with driver mlx5_core failed with error -110")},
	{"nic-lockup", "nic_driver_hung", func(n *Node, index int) string {
		n.Log("mlx5_core "+n.NICs[index].Address+" ib5: TX timeout detected", "watchdog: BUG: soft lockup - CPU#7 stuck for 26s! [swapper/7:0]",
			"RIP: 0010:mlx5e_poll_tx_cq+0x31/0x4d0 [mlx5_core]")
		return ""
	}},
	{"nvme-gone", "disk_failed", nodeLog("nvme nvme1: controller is down; will reset: CSTS=0xffffffff, PCI_STATUS=0xffff", "nvme nvme1: Disabling device after reset failure: -19")},
	{"nvme-dead", "disk_failed", func(n *Node, _ int) string {
		n.Write("sys/class/nvme/nvme1/state", "dead")
		return DriveAddress
	}},
	{"filesystem-shut-down", "filesystem_failed", nodeLog("XFS (md0): Filesystem has been shut down due to log error (0x2).")},
	{"dimm-uncorrected", "host_memory_uncorrected", ofNode(func(n *Node) { n.Write("sys/devices/system/edac/mc/mc0/ue_count", "1") })},
	{"nfs-silent", "mount_unavailable", nodeLog("nfs: server home1 not responding, still trying", "nfs: server home2 not responding, still trying", "nfs: server home2 OK")},
	{"dimm-storm", "host_memory_failing", nodeLog("EDAC MC1: 4100 CE memory read error on CPU_SrcID#0_MC#1_Chan#0_DIMM#0")},
	{"fabric-out-of-sync", "fabric_degraded", nodeLog("NVRM: nvCheckOkFailedNoLog: Check failed: out of sync [NV_ERR_FABRIC_STATE_OUT_OF_SYNC] (0x00000087)")},
	{"xid-nvlink-ends-job", "nvlink_error", ofGPU(func(n *Node, g GPU) {
		n.Log(XidLine(g.Address, 145, "RLW_SRC_TRACK Nonfatal XC1 i0 Link 3 (0x040868e2 0x00000008)"), XidLine(g.Address, 45, "Ch 00000001 caused by previous Xid 145"))
	})},
	{"nic-command-timeout", "nic_command_timeout", nicLog("wait_func:1186:(pid 7): ACCESS_REG(0x805) timeout. Will cause a leak of a command resource")},
	{"nic-tx-timeout", "nic_queue_errors", ofCard(func(n *Node, nic NIC) { n.Log("mlx5_core " + nic.Address + " ib5: TX timeout detected") })},
	{"nic-bad-cable", "nic_module_error", nicLog("port_module:247:(pid 0): Port module event[error]: module 0, Cable error, Bad or shorted cable/module")},
	{"nic-hot", "nic_temperature", nicLog("temp_warn:170:(pid 0): High temperature on sensors with bit set 0 1")},

	{"persistence-off", "persistence_mode_off", setting("persistence", "0")},
	{"power-limited", "power_limit_lowered", setting("power_limit", "500000")},
	{"old-firmware", "firmware_mixed", ofCard(func(n *Node, nic NIC) { n.Write(nic.Dir()+"/fw_ver", "28.36.1010") })},
	{"counter-stuck", "rdma_counter_stuck", ofPort(func(n *Node, nic NIC) { n.Write(nic.Port()+"/counters/symbol_error", "65535") })},
	{"no-gpudirect", "gpudirect_unavailable", ofNode(func(n *Node) {
		n.Remove("sys/module/nvidia_peermem")
		n.Write("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.82.07")
	})},
	{"iommu-on", "iommu_translating", ofNode(func(n *Node) { n.Write("sys/kernel/iommu_groups/0/type", "DMA-FQ") })},
	{"ats-off", "ats_disabled", func(n *Node, index int) string {
		n.SetGPU(n.GPUs[index], "virtualization", "1")
		n.SetControl(n.NICs[index].Address, 0)
		return n.NICs[index].Address
	}},

	{"xid-application", "", ofGPU(func(n *Node, g GPU) {
		for _, code := range []int{13, 31, 43} {
			n.Log(XidLine(g.Address, code, "pid=4242, name=python3, Ch 00000008"))
			n.SendXid(g, code)
		}
	})},
	{"xid-nvlink-nonfatal", "", ofGPU(func(n *Node, g GPU) {
		n.Log(XidLine(g.Address, 145, "RLW_RXPIPE Nonfatal XC0 i0 Link 13 (0x0409a0c2 0x00000008)"))
		n.SendXid(g, 145)
	})},
	{"corrected-errors", "", ofGPU(func(n *Node, g GPU) {
		n.SetAER(g.Address, "cor", 40)
		n.Raise(g, "ecc_volatile.0", Traffic{Steady: 50})
		n.Log("nvidia " + g.Address + ": PCIe Bus Error: severity=Correctable, type=Data Link Layer, (Transmitter ID)")
	})},
	{"log-noise", "", ofCard(func(n *Node, nic NIC) {
		n.Log("mlx5_core "+nic.Address+" ib5: Link down",
			"nfs: server home1 not responding, still trying", "nfs: server home1 OK", "EDAC MC0: 2 CE memory read error",
			"nvme nvme0: I/O tag 7 (0007) QID 3 timeout, aborting",
			"Lustre: work-OST0001-osc-ffff: Connection to work-OST0001 (at 192.0.2.1@o2ib) was lost", "Lustre: work-OST0001-osc-ffff: Connection restored to 192.0.2.1@o2ib",
			"pci "+nic.Address+": 252.048 Gb/s available PCIe bandwidth, limited by 16.0 GT/s PCIe x16 link at 0000:00:01.0",
			"NVRM: GPU0 _kgspIsHeartbeatTimedOut: Heartbeat timed out, currentTimeMs 9000 heartbeat 0",
			"DMAR: [DMA Read NO_PASID] Request device [00:02.0] fault addr 0x0 [fault reason 0x06] PTE Read access is not set",
			"pcieport 0000:00:1d.0: DPC: containment event, status:0x1f01 source:0x0000",
			"EDAC MC0: 1 CE memory read error on CPU_SrcID#0_MC#0_Chan#0_DIMM#0 (channel:0 slot:0)",
			"nvidia_peermem: Unknown symbol ib_register_peer_memory_client (err -2)",
			"infiniband efa_0: Failed to process command REG_MR (opcode 7) comp_status 1 err -12",
			"INFO: task python3:4242 blocked for more than 122 seconds.", "Call Trace:", " ? nv_ioctl+0x10/0x20 [nvidia]", " nfs_wait_on_request+0x1e/0x80 [nfs]")
	})},
	{"gpu-idle", "", ofGPU(func(n *Node, g GPU) {
		n.SetGPU(g, "utilization", "0", "gpm.2", "0", "generation", "1")
		n.TrainLink(g.Address, 1, 16)
	})},
	{"gpu-on-vfio", "", neverStarted("vfio-pci")},
	{"port-congested", "rdma_counter_stuck", ofPort(func(n *Node, nic NIC) { n.Write(nic.Port()+"/counters/port_xmit_wait", "4294967295") })},
	{"nic-in-pod", "", ofCard(func(n *Node, nic NIC) {
		n.Write("sys/module/ib_core/parameters/netns_mode", "N")
		n.RemoveRDMA(nic)
	})},
	{"library-hung", "gpu_unresponsive", ofNode(func(n *Node) { n.Set("fault", Hang) })},
	{"library-crashing", "gpu_unresponsive", ofNode(func(n *Node) { n.Set("fault", Crash) })},
}

// FaultNamed reports whether there is such a fault.
func FaultNamed(name string) (Fault, bool) {
	if i := slices.IndexFunc(Faults, func(f Fault) bool { return f.Name == name }); i >= 0 {
		return Faults[i], true
	}
	return Fault{}, false
}

// Break applies the fault of that name.
func (n *Node) Break(name string, index int) (device string) {
	fault, ok := FaultNamed(name)
	if !ok {
		check(fmt.Errorf("no fault is named %q", name))
	}
	return fault.Apply(n, index)
}
