// Package events counts the faults of this boot, from the kernel log and from NVML.
package events

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/model/xid"
	"gpu_node_exporter/internal/sys/text"
)

const (
	// MaxEntries bounds the distinct faults. Past maxAnyEntries, only known faults of
	// devices on the bus get a place, so that a flood of nonsense cannot hide a real one.
	MaxEntries    = 2000
	maxAnyEntries = 500

	maxRecent = 100
	// maxTextBytes is for evidence, and maxLineBytes for the history, where a vendor wants all of an Xid's numbers.
	maxTextBytes = 200
	maxLineBytes = 400
)

var replaying = model.NewProblem(model.Starting, "still reading this boot's log")

// Ledger is safe for concurrent use. It is a Sink.
type Ledger struct {
	onBus func(address string) bool
	// replayed closes at the log's first Status.
	replayed chan struct{}
	// crowded is set once there are maxAnyEntries.
	crowded atomic.Bool

	mu         sync.Mutex
	totals     model.EventTotals
	entries    map[kernlog.Key]*model.LoggedFault
	pairs      pairing
	recent     []model.Occurrence
	logFailure *model.Problem
	// booted has a reading of the monotonic clock, so that the time since then is right even just after the clock has stepped.
	booted time.Time
}

// NewLedger goes on from what was counted earlier in this boot, if anything.
func NewLedger(saved model.EventCounts, onBus func(address string) bool) *Ledger {
	l := &Ledger{
		onBus: onBus, replayed: make(chan struct{}), logFailure: replaying,
		totals: saved.EventTotals, entries: map[kernlog.Key]*model.LoggedFault{}, pairs: pairing{},
	}
	l.totals.XidsByClass = map[xid.Class]uint64{}
	maps.Copy(l.totals.XidsByClass, saved.XidsByClass)
	for _, entry := range saved.Entries[:min(len(saved.Entries), MaxEntries)] {
		l.entries[entry.Key] = &entry
	}
	l.crowded.Store(len(l.entries) >= maxAnyEntries)
	for _, waiting := range saved.Unpaired {
		l.pairs.isSecond(waiting.Key, waiting.From, waiting.At, 0)
	}
	return l
}

// SetBootTime says when the node booted, by the clock as it is now. A zero time is unknown.
func (l *Ledger) SetBootTime(bootTime time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); !bootTime.IsZero() {
		l.booted = now.Add(bootTime.Sub(now))
	}
}

// Record counts the events of one kernel log record.
func (l *Ledger) Record(next, lost uint64, at time.Time, events []kernlog.Event) {
	admitted := make([]bool, len(events))
	for i, event := range events {
		admitted[i] = l.admits(event.Key)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.totals.NextRecord = next
	l.totals.LostRecords += lost
	for i, event := range events {
		l.add(event, origin{from: fromLog, at: at, record: next}, admitted[i])
	}
}

// Status takes the state of the kernel log.
func (l *Ledger) Status(failure *model.Problem) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.logFailure == replaying {
		close(l.replayed)
	}
	l.logFailure = failure
}

// FromNVML counts an event that arrived at a time, up to maxAge after it happened.
func (l *Ledger) FromNVML(event kernlog.Event, at time.Time, maxAge time.Duration) {
	admitted := l.admits(event.Key)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.add(event, origin{from: fromNVML, at: at, maxAge: maxAge}, admitted)
}

// origin says who reported an event, and when.
type origin struct {
	from   string
	at     time.Time
	record uint64
	maxAge time.Duration
}

