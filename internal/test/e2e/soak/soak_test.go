//go:build soak

// Package soak breaks and repairs a node at random, for a long time, under many scrapers.
package soak

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/harness"
)

var (
	duration = flag.Duration("duration", 30*time.Minute, "how long to go on; each kind of fault comes at least once")
	seed     = flag.Uint64("seed", 1, "chooses the faults")
	pause    = flag.Duration("pause", time.Second, "each scraper's pause between scrapes")
)

const scrapers = 20

// accumulated are the counters that the exporter itself keeps.
var accumulated = []string{
	"gpunode_gpu_pcie_observed_bytes_total", "gpunode_gpu_pcie_observed_seconds_total", "gpunode_gpu_pcie_near_capacity_seconds_total",
	"gpunode_gpu_pcie_throughput_bytes_per_second_count", "gpunode_gpu_xid_errors_total", "gpunode_xids_by_class_total",
	"gpunode_kernel_faults_total", "gpunode_kernlog_lost_records_total", "gpunode_kernlog_dropped_faults_total", "gpunode_nvml_restarts_total",
}

// guilt records who may be blamed. A scrape may blame whoever was guilty at any time while it ran.
type guilt struct {
	mu      sync.Mutex
	history [][]string
}

func (g *guilt) set(devices ...string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.history = append(g.history, devices)
}

func (g *guilt) since(mark int) (devices []string, now int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Concat(g.history[mark:]...), len(g.history) - 1
}

func scrapeUntil(ctx context.Context, t *testing.T, url string, guilty *guilt, count *atomic.Int64) {
	highest := map[string]float64{}
	for mark := 0; ctx.Err() == nil; time.Sleep(*pause) {
		_, mark = guilty.since(mark)
		scrape, err := harness.TryScrape(url)
		if count.Add(1); err != nil {
			t.Error("a scrape failed:", err)
			continue
		}
		devices, _ := guilty.since(mark)
		for _, finding := range scrape.Select("gpunode_finding") {
			if !slices.Contains(devices, string(finding.Metric["device"])) {
				t.Error("a healthy part is blamed:", finding)
			}
		}
		for _, up := range scrape.Select("gpunode_gpu_up") {
			if up.Value == 0 && !slices.Contains(devices, string(up.Metric["pci_address"])) {
				t.Error("a healthy GPU is down:", up)
			}
		}
		for _, name := range accumulated {
			for _, sample := range scrape.Select(name) {
				series := sample.Metric.String()
				if float64(sample.Value) < highest[series] {
					t.Errorf("%s went back from %v", sample, highest[series])
				}
				highest[series] = float64(sample.Value)
			}
		}
	}
}

func TestSoak(t *testing.T) {
	node := harness.NewHGX(t)
	node.Write("config.yml", "checks: {repeated_fault: ignore}") // the same parts break again and again
	exporter := harness.Serve(t, node, "--path.state="+t.TempDir(), "--config.file="+node.Path("config.yml"))
	s := &stage{t: t, node: node, exporter: exporter, random: rand.New(rand.NewPCG(*seed, 0))}
	s.guilty.set()
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	var scrapes atomic.Int64
	defer running.Wait()
	defer stop()
	for range scrapers {
		running.Go(func() { scrapeUntil(ctx, t, s.exporter.URL("/metrics"), &s.guilty, &scrapes) })
		time.Sleep(*pause / scrapers)
	}

	var usage []harness.Usage
	start := time.Now()
	for len(usage) < len(mishaps) || time.Since(start) < *duration {
		for _, i := range s.random.Perm(len(mishaps)) {
			began := time.Now()
			mishaps[i].run(s)
			node.Repair()
			repaired := time.Now()
			s.exporter.Await(harness.Healthy, harness.Counts(len(node.GPUs), "gpunode_gpu_power_watts"))
			s.guilty.set()
			usage = append(usage, s.exporter.Usage())
			u := usage[len(usage)-1]
			fmt.Printf("%-14s lasted %4.1f s, well again after %4.1f s; %.0f MiB, %d threads, %d descriptors\n",
				mishaps[i].name, repaired.Sub(began).Seconds(), time.Since(repaired).Seconds(), u.PSS/(1<<20), u.Threads, u.Descriptors)
			if t.Failed() {
				return
			}
		}
	}
	fmt.Printf("%d faults and %d scrapes in %s, seed %d\n", len(usage), scrapes.Load(), time.Since(start).Round(time.Second), *seed)
	checkGrowth(t, usage)
}

// checkGrowth compares the last quarter with the second, by when each kind of fault has had its turn.
func checkGrowth(t *testing.T, usage []harness.Usage) {
	quarter := len(usage) / 4
	for name, limit := range map[string]struct {
		of            func(harness.Usage) float64
		factor, slack float64
	}{
		"MiB":         {func(u harness.Usage) float64 { return u.PSS / (1 << 20) }, 1.15, 0},
		"threads":     {func(u harness.Usage) float64 { return float64(u.Threads) }, 1.15, 8},
		"descriptors": {func(u harness.Usage) float64 { return float64(u.Descriptors) }, 1, scrapers},
		"children":    {func(u harness.Usage) float64 { return float64(u.Children) }, 1, 0},
	} {
		middle := func(part []harness.Usage) float64 {
			values := make([]float64, len(part))
			for i, u := range part {
				values[i] = limit.of(u)
			}
			return slices.Sorted(slices.Values(values))[len(values)/2]
		}
		early, late := middle(usage[quarter:2*quarter]), middle(usage[3*quarter:])
		fmt.Printf("%s: %.0f, then %.0f\n", name, early, late)
		// A run too short for that still shows a leak of one for each scrape.
		if quarter < len(mishaps) {
			limit.factor *= 3
		}
		if late > early*limit.factor+limit.slack {
			t.Errorf("%s grew", name)
		}
	}
}
