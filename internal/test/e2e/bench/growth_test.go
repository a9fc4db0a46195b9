//go:build bench

package bench

import (
	"fmt"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

func BenchmarkGrowth(b *testing.B) {
	plain := ours(b, harness.NewHGX(b))
	vfs := costs(b, plain, ours(b, harness.NewNode(b, simnode.Spec{Kind: simnode.HGX, VFs: 128})))
	trays := costs(b, plain, ours(b, harness.NewNode(b, simnode.Spec{Kind: simnode.HGX, Trays: 10})))
	judge(b,
		atMost("CPU with 128 VFs / with none", vfs[1].cpu/vfs[0].cpu, 1.5, fmt.Sprintf("%.1f ms, %.1f ms", vfs[1].cpu, vfs[0].cpu)),
		atMost("wall time with 128 VFs / with none", vfs[1].wall/vfs[0].wall, 1.5, fmt.Sprintf("%.1f ms, %.1f ms", vfs[1].wall, vfs[0].wall)),
		atMost("CPU with 10 times the devices", trays[1].cpu/trays[0].cpu, 10, fmt.Sprintf("%.1f ms, %.1f ms", trays[1].cpu, trays[0].cpu)),
	)
}

// On real hardware each call and read costs far more than here, so their number matters in itself.
func BenchmarkCalls(b *testing.B) {
	const scrapes = 100
	node := harness.NewHGX(b)
	exporter := harness.Serve(b, node, "--no-collector.pcie_throughput")
	us, them := target{exporter.Process, exporter.URL("/metrics")}, peer(b, node)
	reads := func(t target) float64 {
		counts := fmt.Sprintf("/proc/%d/io", t.Cmd.Process.Pid)
		before := harness.ProcField(counts, "syscr:")
		for range scrapes {
			t.scrape(b)
		}
		return (harness.ProcField(counts, "syscr:") - before) / scrapes
	}
	calls := node.Usage().Calls
	ourReads := reads(us)
	fmt.Printf("a scrape makes %d NVML calls and %.0f reads; the peer's makes %.0f reads\n", (node.Usage().Calls-calls)/scrapes, ourReads, reads(them))
}
