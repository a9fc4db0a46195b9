package history

import (
	"cmp"
	"slices"

	"gpu_node_exporter/internal/model"
)

// Merge returns h with the incidents that only other has. It is for a history that has replaced another, as a backup does.
func Merge(h, other model.History) model.History {
	h.Incidents, h.Totals = slices.Clone(h.Incidents), slices.Clone(h.Totals)
	ids := map[uint64]uint64{}
	for _, incident := range other.Incidents {
		incident.Cause = ids[incident.Cause]
		same := func(i model.Incident) bool {
			return i.Subject() == incident.Subject() && i.BootID == incident.BootID && i.Start.Equal(incident.Start)
		}
		if at := slices.IndexFunc(h.Incidents, same); at >= 0 {
			ids[incident.ID], incident.ID = h.Incidents[at].ID, h.Incidents[at].ID
			incident.Cleared = cmp.Or(incident.Cleared, h.Incidents[at].Cleared)
			h.Incidents[at] = incident
			continue
		}
		h.LastID = max(h.LastID+1, incident.ID)
		ids[incident.ID], incident.ID = h.LastID, h.LastID
		appendIncident(&h, incident)
	}
	for _, failure := range other.DiagFailures {
		if !slices.ContainsFunc(h.DiagFailures, func(f model.DiagFailure) bool { return failure.Repeats(f.DiagTest) }) {
			h.DiagFailures = append(slices.Clip(h.DiagFailures), failure)
		}
	}
	h.LastDiag, h.Requests = cmp.Or(other.LastDiag, h.LastDiag), slices.Concat(h.Requests, other.Requests)
	h.SettledRepair = max(h.SettledRepair, other.SettledRepair)
	h.Boots = slices.Concat(slices.DeleteFunc(slices.Clone(h.Boots), func(b model.BootRecord) bool {
		return slices.ContainsFunc(other.Boots, func(own model.BootRecord) bool { return own.ID == b.ID })
	}), other.Boots)
	h.Observed = slices.Concat(slices.DeleteFunc(slices.Clone(h.Observed), func(o model.Observation) bool { return slices.Contains(other.Observed, o) }), other.Observed)
	h.Observed = h.Observed[max(0, len(h.Observed)-maxObservations):]
	if other.Seen.BootID != "" {
		h.Seen = other.Seen
	}
	return h
}
