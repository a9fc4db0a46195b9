// Package events counts the faults of this boot, from the kernel log and from NVML.
package events

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/model/xid"
	"gpu_node_exporter/internal/sys/text"
)

const (
	// MaxEntries bounds the distinct faults. Past maxAnyEntries, only known faults of
	// devices on the bus get a place, so that a flood of nonsense cannot hide a real one.
	MaxEntries    = 2000
	maxAnyEntries = 500

	maxRecent    = 100
	maxTextBytes = 200
)

var errReplaying = errors.New("still reading this boot's log")

// Ledger is safe for concurrent use. It is a kernlog.Sink.
type Ledger struct {
	onBus func(address string) bool
	// replayed closes at the log's first Status.
	replayed chan struct{}

	mu      sync.Mutex
	totals  Totals
	entries map[kernlog.Key]*Entry
	pairs   pairing
	recent  []Occurrence
	logErr  error
}

// NewLedger goes on from what was counted earlier in this boot, if anything.
func NewLedger(saved Counts, onBus func(address string) bool) *Ledger {
	l := &Ledger{
		onBus: onBus, replayed: make(chan struct{}), logErr: errReplaying,
		totals: saved.Totals, entries: map[kernlog.Key]*Entry{}, pairs: pairing{},
	}
	l.totals.XidsByClass = map[xid.Class]uint64{}
	maps.Copy(l.totals.XidsByClass, saved.XidsByClass)
	for _, entry := range saved.Entries[:min(len(saved.Entries), MaxEntries)] {
		l.entries[entry.Key] = &entry
	}
	for _, waiting := range saved.Unpaired {
		l.pairs.isSecond(waiting.Key, waiting.From, waiting.At)
	}
	return l
}

// Record counts the events of one kernel log record.
func (l *Ledger) Record(next, lost uint64, at time.Time, events []kernlog.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.totals.NextRecord = next
	l.totals.LostRecords += lost
	for _, event := range events {
		l.add(event, fromLog, at)
	}
}

// Status takes the state of the kernel log.
func (l *Ledger) Status(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if errors.Is(l.logErr, errReplaying) {
		close(l.replayed)
	}
	l.logErr = err
}

// Xid counts an event from NVML.
func (l *Ledger) Xid(address string, code int, at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.add(kernlog.Event{Key: kernlog.Key{Kind: kernlog.Xid, Address: address, Code: code}}, fromNVML, at)
}

func (l *Ledger) add(event kernlog.Event, from source, at time.Time) {
	l.totals.Serial++
	l.endStanding(event)
	if !event.Kind.IsFault() {
		return
	}
	entry := l.entry(event.Key)
	if entry == nil || event.Kind != kernlog.Xid || !l.pairs.isSecond(event.Key, from, at) {
		l.count(event, entry, at)
	}
	// The second report can still add to the first: only the log says "Fatal".
	if entry != nil && event.Serious() {
		entry.Standing = &Standing{Serial: l.totals.Serial, At: at, Action: event.Action(), AtProbe: event.AtProbe, Text: safe(event.Text)}
	}
}

func safe(message string) string { return text.Printable(text.Shorten(message, maxTextBytes)) }

func (l *Ledger) count(event kernlog.Event, entry *Entry, at time.Time) {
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
	l.recent = append(l.recent, Occurrence{Key: event.Key, At: at, Action: event.Action()})
}

// entry returns nil if there is no room for a new one.
func (l *Ledger) entry(key kernlog.Key) *Entry {
	if entry := l.entries[key]; entry != nil {
		return entry
	}
	if n := len(l.entries); n >= MaxEntries || n >= maxAnyEntries && !l.deservesReserve(key) {
		return nil
	}
	l.entries[key] = &Entry{Key: key}
	return l.entries[key]
}

func (l *Ledger) deservesReserve(key kernlog.Key) bool {
	_, knownSXid := xid.LookupSwitch(key.Code)
	if key.Kind == kernlog.Xid && xid.Lookup(key.Code).Class == xid.Unknown || key.Kind == kernlog.SXid && !knownSXid {
		return false
	}
	return key.Address == "" || l.onBus(key.Address)
}

// Read waits for the replay of the log, as long as ctx allows.
func (l *Ledger) Read(ctx context.Context) *Reading {
	select {
	case <-l.replayed:
	case <-ctx.Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return &Reading{Counts: l.counts(), LogErr: l.logErr, Recent: slices.Clone(l.recent[max(0, len(l.recent)-maxRecent):])}
}

// Counts returns what must be saved for NewLedger to go on from here.
func (l *Ledger) Counts() Counts {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts := l.counts()
	counts.Unpaired = l.pairs.waiting(time.Now())
	return counts
}

func (l *Ledger) counts() Counts {
	counts := Counts{Totals: l.totals, Entries: make([]Entry, 0, len(l.entries))}
	counts.XidsByClass = maps.Clone(l.totals.XidsByClass)
	for _, entry := range l.entries {
		counts.Entries = append(counts.Entries, *entry)
	}
	slices.SortFunc(counts.Entries, func(a, b Entry) int { return a.Compare(b.Key) })
	return counts
}