func (l *Ledger) add(event kernlog.Event, o origin, admitted bool) {
	l.totals.Serial++
	l.endActive(event)
	if !event.Kind.IsFault() {
		return
	}
	entry := l.entry(event.Key, admitted)
	second := entry != nil && event.Kind == kernlog.Xid && l.pairs.isSecond(event.Key, o.from, o.at, o.maxAge)
	if !second && !event.Repeat {
		l.count(event, entry, o.at)
	}
	// The second report can still add to the first: only the log has words, such as "Fatal".
	if entry == nil || second && o.from != fromLog {
		return
	}
	entry.Action, entry.Line = event.Action(), safe(event.Text, maxLineBytes)
	if event.Serious() {
		entry.Active = l.occurrence(event, o)
	} else if event.Kind == kernlog.Xid {
		entry.Minor = l.occurrence(event, o)
	}
}

func (l *Ledger) occurrence(event kernlog.Event, o origin) *model.ActiveFault {
	fault := &model.ActiveFault{
		Serial: l.totals.Serial, Moment: model.Moment{Record: o.record}, At: o.at,
		Action: event.Action(), AtProbe: event.AtProbe, JobsCanFinish: event.JobsCanFinish, CausedBy: event.CausedBy, Subcode: event.Subcode,
		Text: safe(event.Text, maxTextBytes),
	}
	if !o.at.IsZero() && !l.booted.IsZero() {
		fault.Uptime = o.at.Sub(l.booted)
	}
	return fault
}

func safe(message string, limit int) string { return text.Printable(text.Shorten(message, limit)) }

func (l *Ledger) count(event kernlog.Event, entry *model.LoggedFault, at time.Time) {
	if event.Kind == kernlog.Xid {
		l.totals.XidsByClass[xid.Lookup(event.Code).Class]++
	}
	if entry == nil {
		l.totals.Dropped++
		return
	}
	entry.Count++
	if !at.IsZero() {
		entry.Last = at
	}
	if len(l.recent) == 2*maxRecent {
		l.recent = slices.Delete(l.recent, 0, maxRecent)
	}
	l.recent = append(l.recent, model.Occurrence{Key: event.Key, At: at, Action: event.Action(), GPUInstance: event.GPUInstance})
}

// entry returns nil if there is no room for a new one.
func (l *Ledger) entry(key kernlog.Key, admitted bool) *model.LoggedFault {
	if entry := l.entries[key]; entry != nil {
		return entry
	}
	if len(l.entries) >= MaxEntries || !admitted {
		return nil
	}
	l.entries[key] = &model.LoggedFault{Key: key}
	l.crowded.Store(len(l.entries) >= maxAnyEntries)
	return l.entries[key]
}

// admits reports whether a fault that is new deserves an entry. It may ask sysfs, so the lock must not be held.
func (l *Ledger) admits(key kernlog.Key) bool {
	if !l.crowded.Load() {
		return true
	}
	_, knownSXid := xid.LookupSwitch(key.Code)
	if key.Kind == kernlog.Xid && xid.Lookup(key.Code).Class == xid.Unknown || key.Kind == kernlog.SXid && !knownSXid {
		return false
	}
	return key.Address == "" || l.onBus(key.Address)
}

// Read waits for the replay of the log, as long as ctx allows.
func (l *Ledger) Read(ctx context.Context) *model.EventsReading {
	select {
	case <-l.replayed:
	case <-ctx.Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return &model.EventsReading{EventCounts: l.counts(), LogFailure: l.logFailure, Recent: slices.Clone(l.recent[max(0, len(l.recent)-maxRecent):])}
}

// Counts returns what must be saved for NewLedger to go on from here.
func (l *Ledger) Counts() model.EventCounts {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts := l.counts()
	counts.Unpaired = l.pairs.waiting(time.Now())
	return counts
}

func (l *Ledger) counts() model.EventCounts {
	counts := model.EventCounts{EventTotals: l.totals, Entries: make([]model.LoggedFault, 0, len(l.entries))}
	counts.XidsByClass = maps.Clone(l.totals.XidsByClass)
	for _, entry := range l.entries {
		counts.Entries = append(counts.Entries, *entry)
	}
	slices.SortFunc(counts.Entries, func(a, b model.LoggedFault) int { return a.Compare(b.Key) })
	return counts
}
