package alerts

import (
	"bytes"
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
)

func render(settings string) (map[string][]byte, error) {
	s, err := ParseSettings([]byte(settings))
	if err != nil {
		return nil, err
	}
	return Render(s)
}

func TestTheCommittedRulesAreTheDefaults(t *testing.T) {
	for name, content := range harness.Must(render(""))(t) {
		harness.Golden(t, "alerts/"+name, string(content))
	}
}

func TestTheChartsValuesAreTheDefaults(t *testing.T) {
	settings := regexp.MustCompile(`(?ms)^version:.*`).FindString(DefaultSettings)
	harness.GoldenSection(t, "deploy/helm/gpu-node-exporter/values.yaml", regexp.MustCompile(`(?m)^.`).ReplaceAllString(settings, "  $0"))
}

func TestBadSettingsNameTheirCause(t *testing.T) {
	for settings, cause := range map[string]string{
		"version: 2\nnew_key: 1":                            "version 2",
		"selector: a\nselectr: b":                           "line 2: field selectr is unknown",
		"selector: a\nselector: b":                          "line 2",
		"selector: job=gpu":                                 "not a list of matchers",
		`selector: 'a="b"} or vector(1) #'`:                 "not a list of matchers",
		`selector: 'a=~"("'`:                                "not a regular expression",
		"disabled_alerts: [GPUNodeNewXID]":                  `"GPUNodeNewXID" is not the name of an alert`,
		"disabled_alerts: ['']":                             `"" is not the name of an alert`,
		"disabled_alerts: GPUNodeNewXid":                    "line 1",
		"extra_labels: {severity: page}":                    "own labels",
		"extra_labels: {a-b: c}":                            "not a label name",
		"peer_labels: [node pool]":                          "not a label name",
		"pod_job_labels: [example.org/run]":                 "kube_pod_labels",
		"pod_job_patterns: ['(.+']":                         "not a regular expression",
		"pod_job_patterns: ['.+']":                          "no group",
		"docs_url: wiki.example.org":                        "not an http or https address",
		"grafana_url: 'http://a/{{ b }}'":                   "not an http or https address",
		"thresholds: {ecc: 1}":                              `"ecc" is unknown`,
		"thresholds: {port_link_losses: -1}":                "0 or more",
		"thresholds: {port_link_losses: .nan}":              "0 or more",
		"thresholds: {port_link_losses: 'three'}":           "line 1",
		"thresholds: {job_work_power_ratio: 40}":            "from 0 to 1",
		"thresholds: {job_hung_wait_minutes: 0.5}":          "whole number",
		"thresholds: {}\n---\nthresholds: {a: 1}":           "more than one",
		"thresholds:\n  port_link_losses: 1\n\tselector: a": "line 3",
	} {
		if _, err := render(settings); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: want an error with %q, got %v", settings, cause, err)
		}
	}
}

func TestEachThresholdChangesARuleAndIsDocumented(t *testing.T) {
	defaults, manual := harness.Must(render(""))(t), string(harness.Must(os.ReadFile("../docs/alerts.md"))(t))
	for name, value := range harness.Must(ParseSettings(nil))(t).Thresholds {
		other := map[bool]string{true: "1", false: "0"}[value == 0]
		if maps.EqualFunc(defaults, harness.Must(render("thresholds: {"+name+": "+other+"}"))(t), bytes.Equal) {
			t.Errorf("%s changes nothing", name)
		}
		if !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("the manual lacks %s", name)
		}
	}
}
