// Package pci reads the PCIe path from each GPU and RDMA NIC to its root port.
//
// The files are described in the kernel's Documentation/ABI/testing/sysfs-bus-pci
// and sysfs-bus-pci-devices-aer_stats.
package pci

import (
	"path/filepath"
	"slices"
	"strings"

	"gpu_node_exporter/internal/sys/sysfs"
)

// Kind says why a device is watched.
type Kind string

// The kinds of endpoint.
const (
	GPU Kind = "gpu"
	NIC Kind = "nic"
)

// Reading is the state of the watched part of the PCI tree.
type Reading struct {
	Endpoints []Endpoint
	// Devices holds every endpoint and the bridges above it, by address.
	Devices map[string]*Device
	// Listed holds the address of every function on the bus, in order.
	Listed []string
	// Unidentified holds those of Listed that did not say in time what they are.
	Unidentified []string
	// PassedThrough holds the Ethernet cards that are no endpoints because a virtual machine has them.
	PassedThrough []string
	// Err is set when the bus could not be listed or a device did not answer.
	Err      error
	Problems sysfs.Problems
}

// Endpoint is a GPU or an RDMA NIC.
type Endpoint struct {
	Address string
	Kind    Kind
	// InfiniBand is set for a card of the InfiniBand PCI class, with or without its driver.
	InfiniBand      bool
	ManagesNVSwitch bool
	// RDMANames are the RDMA devices that a driver has registered on this card.
	RDMANames []string
	// Path runs from the root port down to the endpoint itself.
	Path []string
	// RootBus names the host bridge above the path, such as "pci0000:16".
	RootBus string
}

// Device is one PCI function. Nil means that a value could not be read.
type Device struct {
	Address string
	// Kind is empty for a bridge.
	Kind Kind
	// Driver is an endpoint's, and empty when none is bound.
	Driver string
	// Asleep devices are not asked about their link, since that would wake them.
	Asleep bool
	// Dead devices are still listed, but every register reads as all ones.
	Dead bool
	// Speeds are in transfers per second, widths in lanes.
	Speed, MaxSpeed *float64
	Width, MaxWidth *float64
	// Errors are those the device reported; RootErrors those a root port heard of.
	Errors, RootErrors AER
	// ACS is read of ports, ATS of NICs.
	ACS, ATS Control
	// These are read of endpoints. NUMANode is -1 where the kernel knows of none.
	NUMANode *int
	// IOMMU is the type of the device's IOMMU domain, or NoIOMMU.
	IOMMU string
	// LargestBAR is a GPU's, in bytes.
	LargestBAR *float64
	// Err is set when the device did not answer; nothing else is then known.
	Err error

	problems sysfs.Problems
}

// NoIOMMU is Device.IOMMU for a device that is in no IOMMU group.
const NoIOMMU = "off"

// Unreadable reports whether the device did not answer, or a file with that in its name was bad.
func (d *Device) Unreadable(part string) bool {
	for path := range d.problems {
		if strings.Contains(filepath.Base(path), part) {
			return true
		}
	}
	return d.Err != nil
}

// PassedThrough reports whether the device is set aside for a virtual machine.
func (d *Device) PassedThrough() bool { return passesThrough(d.Driver) }

func passesThrough(driver string) bool {
	return strings.Contains(driver, "vfio") || driver == "pci-stub" || driver == "pciback"
}

// AER holds Advanced Error Reporting counts since boot.
type AER struct {
	Correctable, NonFatal, Fatal *uint64
}

// Link joins a port to the device below it.
type Link struct {
	// Upper is nil for a device that sits directly on a root bus.
	Upper, Lower *Device
}

// Best is the speed and width that both ends support. Each is nil unless both ends state it.
func (l Link) Best() (speed, width *float64) {
	if l.Upper == nil {
		return nil, nil
	}
	lower := func(a, b *float64) *float64 {
		if a == nil || b == nil {
			return nil
		}
		return new(min(*a, *b))
	}
	return lower(l.Upper.MaxSpeed, l.Lower.MaxSpeed), lower(l.Upper.MaxWidth, l.Lower.MaxWidth)
}

// Of returns the endpoints of one kind.
func (r *Reading) Of(kind Kind) []Endpoint {
	return slices.DeleteFunc(slices.Clone(r.Endpoints), func(e Endpoint) bool { return e.Kind != kind })
}

// AllLinks returns each watched link once.
func (r *Reading) AllLinks() []Link {
	var links []Link
	seen := map[*Device]bool{}
	for _, endpoint := range r.Endpoints {
		for _, link := range r.Links(endpoint) {
			if !seen[link.Lower] {
				seen[link.Lower] = true
				links = append(links, link)
			}
		}
	}
	return links
}

// Links returns the links between an endpoint and its root port, top first.
// Links alternate with the inside of a switch, which is no link.
func (r *Reading) Links(endpoint Endpoint) []Link {
	var links []Link
	for i := 0; i < len(endpoint.Path); i += 2 {
		if i+1 == len(endpoint.Path) {
			links = append(links, Link{Lower: r.firstFunction(endpoint.Path[i])})
		} else {
			links = append(links, Link{Upper: r.Devices[endpoint.Path[i]], Lower: r.firstFunction(endpoint.Path[i+1])})
		}
	}
	return links
}

// firstFunction names a card's one link after its lowest watched function.
func (r *Reading) firstFunction(address string) *Device {
	for function := '0'; function <= '7'; function++ {
		if device := r.Devices[sysfs.PCISlot(address)+"."+string(function)]; device != nil {
			return device
		}
	}
	return r.Devices[address]
}
