package kernlog

import "strings"

// fallLine is a line's place among those that report one fall off the bus. It decides where the log has no times.
type fallLine struct{ mayFollow, mayBeFollowed bool }

var (
	opensFall   = fallLine{mayBeFollowed: true}
	closesFall  = fallLine{mayFollow: true}
	repeatsFall = fallLine{mayFollow: true, mayBeFollowed: true}
)

// parseFallOff takes the lines that are not Xids: "GPU ADDRESS: GPU has fallen ...", and old drivers' "GPU at ADDRESS has fallen ...".
func (p *Parser) parseFallOff(m message) bool {
	if m.address != "" && strings.HasPrefix(m.body, "GPU has fallen off the bus") {
		p.fallOffBus(m.address, closesFall)
		return true
	}
	rest, old := strings.CutPrefix(m.body, "GPU at ")
	address, rest := cutAddress(strings.TrimPrefix(rest, "PCI:"))
	if !old || !strings.HasPrefix(rest, " has fallen off the bus") {
		return false
	}
	p.fallOffBus(address, repeatsFall)
	return true
}

// fallOffBus returns the new event, or nil if the line belongs to a fall already counted.
func (p *Parser) fallOffBus(address string, line fallLine) *Event {
	key := Key{Kind: FallenOffBus, Address: address}
	earlier := p.incidents.get(key)
	earlier.open = earlier.open && line.mayFollow
	p.incidents.put(key, incident{last: p.at, open: line.mayBeFollowed})
	if earlier.goesOn(p.at, incidentWindow) {
		return nil
	}
	p.emit(Event{Key: key}, nil)
	return &p.events[len(p.events)-1]
}
