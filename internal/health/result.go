package health

import (
	"cmp"
	"slices"
	"time"

	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
)

// unknown lists the checks that could not run, except where a finding already explains why.
func (e *evaluation) unknown() []model.Unknown {
	findings := e.causes()
	var list []model.Unknown
	for _, u := range e.unchecked {
		entry := model.Unknown{Check: u.check.Name, Reason: u.reason, Minor: e.isMinor(u)}
		if u.reason != Skipped && !slices.Contains(list, entry) && !e.isExplained(u, findings) {
			list = append(list, entry)
		}
	}
	slices.SortFunc(list, func(a, b model.Unknown) int {
		return cmp.Or(e.catalogue.rank(a.Check)-e.catalogue.rank(b.Check), cmp.Compare(a.Reason, b.Reason))
	})
	all := slices.Clone(list)
	return slices.DeleteFunc(list, func(u model.Unknown) bool {
		return u.Minor && slices.Contains(all, model.Unknown{Check: u.Check, Reason: u.Reason})
	})
}

// isExplained reports whether users need not hear that a check could not run, because of a finding or the site's configuration.
func (e *evaluation) isExplained(u uncheckedDevice, findings []model.Finding) bool {
	f := model.Finding{Check: u.check.Name, Severity: e.severityOf(u.check), Device: u.device}
	// An unresponsive driver is one finding for all GPUs.
	if f.Check == model.CheckUnresponsive && slices.ContainsFunc(findings, model.Finding{Check: f.Check}.SameSubject) {
		return true
	}
	if u.extent != oneDevice {
		f.Device = model.Device{Kind: model.KindPCIDevice} // which only a cause for any device covers
		return e.waivesOnAllDevices(f.Check) || e.isHidden(f, findings)
	}
	return e.Waives(f.Subject(), model.Part{Address: u.device.String()}) ||
		slices.ContainsFunc(findings, f.SameSubject) || e.isHidden(f, findings)
}

// isMinor lets a node pass without the privilege for a check, but only if that check could not have taken it out of service.
func (e *evaluation) isMinor(u uncheckedDevice) bool {
	severity := e.severityOf(u.check)
	return u.inPod || severity == model.Advice || severity == model.Warning && u.reason == model.NoPrivilege
}

func (e *evaluation) up() map[string]bool {
	up := map[string]bool{}
	for _, g := range e.ManagedGPUs() {
		if g.Answering() || e.UnavailableReason(g) == model.NoAnswer && !e.isSlow(g) {
			up[g.Address] = g.Answering()
		}
	}
	for _, f := range e.outcomes {
		address := f.Device.Address()
		g := e.GPUAt(address)
		if address != "" && e.catalogue.Lookup(f.Check).MakesGPUUnusable && !e.Released() && (g == nil || !g.PassedThrough()) {
			// Another GPU may answer at the address of one that is missing.
			up[address] = f.Check == model.CheckGPUMissing && up[address]
		}
	}
	return up
}

// isSlow is true for a GPU that missed this reading, but is not known to be down.
func (e *evaluation) isSlow(g *inventory.GPU) bool {
	if g.NVML != nil && g.NVML.Status != model.GPUUnlisted {
		return g.NVML.Slow
	}
	return e.GPU.Slow
}

func transitions(before, now []model.Finding, at time.Time) (list []model.Transition) {
	for _, f := range before {
		if !slices.ContainsFunc(now, f.SameSubject) {
			list = append(list, model.Transition{Change: model.Ended, Time: at, Finding: f})
		}
	}
	for _, f := range now {
		switch i := slices.IndexFunc(before, f.SameSubject); {
		case i < 0:
			list = append(list, model.Transition{Change: model.Started, Time: at, Finding: f})
		case before[i].Severity != f.Severity || before[i].Action != f.Action:
			list = append(list, model.Transition{Change: model.Changed, Time: at, Finding: f})
		}
	}
	return list
}

// status ranks a known fault above a check that could not run.
func status(r *model.Result) model.Status {
	has := func(severity model.Severity) bool {
		return slices.ContainsFunc(r.Findings, func(f model.Finding) bool { return f.Severity == severity })
	}
	switch {
	case has(model.Critical):
		return model.StatusCritical
	case has(model.Warning):
		return model.StatusWarning
	case slices.ContainsFunc(r.Unknown, func(u model.Unknown) bool { return !u.Minor }):
		return model.StatusUnknown
	default:
		return model.StatusOK
	}
}
