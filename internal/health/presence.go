package health

import (
	"fmt"
	"strings"
	"time"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/source/gpu"
)

func (e *evaluation) judgeOffBus() {
	if e.PCI.Err != nil && len(e.PCI.Listed) == 0 {
		e.cannot(anyDevice, Unreadable, GPUOffBus, GPUDriverMissing, PCIeLinkDegraded, PCIeErrors, ACSRedirect, RDMADriverMissing)
	}
	for _, address := range e.PCI.Unidentified {
		e.cannot(address, Unreadable, GPUOffBus, PCIeLinkDegraded, PCIeErrors)
	}
	for _, g := range e.gpus {
		switch {
		case g.bus != nil && g.bus.Dead:
			e.find(GPUOffBus, g.address, action.RebootNode, "its PCI registers read as all ones")
		case g.answering() && e.Events != nil:
			e.memory.Boot.Answered[g.address] = e.Events.Serial
		case g.answering():
		case g.bus != nil && g.bus.Err != nil:
			e.cannot(g.address, Unreadable, GPUOffBus)
		case e.Events == nil:
			e.cannot(g.address, notLooked, GPUOffBus)
		}
	}
	for _, entry := range e.standing(kernlog.FallenOffBus) {
		if g := e.gpuAt(entry.Address); e.notAnsweredSince(entry) && (g == nil || !g.passedThrough()) {
			e.find(GPUOffBus, entry.Address, action.RebootNode, quote(entry))
		}
	}
	if e.Events == nil {
		for _, f := range e.memory.Boot.Held {
			if f.Check == GPUOffBus && e.gpuAt(f.Device) == nil {
				e.cannot(f.Device, notLooked, GPUOffBus)
			}
		}
	}
}

func (e *evaluation) judgeMissing() {
	if len(e.PCI.Listed) == 0 && e.PCI.Err != nil {
		e.cannot(anyDevice, Unreadable, GPUMissing)
		return
	}
	gone, unnamed := e.learnGPUs()
	present := e.countPresentGPUs()
	e.expectedGPUs = present + max(0, len(gone)-unnamed)
	if e.options.ExpectGPUs > 0 {
		e.expectedGPUs = e.options.ExpectGPUs
	} else if stored := e.memory.Unproven; stored != nil && len(stored.GPUs) > present {
		e.cannot(anyDevice, e.whyUnproven(), GPUMissing)
	}
	shortfall := e.expectedGPUs - present
	if shortfall <= 0 {
		return
	}
	if len(e.PCI.Unidentified) >= shortfall {
		e.cannot(anyDevice, Unreadable, GPUMissing)
		return
	}
	// Without a bus to look at, only NVML can count.
	if len(e.PCI.Listed) == 0 && len(gone) == 0 && e.GPU != nil && e.GPU.State == gpu.Starting {
		e.cannot(anyDevice, Starting, GPUMissing)
		return
	}
	named := map[string]bool{}
	if unnamed == 0 {
		for _, known := range gone {
			named[known.Address] = true
			e.find(GPUMissing, known.Address, action.Reseat, strings.TrimSpace(known.UUID+" was on the bus before and is not now"))
		}
	}
	for _, f := range e.findings {
		if f.Check == GPUOffBus && !e.listed(f.Device) {
			named[f.Device] = true
		}
	}
	if len(named) < shortfall {
		e.find(GPUMissing, "", action.Reseat, fmt.Sprintf("%d of %d GPUs are on the bus", present, e.expectedGPUs))
	}
}

// whyUnproven says what keeps us from telling whose the stored inventory is.
func (e *evaluation) whyUnproven() Reason {
	for _, g := range e.ours() {
		if g.uuid() == "" && e.whySilent(g) != "" {
			return e.whySilent(g)
		}
	}
	return Unreadable
}

func (e *evaluation) judgeUnresponsive() {
	for _, g := range e.ours() {
		reason := e.whySilent(g)
		if reason == "" {
			continue
		}
		if reason != NoAnswer && reason != Starting {
			e.cannot(g.address, reason, GPUUnresponsive)
			continue
		}
		since := e.GPU.SilentSince
		if g.nvml != nil && !g.nvml.SilentSince.IsZero() && (since.IsZero() || g.nvml.SilentSince.Before(since)) {
			since = g.nvml.SilentSince
		}
		switch {
		case g.nvml != nil && g.nvml.Status == gpu.Lost && g.nvml.ResetRequired:
			e.find(GPUUnresponsive, g.address, action.ResetGPU, g.nvml.Err.Error())
		case g.nvml != nil && g.nvml.Status == gpu.Lost:
			e.find(GPUUnresponsive, g.address, action.RebootNode, g.nvml.Err.Error())
		case since.IsZero():
			e.find(GPUUnresponsive, g.address, action.RebootNode, "it is on the bus, but NVML does not list it")
		case e.Time.Sub(since) >= e.options.Patience:
			evidence := fmt.Sprintf("NVML has not answered for %s", max(e.Time.Sub(since), 0).Round(time.Second))
			if e.GPU.Err != nil {
				evidence += ": " + e.GPU.Err.Error()
			}
			e.find(GPUUnresponsive, g.address, action.RebootNode, evidence)
		default:
			e.cannot(g.address, reason, GPUUnresponsive)
		}
	}
}
