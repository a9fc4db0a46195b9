package alerts

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"go.yaml.in/yaml/v2"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

// promtools gains Prometheus 2's under the build tag.
var promtools = []string{"promtool"}

type rule struct {
	Alert, Expr         string
	For                 model.Duration
	Labels, Annotations map[string]string
	interval            model.Duration
}

func inRepository(name string) string { return filepath.Join(simnode.Repository(), name) }

func read(t *testing.T, path string) string {
	t.Helper()
	return string(harness.Must(os.ReadFile(path))(t))
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths := harness.Must(filepath.Glob(inRepository(pattern)))(t)
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return paths
}

func shippedRules(t *testing.T) (rules []rule) {
	t.Helper()
	for _, path := range glob(t, "alerts/*.rules.yml") {
		var file struct {
			Groups []struct {
				Interval model.Duration
				Rules    []rule
			}
		}
		harness.Check(t, yaml.Unmarshal([]byte(read(t, path)), &file))
		for _, group := range file.Groups {
			for _, r := range group.Rules {
				r.interval = group.Interval
				rules = append(rules, r)
			}
		}
	}
	return rules
}

func shippedAlerts(t *testing.T) []rule {
	t.Helper()
	return slices.DeleteFunc(shippedRules(t), func(r rule) bool { return r.Alert == "" })
}

func runPromtools(t *testing.T, arguments ...string) {
	t.Helper()
	for _, tool := range promtools {
		if outcome := harness.RunCommand(t, exec.Command(harness.Tool(t, tool), arguments...)); outcome.Code != 0 {
			t.Errorf("%s:\n%s%s", tool, outcome.Stdout, outcome.Stderr)
		}
	}
}

// expectAlerts feeds all the rules series that never change, and wants each query of ALERTS to be empty at its time.
func expectAlerts(t *testing.T, samples model.Vector, emptyAt map[string]time.Duration) {
	t.Helper()
	var file strings.Builder
	fmt.Fprintf(&file, "rule_files: [%q]\ntests:\n- interval: 2m\n  input_series:\n", inRepository("alerts/*.rules.yml"))
	for _, sample := range samples {
		fmt.Fprintf(&file, "  - {series: %q, values: '%s+0x40'}\n", sample.Metric, sample.Value)
	}
	file.WriteString("  promql_expr_test:\n")
	for query, at := range emptyAt {
		fmt.Fprintf(&file, "  - {expr: %q, eval_time: %s}\n", query, model.Duration(at))
	}
	path := filepath.Join(t.TempDir(), "test.yml")
	harness.Check(t, os.WriteFile(path, []byte(file.String()), 0o644))
	runPromtools(t, "test", "rules", path)
}

func TestRulesLoadAndPassTheirTests(t *testing.T) {
	t.Parallel()
	runPromtools(t, append([]string{"check", "rules", "--lint-fatal"}, glob(t, "alerts/*.rules.yml")...)...)
	runPromtools(t, append([]string{"test", "rules"}, glob(t, "alerts/tests/*.yml")...)...)
}

func TestEachCheckRaisesOneAlertOfItsSeverity(t *testing.T) {
	t.Parallel()
	const waitsOutBoot = `gpu_(bar_unassigned|firmware_missing|init_failed|driver_missing|unresponsive)|driver_.+|confidential_.+|vgpu_.+|fabric_.+|nvlink_.+|rdma_.+`
	samples := model.Vector{{Metric: model.Metric{"__name__": "gpunode_boot_timestamp_seconds", "job": "j", "instance": "a"}}}
	for _, d := range append([]health.Check{
		{Name: "rdma_port_down", Severity: "warning"}, {Name: "gpu_recovery_action", Severity: "warning"},
		{Name: "from_a_newer_exporter", Severity: "critical"},
	}, health.Catalogue...) {
		samples = append(samples, &model.Sample{Value: 1, Metric: model.Metric{
			"__name__": "gpunode_finding", "job": "j", "instance": "a", "check": model.LabelValue(d.Name), "severity": model.LabelValue(d.Severity),
		}})
	}
	const firing = `count by (check, severity) (ALERTS{alertstate="firing"}) == 1`
	expectAlerts(t, samples, map[string]time.Duration{
		`gpunode_finding{severity!="advice"} unless on (check, severity) ` + firing:                                16 * time.Minute,
		`gpunode_finding{severity!="advice", check!~"` + waitsOutBoot + `"} unless on (check, severity) ` + firing: 9 * time.Minute,
		`ALERTS{check=~"` + waitsOutBoot + `"}`:                                                                    9 * time.Minute,
		`ALERTS and on (check) gpunode_finding{severity="advice"}`:                                                 16 * time.Minute,
	})
}

