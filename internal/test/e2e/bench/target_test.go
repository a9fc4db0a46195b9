//go:build bench

package bench

import (
	"io"
	"net/http"
	"os/exec"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

const rounds, scrapesPerRound = 25, 12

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

func (t target) series(b *testing.B) float64 {
	return float64(len(harness.Must(harness.TryScrape(t.url))(b).Samples))
}

func idleHGX(b *testing.B) *simnode.Node {
	node := harness.NewHGX(b)
	node.VacateAll()
	return node
}
