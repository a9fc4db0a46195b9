package model

import "strings"

type DeviceKind int

const (
	KindWholeNode DeviceKind = iota
	// KindPCIDevice is a GPU, a NIC, a bridge or an NVSwitch. A software RDMA device counts as one, with its name in place of an address,
	// and so does a part of the host, such as a fan or a mount.
	KindPCIDevice
	KindPort
)

// Device is what a finding, an incident or a test is about. It is comparable, and its zero value is the whole node.
//
// In labels and files it is a PCI address, a port such as "mlx5_3/1", or empty for the whole node.
type Device struct {
	Kind DeviceKind
	// Name is a PCI address, or the name of an RDMA device.
	Name string `redact:"label"`
	// Port is the number of an RDMA port.
	Port string
}

// WholeNode is the device of a fault that belongs to no single part.
var WholeNode Device

// PCIDeviceAt returns the device at an address, or the whole node if the address is empty.
func PCIDeviceAt(address string) Device {
	if address == "" {
		return WholeNode
	}
	return Device{Kind: KindPCIDevice, Name: address}
}

func PortOf(rdmaDevice, number string) Device {
	return Device{Kind: KindPort, Name: rdmaDevice, Port: number}
}

// ParseDevice is the reverse of String.
func ParseDevice(s string) Device {
	if name, number, isPort := strings.Cut(s, "/"); isPort && name != "" { // a mount's path has no name before its slash
		return PortOf(name, number)
	}
	return PCIDeviceAt(s)
}

func (d Device) IsNode() bool { return d.Kind == KindWholeNode }

func (d Device) IsPort() bool { return d.Kind == KindPort }

// Address returns the address of a PCI device, and "" for a port or the whole node.
func (d Device) Address() string {
	if d.Kind != KindPCIDevice {
		return ""
	}
	return d.Name
}

func (d Device) String() string {
	if d.IsPort() {
		return d.Name + "/" + d.Port
	}
	return d.Name
}

// MarshalText implements encoding.TextMarshaler.
func (d Device) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Device) UnmarshalText(text []byte) error {
	*d = ParseDevice(string(text))
	return nil
}

// Subject identifies a finding or a kind of incident: there is at most one finding for each check and device.
type Subject struct {
	Check  string
	Device Device
}

// String returns the check and the device, such as "xid 0000:18:00.0".
func (s Subject) String() string { return strings.TrimSpace(s.Check + " " + s.Device.String()) }
