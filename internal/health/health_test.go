package health

import (
	"os"
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/source/events"
	"gpu_node_exporter/internal/source/gpu"
	"gpu_node_exporter/internal/source/host"
	"gpu_node_exporter/internal/source/pci"
	"gpu_node_exporter/internal/source/rdma"
)

const gpuAddress, nicAddress = "0000:01:00.0", "0000:02:00.0"

var start = time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)

func smallNode(at time.Duration) *node.Snapshot {
	return &node.Snapshot{
		Time: start.Add(at), Host: &host.Reading{}, RDMA: &rdma.Reading{}, Events: &events.Reading{},
		GPU: &gpu.Reading{State: gpu.Attached, Devices: []*gpu.Device{{Identity: gpu.Identity{Address: gpuAddress}, Status: gpu.Answering}}},
		PCI: &pci.Reading{
			Listed:    []string{gpuAddress, nicAddress},
			Endpoints: []pci.Endpoint{{Address: gpuAddress, Kind: pci.GPU, Path: []string{gpuAddress}}, {Address: nicAddress, Kind: pci.NIC, Path: []string{nicAddress}}},
			Devices:   map[string]*pci.Device{gpuAddress: {Address: gpuAddress, Driver: "nvidia"}, nicAddress: {Address: nicAddress}},
		},
	}
}

func logged(kind kernlog.Kind, address string, at time.Time) []events.Entry {
	return []events.Entry{{Key: kernlog.Key{Kind: kind, Address: address}, Count: 1, Last: at, Standing: &events.Standing{Serial: 1, At: at}}}
}

func TestFindingsHoldForTheirStatedTime(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for name, c := range map[string]struct {
		check       Check
		from, until time.Duration
		fault       func(*node.Snapshot)
	}{
		"a non-fatal PCIe error": {PCIeErrors, 0, time.Hour, func(s *node.Snapshot) { s.PCI.Devices[nicAddress].Errors.NonFatal = new(uint64(1)) }},
		"one that the log dates": {PCIeErrors, 0, 10 * time.Minute, func(s *node.Snapshot) {
			s.PCI.Devices[nicAddress].Errors.NonFatal = new(uint64(1))
			s.Events.Entries = logged(kernlog.AERNonFatal, nicAddress, start.Add(-50*time.Minute))
		}},
		"a fatal one in a root port's total": {PCIeErrors, 0, year, func(s *node.Snapshot) { s.PCI.Devices[nicAddress].RootErrors.Fatal = new(uint64(1)) }},
		"a hot NIC":                          {NICTemperature, 0, time.Hour, func(s *node.Snapshot) { s.Events.Entries = logged(kernlog.NICTemperature, nicAddress, start) }},
		"a power brake": {GPUPowerBrake, 0, time.Minute, func(s *node.Snapshot) {
			s.GPU.Devices[0].Values.ThrottledSeconds = map[string]float64{gpu.ReasonPowerBrake: 6}
		}},
		"a silent GPU": {GPUUnresponsive, DefaultPatience, year, func(s *node.Snapshot) {
			s.GPU.Devices[0].Status, s.GPU.Devices[0].SilentSince = gpu.Stuck, start
		}},
	} {
		options := Options{Patience: DefaultPatience}
		before := smallNode(-time.Second)
		before.GPU.Devices[0].Values.ThrottledSeconds = map[string]float64{gpu.ReasonPowerBrake: 5}
		result, memory := Evaluate(before, Memory{}, options)
		if len(result.Findings) > 0 {
			t.Fatalf("before any fault: %+v", result.Findings)
		}
		for _, at := range []time.Duration{0, max(0, c.from-time.Second), c.from, c.until - time.Second, min(c.until, year-1)} {
			s := smallNode(at)
			c.fault(s)
			result, memory = Evaluate(s, memory, options)
			if holds := len(result.Findings) == 1 && result.Findings[0].Check == c.check; holds != (at >= c.from && at < c.until) {
				t.Errorf("%s, after %s: %+v", name, at, result.Findings)
			}
		}
	}
}

func TestThrottlingSinceAnOldStateFileIsNotGrowing(t *testing.T) {
	s := smallNode(0)
	s.GPU.Devices[0].Values.ThrottledSeconds = map[string]float64{gpu.ReasonPowerBrake: 6}
	stored := Memory{Boot: BootMemory{Counters: map[string]Growth{gpuAddress + " " + gpu.ReasonPowerBrake: {Value: 1}}}}
	if result, _ := Evaluate(s, stored, Options{}); len(result.Findings) > 0 {
		t.Errorf("got %+v", result.Findings)
	}
}

func TestTheRunbookHasAnEntryForEachCheck(t *testing.T) {
	runbook, err := os.ReadFile("../../docs/runbook.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, definition := range Checks {
		_, entry, _ := strings.Cut(string(runbook), "\n## "+string(definition.Check)+"\n")
		entry, _, _ = strings.Cut(entry, "\n## ")
		if !strings.Contains(strings.ToLower(entry), string(definition.Severity)) || !strings.Contains(entry, "**Confirm:**") || !strings.Contains(entry, "**Do:**") {
			t.Errorf("%s lacks an entry with its severity, how to confirm it and what to do", definition.Check)
		}
	}
}
