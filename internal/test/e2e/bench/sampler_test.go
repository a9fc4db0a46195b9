//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

// samplerCost is by the second, over two scrapes 15 s apart.
type samplerCost struct {
	observed, spent, calls float64
	detail                 string
}

func measureSampler(b *testing.B, node *simnode.Node, settings ...string) samplerCost {
	const scrapes = 2
	exporter := harness.Serve(b, node)
	defer exporter.Stop()
	node.Set(settings...)
	time.Sleep(5 * time.Second)

	ticker := time.NewTicker(scrapeInterval)
	defer ticker.Stop()
	first := exporter.Scrape()
	start, calls := time.Now(), node.Usage().Calls
	var last *harness.Scrape
	var took time.Duration
	for range scrapes {
		began := <-ticker.C
		last = exporter.Scrape()
		took = time.Since(began)
	}
	elapsed := time.Since(start).Seconds()
	rate := func(name string) float64 { return (total(last, name) - total(first, name)) / elapsed }
	return samplerCost{
		observed: rate("gpunode_gpu_pcie_observed_seconds_total") / float64(2*len(node.GPUs)),
		spent:    rate("gpunode_gpu_pcie_sampler_seconds_total"),
		calls:    float64(node.Usage().Calls-calls) / elapsed,
		detail:   fmt.Sprintf("a scrape takes %.2f s and has %.0f GPUs up", took.Seconds(), total(last, "gpunode_gpu_up")),
	}
}

func total(s *harness.Scrape, name string) (sum float64) {
	for _, sample := range s.Select(name) {
		sum += float64(sample.Value)
	}
	return sum
}

// BenchmarkLock is the share of the time for which the exporter holds a driver's one lock, scrapes included.
func BenchmarkLock(b *testing.B) {
	const call = 0.0003
	var figures []figure
	for i, node := range []*simnode.Node{harness.NewHGX(b), idleHGX(b)} {
		c := measureSampler(b, node, "delay", fmt.Sprint(call), "lock", "1")
		figures = append(figures, unlimited("lock held, 0.3 ms calls, GPUs "+[]string{"busy", "idle"}[i], c.calls*call,
			fmt.Sprintf("%.0f calls a second; %.4f observed; %s", c.calls, c.observed, c.detail)))
	}
	judge(b, figures...)
}

func BenchmarkSampler(b *testing.B) {
	quick := measureSampler(b, harness.NewHGX(b), "delay", "0.0002")
	locked := measureSampler(b, harness.NewHGX(b), "delay", "0.0002", "lock", "1")
	slow := measureSampler(b, harness.NewHGX(b), "delay", "0.004", "lock", "1")
	idle := measureSampler(b, idleHGX(b))
	judge(b,
		atLeast("observed, 0.2 ms calls", quick.observed, 0.99, quick.detail),
		atMost("time in NVML, 0.2 ms calls", quick.spent, 0.2, fmt.Sprintf("%.0f calls a second", quick.calls)),
		atLeast("observed, 0.2 ms under one lock", locked.observed, 0.99, locked.detail),
		atMost("time in NVML, 4 ms under one lock", slow.spent, 0.2, fmt.Sprintf("%.3f observed; %s", slow.observed, slow.detail)),
		atMost("calls a second, idle", idle.calls, 40, fmt.Sprintf("%.3f observed", idle.observed)),
	)
}
