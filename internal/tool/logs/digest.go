package logs

import (
	"fmt"
	"strings"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/cause"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/model/xid"
	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/tool/logs/flight"
)

const (
	// MaxFaults bounds the distinct faults. As many again are kept for failures, so that a flood of others hides none.
	MaxFaults    = 10_000
	maxTextBytes = 300
)

// Digest counts the faults of any number of files. The zero value is ready to use.
type Digest struct {
	// Window must be set before the first Scan.
	Window Window
	// OnlyJobOutput accepts a file that is empty or shows no sign of being a log, since a job may print anything.
	OnlyJobOutput bool

	tallies map[tallyKey]*tally
	// order is that of first appearance.
	order                  []*tally
	suspects               suspects
	output                 jobOutput
	dumps                  flight.Dumps
	readKernelLog, readAny bool
	// These count the faults past a limit, outside the window, and taken for want of a date.
	dropped, outside, unplaced uint64
	files, errors              []string
}

type tallyKey struct {
	origin *origin
	kernlog.Key
	device string
}

// tally is all occurrences of one fault.
type tally struct {
	tallyKey
	count       uint64
	first, last moment
	// inOrder is set while all come from one plain log, in which the order of lines is the order of events.
	inOrder  bool
	causedBy int
	sample
}

// sample is the occurrence that is shown.
type sample struct {
	example     string
	action      action.Action
	advice      string
	level       kernlog.Level
	explained   bool
	kindOfCause cause.Cause
}

// outranks reports whether a line's own words make it worse than another, or name its cause.
func (s sample) outranks(other sample) bool {
	return s.level > other.level || s.level == other.level && s.explained && !other.explained
}

type moment struct {
	date
	stamp kernlog.Stamp
}

func (m moment) String() string {
	if m.precision == undated && m.stamp.HasUptime {
		return fmt.Sprintf("%.6f s after boot", m.stamp.Uptime.Seconds())
	}
	return text.Printable(m.spelled)
}

// before is false unless both have a date.
func (m moment) before(other moment) bool {
	return m.precision != undated && other.precision != undated && m.since(other.date) < 0
}

// printable copies the text, which would otherwise keep its whole line alive.
func printable(s string) string { return text.Printable(strings.Clone(text.Shorten(s, maxTextBytes))) }

// NoteError records that a file could not be read whole, so that the summary says so. It skips nil.
func (d *Digest) NoteError(err error) {
	if err != nil {
		d.errors = append(d.errors, text.Printable(err.Error()))
	}
}

func (d *Digest) hasRoom(key tallyKey, event kernlog.Event) bool {
	room := len(d.order) < MaxFaults || d.tallies[key] != nil || len(d.order) < 2*MaxFaults && event.Level() == kernlog.Failure
	if room && !key.origin.pastLimit {
		return true
	}
	if !event.Repeat {
		d.dropped++
	}
	return false
}

func (d *Digest) add(key tallyKey, event kernlog.Event, at moment, lines int, inOrder bool) {
	t := d.tallies[key]
	count, excluded := uint64(lines), d.Window.excludes(at.date)
	switch {
	case event.Repeat && (excluded || t != nil):
		count = 0
	case event.Repeat: // of a fault that began before the window
		count = 1
	}
	if excluded {
		d.outside += count
		return
	}
	if d.Window.cannotPlace(at.date) {
		d.unplaced += count
	}
	at.spelled = strings.Clone(text.Shorten(at.spelled, maxTextBytes))
	if t == nil {
		if d.tallies == nil {
			d.tallies = map[tallyKey]*tally{}
		}
		key.device = strings.Clone(key.device)
		t = &tally{tallyKey: key, first: at, last: at, inOrder: true}
		d.tallies[key], d.order = t, append(d.order, t)
	}
	occurrence := tally{count: count, first: at, last: at, inOrder: inOrder, causedBy: event.CausedBy}
	occurrence.level, occurrence.explained = event.Level(), event.Explained()
	if occurrence.outranks(t.sample) {
		occurrence.example = printable(event.Text)
		occurrence.action, occurrence.advice = remedyOf(event)
		occurrence.kindOfCause = event.Cause()
	}
	t.merge(occurrence)
}

// restore makes a mere notice of the fault of a drive or a file server that is back.
func (d *Digest) restore(o *origin, event kernlog.Event) {
	for _, kind := range []kernlog.Kind{kernlog.NVMeDown, kernlog.NVMeDisabled, kernlog.NFSNotResponding, kernlog.LustreDisconnected} {
		if t := d.tallies[tallyKey{o, kernlog.Key{Kind: kind}, event.Device}]; t != nil && event.Restores(kind) {
			t.level, t.action, t.advice = kernlog.Notice, action.Ignore, "The log shows that it came back."
		}
	}
}

// remedyOf gives a GPU that fell off the bus the runbook's power cycle, where NVIDIA's catalogue has only a reboot.
func remedyOf(event kernlog.Event) (todo action.Action, advice string) {
	if event.Kind == kernlog.Xid && event.Code == xid.FellOffBus {
		event = kernlog.Event{Key: kernlog.Key{Kind: kernlog.FallenOffBus}}
	}
	return event.Action(), event.Advice()
}

func (t *tally) merge(other tally) {
	t.count += other.count
	t.inOrder = t.inOrder && other.inOrder
	if other.outranks(t.sample) {
		t.sample = other.sample
	}
	if t.causedBy == 0 {
		t.causedBy = other.causedBy
	}
	if other.first.before(t.first) && !t.inOrder {
		t.first = other.first
	}
	if t.inOrder || !other.last.before(t.last) {
		t.last = other.last
	}
}
