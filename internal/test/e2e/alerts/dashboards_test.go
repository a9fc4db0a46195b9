//go:build alerts

package alerts

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	gpunode "gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

// board is as much of a committed dashboard as the tests need.
type board struct {
	Title, UID string
	Panels     []struct {
		Type, Title     string
		Targets         []target
		Transformations []struct{ ID string }
	}
	Annotations struct{ List []target }
	Templating  struct {
		List []struct{ Type, Name, Query, AllValue string }
	}
}

type target struct {
	Expr    string
	Instant bool
}

func shippedBoards(t *testing.T) (boards []board) {
	t.Helper()
	for _, path := range glob(t, "dashboards/*.json") {
		var b board
		harness.Check(t, json.Unmarshal([]byte(read(t, path)), &b))
		boards = append(boards, b)
	}
	return boards
}

func TestGrafanaKnowsEachUnitPanelAndTransformation(t *testing.T) {
	var known struct{ Units, Panels, Transformations []string }
	harness.Check(t, json.Unmarshal([]byte(harness.RunCommand(t, exec.Command(harness.Tool(t, "grafana-lists"))).Stdout), &known))
	for _, b := range shippedBoards(t) {
		for _, panel := range b.Panels {
			// The schema names a panel's directory without the hyphens of its id.
			if panel.Type != "row" && !slices.Contains(known.Panels, strings.ReplaceAll(panel.Type, "-", "")) {
				t.Errorf("%s: Grafana has no panel %q", panel.Title, panel.Type)
			}
			for _, transformation := range panel.Transformations {
				if !slices.Contains(known.Transformations, transformation.ID) {
					t.Errorf("%s: Grafana has no transformation %q", panel.Title, transformation.ID)
				}
			}
		}
	}
	// A unit is a panel's default, an axis's, or the value of an override.
	unit := regexp.MustCompile(`"unit"(?:,\s*"value")?: "([^"]*)"`)
	for _, path := range glob(t, "dashboards/*.json") {
		matches := unit.FindAllStringSubmatch(read(t, path), -1)
		if len(matches) == 0 {
			t.Errorf("%s has no unit", path)
		}
		for _, match := range matches {
			if !slices.Contains(known.Units, match[1]) && !strings.HasPrefix(match[1], "suffix:") {
				t.Errorf("%s: Grafana has no unit %q", path, match[1])
			}
		}
	}
}

// troubledNode has something for every panel that shows only trouble. stir moves the counters that are files.
func troubledNode(t *testing.T) (e *harness.Exporter, stir func()) {
	t.Helper()
	node := harness.NewHGX(t)
	run := &gpunode.DiagRun{Level: 2, Status: gpunode.StatusOK, End: time.Now(), Tests: []gpunode.DiagTest{
		{Test: gpunode.TestFP32, Level: 2, Device: gpunode.PCIDeviceAt(node.GPUs[0].Address), Status: gpunode.TestPassed, Value: new(5e13), Unit: "flops"},
	}}
	dir := t.TempDir()
	harness.Check(t, state.SaveHistory(dir, gpunode.History{LastDiag: run}))
	e = harness.Serve(t, node, "--path.state="+dir, runJob(node, "4711"), "--rdma.far-end", "--collector.netdev.interval=1s")
	node.Remove(simnode.Ethtool(node.NICs[6].Netdev))
	for index, fault := range []string{"gpu-off-bus", "pcie-narrow", "pcie-slow-uplink", "persistence-off", "gpu-hot", "port-down", "remap-failed"} {
		node.Break(fault, index)
	}
	for _, key := range []string{"ecc_volatile.0", "replays", "field.161"} {
		node.Raise(node.GPUs[7], key, simnode.Traffic{Steady: 50})
	}
	rounds := 0
	return e, func() {
		rounds++
		node.MoveTraffic(1)
		node.SetAER(node.GPUs[7].Address, "cor", rounds)
		for _, name := range []string{"link_downed", "link_error_recovery", "symbol_error", "port_rcv_errors", "port_xmit_wait", "port_xmit_discards", "../hw_counters/packet_seq_err", "../hw_counters/rp_cnp_handled"} {
			node.Add(node.NICs[7].Port()+"/counters/"+name, 1)
		}
		node.AddStatistics("ens7f0np0", map[string]uint64{
			"rx_prio3_pause_duration": 1000, "rx_prio3_pause": 1, "tx_pause_storm_error_events": 1, "rx_prio3_discards": 1, "rx_discards_phy": 1,
			"outbound_pci_stalled_wr_events": 1, "rx_corrected_bits_phy": 1, "rx_crc_errors_phy": 1,
		})
	}
}

