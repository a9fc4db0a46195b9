package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"gpu_node_exporter/internal/health/history"
	"gpu_node_exporter/internal/model"
)

// History is the JSON of fleet history.
type History struct {
	Version int `json:"version"`
	// Status is that of the incidents which are still open.
	Status model.Status `json:"status"`
	Since  time.Time    `json:"since"`
	Until  time.Time    `json:"until"`
	// Nodes counts those that answered.
	Nodes int `json:"nodes"`
	Reliability

	ByKind        []Count        `json:"by_kind"`
	ByModel       []Count        `json:"by_model"`
	ByNode        []Count        `json:"by_node"`
	SharedEvents  []SharedEvent  `json:"shared_events"`
	PartsToReturn []PartToReturn `json:"parts_to_return"`
	Repairs       []Repair       `json:"repairs,omitempty"`
	// Incidents were open at some time in the period, and are in the order of their starts. Only those that began in it are counted.
	Incidents []Incident `json:"incidents"`
	// Unreachable gave no history, and Incomplete only a part of theirs.
	Unreachable []Problem `json:"unreachable"`
	Incomplete  []Problem `json:"incomplete,omitempty"`

	names Names
}

type Incident struct {
	Target string `json:"target"`
	model.Incident
	// Event is the id of the SharedEvent that it belongs to, or 0.
	Event int `json:"event,omitempty"`

	// model is that of its part. For the whole node it is that of the GPUs.
	model string
	// kind is that of its event, if it has one.
	kind string
}

type Repair struct {
	Target string `json:"target"`
	model.Attempt
}

// Count is one row of a ranking.
type Count struct {
	Name      string `json:"name"`
	Incidents int    `json:"incidents"`
	Nodes     int    `json:"nodes"`
	// GPUHoursLost is given for a node.
	GPUHoursLost float64 `json:"gpu_hours_lost,omitempty"`
}

// HistoryOf reviews the time from since until now.
func HistoryOf(answers []Answer[history.Excerpt], names Names, since, now time.Time) *History {
	h := &History{Version: version, Status: model.StatusOK, Since: since.UTC(), Until: now.UTC(), Incidents: []Incident{}, Unreachable: []Problem{}, names: names}
	excerpts := map[string]history.Excerpt{}
	for _, a := range answers {
		if a.Err != nil {
			h.Unreachable = append(h.Unreachable, Problem{a.Target, a.Err.Error()})
		} else {
			h.add(a.Target, a.Value)
			excerpts[a.Target] = a.Value
		}
		if a.Err != nil || a.Value.Error != "" {
			h.Status = model.WorstStatus(h.Status, model.StatusUnknown)
		}
	}
	slices.SortStableFunc(h.Incidents, func(a, b Incident) int { return a.Start.Compare(b.Start) })
	slices.SortStableFunc(h.Repairs, func(a, b Repair) int { return a.Start.Compare(b.Start) })
	h.findSharedEvents()
	lost := h.measureReliability(excerpts)
	h.PartsToReturn = partsToReturn(h.Incidents, answers)
	h.ByKind, h.ByModel = h.rank(func(i Incident) string { return i.kind }, nil), h.rank(func(i Incident) string { return cmp.Or(i.model, "other parts") }, nil)
	h.ByNode = h.rank(func(i Incident) string { return i.Target }, lost)
	return h
}

func (h *History) add(target string, x history.Excerpt) {
	h.Nodes++
	if x.Error != "" {
		h.Incomplete = append(h.Incomplete, Problem{target, x.Error})
	} else if x.Pruned {
		h.Incomplete = append(h.Incomplete, Problem{target, "it had more incidents than a node keeps, so some may be missing"})
	}
	for _, a := range x.Repairs {
		h.Repairs = append(h.Repairs, Repair{target, a})
	}
	for _, i := range x.Incidents {
		own := Incident{Target: target, Incident: i, model: i.Part.Model, kind: kindOf(i)}
		if i.Device.IsNode() || i.Part.Kind == model.KindGPU {
			own.model = cmp.Or(own.model, x.GPUModel)
		}
		h.Incidents = append(h.Incidents, own)
		if i.Open() {
			h.Status = model.WorstStatus(h.Status, model.Status(i.Severity))
		}
	}
}

// counts is false for an incident that only follows from others, or from planned work.
func (h *History) counts(i Incident) bool {
	return !i.Start.Before(h.Since) && i.Cause == 0 && i.Check != model.CheckRepeatedFault && !model.IsRepairCheck(i.Check) && !i.Planned
}

func kindOf(i model.Incident) string {
	if i.Code != 0 && (i.Check == model.CheckXid || i.Check == model.CheckSXid) {
		return fmt.Sprint(i.Check, " ", i.Code)
	}
	return i.Check
}

// rank counts a shared event once in each row. The GPU-hours that were lost are by a row's name, and come first in the order.
func (h *History) rank(nameOf func(Incident) string, lost map[string]float64) []Count {
	type member struct {
		name, target string
		event        int
	}
	byName, seen := map[string]Count{}, map[member]bool{}
	for name, hours := range lost {
		byName[name] = Count{Name: name, Nodes: 1, GPUHoursLost: hours}
		seen[member{name: name, target: name}] = true
	}
	for _, i := range h.Incidents {
		if !h.counts(i) {
			continue
		}
		row := byName[nameOf(i)]
		row.Name = nameOf(i)
		event, node := member{name: row.Name, event: i.Event}, member{name: row.Name, target: i.Target}
		if i.Event == 0 || !seen[event] {
			row.Incidents++
		}
		if !seen[node] {
			row.Nodes++
		}
		byName[row.Name], seen[event], seen[node] = row, true, true
	}
	rows := slices.AppendSeq([]Count{}, maps.Values(byName))
	slices.SortFunc(rows, func(a, b Count) int {
		return cmp.Or(cmp.Compare(b.GPUHoursLost, a.GPUHoursLost), b.Incidents-a.Incidents, cmp.Compare(a.Name, b.Name))
	})
	return rows
}
