//go:build bench

package bench

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

const scrapeInterval = 15 * time.Second

// BenchmarkCost is what the exporter costs a node, with a stand-in for NVML whose calls take no time.
func BenchmarkCost(b *testing.B) {
	b.Run("Sampling", func(b *testing.B) { judge(b, samplerCPU(b)...) })
	b.Run("Minute", func(b *testing.B) { judge(b, minuteCPU(b)...) })
	b.Run("Scrape", func(b *testing.B) { judge(b, scrapeAndMemory(b)...) })
}

// cpuDuring gives the milliseconds that each process takes, with its children, while work runs.
func cpuDuring(work func(), processes ...*harness.Process) []float64 {
	cpu := make([]float64, len(processes))
	for i, p := range processes {
		cpu[i] = -p.CPU().Seconds() * 1e3
	}
	work()
	for i, p := range processes {
		cpu[i] += p.CPU().Seconds() * 1e3
	}
	return cpu
}

func stop(targets ...target) {
	for _, t := range targets {
		t.Stop()
	}
}

func bareLoop(b *testing.B, node *simnode.Node) *harness.Process {
	program := filepath.Join(b.TempDir(), "bareloop")
	gcc := exec.Command("gcc", "-O2", "-I"+simnode.NVMLHeaders(), "-o", program, filepath.Join(simnode.Repository(), "fixtures/nvml/bareloop.c"), node.Library())
	if output, err := gcc.CombinedOutput(); err != nil {
		b.Fatal(err, string(output))
	}
	return harness.Spawn(b, exec.Command(program))
}

// samplerCPU is taken between scrapes, whose own spread would drown it. Each span holds the delivery of its samples.
func samplerCPU(b *testing.B) []figure {
	const spans, span = 5, 13 * time.Second
	node, bareNode := harness.NewHGX(b), harness.NewHGX(b)
	exporter := harness.Serve(b, harness.NewHGX(b), "--no-collector.pcie_throughput")
	exporter.Await(harness.Healthy)
	with, without, bare := ours(b, node), target{exporter.Process, exporter.URL("/metrics")}, bareLoop(b, bareNode)
	defer bare.Stop()
	defer stop(with, without)

	observed := func() float64 {
		return total(harness.Must(harness.TryScrape(with.url))(b), "gpunode_gpu_pcie_observed_seconds_total") / float64(2*len(node.GPUs))
	}
	start, seconds := time.Now(), observed()
	var added, loop []float64
	for range spans {
		with.scrape(b)
		without.scrape(b)
		time.Sleep(100 * time.Millisecond)
		cpu := cpuDuring(func() { time.Sleep(span) }, with.Process, without.Process, bare)
		added, loop = append(added, (cpu[0]-cpu[1])/span.Seconds()), append(loop, cpu[2]/span.Seconds())
	}
	elapsed := time.Since(start).Seconds()
	return []figure{
		atMost("CPU that the sampler adds / C loop", median(added)/median(loop), 2, fmt.Sprintf("%.2f ms a second, %.2f ms", median(added), median(loop))),
		atLeast("PCIe time observed", (observed()-seconds)/elapsed, 0.99, "give or take one window"),
	}
}

func minuteCPU(b *testing.B) []figure {
	node := idleHGX(b)
	idle, busy, them := ours(b, node), ours(b, harness.NewHGX(b)), peer(b, node)
	defer stop(idle, busy, them)
	harness.Eventually(b, func() error {
		return harness.Must(harness.TryScrape(idle.url))(b).Meets(func(s *harness.Scrape) error {
			if count := total(s, "gpunode_gpu_pcie_idle"); int(count) < len(node.GPUs) {
				return fmt.Errorf("%g GPUs are idle", count)
			}
			return nil
		})
	})
	scrapeFor := func(span time.Duration) {
		ticker := time.NewTicker(scrapeInterval)
		defer ticker.Stop()
		for range span / scrapeInterval {
			for _, t := range []target{idle, busy, them} {
				t.scrape(b)
				time.Sleep(time.Second)
			}
			<-ticker.C
		}
	}
	scrapeFor(scrapeInterval)
	cpu := cpuDuring(func() { scrapeFor(time.Minute) }, idle.Process, busy.Process, them.Process)
	return []figure{
		atMost("CPU of an idle minute / peer", cpu[0]/cpu[2], 2, fmt.Sprintf("%.0f ms, %.0f ms", cpu[0], cpu[2])),
		unlimited("CPU of a busy minute / peer", cpu[1]/cpu[2], fmt.Sprintf("%.0f ms", cpu[1])),
	}
}

// evict has a program start from disk, as after a boot. How much of a cached one is mapped depends on how it was written.
func evict(b *testing.B, path string) {
	file := harness.Must(os.Open(path))(b)
	harness.Check(b, errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close()))
}

// scrapeAndMemory runs one exporter alone, since PSS would divide the binary's pages among several.
func scrapeAndMemory(b *testing.B) []figure {
	node := harness.NewHGX(b)
	evict(b, harness.Binary(b))
	evict(b, harness.Tool(b, "node_exporter"))
	us, them := ours(b, node), peer(b, node)
	defer stop(us, them)
	c := costs(b, us, them)
	ourSeries, theirSeries := us.series(b), them.series(b)
	// By the end, the minute of PCIe samples is full.
	var ourPSS, theirPSS []float64
	for range 13 {
		us.scrape(b)
		them.scrape(b)
		time.Sleep(5 * time.Second)
		ourPSS, theirPSS = append(ourPSS, us.Usage().PSS/(1<<20)), append(theirPSS, them.Usage().PSS/(1<<20))
	}
	memory, theirMemory := median(ourPSS[8:]), median(theirPSS[8:])
	return []figure{
		atMost("CPU of a scrape, for each series / peer", c[0].cpu/ourSeries/(c[1].cpu/theirSeries), 0.7,
			fmt.Sprintf("%.1f ms for %.0f series, %.1f ms for %.0f", c[0].cpu, ourSeries, c[1].cpu, theirSeries)),
		atMost("wall time of a scrape, for each series / peer", c[0].wall/ourSeries/(c[1].wall/theirSeries), 0.7, fmt.Sprintf("%.1f ms, %.1f ms", c[0].wall, c[1].wall)),
		atMost("memory (PSS) / peer", memory/theirMemory, 1.7, fmt.Sprintf("%.1f MiB with the child, %.1f MiB", memory, theirMemory)),
	}
}
