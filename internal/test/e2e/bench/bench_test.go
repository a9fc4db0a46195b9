//go:build bench

// Package bench measures the real binary against its peers. Each figure is a ratio from one run.
package bench

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

const rounds, scrapesPerRound = 25, 12

func atMost(name string, ratio, must, aim float64, detail string) {
	row(name, ratio, ratio <= must, ratio <= aim, fmt.Sprintf("must <= %g, aim %g; %s", must, aim, detail))
}

func atLeast(name string, ratio, must, aim float64, detail string) {
	row(name, ratio, ratio >= must, ratio >= aim, fmt.Sprintf("must >= %.3g, aim %g; %s", must, aim, detail))
}

func row(name string, ratio float64, reached, aimed bool, detail string) {
	verdict := map[[2]bool]string{{false, false}: "MISSED", {true, false}: "reached", {true, true}: "at aim"}[[2]bool{reached, aimed}]
	fmt.Printf("%-34s %7.4g  %-8s %s\n", name, ratio, verdict, detail)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

type target struct {
	*harness.Process
	url string
}

func ours(b *testing.B, node *simnode.Node) target {
	exporter := harness.Serve(b, node)
	exporter.Await(harness.Healthy, harness.Counts(2*len(node.GPUs), "gpunode_gpu_pcie_peak_bytes_per_second"))
	return target{exporter.Process, exporter.URL("/metrics")}
}

func peer(b *testing.B, node *simnode.Node) target {
	address := harness.FreeAddress(b)
	process := harness.Spawn(b, exec.Command(harness.Tool(b, "node_exporter"), "--web.listen-address="+address, "--path.sysfs="+node.Path("sys"),
		"--collector.disable-defaults", "--collector.infiniband", "--collector.pcidevice"))
	t := target{process, "http://" + address + "/metrics"}
	harness.Eventually(b, func() error {
		scrape, err := harness.TryScrape(t.url)
		if err != nil {
			return err
		}
		const success = "node_scrape_collector_success"
		return scrape.Meets(harness.Has(1, success, "collector", "infiniband"), harness.Has(1, success, "collector", "pcidevice"))
	})
	return t
}

// scrape asks for gzip, as Prometheus does, and leaves it packed.
func (t target) scrape(b *testing.B) {
	request := harness.Must(http.NewRequest(http.MethodGet, t.url, nil))(b)
	request.Header.Set("Accept-Encoding", "gzip")
	response, err := http.DefaultClient.Do(request)
	harness.Check(b, err)
	harness.Must(io.Copy(io.Discard, response.Body))(b)
	if harness.Check(b, response.Body.Close()); response.StatusCode != http.StatusOK {
		b.Fatal(response.Status)
	}
}

// cost is the median of one scrape, in milliseconds.
type cost struct{ cpu, wall float64 }

// costs takes the targets in turn, so that whatever else the machine does falls on all alike.
func costs(b *testing.B, targets ...target) []cost {
	cpu, wall := make([][]float64, len(targets)), make([][]float64, len(targets))
	for range rounds {
		for i, t := range targets {
			before := t.CPU()
			for range scrapesPerRound {
				start := time.Now()
				t.scrape(b)
				wall[i] = append(wall[i], time.Since(start).Seconds()*1e3)
			}
			cpu[i] = append(cpu[i], (t.CPU()-before).Seconds()*1e3/scrapesPerRound)
		}
	}
	all := make([]cost, len(targets))
	for i := range all {
		all[i] = cost{median(cpu[i]), median(wall[i])}
	}
	return all
}

func BenchmarkScrape(b *testing.B) {
	node := harness.NewHGX(b)
	us, them := ours(b, node), peer(b, node)
	c := costs(b, us, them)
	series := func(t target) int { return len(harness.Must(harness.TryScrape(t.url))(b).Samples) }
	atMost("CPU of a scrape / peer", c[0].cpu/c[1].cpu, 0.5, 0.25, fmt.Sprintf("%.1f ms for %d series, %.1f ms for %d", c[0].cpu, series(us), c[1].cpu, series(them)))
	atMost("wall time of a scrape / peer", c[0].wall/c[1].wall, 0.5, 0.25, fmt.Sprintf("%.1f ms, %.1f ms", c[0].wall, c[1].wall))
	// By then the minute of PCIe samples is full.
	for range 12 {
		time.Sleep(5 * time.Second)
		us.scrape(b)
		them.scrape(b)
	}
	ourPSS, theirPSS := us.Usage().PSS/(1<<20), them.Usage().PSS/(1<<20)
	atMost("memory (PSS) / peer", ourPSS/theirPSS, 1.5, 1, fmt.Sprintf("%.1f MiB with the child, %.1f MiB", ourPSS, theirPSS))
}

func BenchmarkBetweenScrapes(b *testing.B) {
	const span = 30 * time.Second
	node := harness.NewHGX(b)
	us := ours(b, node)
	bare := harness.Spawn(b, exec.Command(filepath.Join(simnode.Repository(), "bin/bareloop"), harness.NewHGX(b).Library()))
	observed := func() (seconds float64) {
		flows := harness.Must(harness.TryScrape(us.url))(b).Select("gpunode_gpu_pcie_observed_seconds_total")
		for _, flow := range flows {
			seconds += float64(flow.Value) / float64(len(flows))
		}
		return seconds
	}
	time.Sleep(2 * time.Second)
	start, seconds := time.Now(), observed()
	time.Sleep(time.Second)
	ourCPU, bareCPU := us.CPU(), bare.CPU()
	time.Sleep(span)
	ourCPU, bareCPU = us.CPU()-ourCPU, bare.CPU()-bareCPU
	atMost("CPU between scrapes / bare loop", ourCPU.Seconds()/bareCPU.Seconds(), 1.3, 1,
		fmt.Sprintf("%.2f %% of a core, %.2f %%", 100*ourCPU.Seconds()/span.Seconds(), 100*bareCPU.Seconds()/span.Seconds()))
	elapsed := time.Since(start).Seconds()
	atLeast("PCIe time observed", (observed()-seconds)/elapsed, 0.99, 0.999, "give or take one window, 0.0006")
}

func BenchmarkGrowth(b *testing.B) {
	plain := ours(b, harness.NewHGX(b))
	c := costs(b, plain, ours(b, harness.NewNode(b, simnode.Spec{Kind: simnode.HGX, VFs: 128})))
	atMost("CPU with 128 VFs / with none", c[1].cpu/c[0].cpu, 1.5, 1.1, fmt.Sprintf("%.1f ms, %.1f ms", c[1].cpu, c[0].cpu))
	atMost("wall time with 128 VFs / with none", c[1].wall/c[0].wall, 1.5, 1.1, fmt.Sprintf("%.1f ms, %.1f ms", c[1].wall, c[0].wall))
	c = costs(b, plain, ours(b, harness.NewNode(b, simnode.Spec{Kind: simnode.HGX, Trays: 10})))
	atMost("CPU with 10 times the devices", c[1].cpu/c[0].cpu, 10, 10, fmt.Sprintf("%.1f ms, %.1f ms", c[1].cpu, c[0].cpu))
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
