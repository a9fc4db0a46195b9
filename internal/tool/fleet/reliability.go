package fleet

import (
	"maps"
	"slices"
	"time"

	"gpu_node_exporter/internal/health/history"
	"gpu_node_exporter/internal/model"
)

// Reliability goes by critical incidents, each of which takes its whole node out of service.
type Reliability struct {
	// GPUHoursObserved is the time in which the nodes' exporters were running, times their GPUs.
	GPUHoursObserved float64 `json:"gpu_hours_observed"`
	GPUHoursLost     float64 `json:"gpu_hours_lost"`
	// Failures counts how often a node that was observed became critical. A shared event counts once.
	Failures int `json:"failures"`
	// MTBFHours is the mean time between failures of 1,000 GPUs. It is absent if there was none.
	MTBFHours *float64 `json:"mtbf_hours_per_1000_gpus,omitempty"`

	// outages is by target.
	outages map[string][]outage
}

// outage is a time in which a node had a critical incident without a break.
type outage struct {
	start, end time.Time
	gpus       int
	// event is that of its first incident.
	event int
}

// measureReliability returns by target the GPU-hours that were lost.
func (h *History) measureReliability(excerpts map[string]history.Excerpt) map[string]float64 {
	h.outages = map[string][]outage{}
	for _, i := range h.Incidents {
		if i.Severity != model.Critical || i.Planned {
			continue
		}
		own, end := h.outages[i.Target], h.Until
		if !i.Open() {
			end = *i.End
		}
		// The incident that a reboot or a repeat turns into another may start a moment after the first has ended.
		if last := len(own) - 1; last >= 0 && i.Start.Sub(own[last].end) < sameMoment {
			own[last].end = later(own[last].end, end)
		} else {
			h.outages[i.Target] = append(own, outage{i.Start, end, excerpts[i.Target].GPUs, i.Event})
		}
	}
	lost, events := map[string]float64{}, map[int]bool{}
	for _, target := range slices.Sorted(maps.Keys(excerpts)) {
		observed := excerpts[target].Observed
		h.GPUHoursObserved += h.gpuHoursOf(observed)
		for _, o := range h.outages[target] {
			hours := float64(o.gpus) * overlap(o.start, o.end, h.Since, h.Until).Hours()
			lost[target], h.GPUHoursLost = lost[target]+hours, h.GPUHoursLost+hours
			if !o.start.Before(h.Since) && wasObserved(o.start, observed) && (o.event == 0 || !events[o.event]) {
				h.Failures, events[o.event] = h.Failures+1, true
			}
		}
	}
	if h.Failures > 0 {
		h.MTBFHours = new(h.GPUHoursObserved / 1000 / float64(h.Failures))
	}
	return lost
}

// gpuHoursOf counts no time twice, although observations overlap after a step of the clock.
func (h *History) gpuHoursOf(observed []model.Observation) (hours float64) {
	from := h.Since
	for _, o := range slices.SortedFunc(slices.Values(observed), func(a, b model.Observation) int { return a.Start.Compare(b.Start) }) {
		hours += float64(o.GPUs) * overlap(o.Start, o.End, from, h.Until).Hours()
		from = later(from, o.End)
	}
	return hours
}

func wasObserved(t time.Time, observed []model.Observation) bool {
	return slices.ContainsFunc(observed, func(o model.Observation) bool { return o.Start.Sub(t) < sameMoment && t.Sub(o.End) < sameMoment })
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// overlap is how long the time from start to end and that from from to to have in common.
func overlap(start, end, from, to time.Time) time.Duration {
	start = later(start, from)
	return max(0, min(end.Sub(start), to.Sub(start)))
}
