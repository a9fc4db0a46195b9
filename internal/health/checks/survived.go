package checks

import (
	"slices"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
)

var gpuDriverHungCheck = &health.Check{
	Name: gpuDriverHung, Category: health.Driver, Severity: model.Critical, Needs: []health.Need{health.KernelLog},
	CanRecur: true,
	Summary:  "NVIDIA driver hung or crashed in the kernel",
	Run:      checkDriverHang,
	HiddenBy: []health.Cause{health.InAlerts.By(gpuOffBus)},
	Meaning: "The kernel reported a hung task or a lockup whose stack leads into NVIDIA's driver, or an oops inside it. " +
		"It holds until a reboot or a driver reload. If a hang was last reported over ten minutes ago, every GPU answers " +
		"and no process is stuck, it is a warning, which ends after a day.",
	Confirm: "`dmesg | grep -B30 '\\[nvidia'`, and processes in state D in `ps`.",
	Remedies: []health.Remedy{
		{Action: action.RebootNode, Advice: "Drain the node and reboot it: a task that hangs there cannot be killed. If the " +
			"fault returns, change the driver's version."},
		{Action: action.Investigate, Advice: "The driver has gone on. Look for processes in state D, and change the driver's version if the " +
			"fault returns. `gpu_node_exporter clear node` ends the finding."},
	},
}

// The kernel logs that a driver or a NIC's firmware has stalled, but not that it has gone on.
// If the device works once survivalTime has passed without another such line, the fault is a warning until survivalNotice has.
const survivalTime, survivalNotice = 10 * time.Minute, 24 * time.Hour

// reportStall takes whether the device works now, or else the reason why that cannot be told.
func reportStall(v *health.View, r *health.Report, address string, entry model.LoggedFault, works bool, unsure model.Reason) {
	switch age := v.Age(entry.Active); {
	case age < survivalTime || !works && unsure == "":
		r.Add(loggedFinding(address, entry))
	case !works:
		r.Unknown(model.PCIDeviceAt(address), unsure)
	case age < survivalNotice:
		f := loggedFinding(address, entry)
		f.Severity, f.Action, f.Evidence = model.Warning, action.Investigate, f.Evidence+"; it has worked since"
		r.Add(f)
	}
}

func checkDriverHang(v *health.View, r *health.Report) {
	loggedByNode(kernlog.DriverOops)(v, r)
	for _, entry := range v.UnresolvedFaults(kernlog.DriverHang) {
		works, unsure := driverWorks(v)
		reportStall(v, r, "", entry, works, unsure)
	}
}

func driverWorks(v *health.View) (works bool, unsure model.Reason) {
	// The kernel gives up reporting a hung task after a while.
	if slices.ContainsFunc(model.OrZero(v.Owners).Processes, func(p model.Process) bool { return isStuck(v, p) }) {
		return false, ""
	}
	for _, g := range v.ManagedGPUs() {
		if g.Answering() {
			continue
		}
		if unresponsive(v, g) != nil {
			return false, ""
		}
		unsure = v.UnavailableReason(g)
	}
	return unsure == "", unsure
}

// nicWorks knows that mlx5 asks the firmware for a port's state. Other drivers may answer for a card that is dead.
func nicWorks(v *health.View, address string) (works bool, unsure model.Reason) {
	switch {
	case v.RDMA == nil:
		return false, health.Skipped
	case v.RDMAUnlistable() || cardUnread(v, address):
		return false, model.Unreadable
	}
	return model.OrZero(v.PCI.Devices[address]).Driver == "mlx5_core" && slices.ContainsFunc(v.Ports, func(p inventory.Port) bool {
		return model.PCISlot(p.Known.Address) == model.PCISlot(address) && p.Active()
	}), ""
}

// reportOfNIC reports a logged fault, which a NIC that works on may have survived.
func reportOfNIC(v *health.View, r *health.Report, address string, entry model.LoggedFault) {
	if entry.Kind != kernlog.NICHealth && entry.Kind != kernlog.NICCommandTimeout {
		r.Add(loggedFinding(address, entry))
		return
	}
	works, unsure := nicWorks(v, address)
	reportStall(v, r, address, entry, works, unsure)
}
