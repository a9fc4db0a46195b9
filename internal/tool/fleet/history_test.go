package fleet

import (
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gpu_node_exporter/internal/health/history"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/test/harness"
)

// incident is a critical fault of a GPU, between two times in hours ago. An end of zero leaves it open.
func incident(check, serial string, start, end float64, changes ...func(*model.Incident)) model.Incident {
	i := model.Incident{
		Check: check, Severity: model.Critical, Device: model.PCIDeviceAt("g"), Serial: serial, Start: ago(start), Hardware: true,
		Part: model.Part{Kind: model.KindGPU, Address: "g", Serial: serial, Model: "H100"},
	}
	if end > 0 {
		i.End = new(ago(end))
	}
	for _, change := range changes {
		change(&i)
	}
	return i
}

func excerpt(target string, observedHours float64, incidents ...model.Incident) Answer[history.Excerpt] {
	return Answer[history.Excerpt]{Target: target, Value: history.Excerpt{
		GPUs: 8, GPUModel: "H100", Incidents: incidents, Observed: []model.Observation{{Start: ago(observedHours), End: now, GPUs: 8}},
	}}
}

func week(answers ...Answer[history.Excerpt]) *History { return HistoryOf(answers, nil, ago(168), now) }

func warning(i *model.Incident) { i.Severity = model.Warning }

func TestReliability(t *testing.T) {
	for name, c := range map[string]struct {
		node           Answer[history.Excerpt]
		observed, lost float64
		failures       int
	}{
		"a healthy node":               {excerpt("a", 500), 1344, 0, 0},
		"one that is new":              {excerpt("a", 10, incident("xid", "1", 5, 3)), 80, 16, 1},
		"incidents that overlap":       {excerpt("a", 500, incident("xid", "1", 9, 5), incident("gpu_missing", "2", 6, 0)), 1344, 72, 1},
		"two failures":                 {excerpt("a", 500, incident("xid", "1", 9, 8), incident("xid", "1", 6, 5)), 1344, 16, 2},
		"a warning":                    {excerpt("a", 500, incident("xid", "1", 9, 0, warning)), 1344, 0, 0},
		"a failure of the week before": {excerpt("a", 500, incident("xid", "1", 200, 166)), 1344, 16, 0},
		"one before it was observed":   {excerpt("a", 10, incident("xid", "1", 50, 49)), 80, 8, 0},
	} {
		if h := week(c.node); h.GPUHoursObserved != c.observed || h.GPUHoursLost != c.lost || h.Failures != c.failures || (h.MTBFHours == nil) != (c.failures == 0) {
			t.Errorf("%s: %+v", name, h.Reliability)
		}
	}
	stepped := excerpt("a", 100, incident("xid", "1", 9, 8))
	stepped.Value.Observed = append(stepped.Value.Observed, model.Observation{Start: ago(125), End: ago(50), GPUs: 8})
	if h := week(stepped); model.OrZero(h.MTBFHours) != 1 {
		t.Errorf("1,000 GPU-hours with one failure give %+v", h.Reliability)
	}
}

func busyWeek() *History {
	port := func(check string) func(*model.Incident) {
		return func(i *model.Incident) {
			i.Check, i.Device, i.Part.Kind, i.Part.Model = check, model.PortOf("mlx5_0", "1"), model.KindNIC, "ConnectX-7"
		}
	}
	vendor := func(i *model.Incident) { i.Action, i.Summary = action.ContactVendor, "no spare rows left" }
	moved := excerpt("gpu06", 500)
	moved.Value.EarlierFailures = []model.Part{{Kind: model.KindGPU, Serial: "moved"}, {Kind: model.KindGPU, Serial: "0"}}
	return week(
		excerpt("gpu01", 500, incident("", "n1", 50, 49, port(model.CheckPortDown)), incident("xid", "moved", 20, 18, func(i *model.Incident) { i.Code = 48 })),
		excerpt("gpu02", 500, incident("", "n2", 49.995, 49, port(model.CheckPortDown)), incident("gpu_row_remap_failed", "worn", 10, 0, vendor)),
		excerpt("gpu03", 500, incident("", "n3", 49.99, 49.99, port(model.LinkLost), warning), incident("gpu_off_bus", "0", 30, 29)),
		excerpt("gpu04", 24, incident("gpu_off_bus", "once", 9, 8), incident("gpu_missing", "once", 8, 7, func(i *model.Incident) { i.Cause = 1 })),
		excerpt("gpu05", 500, incident("gpu_row_remap_failed", "mended", 90, 80, vendor, func(i *model.Incident) { i.Cleared = ago(80) })),
		moved, Answer[history.Excerpt]{Target: "gpu07", Err: errors.New("too old")},
	)
}

func TestHistoryGolden(t *testing.T) {
	harness.Golden(t, "fixtures/golden/fleet-history.txt", written(t, busyWeek().WriteText))
}

func TestASharedEventIsOneIncidentAndOnlyProvenPartsAreReturned(t *testing.T) {
	h := busyWeek()
	if len(h.SharedEvents) != 1 || !slices.Equal(h.SharedEvents[0].Targets, []string{"gpu01", "gpu02", "gpu03"}) || h.total() != 6 || h.Failures != 6 || len(h.Incidents) != 9 {
		t.Errorf("got %d incidents, %d failures and %+v", h.total(), h.Failures, h.SharedEvents)
	}
	var parts []string
	for _, p := range h.PartsToReturn {
		parts = append(parts, fmt.Sprint(p.Serial, p.Targets))
	}
	if !slices.Equal(parts, []string{"moved[gpu01 gpu06]", "worn[gpu02]"}) {
		t.Errorf("got %q", parts)
	}
}

func TestTextFromANodeStaysText(t *testing.T) {
	for _, hostile := range []string{"=1+1", "+1", "-1", "@SUM(A1)", " =1", "a;=1", `a;"=1`, "<script>alert(1)</script>"} {
		h := week(excerpt(hostile, 9, incident("xid", hostile, 5, 0, func(i *model.Incident) {
			i.Evidence, i.Summary, i.Jobs, i.Action = hostile, hostile, []string{hostile}, action.ContactVendor
		})))
		rows := harness.Must(csv.NewReader(strings.NewReader(written(t, h.WriteCSV))).ReadAll())(t)
		for _, cell := range strings.Split(strings.Join(rows[1], ";"), ";") {
			if cell = strings.TrimLeft(cell, ` "`); strings.IndexAny(cell, "=+-@") == 0 {
				t.Errorf("%q gives the cell %q", hostile, cell)
			}
		}
		if page := written(t, h.WriteHTML); strings.Contains(page, "<script") {
			t.Errorf("%q gives a script", hostile)
		}
	}
}
