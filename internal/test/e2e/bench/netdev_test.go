//go:build bench

package bench

import (
	"fmt"
	"testing"

	"gpu_node_exporter/internal/test/harness"
)

// The simulated node answers the ioctls, so the driver's and the firmware's share is not in this.
func BenchmarkScrapeWithStatistics(b *testing.B) {
	node := harness.NewHGX(b)
	var targets []target
	for _, flag := range []string{"--no-collector.netdev", "--collector.netdev.interval=1h", "--collector.netdev.interval=0s"} {
		exporter := harness.Serve(b, node, flag, "--no-collector.pcie_throughput")
		targets = append(targets, target{exporter.Process, exporter.URL("/metrics")})
	}
	c := costs(b, targets...)
	for i, name := range []string{"CPU with kept statistics / none", "CPU with new statistics / none"} {
		fmt.Printf("%-34s %7.4g  %.1f ms, %.1f ms\n", name, c[i+1].cpu/c[0].cpu, c[i+1].cpu, c[0].cpu)
	}
}
