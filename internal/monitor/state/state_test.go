package state

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/source/events"
	"gpu_node_exporter/internal/source/host"
	"gpu_node_exporter/internal/source/pci"
	"gpu_node_exporter/internal/source/rdma"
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
		snapshot := &node.Snapshot{
			Time: time.Now(), Host: &host.Reading{}, PCI: &pci.Reading{}, RDMA: &rdma.Reading{},
			Events: &events.Reading{Counts: events.NewLedger(state.Boot.Events, nil).Counts()},
		}
		_, memory := health.Evaluate(snapshot, health.Memory{Inventory: state.Inventory, Boot: state.Boot.Health}, health.Options{WatchesRDMA: rdma.Filter{}.Allows})
		state.Inventory, state.Boot.Health = memory.Inventory, memory.Boot
		saved, err := json.Marshal(state)
		if _, again := parse(saved); err != nil || again != nil {
			t.Error(err, again)
		}
	})
}
