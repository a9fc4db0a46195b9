package model

import (
	"slices"
	"strings"
)

// Kind says what a part is, and so why a PCI device is watched.
type Kind string

const (
	KindGPU Kind = "gpu"
	KindNIC Kind = "nic"
)

// PCIReading is the state of the watched part of the PCI tree.
type PCIReading struct {
	Endpoints []Endpoint `json:"endpoints,omitempty"`
	// Devices holds every endpoint and the bridges above it, by address.
	Devices map[string]*PCIDevice `json:"devices,omitempty"`
	// Listed holds the address of every function on the bus, in order.
	Listed []string `json:"listed,omitempty"`
	// Unidentified holds those of Listed that did not say in time what they are.
	Unidentified []string `json:"unidentified,omitempty"`
	// PlainNICs holds the Ethernet cards that are not endpoints because they have no RDMA device.
	PlainNICs []PlainNIC `json:"plain_nics,omitempty"`
	// NVSwitches holds the addresses of the node's own NVSwitches or, from HGX B200 on, of the functions that manage them.
	NVSwitches []string `json:"nvswitches,omitempty"`
	Failures
}

// Endpoint is a GPU or an RDMA NIC.
type Endpoint struct {
	Address string `json:"pci_address"`
	Kind    Kind   `json:"kind"`
	// ID is the vendor and the device, as in "10de:2330". It is empty if unknown.
	ID string `json:"id,omitempty"`
	// InfiniBand is set for a card of the InfiniBand PCI class, with or without its driver.
	InfiniBand      bool `json:"infiniband,omitempty"`
	ManagesNVSwitch bool `json:"manages_nvswitch,omitempty"`
	// RDMANames are the RDMA devices that a driver has registered on this card.
	RDMANames []string `json:"rdma_names,omitempty"`
	// Path runs from the root port down to the endpoint itself.
	Path []string `json:"path"`
	// RootBus names the host bridge above the path, such as "pci0000:16".
	RootBus string `json:"root_bus,omitempty"`
	// DMAPath runs from a root port down to a NIC's separate DMA function, if it has one. Devices does not hold that path.
	DMAPath []string `json:"dma_path,omitempty"`
	// Slot is the firmware's name for the physical slot.
	Slot string `json:"slot,omitempty"`
	// SlotLanes is how many lanes the firmware says that the card's slot is wired with, or zero.
	SlotLanes float64 `json:"slot_lanes,omitempty"`
	// VPD is a NIC's.
	VPD VPD `json:"vpd,omitzero"`
}

// VPD is what a card's vital product data says of it. Only root may read that.
type VPD struct {
	Product    string `json:"product,omitempty"`
	PartNumber string `json:"part_number,omitempty"`
	Serial     string `json:"serial,omitempty" redact:"serial"`
}

// PlainNIC is an Ethernet card with no RDMA device.
type PlainNIC struct {
	Endpoint
	// Driver is empty when none is bound.
	Driver string `json:"driver,omitempty"`
}

