package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
	"gpu_node_exporter/internal/web/status"
)

const (
	sampledAsIdle  = "gpunode_gpu_pcie_idle"
	samplerSeconds = "gpunode_gpu_pcie_sampler_seconds_total"
	recoveryAction = "gpunode_gpu_recovery_action_info"
	sampleCount    = "gpunode_gpu_pcie_throughput_bytes_per_second_count"
)

func sumOf(s *harness.Scrape, name string) (sum float64) {
	for _, sample := range s.Select(name) {
		sum += float64(sample.Value)
	}
	return sum
}

func idleGPUs(want float64) harness.Condition {
	return func(s *harness.Scrape) error {
		if got := sumOf(s, sampledAsIdle); got != want {
			return fmt.Errorf("want %g idle GPUs, got %g", want, got)
		}
		return nil
	}
}

func inflowOf(g simnode.GPU) []string { return []string{"pci_address", g.Address, "direction", "rx"} }

// grows wants more of a GPU's inbound series than an earlier scrape had.
func grows(before *harness.Scrape, by float64, name string, g simnode.GPU) harness.Condition {
	return harness.Between(before.Value(name, inflowOf(g)...)+by, 1e18, name, inflowOf(g)...)
}

func TestAnIdleNodeMakesFewCallsUntilItIsUsed(t *testing.T) {
	t.Parallel()
	for source, bits := range map[string]string{"byte_counters": "32", "throughput_call": ""} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			node := harness.NewHGX(t)
			for _, g := range node.GPUs {
				node.Vacate(g)
				node.SetGPU(g, "pcie_counter_bits", bits)
			}
			exporter := harness.Serve(t, node)
			before := exporter.Await(idleGPUs(8), harness.Counts(8, "gpunode_gpu_pcie_source_info", "source", source))

			// The node is read whole every 15 s, by a scrape or else by the exporter itself.
			start, atStart := time.Now(), node.Usage().Calls
			time.Sleep(10 * time.Second)
			atScrape := node.Usage().Calls
			sampling := float64(atScrape-atStart) / time.Since(start).Seconds()
			after := exporter.Scrape()
			reading := float64(node.Usage().Calls-atScrape) / 15
			if sampling+reading >= 40 {
				t.Errorf("%.1f calls a second for sampling, and %.1f for reading the node", sampling, reading)
			}
			g := node.GPUs[2]
			after.Expect(t, harness.Healthy, idleGPUs(8), harness.Has(before.Value(sampleCount, inflowOf(g)...), sampleCount, inflowOf(g)...))
			if source == "byte_counters" {
				after.Expect(t, grows(before, 5, observedSeconds, g))
			}
			var traffic struct {
				GPUs map[string][2]struct{ Idle []int }
			}
			harness.Check(t, json.Unmarshal([]byte(statusGet(t, exporter.URL(status.TrafficPath))), &traffic))
			if len(traffic.GPUs[g.Address][0].Idle) == 0 {
				t.Error("the status page has no idle window")
			}

			// A job that holds memory and has stalled is in use, and so is a link with traffic.
			node.SetGPU(g, "memory_used", "500000000")
			node.Raise(node.GPUs[5], "pcie.1", simnode.Traffic{Steady: 1e9})
			exporter.Await(idleGPUs(6), grows(after, 250, sampleCount, g), grows(after, 1, sampleCount, node.GPUs[5]))
		})
	}
}

func TestIdlingCanBeSwitchedOff(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	g := node.GPUs[0]
	node.Vacate(g)
	exporter := harness.Serve(t, node, "--collector.pcie_throughput.sample-idle")
	exporter.Await(harness.Between(300, 1e9, sampleCount, inflowOf(g)...)).Expect(t, idleGPUs(0))
}

func TestASlowDriverServesAllGPUsWithinTheBudget(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	exporter := harness.Serve(t, node, "--collector.pcie_throughput.budget=0.1")
	exporter.Await(harness.Counts(16, peak))
	node.Set("delay", "0.004", "lock", "1")
	allServed := harness.Counts(8, samplerSeconds)

	start := time.Now()
	before := exporter.Await(allServed)
	time.Sleep(15 * time.Second)
	after := exporter.Await(allServed, harness.Healthy)
	// The margin is for calls that a busy machine delays, which overdraw their accounts.
	spent := sumOf(after, samplerSeconds) - sumOf(before, samplerSeconds)
	if share := spent / time.Since(start).Seconds(); share <= 0 || share > 0.12 {
		t.Errorf("the sampler spent %.3f of the time in NVML", share)
	}
	for _, g := range node.GPUs {
		after.Expect(t, grows(before, 1, sampleCount, g))
	}
	if observed := sumOf(after, observedSeconds) - sumOf(before, observedSeconds); observed > 16*0.1*time.Since(start).Seconds() {
		t.Errorf("%.1f s observed over all flows, more than the budget pays for", observed)
	}
}

func TestABudgetOutOfRangeIsRefused(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	for _, budget := range []string{"0", "-0.2", "20", "NaN"} {
		outcome := harness.Run(t, harness.Flags(node, "--collector.pcie_throughput.budget="+budget)...)
		if outcome.Code == 0 || !strings.Contains(outcome.Stderr, "--collector.pcie_throughput.budget") {
			t.Errorf("%s: %+v", budget, outcome)
		}
	}
}

func TestAStuckGPUCostsOnlyItsOwnSamples(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	stuck, other := node.GPUs[3], node.GPUs[4]
	exporter := harness.Serve(t, node)
	exporter.Await(harness.Counts(16, peak))
	node.SetGPU(stuck, "fault", simnode.Hang)
	before := exporter.Await(harness.Counts(14, peak))
	exporter.Await(grows(before, 3, observedSeconds, other))
	node.SetGPU(stuck, "fault", "")
	before = exporter.Await(harness.Counts(16, peak))
	exporter.Await(grows(before, 1, observedSeconds, stuck))
}

func TestAGPUThatHangsWithItsLockStallsTheCallsThatLockAll(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	exporter := harness.Serve(t, node)
	exporter.Await(harness.Counts(8, recoveryAction))
	node.SetGPU(node.GPUs[3], "fault", simnode.HangLocked)
	exporter.Await(harness.Lacks(recoveryAction))
	node.SetGPU(node.GPUs[3], "fault", "")
	exporter.Await(harness.Counts(8, recoveryAction), harness.Healthy)
}

func TestACounterThatIsResetMovesNoBytes(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	held, vacant := node.GPUs[0], node.GPUs[1]
	node.Vacate(vacant)
	setCounters := func(count string) {
		node.SetGPU(held, "pcie.0", count)
		node.SetGPU(vacant, "pcie.0", count)
	}
	setCounters("3000000000")
	exporter := harness.Serve(t, node)
	before := exporter.Await(idleGPUs(1))
	setCounters("0")
	after := exporter.Await(grows(before, 3, observedSeconds, held), grows(before, 3, observedSeconds, vacant))
	for _, g := range []simnode.GPU{held, vacant} {
		after.Expect(t, harness.Has(0, observedBytes, inflowOf(g)...), harness.Has(0, peak, inflowOf(g)...))
	}
}
