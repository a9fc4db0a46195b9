package alerts

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/harness"
)

func TestTheCommandWritesTheCommittedRules(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{"", "\ufeff# saved on Windows\r\nversion: 1\r\nthresholds:\r\n", read(t, inRepository("alerts/settings.yml"))} {
		dir := renderRules(t, settings)
		for _, path := range glob(t, "alerts/*.rules.yml") {
			if read(t, filepath.Join(dir, filepath.Base(path))) != read(t, path) {
				t.Errorf("%q does not give %s", settings, path)
			}
		}
	}
}

func TestTheCommandWritesNothingForBadSettings(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	outcome := harness.Run(t, "rules", "--settings="+inRepository("alerts/alertmanager.yml"), "--output-dir="+dir)
	if written := harness.Must(filepath.Glob(dir + "/*"))(t); outcome.Code != 1 || !strings.Contains(outcome.Stderr, "field receivers is unknown") || written != nil {
		t.Errorf("got %+v, and %v", outcome, written)
	}
}

const anyAlert = `group by (alertname, instance) (last_over_time(ALERTS[1h]))`

func TestASitesSettingsChangeWhatFires(t *testing.T) {
	t.Parallel()
	test := ruleTest{rules: renderRules(t, read(t, inRepository("fixtures/settings/version-1.yml")))}
	for instance, c := range map[string]struct{ pool, errors string }{"bad": {"a", "0+200x30"}, "tolerated": {"a", "0+50x30"}, "lab": {"lab", "0+200x30"}} {
		node := fmt.Sprintf(`job="gpus", instance=%q, pool=%q`, instance, c.pool)
		test.add(`gpunode_gpu_ecc_volatile_errors_total{`+node+`, type="corrected"}`, c.errors)
		test.add(`gpunode_gpu_pcie_replays_total{`+node+`}`, "0+1000x30")
	}
	test.add(`gpunode_finding{job="gpus", instance="lab", pool="lab", check="gpu_off_bus", severity="critical"}`, "1x30")
	test.add(`gpunode_build_info{job="gpus", instance="lab-down", pool="lab"}`, "1 stale")
	test.add(`up{job="gpus", instance="lab-down", pool="lab"}`, "1 0x30")
	test.expect(20*time.Minute, anyAlert, `{alertname="GPUNodeCorrectedECCErrors", instance="bad"}`)
	test.expect(20*time.Minute, "group by (team, note) (ALERTS)", `{team="hpc", note="{{ text }}: \"#1\""}`)
	runEveryEngine(t, test.write(t))
}

// addBuild adds nodes of one GPU model, each with a number of GPUs and of RDMA cards.
func addBuild(test *ruleTest, name, pool string, nodes, gpus, cards int) {
	for i := range nodes {
		node := fmt.Sprintf(`job="gpus", instance="%s%d", pool=%q`, name, i, pool)
		test.add("gpunode_gpus_present{"+node+"}", fmt.Sprint(gpus, "x9"))
		test.add("gpunode_gpu_info{"+node+`, model="H100", pci_address="a"}`, "1x9")
		test.add("gpunode_scrape_collector_success{"+node+`, collector="rdma"}`, "1x9")
		for card := range cards {
			test.add(fmt.Sprintf(`gpunode_pci_placement_info{%s, kind="nic", pci_address="%d"}`, node, card), "1x9")
			test.add(fmt.Sprintf(`gpunode_rdma_port_state{%s, state="active", device="%d"}`, node, card), "1x9")
		}
	}
}

func TestOnlyNodesOfOneBuildArePeers(t *testing.T) {
	t.Parallel()
	const fewerGPUs, fewerPorts = `{alertname="GPUNodeFewerGPUs", instance="%s"}`, `{alertname="GPUNodeFewerPorts", instance="%s"}`
	for settings, want := range map[string][]string{
		"": {fmt.Sprintf(fewerGPUs, "lost-gpu0"), fmt.Sprintf(fewerPorts, "lost-card0"), fmt.Sprintf(fewerGPUs, "six0")},
		"peer_labels: [pool]": {
			fmt.Sprintf(fewerGPUs, "lost-gpu0"), fmt.Sprintf(fewerPorts, "lost-card0"),
			fmt.Sprintf(fewerGPUs, "half0"), fmt.Sprintf(fewerPorts, "half0"), fmt.Sprintf(fewerPorts, "no-rdma0"),
		},
	} {
		test := ruleTest{rules: renderRules(t, settings)}
		addBuild(&test, "full", "a", 7, 8, 8)
		addBuild(&test, "lost-gpu", "a", 1, 7, 8)
		addBuild(&test, "lost-card", "a", 1, 8, 7)
		addBuild(&test, "half", "a", 1, 4, 4)
		addBuild(&test, "no-rdma", "a", 1, 8, 0)
		addBuild(&test, "six", "b", 1, 6, 8)
		test.expect(8*time.Minute, anyAlert, want...)
		runEveryEngine(t, test.write(t))
	}
}

func TestThreeNodesAlikeAreABuildOfTheirOwn(t *testing.T) {
	t.Parallel()
	var test ruleTest
	addBuild(&test, "full", "a", 9, 8, 12)
	addBuild(&test, "six", "a", 3, 6, 12)
	addBuild(&test, "nine-cards", "a", 3, 8, 9)
	addBuild(&test, "six-lost-one", "a", 1, 5, 12)
	addBuild(&test, "full-lost-one", "a", 3, 7, 12)
	test.expect(8*time.Minute, anyAlert, `{alertname="GPUNodeFewerGPUs", instance="six-lost-one0"}`, `{alertname="GPUNodeFewerGPUs", instance="full-lost-one0"}`,
		`{alertname="GPUNodeFewerGPUs", instance="full-lost-one1"}`, `{alertname="GPUNodeFewerGPUs", instance="full-lost-one2"}`)
	runEveryEngine(t, test.write(t))
}
