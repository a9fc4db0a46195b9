package e2e

import (
	"encoding/json"
	"fmt"
	"html"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
	"gpu_node_exporter/internal/web/status"
)

var statusTags = regexp.MustCompile(`(?s)<(style|script)>.*?</(style|script)>|<[^>]*>`)

func statusGet(t *testing.T, url string) string {
	t.Helper()
	code, body, err := harness.Get(url, nil)
	if err != nil || code != http.StatusOK {
		t.Fatalf("%s: status %d, %v", url, code, err)
	}
	return body
}

// statusAwait returns the page's words once they hold all the parts.
func statusAwait(t *testing.T, e *harness.Exporter, parts ...string) (words string) {
	t.Helper()
	harness.Eventually(t, func() error {
		words = html.UnescapeString(strings.Join(strings.Fields(statusTags.ReplaceAllString(statusGet(t, e.URL("/")), " ")), " "))
		for _, part := range parts {
			if !strings.Contains(words, part) {
				return fmt.Errorf("the page lacks %q: %s", part, words)
			}
		}
		return nil
	})
	return words
}

func TestStatusPageFollowsTheNodeWithoutAScrape(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	e := harness.Start(t, node)
	statusAwait(t, e, "OK 8 GPUs, 9 active RDMA ports", "None in the kernel log",
		"3 0000:5d:00.0 answering NVIDIA H100 80GB HBM3 97 % 64 / 80 GiB 61 °C 612 / 700 W 1980 MHz 32GT/s x16",
		"mlx5_0/1 0000:19:00.0 active link_up 400 Gb/s InfiniBand ib0")

	node.Break("gpu-off-bus", 3)
	node.Break("gpu-unplugged", 5)
	node.Break("nic-unplugged", 0)
	uplink := node.Break("pcie-slow-uplink", 7)
	statusAwait(t, e, "CRITICAL gpu_off_bus 0000:5d:00.0", "power_cycle "+health.Lookup("gpu_off_bus").Remedies[0].Advice, "warning pcie_link_degraded "+uplink,
		"0000:5d:00.0 gpu_off_bus NVIDIA H100 80GB HBM3 – – – – – –", "0000:ab:00.0 gpu_missing", "0000:db:00.0 pcie_link_degraded",
		"mlx5_0/1 0000:19:00.0 rdma_port_down –", "Xid 79 (")
}

func TestStatusPageOfEachKindOfNode(t *testing.T) {
	t.Parallel()
	for kind := range simnode.Kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			node := harness.NewNode(t, simnode.Spec{Kind: kind})
			parts := []string{"OK "}
			for _, g := range node.GPUs {
				parts = append(parts, g.Address+" answering")
			}
			for _, nic := range node.NICs {
				parts = append(parts, nic.Name+"/1")
			}
			statusAwait(t, harness.Start(t, node), parts...)
		})
	}
}

func TestStatusPageWithADeadDriver(t *testing.T) {
	t.Parallel()
	for fault, want := range map[string]string{
		"library-mismatch": "NVML is not attached (version_mismatch)", "library-crashing": "NVML is not attached (failed)", "library-hung": "NVML is not attached",
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			node := harness.NewHGX(t)
			node.Break(fault, 0)
			e := harness.Start(t, node)
			if words := statusAwait(t, e, want, "– 0000:18:00.0 not read", "mlx5_0/1 0000:19:00.0 active"); strings.Contains(words, " OK ") {
				t.Errorf("it passes for healthy: %s", words)
			}
			statusGet(t, e.URL(status.TrafficPath))
		})
	}
}

func TestStatusPageSaysWhatIsSwitchedOff(t *testing.T) {
	t.Parallel()
	e := harness.Start(t, harness.NewHGX(t), "--collector.disable-defaults", "--web.telemetry-path=/other")
	statusAwait(t, e, "leaves out what no collector reads: NVML, RDMA ports, the kernel log", "0000:18:00.0 not read")
	if page := statusGet(t, e.URL("/")); !strings.Contains(page, `href="./other"`) {
		t.Error("there is no link to the metrics")
	}
}

func TestStatusPageKeepsTextAsText(t *testing.T) {
	t.Parallel()
	const markup = `"><img src=x>&amp;`
	node := harness.NewHGX(t)
	node.SetGPU(node.GPUs[0], "name", "name"+markup, "uuid", "uuid"+markup)
	node.Write(node.NICs[0].Dir()+"/fw_ver", "firmware"+markup)
	node.Log(simnode.XidLine(node.GPUs[0].Address, 119, "log"+markup))
	e := harness.Start(t, node)
	statusAwait(t, e, "name"+markup, "firmware"+markup, "log"+markup)

	response, err := http.Get(e.URL("/"))
	harness.Check(t, err)
	harness.Check(t, response.Body.Close())
	policy := response.Header.Get("Content-Security-Policy")
	if strings.Contains(statusGet(t, e.URL("/")), "<img") || !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("markup got through, or the policy is lax: %s", policy)
	}
}

func TestStatusTrafficHasTheBursts(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	g := node.GPUs[2]
	node.Raise(g, "pcie.0", simnode.Traffic{Steady: 2e9, Burst: 8e9, BurstSeconds: 0.2})
	e := harness.Serve(t, node)
	harness.Eventually(t, func() error {
		var traffic struct {
			GPUs map[string][2]struct{ Steps, Rates []int }
		}
		harness.Check(t, json.Unmarshal([]byte(statusGet(t, e.URL(status.TrafficPath))), &traffic))
		in := traffic.GPUs[g.Address][0]
		near := func(want int) func(int) bool {
			return func(got int) bool { return got > want*9/10 && got < want*11/10 }
		}
		if !slices.ContainsFunc(in.Rates, near(2000)) || !slices.ContainsFunc(in.Rates, near(10000)) || !slices.Contains(in.Steps, 20) {
			return fmt.Errorf("want 2000 and 10000 MB/s in steps of 20 ms, got %v", in)
		}
		return nil
	})
}

func TestStatusViewersCostAScrapeNothing(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	e := harness.Serve(t, node, "--web.max-requests=1", "--no-collector.pcie_throughput")
	before := node.Usage().Calls
	e.Scrape()
	callsPerReading := node.Usage().Calls - before

	// Some viewers ask and never read the answer.
	for range 10 {
		connection := harness.Must(net.Dial("tcp", e.Address))(t)
		t.Cleanup(func() { _ = connection.Close() })
		fmt.Fprint(connection, strings.Repeat("GET / HTTP/1.1\r\nHost: node\r\n\r\n", 500))
	}
	start, before := time.Now(), node.Usage().Calls
	var viewers sync.WaitGroup
	for range 20 {
		viewers.Go(func() {
			for range 20 {
				if code, _, err := harness.Get(e.URL(status.ReportPath), nil); code != http.StatusOK {
					t.Errorf("status %d, %v", code, err)
				}
			}
		})
	}
	e.Scrape().Expect(t, harness.Healthy)
	viewers.Wait()
	// One is the scrape's, and a reading may make up to twice the calls of another.
	allowed := 2 * uint64(2+time.Since(start)/(3*time.Second))
	if readings := (node.Usage().Calls - before) / callsPerReading; readings > allowed {
		t.Errorf("400 views made the calls of %d readings, want at most %d", readings, allowed)
	}
}
