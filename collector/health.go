package collector

import (
	"gpu_node_exporter/internal/monitor"
)

var healthCollector = &Collector{
	Name: "health", Help: "The findings that check prints. See the runbook.", Needs: monitor.Health,
	// A source that fails shows as an unknown check, and in its own collector.
	failed: func(r *monitor.Report) bool { return r.Host.Err != nil },
	tables: []table{once(
		custom(typeGauge, "finding", "1 while the fault holds.", []string{"check", "severity", "device", labelAddress, "action"}, func(r *monitor.Report, s series) {
			for _, f := range r.Health.Findings {
				s.add(1, string(f.Check), string(f.Severity), f.Device, f.PCIAddress, string(f.Action))
			}
		}),
		custom(typeGauge, "check_unknown", "1 while the check cannot be made.", []string{"check", "reason"}, func(r *monitor.Report, s series) {
			for _, u := range r.Health.Unknown {
				s.add(1, string(u.Check), string(u.Reason))
			}
		}),
		gauge("gpus_expected", "GPUs that the node should have: those it has had, or --expect.gpus.", func(r *monitor.Report) *int { return ifBusRead(r, &r.Health.ExpectedGPUs) }),
		gauge("gpus_present", "GPUs on the bus, working or not.", func(r *monitor.Report) *int { return ifBusRead(r, &r.Health.OnBusGPUs) }),
		gauge("boot_timestamp_seconds", "When the node booted.", func(r *monitor.Report) *float64 { return timestamp(r.Host.Time) }),
	)},
}

func ifBusRead(r *monitor.Report, count *int) *int {
	if len(r.PCI.Unidentified) > 0 || r.PCI.Err != nil && len(r.PCI.Listed) == 0 {
		return nil
	}
	return count
}
