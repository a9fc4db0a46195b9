//go:build alerts

package alerts

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestTheFleetDashboardGivesTheWeeksFigures(t *testing.T) {
	t.Parallel()
	var test ruleTest
	// For 200 minutes, a is critical for an hour, of which it is down for half. The other three are critical together for 15 minutes.
	for _, name := range []string{"a", "b", "c", "d"} {
		node := fmt.Sprintf(`{job="j", instance=%q`, name)
		up, gpus, finding, starts := "1x200", "8x200", "_x150 1x14 stale", "_x150 9000x50"
		if name == "a" {
			up, gpus, finding, starts = "1x59 0x29 1x110", "8x59 stale _x29 8x110", "_x30 1x29 stale", "_x30 1800x100 7800x70"
		}
		test.add("up"+node+"}", up)
		test.add("gpunode_gpus_expected"+node+"}", gpus)
		test.add("gpunode_part_info"+node+`, pci_address="g", model="H100"}`, "1x200")
		test.add("gpunode_finding"+node+`, check="xid", severity="critical", device="g"}`, finding)
		test.add("gpunode_last_incident_start_timestamp_seconds"+node+`, check="xid", device="g"}`, starts)
	}
	test.add(`gpunode_last_incident_start_timestamp_seconds{job="j", instance="a", check="of_last_month", device="g"}`, "-2600000x200")
	const observed = (4*205 - 30) * 8 / 60.0 // at 41 steps of five minutes
	want := map[string]float64{
		"GPU-hours observed": observed, "GPU-hours lost": 8 + 3*2, "Failures": 2, "Time between failures of 1,000 GPUs": observed / 1000 / 2,
		"Incidents by kind": 5, "Incidents by model": 5, "Incidents by node": 5, "GPU-hours lost by node": 14,
	}
	for _, b := range shippedBoards(t) {
		for _, panel := range b.Panels {
			if value, found := want[panel.Title]; found {
				// promtool allows a query fewer samples than a week has minutes.
				query := strings.NewReplacer("$job", "j", "$instance", ".*", "[7d:1m]", "[1d:1m]").Replace(panel.Targets[0].Expr)
				test.expect(200*time.Minute, fmt.Sprintf("abs(sum(%s) / %v - 1) < bool 0.001", query, value), "{}")
				delete(want, panel.Title)
			}
		}
	}
	if len(want) > 0 {
		t.Errorf("no panel shows %v", want)
	}
	runPromtools(t, "test", "rules", test.write(t))
}
