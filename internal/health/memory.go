package health

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
)

// Memory is what one evaluation leaves for the next. It is part of the formats of the state file and the snapshot.
type Memory struct {
	inventory.State
	Boot BootMemory `json:"boot"`
	// History has a file of its own.
	History model.History `json:"history,omitzero"`
	// Listable is about one process of NVML, so it is not in the state file.
	Listable *Listable `json:"listable,omitempty"`
	// Failure is set while there is a state file that could not be read, so that much may be missing here.
	Failure *model.Problem `json:"failure,omitempty"`
}

// Listable holds the GPUs that the driver has had ever since NVML attached. NVML does not notice one that comes later.
type Listable struct {
	Restarts  uint64   `json:"restarts"`
	Addresses []string `json:"pci_addresses"`
}

// BootMemory is what is forgotten at a reboot.
type BootMemory struct {
	// Held are the last findings.
	Held []HeldFinding `json:"held,omitempty"`
	// Devices is by PCI address, which is empty for the node as a whole.
	Devices map[string]DeviceMemory `json:"devices,omitempty"`
	// DriverUnloaded is set from when the driver is unloaded until it is loaded again.
	DriverUnloaded bool `json:"driver_unloaded,omitempty"`
	// DriverReloadedAfter is the serial of the last event before a reload that the kernel log could not show.
	DriverReloadedAfter uint64         `json:"driver_reloaded_after,omitempty"`
	PortBaselines       []PortBaseline `json:"port_baselines,omitempty"`
	CorrectedErrors     DailyCount     `json:"corrected_memory_errors,omitzero"`
	// ManagerStartingSince says since when each reading has shown that the fabric manager is starting.
	ManagerStartingSince time.Time `json:"manager_starting_since,omitzero"`
}

// DailyCount follows the corrected errors of the host's memory. Its times are uptimes.
type DailyCount struct {
	// Before is the count at Start, which moves on each day.
	Start  time.Duration `json:"start_ns,omitempty"`
	Before uint64        `json:"before,omitempty"`
	// Many is the latest day's errors that reached ManyCorrectedErrors, until a day has had fewer.
	Many uint64 `json:"many,omitempty"`
}

// ManyCorrectedErrors in a day are far more than working memory has.
const ManyCorrectedErrors = 1000

// HeldFinding is a finding of the last evaluation.
type HeldFinding struct {
	model.Finding
	Hidden bool `json:"hidden,omitempty"`
	// Configured is the site's severity, if that is another.
	Configured model.Severity `json:"configured_severity,omitempty"`
	// Escalated is the action that has replaced one that failed.
	Escalated action.Action `json:"escalated_action,omitempty"`
}

// Shown returns the last findings that users saw, with the severity and the action that they saw.
func (b BootMemory) Shown() (findings []model.Finding) {
	for _, f := range b.Held {
		if !f.Hidden {
			f.Severity, f.Action = cmp.Or(f.Configured, f.Severity), cmp.Or(f.Escalated, f.Action)
			findings = append(findings, f.Finding)
		}
	}
	return findings
}

// Migrate brings the findings of an earlier release up to date.
func (b BootMemory) Migrate() {
	for i := range b.Held {
		b.Held[i].Migrate()
	}
}

// DeviceMemory is what is remembered of one PCI device.
type DeviceMemory struct {
	// AnsweredAfter and RecoveredAfter are the serials of the last events before a GPU did so.
	AnsweredAfter  uint64 `json:"answered_after,omitempty"`
	RecoveredAfter uint64 `json:"recovered_after,omitempty"`
	// RecoveringAfter is the serial when NVML last named a recovery action that only a reset ends.
	RecoveringAfter uint64 `json:"recovering_after,omitempty"`
	// Cleared is the moment up to which a user has ended its logged faults, and Forgotten the same for its fall off the bus.
	Cleared   model.Moment `json:"cleared,omitzero"`
	Forgotten model.Moment `json:"forgotten,omitzero"`
	// These two say since when each reading has shown the fabric's registration in progress, or a slowdown with no reason given.
	RegisteringSince time.Time `json:"registering_since,omitzero"`
	SlowedSince      time.Time `json:"slowed_since,omitzero"`
	// SlowSpeedUnderLoad is that of a GPU's link, in transfers per second, until it is seen at full speed.
	SlowSpeedUnderLoad float64 `json:"slow_speed_under_load,omitempty"`
	// These two count seconds.
	ThermalSlowdown Growth `json:"thermal_slowdown,omitzero"`
	PowerBrake      Growth `json:"power_brake,omitzero"`
	// These two count non-fatal PCIe errors: the device's own, and those that were reported to a root port.
	NonFatalErrors     Growth `json:"nonfatal_errors,omitzero"`
	RootNonFatalErrors Growth `json:"root_nonfatal_errors,omitzero"`
}

