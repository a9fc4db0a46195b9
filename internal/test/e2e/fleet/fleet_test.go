//go:build fleet

// Package fleet feeds many simulated nodes to a real Prometheus that has the shipped rules.
package fleet

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

var nodes = flag.Int("nodes", 1000, "the size of the fleet, 20 or more")

const interval = 30 * time.Second

// planted holds each fault, by node, and the one alert that it must raise.
var planted = map[int]struct{ fault, alert string }{
	3:  {"gpu-off-bus", "GPUNodeGPULost"},
	5:  {"port-down", "GPUNodePortFault"},
	7:  {"pcie-narrow", "GPUNodeHardwareFault"},
	11: {"remap-failed", "GPUNodeHardwareFault"},
	13: {"", "GPUNodeExporterDown"},
	// This GPU is gone before its exporter starts, so only the other nodes show it.
	17: {"gpu-unplugged", "GPUNodeFewerGPUs"},
}

func TestExactlyThePlantedFaultsAlert(t *testing.T) {
	healthy, sick := newOriginal(t, runJob), map[int]*original{}
	for number, p := range planted {
		sick[number] = newOriginal(t, func(n *simnode.Node) {
			if p.fault == "gpu-unplugged" {
				n.Break(p.fault, 2)
			}
		})
	}
	address := serveCopies(t, func(number int) *original {
		if o := sick[number]; o != nil {
			return o
		}
		return healthy
	})
	start := time.Now()
	prometheus := scrapeFleet(t, address, simnode.Repository()+"/alerts")
	servers := []*harness.Prometheus{prometheus}
	if *baseline != "" {
		servers = append(servers, scrapeFleet(t, address, rulesAt(t, *baseline)))
	}
	time.Sleep(2 * interval)

	var want []string
	for number, p := range planted {
		if want = append(want, fmt.Sprintf("node%d %s", number, p.alert)); p.fault == "" {
			sick[number].exporter.Stop()
		} else {
			sick[number].node.Break(p.fault, 2)
		}
	}
	// The first evaluations create the recorded series, so they are not profiled.
	time.Sleep(round)
	shares := profileRules(t, servers)
	// An alert that is only pending counts too: some wait for an hour, and none may be on its way.
	got := map[string]bool{}
	for _, alert := range prometheus.Query("max_over_time(ALERTS[1d])") {
		fmt.Println(alert.Metric["instance"], alert.Metric["alertname"], alert.Metric["alertstate"], alert.Metric["check"])
		got[fmt.Sprint(alert.Metric["instance"], " ", alert.Metric["alertname"])] = true
	}
	if slices.Sort(want); !slices.Equal(slices.Sorted(maps.Keys(got)), want) {
		t.Errorf("want exactly %q", want)
	}
	if up := len(prometheus.Query("min_over_time(up[1d]) == 1")); up != *nodes-1 {
		t.Errorf("only %d nodes were always up", up)
	}
	if jobs := len(prometheus.Query("workload:gpunode_gpus_judged:count")); jobs != (*nodes+nodesPerJob-1)/nodesPerJob {
		t.Errorf("the rules judge %d jobs", jobs)
	}
	reportRules(t, prometheus, "shipped", shares[0])
	if *baseline != "" {
		reportRules(t, servers[1], *baseline, shares[1])
		fmt.Printf("rules, shipped to %s: %.2f\n", *baseline, shares[0]/shares[1])
	}
	reportDashboard(t, prometheus, start)
	reportCost(t, prometheus, healthy, start)
}

func scrapeFleet(t *testing.T, address, rulesDir string) *harness.Prometheus {
	configuration := fmt.Sprintf("rule_files: [%q]\nscrape_configs:\n- job_name: gpu\n  scrape_interval: %s\n  scrape_timeout: %[2]s\n  static_configs:\n",
		rulesDir+"/*.rules.yml", interval)
	for number := range *nodes {
		configuration += fmt.Sprintf("  - {targets: [%q], labels: {instance: node%d, __metrics_path__: /%[2]d}}\n", address, number)
	}
	return harness.StartPrometheus(t, configuration)
}

func reportDashboard(t *testing.T, prometheus *harness.Prometheus, since time.Time) {
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct {
				Expr    string
				Instant bool
			}
		}
	}
	harness.Check(t, json.Unmarshal(harness.Must(os.ReadFile(simnode.Repository()+"/dashboards/fleet.json"))(t), &dashboard))
	variables := strings.NewReplacer("$job", ".+", "$instance", ".+", "$__rate_interval", "2m", "$__range", "1h")
	var total, slowest time.Duration
	var queries int
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			query, start := variables.Replace(target.Expr), time.Now()
			if target.Instant {
				prometheus.Query(query)
			} else {
				_, _, _, err := prometheus.API.QueryRange(t.Context(), query, v1.Range{Start: since, End: start, Step: interval})
				harness.Check(t, err)
			}
			queries, total, slowest = queries+1, total+time.Since(start), max(slowest, time.Since(start))
		}
	}
	fmt.Printf("Fleet dashboard over %s: %d queries in %s, the slowest %s\n", time.Since(since).Round(time.Minute), queries, total.Round(time.Millisecond), slowest.Round(time.Millisecond))
}

func reportCost(t *testing.T, prometheus *harness.Prometheus, healthy *original, since time.Time) {
	own := harness.Must(harness.TryScrape("http://" + prometheus.Address + "/metrics"))(t)
	_, packed, err := harness.Get(healthy.exporter.URL("/metrics"), http.Header{"Accept-Encoding": {"gzip"}})
	harness.Check(t, err)
	count, usage := float64(*nodes), prometheus.Usage()
	fmt.Printf("a node: %.0f series with the rules' own, %d bytes a scrape, %d gzipped, %.1f MiB of Prometheus's memory\n",
		own.Value("prometheus_tsdb_head_series")/count, len(healthy.exporter.Scrape().Text), len(packed), usage.PSS/count/(1<<20))
	fmt.Printf("Prometheus, scraping every %s: %.2f cores\n", interval, usage.CPU.Seconds()/time.Since(since).Seconds())
}
