package model

import (
	"encoding/json"
	"testing"
)

func TestFactsThatEarlierReleasesStoredAsTextBecomeFields(t *testing.T) {
	var stored struct {
		Findings []Finding
		History
	}
	if err := json.Unmarshal([]byte(`{
		"findings": [{"evidence": "pid=4242, name=python3, still holds the GPU"}, {"evidence": "Xid 13: pid=7, name=a"}, {"pid": 9, "evidence": "pid=1,"}],
		"incidents": [{"summary": "Xid 119, GSP RPC timeout"}, {"summary": "SXid 12028, egress error"}, {"summary": "RDMA port down"}],
		"diag_failures": [{"reason": "slow; host memory, looped back inside the card"}, {"reason": "slow; GPU memory"}]
	}`), &stored); err != nil {
		t.Fatal(err)
	}
	stored.Migrate()
	for i, want := range []uint32{4242, 0, 9} {
		if stored.Findings[i].Migrate(); stored.Findings[i].PID != want {
			t.Errorf("got %+v", stored.Findings[i])
		}
	}
	for i, want := range []int{119, 12028, 0} {
		if stored.Incidents[i].Code != want {
			t.Errorf("got %+v", stored.Incidents[i])
		}
	}
	if !stored.DiagFailures[0].Loopback || stored.DiagFailures[1].Loopback {
		t.Errorf("got %+v", stored.DiagFailures)
	}
}
