package kernlog

import (
	"slices"
	"time"
)

// incidentWindow joins the several lines that report one fault.
const incidentWindow = 10 * time.Second

// incident is the latest fault of a key.
type incident struct {
	last Stamp
	// open is set if more lines are due, which decides where the log has no times.
	open bool
	// openedBy found its first line.
	openedBy *pattern
}

// goesOn reports whether a line at that time may belong to the incident.
func (i incident) goesOn(at Stamp, window time.Duration) bool {
	if distance, timed := at.Apart(i.last); timed {
		return distance <= window
	}
	return i.open
}

// isRepeat reports whether the latest message belongs to a fault already counted.
func (p *Parser) isRepeat(key Key, counts counting, by *pattern) bool {
	if counts == eachLine {
		return false
	}
	earlier := p.incidents.get(key)
	repeat := earlier.goesOn(p.at, incidentWindow) && (counts == eachIncident || earlier.openedBy != by)
	if repeat {
		by = earlier.openedBy
	}
	p.incidents.put(key, incident{p.at, true, by})
	return repeat
}

// maxRecent is more than a node has devices that fail at once.
const maxRecent = 64

// recent is a small map that forgets its oldest key, so that no log makes it grow.
type recent[K comparable, V any] struct {
	keys   []K
	values []V
}

// get gives the zero value for a key that it lacks.
func (r *recent[K, V]) get(key K) (value V) {
	if i := slices.Index(r.keys, key); i >= 0 {
		return r.values[i]
	}
	return value
}

func (r *recent[K, V]) put(key K, value V) {
	if i := slices.Index(r.keys, key); i >= 0 {
		r.values[i] = value
		return
	}
	if len(r.keys) == maxRecent {
		r.keys, r.values = slices.Delete(r.keys, 0, 1), slices.Delete(r.values, 0, 1)
	}
	r.keys, r.values = append(r.keys, key), append(r.values, value)
}
