package gen

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
)

func TestTheTemplatesOfChecksAreCurrent(t *testing.T) {
	harness.Golden(t, "alerts/templates/_checks.tmpl", Checks())
}

func TestTheInhibitionsAreCurrent(t *testing.T) {
	harness.GoldenSection(t, "alerts/alertmanager.yml", Inhibitions())
}

func TestTheValuesForKubePrometheusStackAreCurrent(t *testing.T) {
	_, rules, _ := strings.Cut(string(harness.Must(os.ReadFile("../alertmanager.yml"))(t)), "\ninhibit_rules:\n")
	rules = regexp.MustCompile(`(?m)^ *(#.*)?\n`).ReplaceAllString(rules, "")
	harness.GoldenSection(t, "deploy/kubernetes/kube-prometheus-stack.yaml", regexp.MustCompile(`(?m)^ `).ReplaceAllString(rules, "     "))
}
