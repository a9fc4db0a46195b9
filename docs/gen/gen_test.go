package gen

import (
	"testing"

	"gpu_node_exporter/internal/test/harness"
)

func TestTheRunbookIsCurrent(t *testing.T) {
	harness.Golden(t, "docs/runbook.md", harness.Must(Render("runbook"))(t))
}

func TestThePrivilegesTableIsCurrent(t *testing.T) {
	harness.GoldenSection(t, "docs/install.md", harness.Must(Render("privileges"))(t))
}
