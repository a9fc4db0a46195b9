package model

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
// Links alternate with the inside of a switch, which is no link.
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
