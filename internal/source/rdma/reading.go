// Package rdma reads InfiniBand, RoCE and EFA devices from sysfs.
//
// The files are described in the kernel's Documentation/ABI/stable/sysfs-class-infiniband.
package rdma

import "gpu_node_exporter/internal/sys/sysfs"

// Reading is the state of the watched RDMA devices.
type Reading struct {
	Devices []*Device
	// Err is set when the devices could not be listed or one did not answer.
	Err      error
	Problems sysfs.Problems
}

// Device is one RDMA device. An empty string is an unknown value.
type Device struct {
	Name       string
	PCIAddress string
	NodeGUID   string
	Firmware   string
	BoardID    string
	Model      string
	Driver     Driver
	HostVF     bool
	// ManagesNVSwitch is only ever set when such devices were asked for.
	ManagesNVSwitch bool
	Verbs           Verbs
	Hardware        HardwareCounters
	Ports           []Port
	// Err is set when the device did not answer; only its name is then known.
	Err error

	problems sysfs.Problems
}

// Verbs says whether programs can open a device.
type Verbs uint8

// The states of a device's verbs interface.
const (
	VerbsUnknown Verbs = iota
	VerbsPresent
	// VerbsNoModule is for a kernel without ib_uverbs, VerbsNoDevice for one that has made none for this device.
	VerbsNoModule
	VerbsNoDevice
	// VerbsNoNode is for a verbs device that /dev/infiniband lacks.
	VerbsNoNode
)

// Driver is the kernel driver of a device's PCI function.
type Driver struct {
	Name string
	// Version is the module's own, or the kernel's for an in-box module that has none.
	Version string
	// Origin is "ofed", "out_of_tree" or "inbox".
	Origin string
}

// Port is one port of a device. Nil or empty is an unknown value.
type Port struct {
	Number string
	// State is one of States; PhysicalState one of PhysicalStates.
	State, PhysicalState string
	LinkLayer            string
	Netdev               string
	// NetdevReceived and NetdevTransmitted are the bytes that went through the kernel's own stack, as TCP does.
	NetdevReceived, NetdevTransmitted *uint64
	// Rate is in bytes per second. A port that is down shows one too.
	Rate *float64
	// LID and SubnetManagerLID exist on InfiniBand only.
	LID, SubnetManagerLID *uint64
	// Counters holds counters/ by file name, with data in bytes.
	Counters map[string]float64
	// StuckCounters names the counters that have reached their maximum and count no further.
	StuckCounters []string
	Hardware      HardwareCounters
}

// HardwareCounters holds hw_counters/, whose names are each driver's own.
type HardwareCounters struct {
	Events map[string]float64
	// Levels go up and down, such as the number of open queue pairs.
	Levels map[string]float64
}

// Values of Port's fields that others test for.
const (
	StateDown           = "down"
	StateInit           = "init"
	StateArmed          = "armed"
	StateActive         = "active"
	StateActiveDefer    = "active_defer"
	PhysicalStateLinkUp = "link_up"
	LinkLayerInfiniBand = "InfiniBand"
)

// States and PhysicalStates are in the kernel's order, which starts at 1.
var (
	States         = []string{StateDown, StateInit, StateArmed, StateActive, StateActiveDefer}
	PhysicalStates = []string{"sleep", "polling", "disabled", "training", PhysicalStateLinkUp, "error_recovery", "phy_test"}
)
