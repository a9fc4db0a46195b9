package gen

import (
	"testing"

	"gpu_node_exporter/internal/test/harness"
)

func TestTheRulesForFindingsAreCurrent(t *testing.T) {
	harness.Golden(t, "alerts/findings.rules.yml", harness.Must(Render("rules"))(t))
}

func TestTheInhibitionsAreCurrent(t *testing.T) {
	harness.GoldenSection(t, "alerts/alertmanager.yml", harness.Must(Render("inhibitions"))(t))
}
