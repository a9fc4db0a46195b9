package checks

import (
	"slices"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
)

// A scope says which findings of a cause hide which findings of another check.

var sameDevice = &health.Scope{Text: "on the same device", Covers: func(v *health.View, cause, effect model.Finding) bool {
	everyGPU := cause.Check == model.CheckUnresponsive && cause.Device.IsNode()
	return !effect.Device.IsNode() && cause.Device == effect.Device || everyGPU && v.GPUAt(effect.Device.Address()) != nil
}}

var sameCard = &health.Scope{Text: "on its card", Covers: func(_ *health.View, cause, effect model.Finding) bool {
	return cause.PCIAddress == effect.PCIAddress || effect.Device.IsNode()
}}

// Losing a GPU sets off errors all along its path.
var belowSameRootPort = &health.Scope{Text: "on a GPU below the same root port, for a bridge", Covers: func(v *health.View, cause, effect model.Finding) bool {
	address := effect.Device.Address()
	return slices.Contains(v.PCI.BelowRootPorts()[v.KnownGPUAt(cause.Device.Address()).RootPort], address) && v.PCI.Devices[address].Kind == ""
}}

// Without a switch between them, a GPU's links end at the other GPUs.
var linkedGPU = &health.Scope{Text: "on any GPU, where there is no NVSwitch", Covers: func(v *health.View, _, effect model.Finding) bool {
	g := v.GPUAt(effect.Device.Address())
	return g != nil && g.Answering() && g.NVML.Values.Fabric == nil
}}

var explainsCount = &health.Scope{Text: "where that accounts for the count", Covers: func(v *health.View, _, effect model.Finding) bool {
	named := missingByName(v)
	for _, entry := range fallenOffBus(v) {
		if !v.PCI.Lists(entry.Address) {
			named[entry.Address] = ""
		}
	}
	return effect.Device.IsNode() && len(named) >= v.ExpectedGPUs()-v.PresentGPUs
}}

// portThatLogged is for a port whose own finding quotes the fault.
func portThatLogged(kind kernlog.Kind) *health.Scope {
	return &health.Scope{Text: "on a port of the card, whose finding quotes this fault", Covers: func(v *health.View, cause, effect model.Finding) bool {
		return model.PCISlot(cause.PCIAddress) == model.PCISlot(effect.Device.Address()) &&
			slices.ContainsFunc(v.UnresolvedFaults(kind), func(entry model.LoggedFault) bool { return entry.Address == cause.PCIAddress })
	}}
}

// wholeDriver is for a finding about all GPUs, which a driver that hangs explains.
var wholeDriver = &health.Scope{Text: "where it names no device", Covers: func(_ *health.View, _, effect model.Finding) bool { return effect.Device.IsNode() }}

// anyGPU is for a fault whose line does not say which GPU it is about.
var anyGPU = &health.Scope{Text: "on any GPU", Covers: func(*health.View, model.Finding, model.Finding) bool { return true }}

// wholeNode is for a cause that names no device.
var wholeNode = &health.Scope{Text: "of the node", Covers: anyGPU.Covers}

var sameSlot = &health.Scope{Text: "on any function or port of the card", Covers: func(_ *health.View, cause, effect model.Finding) bool {
	return effect.PCIAddress != "" && model.PCISlot(cause.PCIAddress) == model.PCISlot(effect.PCIAddress)
}}

var anyDrive = &health.Scope{Text: "on any drive", Covers: func(_ *health.View, cause, effect model.Finding) bool {
	return effect.Severity == model.Critical && cause.Severity == model.Critical
}}
