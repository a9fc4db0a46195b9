package alerts

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"go.yaml.in/yaml/v2"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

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

func TestRulesLoadAndPassTheirTests(t *testing.T) {
	t.Parallel()
	runPromtools(t, append([]string{"check", "rules", "--lint-fatal"}, glob(t, "alerts/*.rules.yml")...)...)
	for _, path := range glob(t, "alerts/tests/*.yml") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			runEveryEngine(t, path)
		})
	}
}

func TestEachCheckRaisesOneAlertOfTheSeverityThatItIsGiven(t *testing.T) {
	t.Parallel()
	var test ruleTest
	const notice = `{instance="advice", severity="info", check="second_incident"}`
	early, all := []string{notice}, []string{notice}
	for _, severity := range []string{"critical", "warning", "advice"} {
		test.add(fmt.Sprintf(`gpunode_boot_timestamp_seconds{job="j", instance=%q}`, severity), "0x20")
		for _, check := range append(health.Catalogue{{Name: "from_a_newer_exporter", Category: health.Hardware}}, checks.All...) {
			labels := fmt.Sprintf(`instance=%q, severity=%[1]q, check=%q`, severity, check.Name)
			test.add(`gpunode_finding{job="j", `+labels+"}", "1x20")
			if severity == "advice" {
				continue
			}
			// A repair is unfinished while it runs, so that is only a warning, which is pending for hours.
			if check.Name == "repair_unfinished" {
				early = append(early, fmt.Sprintf(`{instance=%q, severity="warning", check=%q}`, severity, check.Name))
				continue
			}
			if all = append(all, "{"+labels+"}"); check.Category == health.GPULost || check.Category == health.Hardware {
				early = append(early, "{"+labels+"}")
			}
		}
	}
	test.expect(9*time.Minute, `count by (instance, severity, check) (ALERTS)`, early...)
	test.expect(18*time.Minute, `count by (instance, severity, check) (ALERTS{alertstate="firing"})`, all...)
	runEveryEngine(t, test.write(t))
}

func TestAFindingOfATargetThatIsGoneEndsWhenTheSettingsSay(t *testing.T) {
	t.Parallel()
	test := ruleTest{rules: renderRules(t, "thresholds: {gone_exporter_hours: 0.5}")}
	for _, series := range []string{"up{", "gpunode_build_info{", `gpunode_finding{check="gpu_off_bus", severity="critical", `} {
		test.add(series+`job="j", instance="a"}`, "1x5 stale")
	}
	test.expect(33*time.Minute, "group by (alertname) (ALERTS)", `{alertname="GPUNodeGPULost"}`, `{alertname="GPUNodeExporterGone"}`)
	test.expect(40*time.Minute, "ALERTS")
	runEveryEngine(t, test.write(t))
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
	test := ruleTest{step: 2 * time.Minute}
	test.addSteady(samples)
	test.expect(10*time.Minute, "last_over_time(ALERTS[10m])")
	for _, compared := range []string{"instance_build:gpunode_rdma_port_active:sum", "gpu_build:gpunode_gpu_nvlink_up:sum", "gpu_build:gpunode_gpu_clock_hertz:busy_avg5m"} {
		test.expect(10*time.Minute, "absent("+compared+")")
	}
	runPromtools(t, "test", "rules", test.write(t))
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
		if token, fixed := r.Labels["action"]; fixed && !strings.Contains(token, "{{") && action.Action(token).Sentence() == "" {
			t.Errorf("%s has the unknown action %q", r.Alert, token)
		}
		if !strings.Contains(tests, "alertname: "+r.Alert+"\n") {
			t.Errorf("no test in alerts/tests has %s firing", r.Alert)
		}
		uid, variables, _ := strings.Cut(strings.TrimPrefix(r.Annotations["dashboard_url"], "http://localhost:3000/d/gpunode-"), "?")
		dashboard := read(t, inRepository("dashboards/"+uid+".json"))
		for _, variable := range regexp.MustCompile(`var-(\w+)=`).FindAllStringSubmatch(variables, -1) {
			if !strings.Contains(dashboard, fmt.Sprintf(`"name": %q`, variable[1])) {
				t.Errorf("%s links to the dashboard %s, which has no %s", r.Alert, uid, variable[1])
			}
		}
		page, anchor, _ := strings.Cut(r.Annotations["runbook_url"], "#")
		headings := strings.ToLower(read(t, inRepository(page)))
		for _, d := range checks.All {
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
