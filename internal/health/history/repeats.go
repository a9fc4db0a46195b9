package history

import (
	"cmp"
	"slices"
	"time"

	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
)

// GPUsAndPorts returns the parts that can have hardware faults. It leaves out a missing GPU whose address another GPU has taken.
func (p *Past) GPUsAndPorts() []model.Target {
	return slices.DeleteFunc(p.node.Targets(), func(t model.Target) bool {
		if t.Part.Kind == model.KindGPU {
			return p.node.PartOf(model.FindingAt(t.Part.Address, "")).UUID != t.Part.UUID
		}
		return t.Port == "" || p.isUnusedPort(t)
	})
}

// RepeatCandidates also returns what can have only recurring software faults: the NICs, the NVSwitches and the whole node.
func (p *Past) RepeatCandidates() []model.Target {
	targets := p.GPUsAndPorts()
	for _, t := range p.node.Targets() {
		if t.Part.Kind == model.KindNIC && t.Port == "" {
			targets = append(targets, t)
		}
	}
	for _, address := range p.node.PCI.NVSwitches {
		targets = append(targets, model.Target{Part: model.Part{Address: address}})
	}
	return append(targets, model.Target{})
}

func (p *Past) isUnusedPort(t model.Target) bool {
	return p.node.IsUnusedPort(inventory.KnownPort{Address: t.Part.Address, Number: t.Port})
}

// Series returns the first incidents that gave a part a repeated fault, or none.
func (p *Past) Series(t model.Target) []model.Incident {
	if t.Part.Kind == model.KindGPU || t.Port != "" {
		if series := firstSeries(p.countedAgainst(t, isOwnHardwareFault), p.repeats.Count, p.repeats.Within); series != nil {
			return series
		}
	}
	if t.IsNode() {
		if series := firstSeries(p.countedAgainst(t, isCrash), p.repeats.Count, p.repeats.Within); series != nil {
			return series
		}
	}
	// By then two remedies have each been tried often enough.
	return firstSeries(p.countedAgainst(t, isRecurrence), 2*p.attemptsPerRemedy()+1, p.repeats.Within)
}

// RecentHardwareFaults returns the incidents that would count towards a part's next repeated fault.
func (p *Past) RecentHardwareFaults(t model.Target) []model.Incident {
	return slices.DeleteFunc(p.countedAgainst(t, isOwnHardwareFault), func(i model.Incident) bool { return p.node.Time.Sub(i.Start) > p.repeats.Within })
}

func isCrash(i model.Incident) bool { return i.Check == model.CheckUncleanReboot }

func isOwnHardwareFault(i model.Incident) bool { return i.Hardware && !i.Shared }

// countedAgainst returns a target's incidents of some sort, oldest first. Incidents with the same cause count once.
func (p *Past) countedAgainst(t model.Target, counts func(model.Incident) bool) (counted []model.Incident) {
	for _, i := range p.history.Incidents {
		sameCause := func(other model.Incident) bool { return cmp.Or(other.Cause, other.ID) == cmp.Or(i.Cause, i.ID) }
		if i.Cleared.IsZero() && t.Has(i) && counts(i) && !p.isExempt(i) && !slices.ContainsFunc(counted, sameCause) {
			counted = append(counted, i)
		}
	}
	slices.SortStableFunc(counted, func(a, b model.Incident) int { return a.Start.Compare(b.Start) })
	return counted
}

func firstSeries(incidents []model.Incident, count int, within time.Duration) []model.Incident {
	for last := count - 1; last < len(incidents); last++ {
		if series := incidents[last+1-count : last+1]; incidents[last].Start.Sub(series[0].Start) <= within {
			return series
		}
	}
	return nil
}

// isExempt reports whether an incident came of planned work or followed from a shared one, or the site has since waived its check.
func (p *Past) isExempt(i model.Incident) bool {
	check := checkOf(i.Check)
	return i.Planned || p.rules.Waives(model.Subject{Check: check, Device: i.Device}, i.Part) || p.rules.Traits(check).RatedAsAdvice ||
		i.Cause != 0 && slices.ContainsFunc(p.history.Incidents, func(cause model.Incident) bool { return cause.ID == i.Cause && cause.Shared })
}
