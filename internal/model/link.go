package model

import "slices"

// PCIeLink joins a port to the device below it.
type PCIeLink struct {
	// Upper is nil for a device that sits directly on a root bus.
	Upper, Lower *PCIDevice
}

// Best is the speed and width that both ends support. Each is nil unless both ends state it.
func (l PCIeLink) Best() (speed, width *float64) {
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

// AllLinks returns each watched link once.
func (r *PCIReading) AllLinks() []PCIeLink {
	return distinctLinks(r.Endpoints, r.Links)
}

func distinctLinks(endpoints []Endpoint, linksOf func(Endpoint) []PCIeLink) []PCIeLink {
	var links []PCIeLink
	seen := map[*PCIDevice]bool{}
	for _, endpoint := range endpoints {
		for _, link := range linksOf(endpoint) {
			if !seen[link.Lower] {
				seen[link.Lower] = true
				links = append(links, link)
			}
		}
	}
	return links
}

// Links returns the links between an endpoint and its root port, top first.
// Links alternate with the inside of a switch, which is not a link.
func (r *PCIReading) Links(endpoint Endpoint) []PCIeLink {
	var links []PCIeLink
	for i := 0; i < len(endpoint.Path); i += 2 {
		if i+1 == len(endpoint.Path) {
			links = append(links, PCIeLink{Lower: r.firstFunction(endpoint.Path[i])})
		} else {
			links = append(links, PCIeLink{Upper: r.Devices[endpoint.Path[i]], Lower: r.firstFunction(endpoint.Path[i+1])})
		}
	}
	return links
}

// firstFunction names a card's one link after its lowest watched function.
func (r *PCIReading) firstFunction(address string) *PCIDevice {
	for function := '0'; function <= '7'; function++ {
		if device := r.Devices[PCISlot(address)+"."+string(function)]; device != nil {
			return device
		}
	}
	return r.Devices[address]
}

// c2cGPUs are the PCI ids in Linux's nvgrace-gpu driver (GH200, GB200, GB300), and that of GB10.
var c2cGPUs = []string{"10de:2342", "10de:2345", "10de:2348", "10de:2941", "10de:31c2", "10de:2e12"}

// AttachedByC2C reports whether a GPU's traffic to its CPU goes over NVLink-C2C, so that its PCIe link says nothing of its speed.
// The PCI id tells when NVML cannot.
func (s *Snapshot) AttachedByC2C(endpoint Endpoint) bool {
	if s.GPU != nil && OrZero(OrZero(s.GPU.Device(endpoint.Address)).C2C) {
		return true
	}
	return slices.Contains(c2cGPUs, endpoint.ID)
}

// nominal is for a device on the chip, which answers while its port says that there is no link.
func (l PCIeLink) nominal() bool {
	port := OrZero(l.Upper)
	return port.MaxWidth != nil && port.Width == nil && !port.LinkUnreadable && l.Lower.Width != nil
}

// DataLinks returns those of an endpoint's links that limit its traffic. A virtual machine's are emulated, and limit nothing.
func (s *Snapshot) DataLinks(endpoint Endpoint) []PCIeLink {
	if s.Virtual() || s.AttachedByC2C(endpoint) {
		return nil
	}
	return slices.DeleteFunc(s.PCI.Links(endpoint), PCIeLink.nominal)
}

// AllDataLinks returns each of those once.
func (s *Snapshot) AllDataLinks() []PCIeLink { return distinctLinks(s.PCI.Endpoints, s.DataLinks) }
