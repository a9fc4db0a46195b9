package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
)

func judgeRepeats(v *view, r *report) {
	history := v.historyFor(r)
	if len(history.Incidents) == 0 {
		return
	}
	for _, t := range v.offenderCandidates() {
		series := v.series(history, t)
		if len(series) == 0 {
			continue
		}
		f := model.Finding{Evidence: describeSeries(series)}
		if last := series[len(series)-1].Start; last.After(v.Time) && near(last, v.Time) { // the kernel logged it during this reading
			f.Start = last
		}
		switch {
		case t.IsNode():
			f.Action = action.FixDriver
		case t.Port != "":
			f.Action = action.CheckCable
			if !v.carriesJobs(t) {
				f.Severity = model.Warning
			}
		}
		v.reportPast(r, t, series[0].Part.UUID, f)
	}
}

func judgeSecondIncidents(v *view, r *report) {
	history := v.historyFor(r)
	if len(history.Incidents) < 2 {
		return
	}
	within := v.options.Repeats.orDefault().Within
	for _, t := range v.testedParts() {
		recent := slices.DeleteFunc(v.countedAgainst(history, t, isOwnHardwareFault), func(i model.Incident) bool { return v.Time.Sub(i.Start) > within })
		if len(recent) >= 2 && v.series(history, t) == nil {
			v.reportPast(r, t, recent[0].Part.UUID, model.Finding{Evidence: describeSeries(recent)})
		}
	}
}

func isOwnHardwareFault(i model.Incident) bool { return i.Hardware && !i.Shared }

// carriesJobs is false for a port that is there for storage or management.
func (v *view) carriesJobs(t model.Target) bool {
	ports := v.memory.Inventory.Ports
	at := slices.IndexFunc(ports, func(k KnownPort) bool {
		return k.Address == t.Part.Address && k.Number == t.Port && (k.Address != "" || slices.Contains(t.Part.RDMANames, k.Device))
	})
	return at >= 0 && (ports[at].InfiniBand || !slices.ContainsFunc(ports, func(k KnownPort) bool { return k.InfiniBand }))
}

// testedParts are the GPUs and the ports. A missing GPU whose address another has taken is none.
func (v *view) testedParts() []model.Target {
	return slices.DeleteFunc(v.memory.Inventory.Targets(), func(t model.Target) bool {
		if t.Part.Kind == model.KindGPU {
			return v.partOf(model.Finding{PCIAddress: t.Part.Address}).UUID != t.Part.UUID
		}
		return t.Port == "" || v.unusedPort(t)
	})
}

// offenderCandidates adds what can only relapse: the NICs, the NVSwitches and the node as a whole.
func (v *view) offenderCandidates() []model.Target {
	targets := v.testedParts()
	for _, p := range v.memory.Inventory.Parts {
		if p.Kind == model.KindNIC {
			targets = append(targets, model.Target{Part: p})
		}
	}
	for _, address := range v.PCI.NVSwitches {
		targets = append(targets, model.Target{Part: model.Part{Address: address}})
	}
	return append(targets, model.Target{})
}

func (v *view) unusedPort(t model.Target) bool {
	return slices.ContainsFunc(v.memory.Inventory.UnusedPorts, KnownPort{Address: t.Part.Address, Number: t.Port}.same)
}

// series returns the first incidents that made a part a repeat offender, or none.
func (v *view) series(history model.History, t model.Target) []model.Incident {
	repeats := v.options.Repeats.orDefault()
	if t.Part.Kind == model.KindGPU || t.Port != "" {
		if series := firstSeries(v.countedAgainst(history, t, isOwnHardwareFault), repeats.Count, repeats.Within); series != nil {
			return series
		}
	}
	// By then two remedies have had their tries.
	return firstSeries(v.countedAgainst(history, t, isRelapse), 2*v.triesOfARemedy()+1, repeats.Within)
}

// countedAgainst returns a target's incidents of some sort, oldest first, and of those with one cause only one.
func (v *view) countedAgainst(history model.History, t model.Target, counts func(model.Incident) bool) (counted []model.Incident) {
	for _, i := range history.Incidents {
		sameCause := func(other model.Incident) bool { return cmp.Or(other.Cause, other.ID) == cmp.Or(i.Cause, i.ID) }
		if i.Cleared.IsZero() && t.Has(i) && counts(i) && !v.excused(i) && !slices.ContainsFunc(counted, sameCause) {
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

// excused reports whether an incident is of a kind that the site has since waived, or followed from one that was shared.
func (v *view) excused(i model.Incident) bool {
	check := checkOf(i.Check)
	return v.waived(check, i.Device, i.Part) || v.options.Checks[check] == model.Advice ||
		i.Cause != 0 && slices.ContainsFunc(v.memory.History.Incidents, func(cause model.Incident) bool { return cause.ID == i.Cause && cause.Shared })
}

func describeSeries(series []model.Incident) string {
	var each []string
	for _, i := range series {
		each = append(each, i.Summary+" at "+i.Start.UTC().Format(time.RFC3339))
	}
	sort := "of hardware"
	if !series[0].Hardware {
		sort = "that came back after a reset or a reboot"
	}
	return fmt.Sprintf("it has had %d incidents %s: %s", len(series), sort, strings.Join(each, "; "))
}
