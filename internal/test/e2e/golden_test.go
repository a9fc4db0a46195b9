package e2e

import (
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

var (
	// moving are the series whose values depend on when they are read.
	moving = regexp.MustCompile(`(?m)^(gpunode_(?:gpu_(?:energy_|nvlink_bytes_|pcie_(?:observed|peak|near|throughput|sampler)_|pcie_idle)|scrape_collector_duration_|nvml_rare_values_age_|netdev_values_age_|finding_start_)\S+) \S+$`)
	// ofThisMachine are those that depend on what runs the test.
	ofThisMachine = regexp.MustCompile(`(?m)^(# \w+ )?(process_|gpunode_build_info).*\n`)
)

func TestGoldenScrapeOfEachHealthyNode(t *testing.T) {
	t.Parallel()
	for _, kind := range slices.Sorted(maps.Keys(simnode.Kinds)) {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			node := harness.NewNode(t, simnode.Spec{Kind: kind})
			exporter := harness.Serve(t, node)
			flows := 2 * len(node.GPUs)
			if kind == "vgpu-guest" || kind == "dgx-spark" {
				flows = 0
			}
			scrape := exporter.Await(harness.Counts(flows, "gpunode_gpu_pcie_peak_bytes_per_second"))
			harness.Golden(t, "fixtures/golden/"+kind+".prom", moving.ReplaceAllString(ofThisMachine.ReplaceAllString(scrape.Text, ""), "$1 0"))

			scrape.Expect(t, harness.NoFault, harness.Between(1e6, 1e9, "process_resident_memory_bytes"), harness.Between(1e9, 1e10, "process_start_time_seconds"))
			if n := len(scrape.Samples); n >= 2200 {
				t.Errorf("%d series", n)
			}
			lint := exec.Command(harness.Tool(t, "promtool"), "check", "metrics")
			lint.Stdin = strings.NewReader(scrape.Text)
			if outcome := harness.RunCommand(t, lint); outcome != (harness.Outcome{}) {
				t.Errorf("promtool: %+v", outcome)
			}
			if outcome := harness.Run(t, harness.Flags(node, "check")...); outcome.Code != 0 || !strings.HasPrefix(outcome.Stdout, "OK: ") || outcome.Stderr != "" {
				t.Errorf("check: %+v", outcome)
			}
			if code := exporter.Stop(); code != 0 || strings.Contains(exporter.Output(), "level=warn") || strings.Contains(exporter.Output(), "level=error") {
				t.Errorf("exit code %d, or a log that is not quiet", code)
			}
		})
	}
}
