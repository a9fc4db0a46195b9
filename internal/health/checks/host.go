package checks

import (
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/cause"
	"gpu_node_exporter/internal/model/kernlog"
)

// reconnectWait lets a Lustre client reconnect, which it often does within a second.
const reconnectWait = 30 * time.Second

var hostMemoryUncorrectedCheck = &health.Check{
	Name: "host_memory_uncorrected", Summary: "uncorrected error in host memory",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.KernelLog},
	Run:      loggedByNode(kernlog.HostMemoryUncorrected),
	Meaning:  "The host's own memory has had an error that ECC could not correct. The finding stays until a reboot.",
	Confirm:  "`grep . /sys/devices/system/edac/mc/mc*/ue_count`, and the BMC's event log, which names the DIMM.",
	Remedies: []health.Remedy{{Action: action.ContactVendor, Advice: "Drain the node and have the DIMM replaced."}},
}

var hostMemoryFailingCheck = &health.Check{
	Name: "host_memory_failing", Summary: "storm of corrected errors in host memory",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.KernelLog}, Slows: true,
	Run:      loggedByNode(kernlog.HostMemoryCorrected),
	HiddenBy: []health.Cause{wholeNode.By(hostMemoryUncorrectedCheck)},
	Meaning: "Within the last day the kernel reported 100 or more corrected errors of the host's memory at once, or a storm of them. " +
		"No data is lost yet, but a DIMM is failing, and the errors slow the host.",
	Confirm:  "`grep . /sys/devices/system/edac/mc/mc*/dimm*/dimm_ce_count`.",
	Remedies: []health.Remedy{{Action: action.ContactVendor, Advice: "Have the DIMM replaced."}},
}

var diskFailedCheck = &health.Check{
	Name: "disk_failed", Summary: "NVMe drive failed",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.KernelLog},
	Run: checkDisks,
	Meaning: "The kernel has given up an NVMe drive, so the files on it are out of reach. The finding stays until a reboot, or until the drive is back. " +
		"It is a warning while the kernel is still resetting the drive.",
	Confirm: "`nvme list`, and `dmesg | grep nvme`.",
	Remedies: []health.Remedy{
		{Action: action.PowerCycle, Advice: "Drain the node and power it off and on. If the drive is still missing or fails again, have it replaced."},
		{Action: action.Investigate, Advice: "See whether the drive comes back. If the fault returns, have it replaced."},
	},
}

var mountUnavailableCheck = &health.Check{
	Name: "mount_unavailable", Summary: "file server does not answer",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.KernelLog}, Cause: cause.Setup,
	Run: checkMounts,
	Meaning: "Within the last hour the kernel lost an NFS or Lustre server, and has not reported it back. Programs that use its files hang. " +
		"This is only a warning, since a fault of shared storage hits every node.",
	Confirm:  "`dmesg | grep -e 'nfs: server' -e Lustre`.",
	Remedies: []health.Remedy{{Action: action.Investigate, Advice: "Check the file server, and the network between it and this node."}},
}

func checkDisks(v *health.View, r *health.Report) {
	loggedByNode(kernlog.NVMeDisabled)(v, r)
	for _, entry := range v.UnresolvedFaults(kernlog.NVMeDown) {
		f := loggedFinding("", entry)
		f.Severity, f.Action = model.Warning, action.Investigate
		r.Add(f)
	}
}

func checkMounts(v *health.View, r *health.Report) {
	loggedByNode(kernlog.NFSNotResponding)(v, r)
	for _, entry := range v.UnresolvedFaults(kernlog.LustreDisconnected) {
		// The loss of one more server does not end the finding.
		if v.Age(entry.Active) >= reconnectWait || len(r.Earlier()) > 0 {
			r.Add(loggedFinding("", entry))
		}
	}
}
