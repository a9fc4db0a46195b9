package checks

import (
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
)

func failedStartFor(todo action.Action) func(*node) {
	return func(n *node) {
		n.unlist(1)
		n.log(kernlog.InitFailed, "g1.0", 0).Active.Action = todo
	}
}

func allSilent(n *node) {
	for i := range nodeSize {
		n.silence(i, model.GPUStuck, bootTime)
	}
}

var loggedScenarios = map[string]scenario{
	"a task that hangs in the driver": {
		is("gpu_driver_hung", logs("driver_hang", "", 0)),
		is("gpu_driver_hung", logs("driver_hang", "", 0)).after(5 * time.Minute).restarted(),
		healthy.rebooted(),
	},
	"an oops in the driver":                   {is("gpu_driver_hung", logs("driver_oops", "", 0))},
	"a hung driver explains why NVML is mute": {is("gpu_driver_hung", logs("driver_hang", "", 0), allSilent).after(time.Minute)},
	"a fatal error of unified memory":         {is("gpu_uvm_fatal", logs("uvm_fatal", "", 0)), healthy},
	"uncorrected host memory":                 {is("host_memory_uncorrected", logs("host_memory_uncorrected", "", 0)).after(48 * time.Hour)},
	"a reset is required of some GPU": {
		is("gpu_reset_required", logs("reset_required", "", 0)),
		is("xid g1.0", logs("xid", "g1.0", 119), logs("reset_required", "", 0)),
		is("", logs("reset_required", "", 0)).after(11 * time.Minute),
	},
	"a reset ends the call for one": {
		is("gpu_recovery_action g1.0", recovery(1), logs("reset_required", "", 0)),
		is("", logs("reset_required", "", 0)),
	},
	"the log names why a GPU did not start": {
		is("gpu_init_failed g1.0 fix_driver", failedStartFor(action.FixDriver)),
		is("gpu_init_failed g1.0 fix_config", logs("iommu_fault", "g1.0", 0), failedStartFor(action.FixConfig)),
	},
	"IOMMU faults": {
		is("iommu_fault g1.0, iommu_fault n2.0", logs("iommu_fault", "g1.0", 0), logs("iommu_fault", "n2.0", 0)),
		is("", logs("iommu_fault", "graphics.0", 0)),
		is("", onVFIO, logs("iommu_fault", "g1.0", 0)),
		is("", logs("iommu_fault", "g1.0", 0)).after(61 * time.Minute),
	},
	"a contained PCIe error": {
		is("pcie_errors dg1", logs("pcie_dpc", "dg1", 0)).after(48 * time.Hour),
		is("", logs("pcie_dpc", "port-of-a-drive", 0)),
	},
	"an inaccessible device": {
		is("device_inaccessible g1.0", onVFIO, logs("device_inaccessible", "g1.0", 0)),
		is("", logs("device_inaccessible", "g1.0", 0)),
		is("device_inaccessible n1.0", logs("device_inaccessible", "n1.0", 0)),
		is("", logs("device_inaccessible", "thunderbolt.0", 0)),
	},
	"a NIC's command times out": {
		is("nic_command_timeout n1.0", logs("nic_cmd_timeout", "n1.0", 0)),
		is("nic_health n1.0", logs("nic_cmd_timeout", "n1.0", 0), logs("nic_health", "n1.0", 0)),
		is("nic_command_timeout", logs("nic_cmd_timeout", "", 0)),
	},
	"a NIC that the driver cannot take": {is("nic_probe_failed n1.0", logs("nic_probe_failed", "n1.0", 0)), is("", logs("nic_probe_failed", "n1.2", 0))},
	"a lockup in the NIC's driver drains only with a stalled queue": {
		is("nic_driver_hung warning investigate", logs("nic_driver_hang", "", 0)),
		is("nic_driver_hung", logs("nic_driver_hang", "", 0), logs("nic_tx_timeout", "n1.0", 0)),
	},
	"a drive drains only once it is given up": {
		is("disk_failed warning investigate", logs("nvme_controller_down", "", 0)),
		is("disk_failed", logs("nvme_controller_down", "", 0), logs("nvme_disabled", "", 0)).after(30 * day),
	},
	"Lustre may reconnect": {
		is("", logs("lustre_connection_lost", "", 0)),
		is("mount_unavailable", logs("lustre_connection_lost", "", 0)).after(time.Minute),
		is("", logs("lustre_connection_lost", "", 0)).after(time.Hour),
	},
	"a storm of memory errors": {is("host_memory_failing", logs("host_memory_corrected", "", 0)), is("", logs("host_memory_corrected", "", 0)).after(day)},
	"an NVLink error that ended a job": {
		is("nvlink_error g1.0", cleanupAfter(145)), is("", cleanupAfter(13)), is("", cleanupAfter(145)).after(time.Hour),
	},
	"a VF's trouble is not the card's": {is("", logs("nic_cmd_timeout", "n1.2", 0), logs("nic_tx_timeout", "n1.2", 0))},
	"a NIC's queue fails": {
		is("nic_queue_errors n1.0", logs("nic_tx_timeout", "n1.0", 0)),
		is("nic_queue_errors n1.0", logs("nic_cqe_error", "n1.0", 0)),
		is("", logs("nic_cqe_error", "n1.0", 0)).after(61 * time.Minute),
	},
}

func cleanupAfter(code int) func(*node) {
	return func(n *node) {
		logs("xid", "g1.0", 45)(n)
		entry := &n.Events.Entries[0]
		entry.Minor, entry.Active = entry.Active, nil
		entry.Minor.CausedBy = code
	}
}
