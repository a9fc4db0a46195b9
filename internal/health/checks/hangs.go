package checks

import (
	"fmt"
	"slices"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
)

var gpuUnresponsiveCheck = &health.Check{
	Name: model.CheckUnresponsive, Summary: "GPU or its driver does not answer",
	Category: health.Driver, Severity: model.Critical, Needs: []health.Need{health.NVML}, CanRecur: true, MakesGPUUnusable: true,
	Run: checkUnresponsive,
	HiddenBy: []health.Cause{
		sameDevice.By(gpuOffBusCheck, gpuMissingCheck, gpuBARUnassignedCheck, gpuFirmwareMissingCheck, gpuInitFailedCheck, gpuDriverMissingCheck), wholeDriver.By(gpuDriverHungCheck),
		health.InAlerts.By(gpuOffBusCheck),
	},
	Meaning: "The GPU is on the bus, but NVML has lost it, does not list it, or has not answered for 20 s. A late answer or a PCIe sample counts as an " +
		"answer, and a start may take two minutes. If all GPUs are silent, the driver or its library hangs or crashes: that is one finding, with no device.",
	Confirm: "`timeout 30 nvidia-smi -i ADDRESS` fails or hangs. Look for Xid 119 or 120.",
	Remedies: []health.Remedy{
		{Action: action.RebootNode, Advice: "Drain the node and reboot it. Do not keep running `nvidia-smi`: each run may hang indefinitely."},
		{Action: action.ResetGPU, Advice: "Drain the GPU and reset it with `nvidia-smi -r -i ADDRESS`, or reboot."},
	},
}

func checkUnresponsive(v *health.View, r *health.Report) {
	together := silentTogether(v)
	if len(together) > 0 {
		last := slices.MaxFunc(together, func(a, b *inventory.GPU) int { return silentSince(v, a).Compare(silentSince(v, b)) })
		if f := silentTooLong(v, last); f != nil {
			f.Evidence = fmt.Sprintf("for all %d GPUs, %s", len(together), f.Evidence)
			r.Add(*f)
			return
		}
	}
	for _, g := range v.ManagedGPUs() {
		if g.Answering() {
			continue
		}
		if f := unresponsive(v, g); f != nil && !slices.Contains(together, g) {
			f.Device, f.PCIAddress = g.Device(), g.Address
			r.Add(*f)
			continue
		}
		r.Unknown(g.Device(), v.UnavailableReason(g))
		if !slices.ContainsFunc(v.GPUs, (*inventory.GPU).Answering) {
			r.Unknown(model.WholeNode, v.UnavailableReason(g))
		}
	}
}

// silentTogether returns the GPUs that the driver as a whole has left without an answer: several, while it answers for none.
func silentTogether(v *health.View) []*inventory.GPU {
	silent := slices.DeleteFunc(v.ManagedGPUs(), func(g *inventory.GPU) bool {
		return !shouldAnswer(v, g) || silentSince(v, g).IsZero() || g.Lost() || failedOtherwise(v, g)
	})
	if len(silent) < 2 || slices.ContainsFunc(v.GPUs, (*inventory.GPU).Answering) {
		return nil
	}
	return silent
}

// failedOtherwise reports whether the bus or the log says why a GPU is silent.
func failedOtherwise(v *health.View, g *inventory.GPU) bool {
	return g.Bus != nil && g.Bus.Failure == nil && (g.Bus.Dead || g.Bus.Driver != health.NVIDIADriver) ||
		len(startFaults(v, g, kernlog.BARUnassigned, kernlog.FirmwareLoadFailed, kernlog.InitFailed, kernlog.ProbeFailed)) > 0 ||
		slices.ContainsFunc(fallenOffBus(v), func(entry model.LoggedFault) bool { return entry.Address == g.Address })
}

// shouldAnswer is false if a problem in the exporter explains the silence.
func shouldAnswer(v *health.View, g *inventory.GPU) bool {
	reason := v.UnavailableReason(g)
	return (reason == model.NoAnswer || reason == model.Starting) && !v.AwaitsRescan(g)
}

// unresponsive is nil for a silent GPU that may yet be well.
func unresponsive(v *health.View, g *inventory.GPU) *model.Finding {
	switch {
	case !shouldAnswer(v, g):
		return nil
	case g.Lost():
		f := &model.Finding{Evidence: model.OrZero(g.NVML.Failure).Text}
		if g.NVML.ResetRequired {
			f.Action = action.ResetGPU
		}
		return f
	case silentSince(v, g).IsZero():
		return &model.Finding{Evidence: "it is on the bus, but NVML does not list it"}
	default:
		return silentTooLong(v, g)
	}
}

func silentTooLong(v *health.View, g *inventory.GPU) *model.Finding {
	since, limit := silentSince(v, g), v.Options.UnresponsiveAfter
	if v.GPU.State == model.NVMLStarting {
		limit = max(limit, model.StartTimeout)
	}
	if v.Within(limit, since) {
		return nil
	}
	evidence := fmt.Sprintf("NVML has not answered for %s", v.Time.Sub(since).Round(time.Second))
	if v.GPU.Failure != nil {
		evidence += ": " + v.GPU.Failure.Text
	}
	return &model.Finding{Evidence: evidence, Start: since}
}

func silentSince(v *health.View, g *inventory.GPU) time.Time {
	own, unnamed := model.OrZero(g.NVML).SilentSince, v.GPU.SilentSince
	switch {
	case g.NVML != nil && g.NVML.Status == model.GPUStuck && v.GPU.State == model.NVMLAttached:
		return own // it has told its address, so the other silence is not its own
	case !own.IsZero() && (unnamed.IsZero() || own.Before(unnamed)):
		return own
	default:
		return unnamed
	}
}

var gpuDriverHungCheck = &health.Check{
	Name: "gpu_driver_hung", Summary: "NVIDIA driver hung or crashed in the kernel",
	Category: health.Driver, Severity: model.Critical, Needs: []health.Need{health.KernelLog}, CanRecur: true,
	Run:      checkDriverHang,
	HiddenBy: []health.Cause{health.InAlerts.By(gpuOffBusCheck)},
	Meaning: "The kernel reported a hung task or a lockup whose stack leads into NVIDIA's driver, or an oops inside it. " +
		"The finding stays until a reboot or a driver reload. If a hang was last reported over ten minutes ago, every GPU answers and no process is stuck, it is a " +
		"warning, which ends after a day.",
	Confirm: "`dmesg | grep -B30 '\\[nvidia'`, and processes in state D in `ps`.",
	Remedies: []health.Remedy{
		{Action: action.RebootNode, Advice: "Drain the node and reboot it: a task that hangs there cannot be killed. If the fault returns, change the driver's version."},
		{Action: action.Investigate, Advice: "The driver is working again. Look for processes in state D, and change the driver's version if the fault returns. " +
			"`gpu_node_exporter clear node` ends the finding."},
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