// PortBaseline is the link_downed count of a port when it was forgotten.
type PortBaseline struct {
	inventory.KnownPort
	LinkDowned float64 `json:"link_downed"`
}

// Growth is a counter's last value, and when it was seen to rise.
type Growth struct {
	Value float64   `json:"value"`
	At    time.Time `json:"at,omitzero"`
	// Observed is false for a value from the state file, which may be days old.
	Observed bool `json:"observed,omitempty"`
}

// next takes a new value. A rise that came while we were not watching is dated earlier, which may be zero.
func (g Growth) next(value float64, now, earlier time.Time) Growth {
	switch {
	case value == 0:
		g.At = time.Time{}
	case value > g.Value && g.Observed:
		g.At = now
	case value > g.Value && earlier.After(g.At):
		g.At = earlier
	}
	return Growth{Value: value, At: g.At, Observed: true}
}

// Restore makes the memory of a process that starts from a state file.
func Restore(stored inventory.Inventory, boot BootMemory, history model.History) Memory {
	m := Memory{State: inventory.State{StoredInventory: &stored}, Boot: boot, History: history}.clone()
	m.Boot.ManagerStartingSince = time.Time{}
	for address, d := range m.Boot.Devices {
		d.ThermalSlowdown.Observed, d.PowerBrake.Observed, d.NonFatalErrors.Observed, d.RootNonFatalErrors.Observed = false, false, false, false
		d.RegisteringSince, d.SlowedSince = time.Time{}, time.Time{}
		m.Boot.Devices[address] = d
	}
	return m
}

// Adopt returns the memory of a running process that has found another's state file. boot must be empty unless it is from this boot.
//
// Our own inventory is dropped, since it would bring back the parts that the other was told to forget.
// From boot it takes only what users have cleared or forgotten, since the rest refers to the serials of the other process's events.
func (m Memory) Adopt(stored inventory.Inventory, boot BootMemory) Memory {
	m.Inventory, m.StoredInventory = inventory.Inventory{}, &stored
	m = m.clone()
	for address, theirs := range boot.Devices {
		m.Boot.Update(address, func(d *DeviceMemory) {
			d.Cleared, d.Forgotten = d.Cleared.Max(theirs.Cleared), d.Forgotten.Max(theirs.Forgotten)
		})
	}
	for _, baseline := range boot.PortBaselines {
		m.Boot.setBaseline(baseline)
	}
	return m
}

func (b *BootMemory) setBaseline(baseline PortBaseline) {
	b.PortBaselines = append(slices.DeleteFunc(b.PortBaselines, func(old PortBaseline) bool { return old.Same(baseline.KnownPort) }), baseline)
}

// clone copies all that learn changes in place.
func (m Memory) clone() Memory {
	m.State = m.Clone()
	devices := make(map[string]DeviceMemory, len(m.Boot.Devices))
	maps.Copy(devices, m.Boot.Devices)
	m.Boot.Devices, m.Boot.Held, m.Boot.PortBaselines = devices, slices.Clone(m.Boot.Held), slices.Clone(m.Boot.PortBaselines)
	return m
}

// Update changes what is remembered of a device, and removes its entry if that leaves it empty.
func (b *BootMemory) Update(address string, change func(*DeviceMemory)) {
	d := b.Devices[address]
	change(&d)
	if d == (DeviceMemory{}) {
		delete(b.Devices, address)
	} else {
		b.Devices[address] = d
	}
}

// Throttling returns the growth of the time in which the hardware has slowed a GPU down for a reason.
func (d *DeviceMemory) Throttling(reason string) *Growth {
	if reason == model.ReasonPowerBrake {
		return &d.PowerBrake
	}
	return &d.ThermalSlowdown
}
