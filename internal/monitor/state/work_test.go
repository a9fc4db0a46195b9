package state

import (
	"os"
	"path/filepath"
	"testing"

	"gpu_node_exporter/internal/test/harness"
)

func TestVersion1OfTheRepairsAndTheMaintenanceOpensWhole(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	samples := map[string][]byte{
		repairName:      harness.Must(os.ReadFile("../../../fixtures/state/repair-version-1.json"))(t),
		maintenanceName: harness.Must(os.ReadFile("../../../fixtures/state/maintenance-version-1.json"))(t),
	}
	for name, sample := range samples {
		harness.Check(t, os.WriteFile(filepath.Join(from, name), sample, 0o644))
	}
	work := harness.Must(LoadWork(from))(t)
	harness.Check(t, SaveRepairs(to, work.Repairs))
	harness.Check(t, SaveMaintenance(to, work.Maintenance))
	for name, sample := range samples {
		if again := harness.Must(os.ReadFile(filepath.Join(to, name)))(t); string(again) != string(sample) {
			t.Errorf("%s is written again as\n%s", name, again)
		}
	}
}
