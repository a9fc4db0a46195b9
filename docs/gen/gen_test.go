package gen

import (
	"os"
	"testing"

	"gpu_node_exporter/internal/test/harness"
)

func TestTheRunbookIsCurrent(t *testing.T) {
	harness.Golden(t, "docs/runbook.md", harness.Must(Render("runbook"))(t))
}

func TestThePrivilegesTableIsCurrent(t *testing.T) {
	harness.Golden(t, "docs/privileges.md", harness.Must(Render("privileges"))(t))
}

func TestTheReferenceOfAlertsIsCurrent(t *testing.T) {
	harness.Golden(t, "docs/alerts.md", harness.Must(Alerts(os.DirFS("../../alerts/templates")))(t))
}
