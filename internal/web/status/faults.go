package status

import (
	"slices"
	"time"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/source/events"
	"gpu_node_exporter/internal/sys/text"
)

const maxFaultRows = 20

// faults has a row for each fault of each device, so that a flood of one hides no other.
func (v view) faults() markup {
	const id, heading = "faults", "Recent faults"
	if v.Events == nil {
		return section(id, heading, note("No collector reads them."))
	}
	entries := slices.SortedStableFunc(slices.Values(v.Events.Entries), func(a, b events.Entry) int { return b.Last.Compare(a.Last) })
	var rows []markup
	for _, entry := range entries[:min(len(entries), maxFaultRows)] {
		rows = append(rows, v.faultRow(entry))
	}
	var content markup
	switch {
	case len(rows) > 0:
		content = table(rows, "Last seen", "Device", "Fault", "Times this boot", "Action")
	case v.Events.LogErr == nil:
		content = note("None in the kernel log.")
	}
	if more := len(entries) - len(rows); more > 0 {
		content += note("And ", plain(text.Count(more, "older fault")), ".")
	}
	return section(id, heading, content, problem("The kernel log is not being read", v.Events.LogErr))
}

func (v view) faultRow(entry events.Entry) markup {
	when, device := absent, absent
	if !entry.Last.IsZero() {
		when = clock(entry.Last) + " " + element("small", ago(v.Time.Sub(entry.Last)))
	}
	if entry.Address != "" {
		device = v.deviceName(entry.Address)
	}
	todo := v.actionFor(entry)
	return element("tr", each("td",
		when, device, plain(entry.Name()), plainf("%d", entry.Count), element("code"+attribute("title", todo.Sentence()), plain(todo))))
}

// actionFor prefers what a line said of itself to the catalogue.
func (v view) actionFor(entry events.Entry) action.Action {
	if entry.Standing != nil {
		return entry.Standing.Action
	}
	for _, occurrence := range slices.Backward(v.Events.Recent) {
		if occurrence.Key == entry.Key {
			return occurrence.Action
		}
	}
	return kernlog.Event{Key: entry.Key}.Action()
}

func ago(age time.Duration) markup {
	const day = 24 * time.Hour
	switch {
	case age < time.Minute:
		return "just now"
	case age < 2*time.Hour:
		return plainf("%d min ago", age/time.Minute)
	case age < 2*day:
		return plainf("%d h ago", age/time.Hour)
	default:
		return plainf("%d days ago", age/day)
	}
}
