package health

import (
	"slices"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/source/gpu"
)

// startupFaults are the kernel's reasons why a GPU never came up, the deepest first.
var startupFaults = []struct {
	kind  kernlog.Kind
	check Check
}{
	{kernlog.BARUnassigned, GPUBARUnassigned},
	{kernlog.FirmwareLoadFailed, GPUFirmwareMissing},
	{kernlog.InitFailed, GPUInitFailed},
	{kernlog.ProbeFailed, GPUInitFailed},
}

func (e *evaluation) judgeDriver() {
	for _, g := range e.ours() {
		if g.answering() || g.bus == nil || e.released() {
			continue
		}
		e.judgeStartup(g)
		switch driver := g.bus.Driver; {
		case g.bus.Err != nil:
			e.cannot(g.address, Unreadable, GPUDriverMissing)
		case driver == "":
			e.find(GPUDriverMissing, g.address, action.FixDriver, "it is on the bus, and no driver is bound to it")
		case driver != "nvidia":
			e.find(GPUDriverMissing, g.address, action.FixDriver, "it is bound to "+driver+", not to NVIDIA's driver")
		}
	}
	switch {
	case e.GPU == nil:
		e.cannot(anyDevice, notLooked, DriverVersionMismatch)
	case e.GPU.State == gpu.Mismatch:
		e.find(DriverVersionMismatch, "", action.FixDriver, e.GPU.Err.Error())
	case e.GPU.State == gpu.Attached || e.GPU.State == gpu.NoDriver || len(e.ours()) == 0:
		// Then a mismatch in the log came from some container's own library.
	case e.GPU.State == gpu.NoLibrary && len(e.standing(kernlog.APIMismatch)) > 0:
		e.find(DriverVersionMismatch, "", action.FixDriver, quote(e.standing(kernlog.APIMismatch)[0]))
	default:
		e.cannot("", stateReasons[e.GPU.State], DriverVersionMismatch)
	}
}

// judgeStartup blames the log's faults only for a GPU that does not work: the driver survives some.
func (e *evaluation) judgeStartup(g *gpuView) {
	checks := []Check{GPUBARUnassigned, GPUFirmwareMissing, GPUInitFailed}
	if reason := e.whySilent(g); e.Events == nil || reason == notLooked || reason == Starting {
		e.cannot(g.address, notLooked, checks...)
		return
	}
	if g.nvml != nil && (g.nvml.Status != gpu.Unlisted || e.GPU.State != gpu.Attached) {
		return // it did come up
	}
	var found []Finding
	for _, fault := range startupFaults {
		for _, entry := range e.standing(fault.kind) {
			// Old drivers do not say which GPU failed.
			if (entry.Address == g.address || entry.Address == "" && e.whySilent(g) == NoAnswer) && e.notAnsweredSince(entry) {
				found = append(found, Finding{Check: fault.check, Action: entry.Standing.Action, Evidence: quote(entry)})
			}
		}
	}
	onlyFirmware := !slices.ContainsFunc(found, func(f Finding) bool { return f.Check != GPUFirmwareMissing })
	if len(found) > 0 && (!onlyFirmware || e.whySilent(g) == NoAnswer) {
		e.find(found[0].Check, g.address, found[0].Action, found[0].Evidence)
	}
}
