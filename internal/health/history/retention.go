package history

import (
	"slices"

	"gpu_node_exporter/internal/model"
)

// The history's limits. An open incident is kept beyond them, and so is one that proves a repeated fault of one of this node's parts.
// There is no limit on age, because one wrong reading of the clock would then erase the history.
const (
	MaxIncidents = 500
	// MaxIncidentsOfAKind is for one check of one device.
	MaxIncidentsOfAKind = 50
)

// prune drops the oldest incidents of the most common kind, so that a part that flaps pushes out only its own.
func (r *Recorder) prune() {
	h := &r.history
	if h.LastID == r.lastID {
		return
	}
	proof := map[uint64]bool{}
	for _, t := range r.RepeatCandidates() {
		for _, i := range r.Series(t) {
			proof[i.ID] = true
		}
	}
	mustKeep := func(i model.Incident) bool { return i.Open() || proof[i.ID] }
	incidents := slices.Clone(h.Incidents)
	counts := map[model.Subject]int{}
	for _, i := range incidents {
		counts[i.Subject()]++
	}
	for {
		oldest := -1
		for at, i := range incidents {
			if !mustKeep(i) && (oldest < 0 || counts[i.Subject()] > counts[incidents[oldest].Subject()]) {
				oldest = at
			}
		}
		if oldest < 0 || len(incidents) <= MaxIncidents && counts[incidents[oldest].Subject()] <= MaxIncidentsOfAKind {
			break
		}
		counts[incidents[oldest].Subject()]--
		incidents = slices.Delete(incidents, oldest, oldest+1)
	}
	h.Incidents = incidents
	h.Totals = slices.DeleteFunc(h.Totals, func(t model.IncidentTotal) bool { return counts[t.Subject()] == 0 })
}
