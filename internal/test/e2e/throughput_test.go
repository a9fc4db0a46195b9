package e2e

import (
	"syscall"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

const (
	observedBytes   = "gpunode_gpu_pcie_observed_bytes_total"
	observedSeconds = "gpunode_gpu_pcie_observed_seconds_total"
	peak            = "gpunode_gpu_pcie_peak_bytes_per_second"
)

// It runs alone: a sampler that is starved of CPU misses bursts, and says so.
func TestPeakAndMeanOfBurstsAndOfASteadyStream(t *testing.T) {
	node := harness.NewHGX(t)
	sources := map[string]string{"0": "byte_counters", "1": "byte_counters", "2": "throughput_call"}
	node.SetGPU(node.GPUs[1], "pcie_counter_bits", "64")
	node.SetGPU(node.GPUs[2], "pcie_counter_bits", "")
	for _, g := range node.GPUs {
		node.Raise(g, "pcie.0", simnode.Traffic{Burst: 40e9, BurstSeconds: 0.06})
		node.Raise(g, "pcie.1", simnode.Traffic{Steady: 60e9})
	}
	exporter := harness.Serve(t, node, "--collector.disable-defaults", "--collector.pcie_throughput")
	first := exporter.Await(harness.Counts(16, peak))
	// A span holds a whole number of bursts only if it is a whole number of seconds, so several get their chance.
	var complaint error
	for range 5 {
		start := time.Now()
		first = exporter.Scrape()
		time.Sleep(5*time.Second - time.Since(start))
		last := exporter.Scrape()
		var conditions []harness.Condition
		for gpu, source := range sources {
			conditions = append(conditions, harness.Has(1, "gpunode_gpu_pcie_source_info", "gpu", gpu, "source", source),
				harness.Has(0, "gpunode_gpu_pcie_near_capacity_seconds_total", "gpu", gpu, "direction", "rx"))
			for direction, want := range map[string]struct{ peak, mean float64 }{"rx": {40e9, 2.4e9}, "tx": {60e9, 60e9}} {
				labels := []string{"gpu", gpu, "direction", direction}
				seconds, before := last.Value(observedSeconds, labels...)-first.Value(observedSeconds, labels...), first.Value(observedBytes, labels...)
				conditions = append(conditions, harness.Between(0.9*want.peak, 1.1*want.peak, peak, labels...),
					harness.Between(before+0.95*want.mean*seconds, before+1.05*want.mean*seconds, observedBytes, labels...))
			}
			busy := last.Value(observedSeconds, "gpu", gpu, "direction", "tx")
			conditions = append(conditions, harness.Between(0.8*busy, busy, "gpunode_gpu_pcie_near_capacity_seconds_total", "gpu", gpu, "direction", "tx"))
		}
		if complaint = last.Meets(conditions...); complaint == nil {
			break
		}
	}
	harness.Check(t, complaint)
	first.Expect(t, harness.Counts(8, "gpunode_gpu_pcie_throughput_bytes_per_second_bucket", "gpu", "0", "direction", "rx"))
}

func TestTimeInWhichACounterMayHaveWrappedCountsAsNothing(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.Raise(node.GPUs[0], "pcie.0", simnode.Traffic{Steady: 60e9})
	exporter := harness.Serve(t, node)
	labels := []string{"gpu", "0", "direction", "rx"}
	start := time.Now()
	before, child := exporter.Await(harness.Counts(16, peak)).Value(observedSeconds, labels...), exporter.Children()[0]
	harness.Check(t, syscall.Kill(child, syscall.SIGSTOP))
	time.Sleep(3 * time.Second)
	harness.Check(t, syscall.Kill(child, syscall.SIGCONT))
	after := exporter.Await(harness.Between(before+1, 1e9, observedSeconds, labels...))
	seconds := after.Value(observedSeconds, labels...)
	after.Expect(t, harness.Between(0, before+time.Since(start).Seconds()-2.9, observedSeconds, labels...),
		harness.Between(57e9*seconds, 63e9*seconds, observedBytes, labels...), harness.Between(54e9, 66e9, peak, labels...))
}

func TestALinkThatSpeedsUpForABurstIsNotFull(t *testing.T) {
	t.Parallel()
	const capacity, nearCapacity = "gpunode_gpu_pcie_capacity_bytes_per_second", "gpunode_gpu_pcie_near_capacity_seconds_total"
	node := harness.NewHGX(t)
	g := node.GPUs[0]
	node.SetGPU(g, "generation", "1", "pcie.0", "0", "pcie.1", "0")
	exporter := harness.Serve(t, node)
	exporter.Await(harness.Between(3.9e9, 4.1e9, capacity, "gpu", "0"), harness.Between(2, 1e9, observedSeconds, inflowOf(g)...))
	node.SetGPU(g, "generation", "5")
	node.Raise(g, "pcie.0", simnode.Traffic{Burst: 20e9, BurstSeconds: 0.1})
	exporter.Await(harness.Between(6e9, 1e18, observedBytes, inflowOf(g)...)).
		Expect(t, harness.Between(63e9, 64e9, capacity, "gpu", "0"), harness.Has(0, nearCapacity, inflowOf(g)...))
}
