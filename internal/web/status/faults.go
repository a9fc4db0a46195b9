package status

import (
	"fmt"
	"slices"
	"time"

	"gpu_node_exporter/internal/model"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/sys/text"
)

const maxFaultRows = 20

type faultRow struct {
	model.LoggedFault
	Ago, Device string
	Action      action.Action
}

// FaultRows has one for each fault of each device, so that a flood of one hides no other.
func (v view) FaultRows() (rows []faultRow) {
	entries := slices.SortedStableFunc(slices.Values(v.Events.Entries), func(a, b model.LoggedFault) int { return b.Last.Compare(a.Last) })
	for _, entry := range entries[:min(len(entries), maxFaultRows)] {
		row := faultRow{LoggedFault: entry, Action: v.actionFor(entry)}
		if !entry.Last.IsZero() {
			row.Ago = ago(v.Time.Sub(entry.Last))
		}
		if entry.Address != "" {
			row.Device = v.deviceName(entry.Address)
		}
		rows = append(rows, row)
	}
	return rows
}

func (v view) OlderFaults() string {
	if more := len(v.Events.Entries) - maxFaultRows; more > 0 {
		return text.Count(more, "older fault")
	}
	return ""
}

// actionFor prefers what a line said of itself to the catalogue.
func (v view) actionFor(entry model.LoggedFault) action.Action {
	if entry.Active != nil {
		return entry.Active.Action
	}
	for _, occurrence := range slices.Backward(v.Events.Recent) {
		if occurrence.Key == entry.Key {
			return occurrence.Action
		}
	}
	return kernlog.Event{Key: entry.Key}.Action()
}

func ago(age time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case age < time.Minute:
		return "just now"
	case age < 2*time.Hour:
		return fmt.Sprintf("%d min ago", age/time.Minute)
	case age < 2*day:
		return fmt.Sprintf("%d h ago", age/time.Hour)
	default:
		return fmt.Sprintf("%d days ago", age/day)
	}
}
