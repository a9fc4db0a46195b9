package status

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
)

// maxRecentIncidents keeps what is polled small. The history's own page has them all.
const maxRecentIncidents = 8

type incidentRow struct {
	model.Incident
	Place place
	State badge
	// Lasted is empty for a fault that had gone by the time it was noticed.
	Lasted, Ago string
	// IsReboot is set for a row of the timeline that is not an incident. It has only a Start, a Summary and a State.
	IsReboot bool
}

func (v view) incidentRow(i model.Incident) incidentRow {
	row := incidentRow{Incident: i, Place: placeOf(i.Check, i.Device, i.Where, i.Part), State: badge{"over", "over"}, Ago: v.Ago(i.Start)}
	row.Summary = titleOf(i.Summary, i.Check)
	switch {
	case i.Open():
		row.State, row.Lasted = badge{string(i.Severity), "open"}, roughly(v.Time.Sub(i.Start))+" so far"
	case !i.Transient || i.End.After(i.Start):
		row.Lasted = roughly(i.End.Sub(i.Start))
	}
	return row
}

// Incidents has those that are open first, and then the newest, with the reboots between them.
func (v view) Incidents() []incidentRow { return v.timeline(math.MaxInt) }

func (v view) RecentIncidents() []incidentRow { return v.timeline(maxRecentIncidents) }

// HasOlder reports whether RecentIncidents leaves something out.
func (v view) HasOlder() bool {
	return len(v.Health.History.Incidents)+len(v.Health.History.Reboots(time.Time{})) > maxRecentIncidents
}

func (v view) timeline(limit int) (rows []incidentRow) {
	for _, i := range v.Health.History.Incidents {
		rows = append(rows, incidentRow{Incident: i})
	}
	for _, b := range v.Health.History.Reboots(time.Time{}) {
		state := badge{"over", "reboot"}
		if b.Unclean != "" {
			state = badge{string(model.Warning), "unclean"}
		}
		rows = append(rows, incidentRow{Incident: model.Incident{Start: b.Time, End: &b.Time, Summary: "Reboot: " + b.Cause()}, State: state, Ago: v.Ago(b.Time), IsReboot: true})
	}
	slices.SortStableFunc(rows, func(a, b incidentRow) int {
		switch {
		case a.Open() == b.Open():
			return cmp.Or(b.Start.Compare(a.Start), cmp.Compare(b.ID, a.ID))
		case a.Open():
			return -1
		default:
			return 1
		}
	})
	rows = rows[:min(limit, len(rows))]
	for at, row := range rows {
		if !row.IsReboot {
			rows[at] = v.incidentRow(row.Incident)
		}
	}
	return rows
}

// Unsaved says why the history will not survive the exporter, if it will not.
func (v view) Unsaved() string {
	switch saved := v.Files.HistorySaved; {
	case v.Health.History.Failure != nil:
		return "The stored history could not be read, so earlier incidents are missing: " + v.Health.History.Failure.Text
	case saved == nil:
		return "Without a state directory, the history ends with the exporter, and keeps no traces."
	case !*saved:
		return "The history is not being saved. The exporter's log says why."
	default:
		return ""
	}
}

type incidentPage struct {
	incidentRow
	ReadAt time.Time
	// Advice is empty once the incident is over.
	Advice string

	// These cover the last minute of a GPU, or of each. Trace is JSON for the plots, and Unread says why there is neither.
	Readings      []savedReading
	Trace, Unread string
}

type savedPlot struct {
	ID    string     `json:"id"`
	Name  string     `json:"name"`
	Flows [2]windows `json:"flows"`
}

type savedReading struct {
	GPU string
	At  time.Time
	gpuLoad
	MemoryTemperature, Replays, Slowdown string
}

func (i incidentPage) Title() string { return fmt.Sprintf("Incident %d: %s", i.ID, i.Summary) }

// incident waits for the disk only so long: the rest of the page needs none.
func (p *page) incident(ctx context.Context, v view, idText string) (incidentPage, bool) {
	id, _ := strconv.ParseUint(idText, 10, 64) // no incident has the id 0
	incident, found := v.Health.History.Incident(id)
	if !found {
		return incidentPage{}, false
	}
	i := incidentPage{incidentRow: v.incidentRow(incident), ReadAt: v.Time}
	if i.Open() {
		i.Advice = checks.All.Advise(model.Finding{Check: i.Check, Action: i.Action, PCIAddress: i.Part.Address})
	}
	if i.Part.Kind != model.KindGPU && !i.Device.IsNode() {
		return i, true
	}
	ctx, cancel := context.WithTimeout(ctx, inflight.ReadTimeout)
	defer cancel()
	minute, err := p.monitor.SavedMinute(ctx, id)
	if err != nil {
		i.Unread = model.ProblemOf(err).Text
	}
	plots := i.addMinute("saved", i.Place.Name, minute)
	for _, address := range slices.Sorted(maps.Keys(minute.GPUs)) {
		plots = append(plots, i.addMinute(address, address, minute.GPUs[address])...) // a GPU's number may be another's by now
	}
	if len(plots) > 0 {
		encoded, _ := json.Marshal(plots) // strings and whole numbers cannot fail
		i.Trace = string(encoded)
	}
	return i, true
}

// addMinute adds the readings, and returns the plot if there is one.
func (i *incidentPage) addMinute(id, name string, minute model.LastMinute) []savedPlot {
	for _, r := range minute.Readings {
		i.Readings = append(i.Readings, savedReading{
			GPU: name, At: r.At, gpuLoad: loadOf(&r.Values), MemoryTemperature: quantity("%.0f °C", r.Values.MemoryCelsius, 1),
			Replays: quantity("%.0f", r.Values.PCIeReplays, 1), Slowdown: strings.Join(r.Values.ThrottledNow, ", "),
		})
	}
	if len(minute.Traffic) == 0 {
		return nil
	}
	return []savedPlot{{id, name, packSaved(minute.Traffic)}}
}
