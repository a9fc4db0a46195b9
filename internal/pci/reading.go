// Package pci reads the PCIe path from each GPU and RDMA NIC to its root port.
//
// The files are described in the kernel's Documentation/ABI/testing/sysfs-bus-pci
// and sysfs-bus-pci-devices-aer_stats.
package pci

import "gpu_node_exporter/internal/sysfs"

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
	// Err is set when the bus could not be listed or a device did not answer.
	Err      error
	Problems sysfs.Problems
}

// Endpoint is a GPU or an RDMA NIC.
type Endpoint struct {
	Address string
	Kind    Kind
	// InfiniBand is set for a card of the InfiniBand PCI class, with or without its driver.
	InfiniBand bool
	// HasRDMA is set when a driver has registered an RDMA device on this card.
	HasRDMA bool
	// Path runs from the root port down to the endpoint itself.
	Path []string
}

// Device is one PCI function. Nil means that a value could not be read.
type Device struct {
	Address string
	// Driver is empty when none is bound.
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
	// Err is set when the device did not answer; nothing else is then known.
	Err error

	problems sysfs.Problems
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

// GPUs returns the NVIDIA GPUs on the bus.
func (r *Reading) GPUs() []*Device {
	var gpus []*Device
	for _, endpoint := range r.Endpoints {
		if endpoint.Kind == GPU {
			gpus = append(gpus, r.Devices[endpoint.Address])
		}
	}
	return gpus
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
