package health

import (
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
)

// Cause names the checks whose findings explain another's, so that one fault is one finding.
type Cause struct {
	Checks []string
	Scope  *Scope
}

// Scope says which of a cause's findings explain which.
type Scope struct {
	// Text completes "Hidden by CHECK ...".
	Text   string
	covers func(v *view, cause, effect model.Finding) bool
}

func (s *Scope) by(checks ...string) Cause { return Cause{checks, s} }

func (v *view) hide(outcomes []outcome) {
	causes := v.causes(outcomes)
	for i, o := range outcomes {
		outcomes[i].hidden = o.Severity == Ignore || v.hidden(o.Finding, causes)
	}
}

// causes leaves out what the site ignores or has accepted, which must hide nothing.
func (v *view) causes(outcomes []outcome) (findings []model.Finding) {
	for _, o := range outcomes {
		if !v.waives(o.Finding) {
			findings = append(findings, o.Finding)
		}
	}
	return findings
}

// hidden reports whether another finding explains this one. None hides a graver one, and a mere suspicion hides nothing.
func (v *view) hidden(effect model.Finding, findings []model.Finding) bool {
	for _, cause := range Lookup(effect.Check).HiddenBy {
		if slices.ContainsFunc(findings, func(f model.Finding) bool {
			return slices.Contains(cause.Checks, f.Check) && f.Severity.Rank() <= effect.Severity.Rank() &&
				f.Action != action.Investigate && cause.Scope.covers(v, f, effect)
		}) {
			return true
		}
	}
	return false
}

// InAlerts is for a cause anywhere on the node. That is only likely, so both findings are shown, and Alertmanager sends one.
var InAlerts = &Scope{"anywhere on the node, in notifications only", func(*view, model.Finding, model.Finding) bool { return false }}

var sameDevice = &Scope{"on the same device", func(v *view, cause, effect model.Finding) bool {
	everyGPU := cause.Check == gpuUnresponsive && cause.Device == ""
	return effect.Device != "" && cause.Device == effect.Device || everyGPU && v.gpuAt(effect.Device) != nil
}}

var sameCard = &Scope{"on its card", func(_ *view, cause, effect model.Finding) bool {
	return cause.PCIAddress == effect.PCIAddress || effect.Device == ""
}}

// Losing a GPU sets off errors all along its path.
var belowSameRootPort = &Scope{"on a GPU below the same root port, for a bridge", func(v *view, cause, effect model.Finding) bool {
	known := v.knownGPU(cause.Device)
	return known != nil && slices.Contains(v.belowRootPorts()[known.RootPort], effect.Device) && v.PCI.Devices[effect.Device].Kind == ""
}}

// Without a switch between them, a GPU's links end at the other GPUs.
var linkedGPU = &Scope{"on any GPU, where there is no NVSwitch", func(v *view, _, effect model.Finding) bool {
	g := v.gpuAt(effect.Device)
	return g != nil && g.answering() && g.nvml.Values.Fabric == nil
}}

var explainsCount = &Scope{"where that accounts for the count", func(v *view, _, effect model.Finding) bool {
	named := v.missingByName()
	for _, entry := range v.fallenOffBus() {
		if !v.PCI.Lists(entry.Address) {
			named[entry.Address] = ""
		}
	}
	return effect.Device == "" && len(named) >= v.expectedGPUs-v.presentGPUs
}}

// portThatLogged is for a port whose own finding quotes the fault.
func portThatLogged(kind kernlog.Kind) *Scope {
	return &Scope{"on a port of the card, which takes this as its evidence", func(v *view, cause, effect model.Finding) bool {
		return model.PCISlot(cause.PCIAddress) == model.PCISlot(effect.Device) &&
			slices.ContainsFunc(v.standingFaults(kind), func(entry model.LoggedFault) bool { return entry.Address == cause.PCIAddress })
	}}
}