// hurriedRules are the shipped ones, evaluated every few seconds.
func hurriedRules(t *testing.T) (pattern string) {
	dir := t.TempDir()
	for _, path := range glob(t, "alerts/*.rules.yml") {
		rules := regexp.MustCompile(`interval: \w+`).ReplaceAllString(read(t, path), "interval: 4s")
		harness.Check(t, os.WriteFile(filepath.Join(dir, filepath.Base(path)), []byte(rules), 0o644))
	}
	return dir + "/*.rules.yml"
}

func TestEachQueryAndVariableReturnsData(t *testing.T) {
	t.Parallel()
	troubled, stir := troubledNode(t)
	blind := harness.NewHGX(t)
	exporters := map[string]*harness.Exporter{
		"troubled": troubled,
		"blind":    harness.Serve(t, blind, "--nvml.library="+blind.Path("none.so")),
		"mig":      harness.Serve(t, harness.NewNode(t, simnode.Spec{Kind: "a100-mig"})),
		"tray":     harness.Serve(t, harness.NewNode(t, simnode.Spec{Kind: simnode.NVL72})),
		"down":     harness.Serve(t, harness.NewNode(t, simnode.Spec{Kind: "empty"})),
	}
	p := harness.StartPrometheus(t, scraping(exporters)+fmt.Sprintf("rule_files: [%q]\n", hurriedRules(t)))
	awaitSeries(t, p, "up == 1", len(exporters))
	exporters["down"].Stop()

	for _, b := range shippedBoards(t) {
		afterTheWaits(t, func() error {
			stir()
			return b.run(t, p)
		})
		if strings.HasSuffix(b.Title, "Fleet") {
			first := harness.Must(b.variables(p, nil))(t).Replace(b.Panels[0].Targets[0].Expr)
			awaitSeries(t, p, first+` and on (instance) up{instance="down"}`, 1)
			awaitSeries(t, p, first+` and on (instance, check, action) gpunode_finding{check="gpu_off_bus", action="power_cycle"}`, 1)
			awaitSeries(t, p, first+` and on (instance, check, summary, part) gpunode_finding_info{check="gpu_off_bus"}`, 1)
			awaitSeries(t, p, first+` and on (instance) up{instance="mig"}`, 0)
		}
	}
}

var labelValues = regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)

// variables fills in each variable as Grafana does when all its values are chosen, or the one that a link gives.
func (b board) variables(p *harness.Prometheus, link url.Values) (*strings.Replacer, error) {
	pairs := []string{"$__rate_interval", "1m", "$__range", "1h", "$__interval_ms", "2000", "[7d:1m]", "[5m:2s]", "[7d:5m]", "[5m:2s]", "offset 1m", "offset 2s"}
	for _, v := range b.Templating.List {
		if v.Type != "query" {
			continue
		}
		match := labelValues.FindStringSubmatch(strings.NewReplacer(pairs...).Replace(v.Query))
		if match == nil {
			return nil, fmt.Errorf("%s: cannot read %q", b.Title, v.Query)
		}
		var values []string
		for _, sample := range p.Query(fmt.Sprintf("group by (%s) (last_over_time(%s[1h]))", match[2], match[1])) {
			values = append(values, string(sample.Metric[model.LabelName(match[2])]))
		}
		if len(values) == 0 || slices.Contains(values, "") {
			return nil, fmt.Errorf("%s: the variable %s has the values %q", b.Title, v.Name, values)
		}
		chosen := link.Get("var-" + v.Name)
		if chosen != "" && !slices.Contains(values, chosen) {
			return nil, fmt.Errorf("%s: the variable %s lacks %q", b.Title, v.Name, chosen)
		}
		pairs = append(pairs, "$"+v.Name, cmp.Or(chosen, v.AllValue, strings.Join(values, "|")))
	}
	return strings.NewReplacer(pairs...), nil
}

func (b board) run(t *testing.T, p *harness.Prometheus) error {
	variables, err := b.variables(p, nil)
	if err != nil {
		return err
	}
	targets := b.Annotations.List
	for _, panel := range b.Panels {
		targets = slices.Concat(targets, panel.Targets)
	}
	for _, target := range targets {
		// As a comparison, it drops what is not a number.
		query := "(" + variables.Replace(target.Expr) + ") >= 0"
		if !target.Instant {
			_, _, _, rangeErr := p.API.QueryRange(t.Context(), query, v1.Range{Start: time.Now().Add(-time.Minute), End: time.Now(), Step: 2 * time.Second})
			harness.Check(t, rangeErr)
		}
		if len(p.Query(query)) == 0 {
			err = errors.Join(err, fmt.Errorf("%s: no data from %s", b.Title, query))
		}
	}
	return err
}