func TestHealthyNodesOfAllKindsInOneJobRaiseNothing(t *testing.T) {
	t.Parallel()
	var samples model.Vector
	for _, path := range glob(t, "fixtures/golden/*.prom") {
		for _, sample := range harness.Must(harness.ParseScrape(read(t, path)))(t).Samples {
			sample.Metric["job"], sample.Metric["instance"] = "j", model.LabelValue(filepath.Base(path))
			samples = append(samples, sample)
		}
	}
	expectAlerts(t, samples, map[string]time.Duration{
		"last_over_time(ALERTS[10m])":                         10 * time.Minute,
		"absent(instance:gpunode_rdma_port_active:sum)":       10 * time.Minute,
		"absent(gpu:gpunode_gpu_nvlink_up:sum)":               10 * time.Minute,
		"absent(gpu_load:gpunode_gpu_clock_hertz:busy_avg5m)": 10 * time.Minute,
	})
}

func TestRulesReadOnlyWhatTheExporterHas(t *testing.T) {
	reference := read(t, inRepository("docs/metrics.md"))
	series := regexp.MustCompile(`(?:^|[^:\w])(gpunode_\w+)`)
	for _, r := range shippedRules(t) {
		for _, match := range series.FindAllStringSubmatch(r.Expr, -1) {
			if !strings.Contains(reference, "`"+match[1]+"`") {
				t.Errorf("the exporter has no %s", match[1])
			}
		}
	}
}

func TestEachAlertHasItsWordsARunbookEntryAndATest(t *testing.T) {
	var tests string
	for _, path := range glob(t, "alerts/tests/*.yml") {
		tests += read(t, path)
	}
	for _, r := range shippedAlerts(t) {
		if summary := r.Annotations["summary"]; summary == "" || strings.Contains(summary, "{{") || !strings.Contains(r.Annotations["description"], "Action") {
			t.Errorf("%s needs a fixed summary, and a description with an action", r.Alert)
		}
		if !slices.Contains([]string{"critical", "warning", "info"}, r.Labels["severity"]) {
			t.Errorf("%s has the severity %q", r.Alert, r.Labels["severity"])
		}
		if token, fixed := r.Labels["action"]; fixed && action.Action(token).Sentence() == "" {
			t.Errorf("%s has the unknown action %q", r.Alert, token)
		}
		if !strings.Contains(tests, "alertname: "+r.Alert+"\n") {
			t.Errorf("no test in alerts/tests has %s firing", r.Alert)
		}
		page, anchor, _ := strings.Cut(r.Annotations["runbook_url"], "#")
		headings := strings.ToLower(read(t, inRepository(page)))
		for _, d := range health.Catalogue {
			if heading := strings.ReplaceAll(anchor, "{{ $labels.check }}", d.Name); !strings.Contains(headings, "## "+heading+"\n") {
				t.Errorf("%s links to %s#%s, which is not there", r.Alert, page, heading)
				break
			}
		}
	}
}

func TestWaitsLetALostGPUPageWithinAMinute(t *testing.T) {
	type route struct {
		Matchers []string
		Wait     model.Duration `yaml:"group_wait"`
		Interval model.Duration `yaml:"group_interval"`
		Routes   []route
	}
	var file struct{ Route route }
	harness.Check(t, yaml.Unmarshal([]byte(read(t, inRepository("alerts/alertmanager.yml"))), &file))
	below := func(parent route, matcher string) route {
		return parent.Routes[slices.IndexFunc(parent.Routes, func(r route) bool { return slices.Contains(r.Matchers, matcher) })]
	}
	critical := below(file.Route, `severity="critical"`)
	alerts := shippedAlerts(t)
	lost := alerts[slices.IndexFunc(alerts, func(r rule) bool { return r.Alert == "GPUNodeGPULost" })]
	const scrape = 15 * time.Second
	if worst := scrape + time.Duration(lost.interval+lost.For+max(critical.Wait, below(critical, `alertname="GPUNodeGPULost"`).Interval)); worst >= time.Minute {
		t.Errorf("the page can take %s", worst)
	}
}