// PCIDevice is one PCI function. Nil means that a value could not be read.
type PCIDevice struct {
	Address string `json:"pci_address"`
	// Kind is empty for a bridge.
	Kind Kind `json:"kind,omitempty"`
	// Driver is an endpoint's, and empty when none is bound.
	Driver string `json:"driver,omitempty"`
	// Asleep devices are not asked about their link, since that would wake them.
	Asleep bool `json:"asleep,omitempty"`
	// Dead devices are still listed, but every register reads as all ones.
	Dead bool `json:"dead,omitempty"`
	// Speeds are in transfers per second, widths in lanes.
	Speed    *float64 `json:"speed,omitempty"`
	MaxSpeed *float64 `json:"max_speed,omitempty"`
	Width    *float64 `json:"width,omitempty"`
	MaxWidth *float64 `json:"max_width,omitempty"`
	// Errors are those the device reported; RootErrors those a root port heard of.
	Errors     AER `json:"errors,omitzero"`
	RootErrors AER `json:"root_errors,omitzero"`
	// LinkUnreadable and ErrorsUnreadable tell a failed read from a device that has no such values.
	LinkUnreadable   bool `json:"link_unreadable,omitempty"`
	ErrorsUnreadable bool `json:"errors_unreadable,omitempty"`
	// ACS is read of ports, ATS of NICs.
	ACS Capability `json:"acs,omitzero"`
	ATS Capability `json:"ats,omitzero"`
	// These are read of endpoints. NUMANode is -1 where the kernel knows of none.
	NUMANode *int `json:"numa_node,omitempty"`
	// IOMMU is the type of the device's IOMMU domain, or NoIOMMU.
	IOMMU string `json:"iommu,omitempty"`
	// LargestBAR is a GPU's, in bytes.
	LargestBAR *float64 `json:"largest_bar,omitempty"`
	// Failure is set when the device did not answer; nothing else is then known.
	Failure *Problem `json:"failure,omitempty"`
}

// NoIOMMU is PCIDevice.IOMMU for a device that is in no IOMMU group.
const NoIOMMU = "off"

// PassedThrough reports whether the device is set aside for a virtual machine.
func (d *PCIDevice) PassedThrough() bool { return passesThrough(d.Driver) }

// PassedThrough reports whether the card is set aside for a virtual machine.
func (n PlainNIC) PassedThrough() bool { return passesThrough(n.Driver) }

func passesThrough(driver string) bool {
	return strings.Contains(driver, "vfio") || driver == "pci-stub" || driver == "pciback"
}

// AER holds Advanced Error Reporting counts since boot.
type AER struct {
	Correctable *uint64 `json:"correctable,omitempty"`
	NonFatal    *uint64 `json:"nonfatal,omitempty"`
	Fatal       *uint64 `json:"fatal,omitempty"`
}

// Support says whether a device has a capability.
type Support string

// The answers. CapabilityUnread is for a device that was not asked or did not answer.
const (
	CapabilityUnread   Support = ""
	CapabilityWithheld Support = "withheld"
	CapabilityAbsent   Support = "absent"
	CapabilityPresent  Support = "present"
)

// Capability is a PCIe capability's control register.
type Capability struct {
	Support Support `json:"support"`
	Control uint16  `json:"control"`
}

// The bits are those of the kernel's include/uapi/linux/pci_regs.h.
const (
	acsRedirects = 0x04 | 0x08 // requests, completions
	atsEnable    = 0x8000
)

// Redirects reports whether ACS sends peer-to-peer traffic up to the CPU.
func (c Capability) Redirects() bool { return c.Control&acsRedirects != 0 }

// Enabled reports whether ATS is on.
func (c Capability) Enabled() bool { return c.Control&atsEnable != 0 }

func (r *PCIReading) Of(kind Kind) []Endpoint {
	return slices.DeleteFunc(slices.Clone(r.Endpoints), func(e Endpoint) bool { return e.Kind != kind })
}

// Endpoint returns the endpoint at an address, which is zero if there is none.
func (r *PCIReading) Endpoint(address string) Endpoint {
	if i := slices.IndexFunc(r.Endpoints, func(e Endpoint) bool { return e.Address == address }); i >= 0 {
		return r.Endpoints[i]
	}
	return Endpoint{}
}

// Lists reports whether a function is on the bus.
func (r *PCIReading) Lists(address string) bool {
	_, found := slices.BinarySearch(r.Listed, address)
	return found
}

// Unlistable reports whether nothing at all is known of the bus.
func (r *PCIReading) Unlistable() bool { return r.Failure != nil && len(r.Listed) == 0 }

// PCISlot is an address without its function number: all functions of a card share it.
func PCISlot(address string) string {
	slot, _, _ := strings.Cut(address, ".")
	return slot
}
