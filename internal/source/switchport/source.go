// Package switchport asks what is at the switch port of each InfiniBand cable, once for each time that its link comes up.
package switchport

import (
	"errors"
	"maps"
	"sync"
	"time"

	"gpu_node_exporter/internal/model"
)

// reopenInterval is how often a port's device is tried again if it could not be opened, which sends nothing.
const reopenInterval = time.Minute

// Source is safe for concurrent use.
type Source struct {
	ask func(device, port string) (model.SwitchPort, error)

	mu sync.Mutex
	// newest is the time of the latest reading. Overlapping scrapes can bring an older one after it.
	newest time.Time
	links  map[string]*link
	// asking holds the ports that have a query outstanding, perhaps for an earlier link.
	asking map[string]bool
}

// link is a port from one link-up to the next.
type link struct {
	card string
	// losses is the port's link_downed, or nil while that has not been read.
	losses *float64
	// answered is zero until the query has ended.
	answered   time.Time
	switchPort model.SwitchPort
	err        error
}

// New returns a Source that uses the kernel's umad devices.
func New(sysfs, devfs string) *Source {
	return newSource(func(device, port string) (model.SwitchPort, error) { return ask(sysfs, devfs, device, port) })
}

func newSource(ask func(device, port string) (model.SwitchPort, error)) *Source {
	return &Source{ask: ask, links: map[string]*link{}, asking: map[string]bool{}}
}

// Update starts a query for each link that has come up, and adds the answers so far to a reading that began at a time. It never waits.
func (s *Source) Update(reading *model.RDMAReading, at time.Time) {
	reading.SwitchPorts = &model.SwitchPortReading{Answers: map[string]*model.SwitchPort{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !at.Before(s.newest) {
		s.newest = at
		s.follow(reading)
	}
	for name, l := range s.links {
		switch {
		case l.answered.IsZero():
		case l.err != nil:
			reading.SwitchPorts.Answers[name] = nil
			reading.Note("switch port of "+name, l.err)
		default:
			reading.SwitchPorts.Answers[name] = new(l.switchPort)
		}
	}
}

// follow does not treat a failed read as a loss of the link, so that a sick card is not asked again and again.
func (s *Source) follow(reading *model.RDMAReading) {
	listed := map[string]bool{}
	for _, d := range reading.Devices {
		for _, p := range d.Ports {
			name := d.Name + "/" + p.Number
			listed[name] = true
			switch {
			case p.State == model.PortDown:
				delete(s.links, name)
			case p.State != "" && p.LinkLayer == model.LinkLayerInfiniBand && !d.HostVF && !d.ManagesNVSwitch:
				s.followLink(name, d, p)
			}
		}
	}
	if reading.Failure == nil {
		maps.DeleteFunc(s.links, func(name string, _ *link) bool { return !listed[name] })
	}
}

func (s *Source) followLink(name string, d *model.RDMADevice, p model.Port) {
	l := s.links[name]
	losses, counted := p.Counters["link_downed"]
	if l == nil || l.card != d.PCIAddress || counted && l.losses != nil && *l.losses != losses {
		l = &link{card: d.PCIAddress}
		s.links[name] = l
	}
	if counted {
		l.losses = &losses
	}
	due := l.answered.IsZero() || errors.Is(l.err, errNoDevice) && time.Since(l.answered) >= reopenInterval
	if !due || s.asking[name] {
		return
	}
	s.asking[name] = true
	go func() {
		switchPort, err := s.ask(d.Name, p.Number)
		s.mu.Lock()
		defer s.mu.Unlock()
		l.answered, l.switchPort, l.err = time.Now(), switchPort, err
		delete(s.asking, name)
	}()
}
