package state

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
)

// version1 holds the fields that version 2 has replaced. The others are the same in both.
type version1 struct {
	Boot struct {
		Health struct {
			Answered, Recovered map[string]uint64
			Recovering          map[string]bool
			// Counters is by a device, a space and what was counted.
			Counters map[string]health.Growth
		}
	}
}

func migrateVersion1(content []byte, state *State) error {
	var file version1
	if err := json.Unmarshal(content, &file); err != nil {
		return err
	}
	old, boot := file.Boot.Health, &state.Boot.Health
	boot.Devices = map[string]health.DeviceMemory{}
	for address, serial := range old.Answered {
		boot.Update(address, func(d *health.DeviceMemory) { d.AnsweredAfter = serial })
	}
	boot.DriverReloadedAfter = old.Recovered["driver"]
	delete(old.Recovered, "driver")
	for address, serial := range old.Recovered {
		boot.Update(address, func(d *health.DeviceMemory) { d.RecoveredAfter = serial })
	}
	for address, recovering := range old.Recovering {
		if recovering {
			boot.Update(address, func(d *health.DeviceMemory) { d.RecoveringAfter = state.Boot.Events.Serial })
		}
	}
	for _, key := range slices.Sorted(maps.Keys(old.Counters)) {
		migrateCounter(key, old.Counters[key], boot)
	}
	for _, baseline := range boot.PortBaselines {
		state.Inventory.UnusedPorts = append(state.Inventory.UnusedPorts, baseline.KnownPort)
	}
	return nil
}

func migrateCounter(key string, growth health.Growth, boot *health.BootMemory) {
	device, counted, _ := strings.Cut(key, " ")
	if counted == "forgiven" {
		// The device is a PCI address, or the name of a software device, and then a port.
		parsed := model.ParseDevice(device)
		port := inventory.KnownPort{RDMAName: parsed.Name, Number: parsed.Port}
		if strings.Contains(parsed.Name, ":") {
			port.Address, port.RDMAName = parsed.Name, ""
		}
		boot.PortBaselines = append(boot.PortBaselines, health.PortBaseline{KnownPort: port, LinkDowned: growth.Value})
		return
	}
	boot.Update(device, func(d *health.DeviceMemory) {
		switch counted {
		case model.ReasonHardwareThermal:
			d.ThermalSlowdown = growth
		case model.ReasonPowerBrake:
			d.PowerBrake = growth
		case "nonfatal":
			d.NonFatalErrors = growth
		case "nonfatal total":
			d.RootNonFatalErrors = growth
		case "slow under load":
			d.SlowSpeedUnderLoad = growth.Value
		}
	})
}
