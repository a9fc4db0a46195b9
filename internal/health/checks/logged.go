package checks

import (
	"slices"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/cause"
	"gpu_node_exporter/internal/model/kernlog"
)

var gpuUVMFatalCheck = &health.Check{
	Name: "gpu_uvm_fatal", Summary: "unified memory had a fatal error",
	Category: health.Driver, Severity: model.Critical, Needs: []health.Need{health.KernelLog}, CanRecur: true,
	Run:      loggedByNode(kernlog.UVMFatal),
	HiddenBy: []health.Cause{health.InAlerts.By(gpuOffBusCheck, xidCheck)},
	Meaning: "The driver's unified memory module has had a fatal error. CUDA starts on no GPU of the node, though `nvidia-smi` may look normal. " +
		"The finding stays until a reboot or a driver reload.",
	Confirm:  "`dmesg | grep 'global fatal error'`.",
	Remedies: []health.Remedy{{Action: action.RebootNode, Advice: "Drain the node and reboot it. If the fault returns, contact the vendor."}},
}

var gpuResetRequiredCheck = &health.Check{
	Name: "gpu_reset_required", Summary: "a GPU needs a reset",
	Category: health.Driver, Severity: model.Warning, Needs: []health.Need{health.KernelLog}, Cause: cause.Hardware,
	Run:      checkResetRequired,
	HiddenBy: []health.Cause{anyGPU.By(unusable...), anyGPU.By(xidCheck, gpuRecoveryActionCheck, gpuUnavailableCheck)},
	Meaning: "Within the last ten minutes the driver has refused a call because a GPU needs a reset. The message does not say which GPU. " +
		"It is logged at each use of that GPU, even after the Xid has left the log.",
	Confirm:  "`nvidia-smi -q | grep -i -e '^GPU' -e reset`.",
	Remedies: []health.Remedy{{Action: action.ResetGPU, Advice: "Drain the GPU that needs it and reset it with `nvidia-smi -r`, or reboot."}},
}

var deviceInaccessibleCheck = &health.Check{
	Name: "device_inaccessible", Summary: "kernel cannot reach the device",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.KernelLog}, Cause: cause.Hardware,
	Run:      checkInaccessible,
	HiddenBy: []health.Cause{sameDevice.By(unusable...), sameSlot.By(nicHealthCheck, rdmaPortDownCheck)},
	Meaning: "Within the last hour the kernel could not reach a GPU or NIC to change its power state. Since then the GPU has not answered, or the NIC has not been " +
		"restarted. A GPU on vfio-pci logs nothing else when it is lost.",
	Confirm:  "`lspci -s ADDRESS` shows `rev ff`.",
	Remedies: []health.Remedy{{Action: action.PowerCycle, Advice: "Drain the node and power it off and on. If the fault returns, reseat the card."}},
}

var iommuFaultCheck = &health.Check{
	Name: "iommu_fault", Summary: "IOMMU refused an access",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.KernelLog}, Cause: cause.Setup,
	Run:      checkIOMMUFaults,
	HiddenBy: []health.Cause{sameDevice.By(unusable...)},
	Meaning: "Within the last hour the IOMMU refused an access of a GPU or NIC, which makes peer-to-peer copies hang or lose data. " +
		"Other devices, and those that a VM has, give no finding.",
	Confirm:  "`dmesg | grep -e IO_PAGE_FAULT -e DMAR`.",
	Remedies: []health.Remedy{{Action: action.FixConfig, Advice: "Boot with `iommu=pt`, or turn ACS off. A reboot alone does not fix it."}},
}

// loggedByNode is for the kinds that name no device.
func loggedByNode(kinds ...kernlog.Kind) func(*health.View, *health.Report) {
	return func(v *health.View, r *health.Report) {
		noteUnreadLog(v, r, len(v.ManagedGPUs()) > 0)
		for _, entry := range v.UnresolvedFaults(kinds...) {
			r.Add(loggedFinding("", entry))
		}
	}
}

// checkResetRequired cannot know which GPU the driver meant, so the reset of any ends it.
func checkResetRequired(v *health.View, r *health.Report) {
	noteUnreadLog(v, r, len(v.ManagedGPUs()) > 0)
	for _, entry := range v.UnresolvedFaults(kernlog.ResetRequired) {
		wasReset := func(g *inventory.GPU) bool {
			entry.Address = g.Address
			return v.RecoveredFrom(entry)
		}
		if !slices.ContainsFunc(v.GPUs, wasReset) {
			r.Add(loggedFinding("", entry))
		}
	}
}

// checkIOMMUFaults leaves out a GPU that a VM has, whose guest can cause them at will.
func checkIOMMUFaults(v *health.View, r *health.Report) {
	noteUnreadLog(v, r, len(v.PCI.Endpoints) > 0)
	for _, entry := range v.UnresolvedFaults(kernlog.IOMMUFault) {
		if g := v.GPUAt(entry.Address); g != nil && !g.PassedThrough() || isNIC(v, entry.Address) && !v.PCI.Devices[entry.Address].PassedThrough() {
			r.Add(loggedFinding(entry.Address, entry))
		}
	}
}

func checkInaccessible(v *health.View, r *health.Report) {
	noteUnreadLog(v, r, len(v.PCI.Endpoints) > 0)
	for _, entry := range v.UnresolvedFaults(kernlog.DeviceInaccessible) {
		if v.GPUAt(entry.Address) != nil && v.NotAnsweredSince(entry) || isNIC(v, entry.Address) {
			r.Add(loggedFinding(entry.Address, entry))
		}
	}
}

// noteUnreadLog keeps no earlier finding, since what was read before the log failed still counts.
func noteUnreadLog(v *health.View, r *health.Report, hasParts bool) {
	if failure := v.Events.LogFailure; failure != nil && hasParts {
		r.Incomplete(failure.Reason)
	}
}

// loggedFinding is about the PCI device at an address, or about the whole node, and quotes what the kernel logged.
func loggedFinding(address string, entry model.LoggedFault) model.Finding {
	f := model.FindingAt(address, quote(entry))
	f.Summary, f.Start, f.Logged = entry.Summary(), entry.Active.At, []kernlog.Key{entry.Key}
	return f
}

// quote is the evidence for a fault in the kernel log.
func quote(entry model.LoggedFault) string {
	evidence := entry.Name()
	if at := entry.Active.At; !at.IsZero() {
		evidence += " at " + at.UTC().Format(time.RFC3339)
	}
	if entry.Active.Text != "" {
		evidence += ": " + entry.Active.Text
	}
	return evidence
}
