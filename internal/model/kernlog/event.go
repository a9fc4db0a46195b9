// Package kernlog finds GPU, NIC and PCIe faults in the kernel's log.
//
// One Parser serves the live log and saved ones.
package kernlog

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/xid"
)

// Kind is a kind of Event.
type Kind string

// The kinds of fault, as users see them.
const (
	Xid                Kind = "xid"
	SXid               Kind = "sxid"
	FallenOffBus       Kind = "fallen_off_bus"
	ProbeFailed        Kind = "probe_failed"
	InitFailed         Kind = "init_failed"
	FirmwareLoadFailed Kind = "firmware_load_failed"
	APIMismatch        Kind = "api_mismatch"
	BARUnassigned      Kind = "bar_unassigned"
	AERCorrectable     Kind = "aer_correctable"
	AERNonFatal        Kind = "aer_nonfatal"
	AERFatal           Kind = "aer_fatal"
	PCIeLinkDown       Kind = "pcie_link_down"
	NICHealth          Kind = "nic_health"
	NICModuleError     Kind = "nic_module_error"
	NICPower           Kind = "nic_power"
	NICTemperature     Kind = "nic_temperature"
	NVLinkDiscovery    Kind = "nvlink_discovery_failed"
	// GPUUnavailable comes only from NVML's events.
	GPUUnavailable Kind = "gpu_unavailable"
)

// These kinds are no faults: they end some.
const (
	DriverLoaded Kind = "driver_loaded"
	NICStarted   Kind = "nic_started"
	CableChanged Kind = "cable_changed"
)

var faultKinds = map[Kind]struct {
	name   string
	action action.Action
}{
	Xid:                {},
	SXid:               {},
	FallenOffBus:       {"GPU fell off the bus", action.PowerCycle},
	ProbeFailed:        {"the driver could not take the GPU", action.PowerCycle},
	InitFailed:         {"the driver could not start the GPU", action.PowerCycle},
	FirmwareLoadFailed: {"GPU firmware could not be loaded", action.FixDriver},
	APIMismatch:        {"NVIDIA library and kernel module differ in version", action.FixDriver},
	BARUnassigned:      {"the GPU was given no address range (BAR)", action.FixConfig},
	AERCorrectable:     {"corrected PCIe error", action.Ignore},
	AERNonFatal:        {"uncorrectable PCIe error", action.Reseat},
	AERFatal:           {"fatal PCIe error", action.Reseat},
	PCIeLinkDown:       {"PCIe link went down", action.Reseat},
	NICHealth:          {"NIC firmware failed", action.RebootNode},
	NICModuleError:     {"NIC cable or module error", action.CheckCable},
	NICPower:           {"the NIC's slot offers too little power", action.CheckPower},
	NVLinkDiscovery:    {"NVLink discovery failed", action.CheckFabric},
	GPUUnavailable:     {"the driver gave the GPU up", action.RebootNode},
	NICTemperature:     {"NIC too hot", action.CheckCooling},
}

// IsFault reports whether events of this kind are counted.
func (k Kind) IsFault() bool {
	_, ok := faultKinds[k]
	return ok
}

// HasCode reports whether Key.Code means anything.
func (k Kind) HasCode() bool { return k == Xid || k == SXid }

// Key is what faults are counted by.
type Key struct {
	Kind Kind `json:"kind"`
	// Address is empty if the log names no device.
	Address string `json:"pci_address,omitempty"`
	Code    int    `json:"code,omitempty"`
}

// Compare orders keys by kind, address and code.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Kind, other.Kind), strings.Compare(k.Address, other.Address), k.Code-other.Code)
}

// Name says in a few words what happened.
func (k Key) Name() string {
	switch k.Kind {
	case Xid:
		return fmt.Sprintf("Xid %d (%s)", k.Code, xid.Lookup(k.Code).Name)
	case SXid:
		entry, _ := xid.LookupSwitch(k.Code)
		return fmt.Sprintf("SXid %d (%s)", k.Code, entry.Name)
	default:
		return faultKinds[k.Kind].name
	}
}

// Severity is what an Xid or SXid line says of itself.
type Severity uint8

// The severities.
const (
	Unstated Severity = iota
	NonFatal
	Fatal
)

// Event is something that the log tells of.
type Event struct {
	Key
	Severity Severity
	// CausedBy is the earlier Xid that an Xid 45 names, or zero.
	CausedBy int
	// Recovery is the new recovery action that an Xid 154 states, and EarlierRecovery the one before it.
	Recovery        *int
	EarlierRecovery int
	// AtProbe is set for what the driver reports before it says that it has loaded.
	AtProbe bool
	// Text is the message, as it came.
	Text string
}

// Action is what to do about this very event. The line's own words outrank the catalogue.
func (e Event) Action() action.Action {
	switch {
	case e.Kind == SXid:
		entry, _ := xid.LookupSwitch(e.Code)
		if e.Severity == Fatal {
			return action.RebootNode
		}
		return entry.Action
	case e.Kind != Xid:
		return faultKinds[e.Kind].action
	case e.Recovery != nil:
		_, todo := xid.Recovery(*e.Recovery)
		return todo
	case xid.StatesSeverity(e.Code) && e.Severity != Fatal:
		return action.Ignore
	default:
		return xid.Lookup(e.Code).Action
	}
}

// Serious reports whether the event leaves its device unfit for work, or may.
func (e Event) Serious() bool {
	switch e.Kind {
	case Xid:
		// A listed Xid that is only to be looked into gives a warning.
		return e.Action().TakesOutOfService() || e.Recovery == nil && e.Action() == action.Investigate && xid.Lookup(e.Code).Class != xid.Unknown
	case SXid:
		entry, _ := xid.LookupSwitch(e.Code)
		return e.Severity == Fatal || e.Severity == Unstated && entry.Fatal
	default:
		return e.Kind.IsFault() && e.Kind != AERCorrectable
	}
}

// Stamp is when a line was written, by either clock, both or none.
type Stamp struct {
	Uptime    time.Duration
	HasUptime bool
	// Wall is zero if unknown. It is the log's own local time, and its year may be made up.
	Wall time.Time
}

// Apart is the time between two stamps, if they share a clock. Stamps from two
// boots can be close in uptime, so the greater distance counts.
func (s Stamp) Apart(other Stamp) (distance time.Duration, known bool) {
	if s.HasUptime && other.HasUptime {
		distance, known = (s.Uptime - other.Uptime).Abs(), true
	}
	if !s.Wall.IsZero() && !other.Wall.IsZero() {
		// Less a second, which is all the precision that syslog has.
		distance, known = max(distance, s.Wall.Sub(other.Wall).Abs()-time.Second), true
	}
	return distance, known
}
