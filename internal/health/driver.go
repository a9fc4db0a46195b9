package health

import (
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
)

const nvidiaDriver = "nvidia"

// silentOnBus returns the GPUs that are on the bus and should answer, but do not.
func (v *view) silentOnBus() []*gpuView {
	return slices.DeleteFunc(v.managedGPUs(), func(g *gpuView) bool { return g.answering() || g.bus == nil })
}

func judgeGPUDriver(v *view, r *report) {
	for _, g := range v.silentOnBus() {
		switch driver := g.bus.Driver; {
		case v.released(): // as for an upgrade, which unloads the driver
			r.skip(g.address)
		case g.bus.Failure != nil:
			r.unknown(g.address, model.Unreadable)
		case driver == "":
			r.fault(g.address, "it is on the bus, and no driver is bound to it")
		case driver != nvidiaDriver:
			r.fault(g.address, "it is bound to "+driver+", not to NVIDIA's driver")
		}
	}
}

func judgeDriverVersion(v *view, r *report) {
	logged := v.activeFaults(kernlog.APIMismatch)
	switch state := v.GPU.State; {
	case state == model.NVMLMismatch:
		r.fault("", model.OrZero(v.GPU.Failure).Text)
	case state == model.NVMLAttached || state == model.NVMLNoDriver || len(v.managedGPUs()) == 0:
		// Then a mismatch in the log came from some container's own library.
	case state == model.NVMLNoLibrary && len(logged) > 0:
		r.loggedFault("", logged[0])
	default:
		r.unknown("", state.Reason())
	}
}

// failedStart blames the log's faults only for a GPU that never came up: the driver survives some.
func failedStart(kinds ...kernlog.Kind) func(*view, *report) {
	return func(v *view, r *report) {
		for _, g := range v.silentOnBus() {
			if reason := v.whySilent(g); v.Events == nil || reason == skipped || reason == model.Starting || reason == model.Released {
				r.skip(g.address)
				continue
			}
			for _, entry := range v.startFaults(g, kinds...) {
				// The driver can do without its firmware, so that alone is not blamed where NVML cannot tell.
				if entry.Kind != kernlog.FirmwareLoadFailed || v.whySilent(g) == model.NoAnswer ||
					len(v.startFaults(g, kernlog.InitFailed, kernlog.ProbeFailed)) > 0 {
					r.add(model.Finding{Device: g.address, PCIAddress: g.address, Evidence: quote(entry), Start: entry.Active.At, Action: entry.Active.Action})
				}
			}
		}
	}
}

func (v *view) startFaults(g *gpuView, kinds ...kernlog.Kind) (faults []model.LoggedFault) {
	if g.nvml != nil && (g.nvml.Status != model.GPUUnlisted || v.GPU.State != model.NVMLAttached) {
		return nil // it did come up
	}
	for _, kind := range kinds {
		for _, entry := range v.activeFaults(kind) {
			// Old drivers do not say which GPU failed.
			if (entry.Address == g.address || entry.Address == "" && v.whySilent(g) == model.NoAnswer) && v.notAnsweredSince(entry) {
				faults = append(faults, entry)
			}
		}
	}
	return faults
}
