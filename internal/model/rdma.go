package model

import "regexp"

// RDMAReading is the state of the watched RDMA devices.
type RDMAReading struct {
	Devices []*RDMADevice `json:"devices,omitempty"`
	// Filter tells a device that was left out from one that is gone.
	Filter NameFilter `json:"filter,omitzero"`
	// NoneIncluded is set if the node has devices, and Filter.Include matches none of them.
	NoneIncluded bool `json:"none_included,omitempty"`
	// ExclusiveNamespaces is set when a device that moves to another network namespace leaves this one.
	ExclusiveNamespaces bool `json:"exclusive_namespaces,omitempty"`
	// SwitchPorts is nil for a command that only runs once: it would ask again each time.
	SwitchPorts *SwitchPortReading `json:"far_ends,omitempty"`
	Failures
}

// NameFilter chooses devices by name. Nil matches everything, and Exclude wins.
type NameFilter struct {
	Include *regexp.Regexp `json:"include,omitempty"`
	Exclude *regexp.Regexp `json:"exclude,omitempty"`
}

// Allows reports whether a device of that name is watched.
func (f NameFilter) Allows(name string) bool {
	return (f.Include == nil || f.Include.MatchString(name)) && (f.Exclude == nil || !f.Exclude.MatchString(name))
}

// RDMADevice is one RDMA device. An empty string is an unknown value.
type RDMADevice struct {
	Name       string     `json:"name,omitempty"`
	PCIAddress string     `json:"pci_address,omitempty"`
	NodeGUID   string     `json:"node_guid,omitempty" redact:"guid"`
	Firmware   string     `json:"firmware,omitempty"`
	BoardID    string     `json:"board_id,omitempty"`
	Model      string     `json:"model,omitempty"`
	Driver     RDMADriver `json:"driver"`
	HostVF     bool       `json:"host_vf"`
	// ManagesNVSwitch is only ever set when such devices were asked for.
	ManagesNVSwitch bool             `json:"manages_nvswitch,omitempty"`
	Verbs           Verbs            `json:"verbs,omitempty"`
	Hardware        HardwareCounters `json:"hardware"`
	Ports           []Port           `json:"ports,omitempty"`
	// Failure is set when the device did not answer; only its name is then known.
	Failure *Problem `json:"failure,omitempty"`
}

// Verbs says whether programs can open a device.
type Verbs string

// The states of a device's verbs interface.
const (
	VerbsUnknown Verbs = ""
	VerbsPresent Verbs = "present"
	// VerbsNoModule is for a kernel without ib_uverbs, VerbsNoDevice for one that has made none for this device.
	VerbsNoModule Verbs = "no_module"
	VerbsNoDevice Verbs = "no_device"
	// VerbsNoNode is for a verbs device that /dev/infiniband lacks.
	VerbsNoNode Verbs = "no_node"
)

// RDMADriver is the kernel driver of a device's PCI function.
type RDMADriver struct {
	Name string `json:"name,omitempty"`
	// Version is the module's own, or the kernel's for an in-box module that has none.
	Version string `json:"version,omitempty"`
	// Origin is "ofed", "out_of_tree" or "inbox".
	Origin string `json:"origin,omitempty"`
}

// Port is one port of a device. Nil or empty is an unknown value.
type Port struct {
	Number string `json:"number,omitempty"`
	// State is one of PortStates; PhysicalState one of PhysicalStates.
	State         string `json:"state,omitempty"`
	PhysicalState string `json:"physical_state,omitempty"`
	LinkLayer     string `json:"link_layer,omitempty"`
	Netdev        string `json:"netdev,omitempty" redact:"netdev"`
	// SetDown is for an Ethernet port that is down because its netdev was told to be.
	SetDown bool `json:"set_down,omitempty"`
	// Bonded is for one that stands for all ports of its card.
	Bonded bool `json:"bonded,omitempty"`
	// NetdevReceived and NetdevTransmitted are the bytes that went through the kernel's own stack, as TCP does.
	NetdevReceived    *uint64 `json:"netdev_received,omitempty"`
	NetdevTransmitted *uint64 `json:"netdev_transmitted,omitempty"`
	// MTU is that of the netdev. Interfaces are those that have a cable: the netdev, or a bond's members.
	// They and GID are unknown if the netdev is in another network namespace.
	MTU        *uint64     `json:"mtu,omitempty"`
	Interfaces []Interface `json:"interfaces,omitempty"`
	// GID is the best RoCE v2 GID of an active Ethernet port.
	GID *GIDScope `json:"gid_scope,omitempty"`
	// Rate is in bytes per second. A port that is down shows one too.
	Rate *float64 `json:"rate,omitempty"`
	// LID and SubnetManagerLID exist on InfiniBand only.
	LID              *uint64 `json:"lid,omitempty"`
	SubnetManagerLID *uint64 `json:"subnet_manager_lid,omitempty"`
	// Counters holds counters/ by file name, with data in bytes, and the vendor's own counters by their meaning, such as Retries.
	Counters           map[string]float64 `json:"counters,omitempty"`
	CountersUnreadable bool               `json:"counters_unreadable,omitempty"`
	// StuckCounters names the counters that have reached their maximum and count no further.
	StuckCounters []string         `json:"stuck_counters,omitempty"`
	Hardware      HardwareCounters `json:"hardware"`
}

// Interface is a network interface of a port.
type Interface struct {
	Name string `json:"name" redact:"netdev"`
	// Function is the name of its device on the bus, and empty for a virtual interface.
	Function string `json:"function,omitempty"`
	// CarrierLosses is read on Ethernet only.
	CarrierLosses *uint64 `json:"carrier_losses,omitempty"`
}

// GIDScope says how far a GID reaches. More is better.
type GIDScope int

// The scopes. Every interface gives its port a link-local GID, and each IP address a routable one.
const (
	NoGID GIDScope = iota
	LinkLocalGID
	RoutableGID
)

// Active reports whether the port carries data. One in active_defer does, while its link recovers from an error.
func (p *Port) Active() bool { return p.State == PortActive || p.State == PortActiveDefer }

// HardwareCounters holds hw_counters/, whose names are each driver's own.
type HardwareCounters struct {
	Events map[string]float64 `json:"events,omitempty"`
	// Levels go up and down, such as the number of open queue pairs.
	Levels map[string]float64 `json:"levels,omitempty"`
}

// Keys of Port.Counters for what each vendor counts under names of its own.
const (
	// Retries are the timeouts, sequence errors and resends of reliable connections.
	Retries = "retries"
	// EFA's transport resends far more in normal use, so its counts are kept apart.
	EFAResends        = "efa_resends"
	EFATimeouts       = "efa_timeouts"
	RetriesExhausted  = "retries_exhausted"
	CongestionNotices = "congestion_notices"
)

// Values of Port's fields that others test for.
const (
	PortDown            = "down"
	PortInit            = "init"
	PortArmed           = "armed"
	PortActive          = "active"
	PortActiveDefer     = "active_defer"
	PhysicalStateLinkUp = "link_up"
	LinkLayerInfiniBand = "InfiniBand"
	LinkLayerEthernet   = "Ethernet"
)

// PortStates and PhysicalStates are in the kernel's order, which starts at 1.
var (
	PortStates     = []string{PortDown, PortInit, PortArmed, PortActive, PortActiveDefer}
	PhysicalStates = []string{"sleep", "polling", "disabled", "training", PhysicalStateLinkUp, "error_recovery", "phy_test"}
)
