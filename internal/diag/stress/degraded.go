package stress

import (
	"fmt"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/pcie"
)

// degradedLinks takes a reading from while the GPU was copying, so that power saving cannot explain a low speed.
func degradedLinks(s *model.Snapshot, address string) (degraded []DegradedLink) {
	if s.Virtual() {
		return degradedInGuest(s, address)
	}
	below := func(now, best *float64) bool { return now != nil && best != nil && *now < *best }
	for _, link := range s.DataLinks(s.PCI.Endpoint(address)) {
		lower := link.Lower
		if lower == nil {
			continue
		}
		if speed, width := link.Best(); below(lower.Speed, speed) || below(lower.Width, width) {
			degraded = append(degraded, DegradedLink{lower.Address, fmt.Sprintf("its link to %s runs at %s; both ends support %s",
				link.Upper.Address, pcie.Describe(lower.Speed, lower.Width), pcie.Describe(speed, width))})
		}
	}
	return degraded
}

// degradedInGuest asks the check, which compares devices of one model where the ports are emulated.
func degradedInGuest(s *model.Snapshot, address string) (degraded []DegradedLink) {
	result, _ := health.Evaluate(checks.All, s, health.Memory{}, health.Options{UnresponsiveAfter: health.DefaultUnresponsiveAfter})
	for _, f := range result.Findings {
		if f.Check == "pcie_link_degraded" && f.Device.Address() == address {
			degraded = append(degraded, DegradedLink{address, f.Evidence})
		}
	}
	return degraded
}
