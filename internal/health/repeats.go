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
		if series := v.series(history, t); len(series) > 0 {
			f := model.Finding{Evidence: describeSeries(series)}
			if last := series[len(series)-1].Start; last.After(v.Time) { // the kernel logged it during this reading
				f.Start = last
			}
			if t.Port != "" {
				f.Severity, f.Action = model.Warning, action.CheckCable
			}
			v.reportPast(r, t, series[0].Part.UUID, f)
		}
	}
}

// offenderCandidates are the GPUs and the ports. A missing GPU whose address another has taken is none.
func (v *view) offenderCandidates() []model.Target {
	return slices.DeleteFunc(v.memory.Inventory.Targets(), func(t model.Target) bool {
		if t.Part.Kind == model.KindGPU {
			return v.partOf(model.Finding{PCIAddress: t.Part.Address}).UUID != t.Part.UUID
		}
		return t.Port == "" || v.unusedPort(t)
	})
}

func (v *view) unusedPort(t model.Target) bool {
	return slices.ContainsFunc(v.memory.Inventory.UnusedPorts, KnownPort{Address: t.Part.Address, Number: t.Port}.same)
}

// series returns the first incidents that made a part a repeat offender, or none.
func (v *view) series(history model.History, t model.Target) []model.Incident {
	count, within := cmp.Or(v.options.Repeats.Count, defaultRepeatsCount), cmp.Or(v.options.Repeats.Within, defaultRepeatsWithin)
	var counted []model.Incident
	for _, i := range history.Incidents {
		sameCause := func(other model.Incident) bool { return cmp.Or(other.Cause, other.ID) == cmp.Or(i.Cause, i.ID) }
		if i.Hardware && !i.Shared && i.Cleared.IsZero() && t.Has(i) && !v.excused(i) && !slices.ContainsFunc(counted, sameCause) {
			counted = append(counted, i)
		}
	}
	slices.SortStableFunc(counted, func(a, b model.Incident) int { return a.Start.Compare(b.Start) })
	for last := count - 1; last < len(counted); last++ {
		if series := counted[last+1-count : last+1]; counted[last].Start.Sub(series[0].Start) <= within {
			return series
		}
	}
	return nil
}

// excused reports whether an incident is of a kind that the site has since waived, or followed from one that was shared.
func (v *view) excused(i model.Incident) bool {
	check := i.Check
	if check == model.LinkLost {
		check = rdmaPortDown
	}
	return v.waived(check, i.Device, i.Part) || v.options.Checks[check] == model.Advice ||
		i.Cause != 0 && slices.ContainsFunc(v.memory.History.Incidents, func(cause model.Incident) bool { return cause.ID == i.Cause && cause.Shared })
}

func describeSeries(series []model.Incident) string {
	var each []string
	for _, i := range series {
		each = append(each, i.Summary+" at "+i.Start.UTC().Format(time.RFC3339))
	}
	return fmt.Sprintf("it has had %d incidents of hardware: %s", len(series), strings.Join(each, "; "))
}
