//go:build deploy

package deploy

import (
	"cmp"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
)

func chartRules(t *testing.T, flags ...string) *exec.Cmd {
	return template(t, append(flags, "--set=prometheusRule.enabled=true", "--show-only=templates/prometheusrule.yaml")...)
}

// asValues writes a file of settings again, as the chart's values.
func asValues(t *testing.T, settings string) (flag string) {
	return "--values=" + write(t, t.TempDir()+"/values.yaml", "rules:\n  "+strings.ReplaceAll(settings, "\n", "\n  "), 0o644)
}

func commandRules(t *testing.T, settings string) (command *exec.Cmd, dir string) {
	dir = t.TempDir()
	return exec.Command(harness.Binary(t), "rules", "--settings="+write(t, dir+"/site.yml", settings, 0o644), "--output-dir="+dir), dir
}

// inNamespace returns a directory's rules with the label that the chart adds to each alert.
func inNamespace(t *testing.T, dir string) (all ruleGroups) {
	for _, file := range matching(t, dir+"/*.rules.yml") {
		all.Groups = append(all.Groups, parse[ruleGroups](t, read(t, file)).Groups...)
	}
	for _, group := range all.Groups {
		for _, rule := range group.Rules {
			if rule.Alert != "" {
				rule.Labels["namespace"] = cmp.Or(rule.Labels["namespace"], "default")
			}
		}
	}
	return all
}

func wantSameRules(t *testing.T, helm *exec.Cmd, settings string) {
	t.Helper()
	command, dir := commandRules(t, settings)
	succeed(t, command)
	want := inNamespace(t, dir)
	got := parse[struct{ Spec ruleGroups }](t, succeed(t, helm)).Spec
	if len(got.Groups) != len(want.Groups) {
		t.Fatalf("%s\nthe chart has %d groups, and the command %d", settings, len(got.Groups), len(want.Groups))
	}
	for i := range want.Groups {
		if !reflect.DeepEqual(got.Groups[i], want.Groups[i]) {
			t.Errorf("%s\n  chart: %+v\ncommand: %+v", settings, got.Groups[i], want.Groups[i])
		}
	}
	run(t, harness.Tool(t, "promtool"), append([]string{"check", "rules", "--lint-fatal"}, matching(t, dir+"/*.rules.yml")...)...)
}

func TestChartAndCommandGiveTheSameRules(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{
		"", // leaves the chart with no rules key, as --reuse-values does
		"version: 1",
		read(t, inRepository("fixtures/settings/version-1.yml")),
		"{peer_labels: [], pod_job_patterns: [], selector: null, thresholds: {port_link_losses: null}}",
		"disabled_alerts: [GPUNodeSwitchFault] # whose ports must then alert by themselves",
		"{extra_labels: {namespace: gpu-team}, thresholds: {error_alert_hold_minutes: 0}}",
		"disabled_alerts: [GPUNodeCorrectedECCErrors, GPUNodeCorrectedPCIeErrors, GPUNodePCIeReplays, GPUNodePCIeSaturated,\n" +
			"  GPUNodeNVLinkErrors, GPUNodeThermalThrottling, GPUNodeLowThermalMargin, GPUNodePowerThrottling, GPUNodeLicenseExpiring] # a whole group",
	} {
		wantSameRules(t, chartRules(t, asValues(t, settings)), settings)
	}
	wantSameRules(t, chartRules(t, "--set=rules.thresholds.job_work_power_ratio=0.3,rules.thresholds.job_hung_wait_minutes=9"),
		"thresholds: {job_work_power_ratio: 0.3, job_hung_wait_minutes: 9}")
}

func TestAPackagedChartHasTheRules(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	run(t, kubernetesTool(t, "helm"), "package", inRepository(chart), "--destination="+dir)
	helm := chartRules(t)
	helm.Args[slices.Index(helm.Args, inRepository(chart))] = matching(t, dir+"/*.tgz")[0]
	wantSameRules(t, helm, "")
}

func TestChartAndCommandRefuseTheSameSettings(t *testing.T) {
	t.Parallel()
	for settings, complaint := range map[string]string{
		"version: 2":                               "version",
		"selectr: a":                               "selectr",
		"selector: job=gpu":                        "selector",
		`selector: 'job=~"("'`:                     "regexp",
		"disabled_alerts: [GPUNodeNewXID]":         "GPUNodeNewXID",
		"extra_labels: {severity: page}":           "severity",
		"peer_labels: [node pool]":                 "peer_labels",
		"pod_job_labels: [example.org/run]":        "pod_job_labels",
		"pod_job_patterns: ['(.+']":                "pod_job_patterns",
		"pod_job_patterns: ['.+']":                 "pod_job_patterns",
		"docs_url: wiki.example.org":               "docs_url",
		"thresholds: {ecc: 1}":                     `"ecc" is unknown`,
		"thresholds: {port_link_losses: -1}":       "port_link_losses",
		"thresholds: {port_link_losses: three}":    "three",
		"thresholds: {job_work_power_ratio: 40}":   "job_work_power_ratio",
		"thresholds: {job_hung_wait_minutes: 0.5}": "job_hung_wait_minutes",
	} {
		command, _ := commandRules(t, settings)
		for _, c := range []*exec.Cmd{command, chartRules(t, asValues(t, settings))} {
			if outcome := harness.RunCommand(t, c); outcome.Code == 0 || !strings.Contains(outcome.Stderr, complaint) {
				t.Errorf("%s: want %s to name %q, got exit %d: %s", settings, c.Path, complaint, outcome.Code, outcome.Stderr)
			}
		}
	}
}
