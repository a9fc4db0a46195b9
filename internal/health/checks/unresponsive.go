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
	Name: gpuUnresponsive, Category: health.Driver, Severity: model.Critical, Needs: []health.Need{health.NVML},
	CanRecur:         true,
	MakesGPUUnusable: true,
	Summary:          "GPU or its driver does not answer",
	Run:              checkUnresponsive,
	HiddenBy:         []health.Cause{unusableBefore(gpuUnresponsive), wholeDriver.By(gpuDriverHung), health.InAlerts.By(gpuOffBus)},
	Meaning: "The GPU is on the bus, but NVML has lost it, does not list it, or has not answered for 20 s. A late " +
		"answer or a PCIe sample counts as an answer, and a start may take two minutes. If all GPUs are silent, the driver or " +
		"its library hangs or crashes: that is one finding, with no device.",
	Confirm: "`timeout 30 nvidia-smi -i ADDRESS` fails or hangs. Look for Xid 119 or 120.",
	Remedies: []health.Remedy{
		{Action: action.RebootNode, Advice: "Drain the node and reboot it. Do not keep running `nvidia-smi`: each run may hang for good."},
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
		return !owesAnswer(v, g) || silentSince(v, g).IsZero() || g.Lost() || failedOtherwise(v, g)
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

// owesAnswer is false where the silence is our own trouble.
func owesAnswer(v *health.View, g *inventory.GPU) bool {
	reason := v.UnavailableReason(g)
	return (reason == model.NoAnswer || reason == model.Starting) && !v.AwaitsRescan(g)
}

// unresponsive is nil for a silent GPU that may yet be well.
func unresponsive(v *health.View, g *inventory.GPU) *model.Finding {
	switch {
	case !owesAnswer(v, g):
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
