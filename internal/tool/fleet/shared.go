package fleet

import (
	"slices"
	"time"

	"gpu_node_exporter/internal/model"
)

// One fault on so many nodes within this time has a cause that they share, such as a switch or a power feed.
const (
	leastSharingNodes = 3
	sameMoment        = time.Minute
)

// SharedEvent is the incidents that began together on many nodes.
type SharedEvent struct {
	ID        int       `json:"id"`
	Start     time.Time `json:"start"`
	Kind      string    `json:"kind"`
	Targets   []string  `json:"targets"`
	Incidents int       `json:"incidents"`
}

// familyOf knows that a switch which restarts is a lost link on one node, and a port that is down on another.
func familyOf(i Incident) string {
	if i.Check == model.LinkLost {
		return model.CheckPortDown
	}
	return i.kind
}

func (h *History) findSharedEvents() {
	families := map[string][]*Incident{}
	for at, i := range h.Incidents {
		if i.Cause == 0 && !i.Planned && !model.IsRepairCheck(i.Check) {
			families[familyOf(i)] = append(families[familyOf(i)], &h.Incidents[at])
		}
	}
	var events [][]*Incident
	for _, family := range byCount(families) {
		for incidents := families[family]; len(incidents) > 0; {
			count, _ := slices.BinarySearchFunc(incidents, incidents[0].Start.Add(sameMoment), func(i *Incident, end time.Time) int { return i.Start.Compare(end) })
			if hasEnoughNodes(incidents[:count]) {
				events, incidents = append(events, incidents[:count]), incidents[count:]
			} else {
				incidents = incidents[1:]
			}
		}
	}
	slices.SortStableFunc(events, func(a, b []*Incident) int { return a[0].Start.Compare(b[0].Start) })
	h.SharedEvents = []SharedEvent{}
	for at, incidents := range events {
		event := SharedEvent{ID: at + 1, Start: incidents[0].Start, Kind: incidents[0].kind, Incidents: len(incidents)}
		for _, i := range incidents {
			i.Event, i.kind, event.Targets = event.ID, event.Kind, append(event.Targets, i.Target)
		}
		event.Targets = model.Union(event.Targets)
		h.SharedEvents = append(h.SharedEvents, event)
	}
}

func hasEnoughNodes(incidents []*Incident) bool {
	targets := map[string]bool{}
	for _, i := range incidents {
		if targets[i.Target] = true; len(targets) == leastSharingNodes {
			return true
		}
	}
	return false
}
