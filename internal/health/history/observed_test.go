package history

import (
	"fmt"
	"testing"
	"time"

	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
)

var start = time.Date(2027, time.March, 1, 0, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return start.Add(time.Duration(n) * time.Minute) }

func TestOnlyTheTimeOfReadingsIsObserved(t *testing.T) {
	var h model.History
	read := func(from, to, gpus int, state model.NVMLState) {
		for at := from; at <= to; at++ {
			events := &model.EventsReading{LogFailure: &model.Problem{}}
			r := NewRecorder(h, &inventory.Node{Snapshot: &model.Snapshot{Time: minute(at), PCI: &model.PCIReading{}, GPU: &model.GPUReading{State: state}, Events: events}}, nil, Repeats{})
			r.Observe(gpus)
			h = r.History()
		}
	}
	read(0, 30, 8, model.NVMLAttached)
	read(31, 60, 8, model.NVMLNoLibrary)
	read(61, 65, 8, model.NVMLAttached)
	read(66, 76, 7, model.NVMLAttached)
	read(500, 513, 7, model.NVMLAttached)
	var got string
	for _, o := range ExcerptOf(&model.Evaluation{Snapshot: &model.Snapshot{Time: minute(513)}, Health: &model.Result{History: h}}, start).Observed {
		got += fmt.Sprintf("%v-%v:%d ", o.Start.Sub(start).Minutes(), o.End.Sub(start).Minutes(), o.GPUs)
	}
	if got != "0-30:8 61-66:8 66-76:7 500-513:7 " {
		t.Error(got)
	}
}

func TestAnExcerptSaysWhatItLeavesOut(t *testing.T) {
	old := model.Incident{Check: "xid", Start: minute(1), End: new(minute(2)), Hardware: true, Part: model.Part{Address: "a", Serial: "1"}}
	recent := model.Incident{Check: model.LinkLost, Start: minute(20), End: new(minute(20))}
	for count, wantPruned := range map[uint64]bool{1: false, 2: true} {
		h := model.History{Incidents: []model.Incident{old, recent}, Totals: []model.IncidentTotal{{Check: "xid", Count: 9}, {Check: model.LinkLost, Count: count}}}
		x := ExcerptOf(&model.Evaluation{Snapshot: &model.Snapshot{}, Health: &model.Result{History: h}}, minute(10))
		if len(x.Incidents) != 1 || len(x.EarlierFailures) != 1 || x.Pruned != wantPruned {
			t.Errorf("got %+v", x)
		}
	}
}
