package history

import (
	"fmt"
	"testing"
	"time"

	"gpu_node_exporter/internal/model"
)

func historyOf(checks ...string) (h model.History) {
	for _, check := range checks {
		h.LastID++
		appendIncident(&h, model.Incident{ID: h.LastID, Check: check, Severity: model.Critical, Start: time.Unix(int64(check[0]), 0)})
	}
	return h
}

func TestAMergeKeepsEachIncidentOnce(t *testing.T) {
	ours := historyOf("a", "c", "d")
	ours.Incidents[0].End, ours.Incidents[2].Cause = new(time.Unix(500, 0)), 2
	ours.DiagFailures = []model.DiagFailure{{DiagTest: model.DiagTest{Test: model.TestBurn, Level: 3, Device: model.PCIDeviceAt("g"), PCIAddress: "g"}}}
	merged := Merge(Merge(historyOf("a", "b"), ours), ours)
	var got string
	for _, i := range merged.Incidents {
		got += fmt.Sprintf("%d:%s:%d:%v ", i.ID, i.Check, i.Cause, i.Open())
	}
	if want := "1:a:0:false 2:b:0:true 3:c:0:true 4:d:3:true "; got != want || len(merged.DiagFailures) != 1 || merged.Totals[0].Count != 1 {
		t.Errorf("got %s in %+v", got, merged)
	}
	if err := merged.Validate(); err != nil {
		t.Error(err)
	}
}
