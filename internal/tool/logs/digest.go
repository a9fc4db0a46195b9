package logs

import (
	"fmt"
	"strings"
	"time"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/sys/text"
)

const (
	// MaxFaults bounds the distinct faults. A day's log of a large cluster has fewer.
	MaxFaults    = 10_000
	maxTextBytes = 300
)

// Digest counts the faults of any number of files. The zero value is ready to use.
type Digest struct {
	tallies map[kernlog.Key]*tally
	// order is that of first appearance.
	order   []*tally
	dropped uint64
	errors  []string
	// sources counts files and their sections. Within one, the order of lines is the order of events.
	sources int
}

type tally struct {
	kernlog.Key
	count       uint64
	first, last moment
	example     string
	action      action.Action
	serious     bool
	causedBy    int
}

type moment struct {
	stamp kernlog.Stamp
	when  string
}

func (m moment) String() string {
	if m.when == "" && m.stamp.HasUptime {
		return fmt.Sprintf("%.6f s after boot", m.stamp.Uptime.Seconds())
	}
	return text.Printable(m.when)
}

// date is comparable between logs that give the year and logs that do not.
func (m moment) date(withYear bool) time.Time {
	if withYear {
		return m.stamp.Wall
	}
	return withoutYear(m.stamp.Wall)
}

func (m moment) hasYear() bool { return m.stamp.Wall.Year() != madeUpYear }

// before is false unless both have a date.
func (m moment) before(other moment) bool {
	withYear := m.hasYear() && other.hasYear()
	return m.when != "" && other.when != "" && m.date(withYear).Before(other.date(withYear))
}

// NoteError records that a file could not be read whole, so that the summary says so.
func (d *Digest) NoteError(err error) { d.errors = append(d.errors, text.Printable(err.Error())) }

func (d *Digest) hasRoom(key kernlog.Key) bool {
	if len(d.order) < MaxFaults || d.tallies[key] != nil {
		return true
	}
	d.dropped++
	return false
}

func (d *Digest) add(event kernlog.Event, l line, ordered bool) {
	now := moment{l.stamp, l.when}
	t := d.tallies[event.Key]
	if t == nil {
		if d.tallies == nil {
			d.tallies = map[kernlog.Key]*tally{}
		}
		now.when = strings.Clone(now.when)
		t = &tally{Key: event.Key, first: now, last: now}
		d.tallies[event.Key], d.order = t, append(d.order, t)
	}
	// Where a line's own words can make it worse than the first, the worse one is shown.
	if t.count++; t.count == 1 || !t.serious && (event.Severity != kernlog.Unstated || event.Recovery != nil) && event.Serious() {
		t.example = text.Printable(strings.Clone(text.Shorten(event.Text, maxTextBytes)))
		t.action, t.serious = event.Action(), event.Serious()
	}
	if t.causedBy == 0 {
		t.causedBy = event.CausedBy
	}
	if now.when != t.last.when {
		now.when = strings.Clone(now.when) // or it would keep its whole line alive
	} else {
		now.when = t.last.when
	}
	switch {
	case ordered || !now.before(t.last):
		t.last = now
	case now.before(t.first):
		t.first = now
	}
}
