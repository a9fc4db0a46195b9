package state

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"gpu_node_exporter/internal/model"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/source/events"
)

// Whatever parses must also be safe to judge by, and to save again.
func FuzzStateFile(f *testing.F) {
	sample, err := os.ReadFile("../../../fixtures/state/version-1.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sample)
	f.Fuzz(func(t *testing.T, content []byte) {
		state, err := parse(content)
		if err != nil {
			return
		}
		snapshot := &model.Snapshot{
			Time: time.Now(), Host: &model.HostReading{}, PCI: &model.PCIReading{}, RDMA: &model.RDMAReading{},
			Events: &model.EventsReading{EventCounts: events.NewLedger(state.Boot.Events, nil).Counts()},
		}
		_, memory := health.Evaluate(snapshot, health.Restore(state.Inventory, state.Boot.Health), health.Options{})
		state.Inventory, state.Boot.Health = memory.Inventory, memory.Boot
		saved, err := json.Marshal(state)
		if _, again := parse(saved); err != nil || again != nil {
			t.Error(err, again)
		}
	})
}
