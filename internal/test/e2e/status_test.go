package e2e

import (
	"encoding/json"
	"fmt"
	"html"
	"net"
	"net/http"
	"os"
	"path/filepath"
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

var statusInlineTags = regexp.MustCompile(`</?(b|code|time)>`)

var statusTags = regexp.MustCompile(`(?s)<(style|script)[^>]*>.*?</(style|script)>|<[^>]*>`)

func statusGet(t *testing.T, url string) string {
	t.Helper()
	code, body, err := harness.Get(url, nil)
	if err != nil || code != http.StatusOK {
		t.Fatalf("%s: status %d, %v", url, code, err)
	}
	return body
}

// statusWords is a page as a text browser shows it, on one line.
func statusWords(page string) string {
	page = statusTags.ReplaceAllString(statusInlineTags.ReplaceAllString(page, ""), " ")
	return strings.Join(strings.Fields(html.UnescapeString(page)), " ")
}

// statusAwait returns the main page's words once they hold all the parts.
func statusAwait(t *testing.T, e *harness.Exporter, parts ...string) string {
	t.Helper()
	return statusAwaitAt(t, e.URL("/"), parts...)
}

func statusAwaitAt(t *testing.T, url string, parts ...string) (words string) {
	t.Helper()
	harness.Eventually(t, func() error {
		_, page, err := harness.Get(url, nil)
		harness.Check(t, err)
		words = statusWords(page)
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
	statusAwait(t, e, "OK 8 GPUs, 9 active RDMA ports", "None in the kernel log", "No incidents", "Last diag None on record",
		"3 0000:5d:00.0 answering 97 % 64 / 80 GiB 61 °C 612 / 700 W 1980 MHz 32GT/s x16 NVIDIA H100 80GB HBM3",
		"mlx5_0/1 0000:19:00.0 active link_up 400 Gb/s InfiniBand ib0")

	node.Break("gpu-off-bus", 3)
	node.Break("gpu-unplugged", 5)
	node.Break("nic-unplugged", 0)
	uplink := node.Break("pcie-slow-uplink", 7)
	statusAwait(t, e, "CRITICAL GPU fell off the bus: ", "PCIe bridge "+uplink+" (bridge to GPU ",
		"0000:5d:00.0 gpu_off_bus – – – – – – NVIDIA H100 80GB HBM3", "0000:ab:00.0 gpu_missing", "0000:db:00.0 pcie_link_degraded",
		"mlx5_0/1 0000:19:00.0 rdma_port_down –", "Xid 79 (")
}

func TestStatusPageTellsOfOneFallAndOfItsEnd(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	e := harness.Serve(t, node)
	node.Break("gpu-off-bus", 3)
	words := statusAwait(t, e, "CRITICAL GPU fell off the bus: GPU 3 Read at", "GPU 3 (0000:5d:00.0, slot 3, serial 1650000000003): ",
		"1: GPU fell off the bus open GPU 3", "Xid 79 (GPU fell off the bus) gpu_off_bus GPU 3 (0000:5d:00.0)")
	if _, past, _ := strings.Cut(words, "History Incident"); strings.Count(past, "fell off the bus") != 2 || strings.Contains(words, "reboot_node") {
		t.Errorf("want one incident, one logged fault and one action: %s", words)
	}
	node.Repair()
	words = statusAwait(t, e, "OK 8 GPUs", "1: GPU fell off the bus over GPU 3", "Xid 79 (GPU fell off the bus) over GPU 3")
	if words += statusAwaitAt(t, e.URL("/?incident=1"), "over GPU fell off the bus"); strings.Contains(words, "power_cycle") || strings.Contains(words, "reboot") {
		t.Errorf("a fault that is over calls for action: %s", words)
	}
}

func TestStatusPageHasOneCardForAHungDriver(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	e := harness.Serve(t, node)
	node.Break("library-hung", 0)
	harness.Eventually(t, func() error {
		page := statusGet(t, e.URL("/"))
		if cards := strings.Count(page, "<article"); cards != 1 || !strings.Contains(page, "for all 8 GPUs") {
			return fmt.Errorf("%d cards in: %s", cards, statusWords(page))
		}
		return nil
	})
}

func TestStatusPageGivesTheRunbooksAdvice(t *testing.T) {
	t.Parallel()
	runbook := string(harness.Must(os.ReadFile(filepath.Join(simnode.Repository(), "docs/runbook.md")))(t))
	for _, faults := range [][]string{
		{"gpu-off-bus", "gpu-init-failed", "gpu-no-bar", "pcie-narrow", "acs-on", "persistence-off", "verbs-unloaded", "gpu-unplugged"}, {"library-mismatch"},
	} {
		node := harness.NewHGX(t)
		devices := map[string]string{}
		for i, name := range faults {
			devices[name] = node.Break(name, i)
		}
		// A GPU that was never seen has no address.
		if _, broken := devices["gpu-unplugged"]; broken {
			devices["gpu-unplugged"] = health.AddressPlaceholder
		}
		e := harness.Start(t, node, "--expect.gpus=8")
		for name, device := range devices {
			fault, _ := simnode.FaultNamed(name)
			_, entry, _ := strings.Cut(runbook, "\n## "+fault.Check+"\n")
			todo := regexp.MustCompile(`\*\*Do\*\* \((.*?)\):(.*)`).FindStringSubmatch(strings.ReplaceAll(entry, "`", ""))
			advice := todo[1] + strings.ReplaceAll(todo[2], health.AddressPlaceholder, device)
			if words := statusAwait(t, e, advice); strings.Contains(words, `\x0a`) || strings.Contains(words, "`") {
				t.Errorf("an escape or markup shows: %s", words)
			}
		}
	}
}

func TestStatusPageExplainsMIG(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: "a100-mig"})
	statusAwait(t, harness.Start(t, node), "answering MIG ", "GPU 0 is in MIG mode, with ", "g.", "does not say how busy it is")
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
	statusAwait(t, e, "does not cover these sources, since no collector reads them: NVML, RDMA ports, the kernel log", "0000:18:00.0 not read")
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
	statusAwaitAt(t, e.URL("/?incident=1"), "name"+markup, "uuid"+markup, "log"+markup)

	response, err := http.Get(e.URL("/"))
	harness.Check(t, err)
	harness.Check(t, response.Body.Close())
	policy := response.Header.Get("Content-Security-Policy")
	if strings.Contains(statusGet(t, e.URL("/"))+statusGet(t, e.URL("/?incident=1")), "<img") || !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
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
