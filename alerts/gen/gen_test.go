package gen

import (
	"testing"

	"gpu_node_exporter/internal/test/harness"
)

func TestTheTemplatesOfChecksAreCurrent(t *testing.T) {
	harness.Golden(t, "alerts/templates/_checks.tmpl", Checks())
}

func TestTheInhibitionsAreCurrent(t *testing.T) {
	harness.GoldenSection(t, "alerts/alertmanager.yml", Inhibitions())
}
