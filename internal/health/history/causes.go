package history

import (
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
)

// isHardwareFault reports whether a finding counts against its GPU or port.
func (p *Past) isHardwareFault(f model.Finding) bool {
	if f.Check == model.CheckXid {
		return slices.ContainsFunc(p.node.ActiveFaults(kernlog.Xid), func(entry model.LoggedFault) bool {
			return entry.Address == f.Device.Address() && !entry.Active.At.Before(f.Start) && p.isHardwareXid(entry)
		})
	}
	check := p.rules.Traits(checkOf(f.Check))
	// Links go down and up while a node boots.
	return check.IsHardwareFault && f.RackRole != model.RackVictim && f.Action != action.FixConfig && f.Action != action.FixDriver && (!check.ComesUpLate || !p.node.Booting())
}

// checkOf returns the check whose settings apply to an incident.
func checkOf(incidentCheck string) string {
	if incidentCheck == model.LinkLost {
		return model.CheckPortDown
	}
	return incidentCheck
}

// isNewInThisBoot is true for a critical Xid on a GPU that has started, since the reboot did fix the earlier one. Each crash is new too.
func (p *Past) isNewInThisBoot(s model.Subject, severity model.Severity) bool {
	g := p.node.GPUAt(s.Device.Address())
	return s.Check == model.CheckUncleanReboot || s.Check == model.CheckXid && severity == model.Critical && g != nil && g.Answering()
}

// causeOf returns the earlier incident of the same part that explains a new one, or nil.
func (r *Recorder) causeOf(effect model.Incident) *model.Incident {
	for i, cause := range slices.Backward(r.history.Incidents) {
		if cause.Device == effect.Device && !effect.Device.IsNode() && cause.Part.Is(effect.Part) && r.explains(cause, effect) {
			return &r.history.Incidents[i]
		}
	}
	return nil
}

func (r *Recorder) explains(cause, effect model.Incident) bool {
	switch {
	case r.usesHistory(cause.Check) || r.usesHistory(effect.Check):
		return false
	case !cause.SeenIn(effect.BootID):
		// The part has not been seen to work since the earlier boot.
		return r.openUntilNow(cause) && !r.isNewInThisBoot(effect.Subject(), effect.Severity)
	case cause.Transient:
		// Each loss of a link is an incident of its own, whereas Xids come in bursts.
		return near(*cause.End, effect.Start) && effect.Check != model.LinkLost
	default:
		// A warning may last for weeks, and must not absorb everything that happens meanwhile.
		explainsLaterFaults := cause.Severity == model.Critical && !r.persistsAcrossReboot(cause.Check) || cause.Check == effect.Check
		return r.openUntilNow(cause) && (explainsLaterFaults || near(cause.Start, effect.Start) || r.rules.CanHide(cause.Check, effect.Check))
	}
}

// markShared marks the newest incident, and those that came with it, if their cause is outside their parts.
func (r *Recorder) markShared() {
	incidents := r.history.Incidents
	newest := &incidents[len(incidents)-1]
	var peers []*model.Incident
	// What came before the part's last incident had ended belongs with that one.
	var previous model.Incident
	for i := range slices.Backward(incidents[:len(incidents)-1]) {
		other := &incidents[i]
		switch {
		case other.BootID != newest.BootID || !near(other.Start, newest.Start) || r.usesHistory(other.Check) || r.usesHistory(newest.Check):
		case other.Device == newest.Device:
			if previous.ID == 0 && !other.Open() && other.ID != newest.Cause {
				previous = *other
			}
		case r.isGPULoss(*other) && !r.isGPULoss(*newest) && newest.Part.Kind == model.KindGPU && other.Open():
			newest.Shared = true // a lost GPU takes its peers' links down
		case r.isGPULoss(*newest) && !r.isGPULoss(*other) && other.Part.Kind == model.KindGPU:
			other.Shared = other.Shared || r.openUntilNow(*other)
		case r.similar(*other, *newest) && !slices.ContainsFunc(peers, func(p *model.Incident) bool { return p.Device == other.Device }):
			peers = append(peers, other)
		}
	}
	peers = slices.DeleteFunc(peers, func(p *model.Incident) bool { return previous.ID != 0 && !p.Start.After(*previous.End) })
	if len(peers) > 0 && 2*(len(peers)+1) > r.countSameModel(*newest) {
		for _, incident := range append(peers, newest) {
			incident.Shared = true
		}
	}
}

func (p *Past) isGPULoss(i model.Incident) bool {
	return !i.Device.IsNode() && p.rules.Traits(i.Check).IsGPULoss
}

// similar reports whether two parts of the same model had the same fault.
func (p *Past) similar(a, b model.Incident) bool {
	sameFault := a.Check == b.Check && a.Code == b.Code || a.Device.IsPort() && b.Device.IsPort() || p.isGPULoss(a) && p.isGPULoss(b)
	return a.Part.Kind == b.Part.Kind && a.Part.Model == b.Part.Model && sameFault
}

// countSameModel counts the parts, or the ports in use, that have the same model as an incident's.
func (p *Past) countSameModel(incident model.Incident) (count int) {
	for _, t := range p.node.Targets() {
		if t.Part.Kind == incident.Part.Kind && t.Part.Model == incident.Part.Model && (t.Port != "") == incident.Device.IsPort() && !p.isUnusedPort(t) {
			count++
		}
	}
	return count
}
