package kernlog_test

import (
	"testing"

	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/test/harness"
)

func TestTheReferenceOfKindsIsCurrent(t *testing.T) {
	harness.Golden(t, "docs/log-faults.md", kernlog.Reference())
}
