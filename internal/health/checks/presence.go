package checks

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
)

var gpuOffBusCheck = &health.Check{
	Name: "gpu_off_bus", Summary: "GPU fell off the bus",
	Category: health.GPULost, Severity: model.Critical, Needs: []health.Need{health.PCIBus},
	Forgettable: true, IsHardwareFault: true, MakesGPUUnusable: true,
	Run:     checkOffBus,
	Meaning: "The GPU's PCI registers read as all ones, or the kernel said that it fell off the bus and it has not answered since.",
	Confirm: "`lspci -s ADDRESS` shows `rev ff` or nothing. `dmesg | gpu_node_exporter logs -` shows what came first.",
	Remedies: []health.Remedy{{Action: action.PowerCycle, Advice: "Drain the node and power it off and on; a warm reboot is often not enough. " +
		"If the fault returns, check the GPU's power and cooling, and contact the vendor."}},
}

var gpuMissingCheck = &health.Check{
	Name: model.CheckGPUMissing, Summary: "GPU missing from the bus",
	Category: health.GPULost, Severity: model.Critical, Needs: []health.Need{health.PCIBus, health.State},
	Forgettable: true, IsHardwareFault: true, PersistsAcrossReboot: true, MakesGPUUnusable: true,
	Run:      checkMissing,
	HiddenBy: []health.Cause{sameDevice.By(gpuOffBusCheck), explainsCount.By(gpuOffBusCheck), health.InAlerts.By(gpuOffBusCheck)},
	Meaning:  "A GPU that was seen before is no longer on the bus, there are fewer than `--expect.gpus`, or a machine with NVSwitches has none.",
	Confirm:  "`lspci -d 10de:` lists too few. The BMC's event log may say why.",
	Remedies: []health.Remedy{{Action: action.PowerCycle, Advice: "Drain the node and power it off and on. If the GPU is still missing, reseat a PCIe card, " +
		"or contact the vendor about an SXM board. If it was removed on purpose, run `gpu_node_exporter forget ADDRESS`."}},
}

func checkOffBus(v *health.View, r *health.Report) {
	for _, address := range v.PCI.Unidentified {
		r.Unknown(model.PCIDeviceAt(address), model.Unreadable)
	}
	logged := fallenOffBus(v)
	for _, g := range v.GPUs {
		switch {
		case g.Bus != nil && g.Bus.Dead:
			f := model.FindingAt(g.Address, "its PCI registers read as all ones")
			if i := slices.IndexFunc(logged, func(entry model.LoggedFault) bool { return entry.Address == g.Address }); i >= 0 {
				f.Start = logged[i].Active.At
			}
			r.Add(f)
		case g.Answering():
		case g.Bus != nil && g.Bus.Failure != nil:
			r.Unknown(g.Device(), model.Unreadable)
		case v.Events == nil:
			r.Skip(g.Device())
		}
	}
	for _, entry := range logged {
		r.Add(loggedFinding(entry.Address, entry))
	}
	for _, f := range r.Earlier() {
		if v.Events == nil && v.GPUAt(f.PCIAddress) == nil {
			r.Skip(f.Device)
		}
	}
}

// fallenOffBus returns what the kernel said of the GPUs that have not answered since.
func fallenOffBus(v *health.View) []model.LoggedFault {
	return slices.DeleteFunc(v.ActiveFaults(kernlog.FallenOffBus), func(entry model.LoggedFault) bool {
		g := v.GPUAt(entry.Address)
		return !v.NotAnsweredSince(entry) || g != nil && g.PassedThrough()
	})
}

func checkMissing(v *health.View, r *health.Report) {
	if v.PCI.Unlistable() {
		return
	}
	if v.Options.ExpectGPUs == 0 && v.UnrecognizedGPUs() > v.PresentGPUs {
		r.AllUnknown(unrecognizedReason(v))
	}
	switch shortfall := v.ExpectedGPUs() - v.PresentGPUs; {
	// In a virtual machine, NVSwitches alone may be there to serve the GPUs of other guests.
	case v.ExpectedGPUs() == 0 && len(v.PCI.NVSwitches) > 0 && len(v.PCI.Unidentified) == 0 && !v.Virtual():
		r.Fault("", "the node has NVSwitches, but no GPU is on the bus")
	case shortfall <= 0:
	case len(v.PCI.Unidentified) >= shortfall:
		r.AllUnknown(model.Unreadable)
	// Without a bus to look at, only NVML can count.
	case len(v.PCI.Listed) == 0 && len(v.GoneGPUs) == 0 && v.GPU != nil && v.GPU.State == model.NVMLStarting:
		r.AllUnknown(model.Starting)
	default:
		named := missingByName(v)
		for _, address := range slices.Sorted(maps.Keys(named)) {
			r.Fault(address, strings.TrimSpace(named[address]+" was on the bus before and is not now"))
		}
		if len(named) < shortfall {
			r.Fault("", fmt.Sprintf("%d of %d GPUs are on the bus", v.PresentGPUs, v.ExpectedGPUs()))
		}
	}
}

// missingByName returns the UUID of each GPU that is surely gone, by its last address.
func missingByName(v *health.View) map[string]string {
	named := map[string]string{}
	if v.UnidentifiedGPUs == 0 {
		for _, known := range v.GoneGPUs {
			named[known.Address] = known.UUID
		}
	}
	return named
}

// unrecognizedReason says what keeps us from telling whose the stored inventory is.
func unrecognizedReason(v *health.View) model.Reason {
	for _, g := range v.ManagedGPUs() {
		if g.UUID() == "" && !g.Answering() {
			return v.UnavailableReason(g)
		}
	}
	if v.NeedsMachineID() {
		return model.NoPrivilege
	}
	return model.Unreadable
}
