package collector_test

import (
	"fmt"
	"strings"
	"testing"

	"gpu_node_exporter/collector"
	"gpu_node_exporter/internal/test/harness"
)

const referenceHead = `# Metrics

<!-- make generate writes this page from the tables in collector/. -->

Every collector is on by default. Switch one with ` + "`--[no-]collector.NAME`" + `, or choose for one scrape with
` + "`collect[]=NAME` or `exclude[]=NAME`" + `. A value that could not be read is absent, never zero or stale, and a label that is
unknown is empty. ` + "`pci_address` is spelled as in sysfs, and `gpu` and `UUID` as in dcgm-exporter, so that `on (UUID)`" + ` joins the two.

Besides these there are ` + "`gpunode_build_info`, and `process_*`" + ` of the serving process, without the NVML process.
Its ` + "`process_network_*`" + ` are those of its whole network namespace. ` + "`--web.go-metrics` adds `go_*`." + `
With ` + "`--kubernetes.node-name`, `gpunode_kubernetes_sync_successful`" + ` is 0 while the API server lacks the latest conditions or events.
`

func TestReferenceEqualsTheCode(t *testing.T) {
	var page strings.Builder
	seen := map[string]bool{}
	section := func(name, help string, metrics []collector.Metric) {
		fmt.Fprintf(&page, "\n## %s\n\n%s\n\n| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n", name, help)
		for _, m := range metrics {
			if seen[m.Name] {
				t.Errorf("%s is declared twice", m.Name)
			}
			seen[m.Name] = true
			fmt.Fprintf(&page, "| `%s` | %s | %s | %s |\n", m.Name, m.Type, strings.Join(m.Labels, ", "), m.Help)
		}
	}
	for _, c := range collector.All {
		section(c.Name, c.Help, c.Metrics())
	}
	section("Every collector", "Hardware that a node does not have is no failure.", collector.ScrapeMetrics)
	harness.Golden(t, "docs/metrics.md", referenceHead+page.String())
}
