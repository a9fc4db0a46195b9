package logs

import (
	"cmp"
	"math"
	"slices"
	"time"

	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/sys/text"
)

// entry is a fault of a host, from all files, in its place in time.
type entry struct {
	tally
	host string
	// start and end are counted from one date for all hosts, if the entry has a date.
	start, end time.Duration
	// rank orders the entries of all hosts, and keeps those of each in their own order.
	rank  time.Duration
	cause *entry
}

func (e *entry) dated() bool { return e.first.precision != undated }

// timeline joins the files of each host, orders the faults, and finds their causes.
func (d *Digest) timeline() []*entry {
	entries := d.joinFiles()
	var reference date
	for _, e := range entries {
		if first := e.first.date; first.precision > reference.precision || first.precision == reference.precision && first.hasZone && !reference.hasZone {
			reference = first
		}
	}
	byHost := map[string][]*entry{}
	for _, e := range entries {
		if e.dated() {
			e.start = e.first.since(reference)
			if e.end = e.start; e.last.precision != undated {
				e.end = max(e.start, e.last.since(reference))
			}
		}
		byHost[e.host] = append(byHost[e.host], e)
	}
	for _, ofHost := range byHost {
		orderHost(ofHost)
		findCauses(ofHost)
	}
	// Hosts are ordered by their first appearance where ranks are equal.
	var ordered []*entry
	for _, e := range entries {
		ordered = append(ordered, byHost[e.host]...)
		delete(byHost, e.host)
	}
	slices.SortStableFunc(ordered, func(a, b *entry) int { return cmp.Compare(a.rank, b.rank) })
	findCausesElsewhere(ordered)
	return ordered
}

func (d *Digest) joinFiles() (entries []*entry) {
	type entryKey struct {
		kernlog.Key
		host, device string
	}
	joined, fromPaths := map[entryKey]*entry{}, hostsFromPaths(d.files)
	for _, t := range d.order {
		key := entryKey{t.Key, t.origin.host, t.device}
		if key.host == "" && !t.origin.isJob {
			key.host = text.Printable(fromPaths[t.origin.file])
		}
		if e := joined[key]; e != nil {
			e.inOrder = false
			e.merge(*t)
			continue
		}
		joined[key] = &entry{tally: *t, host: key.host}
		entries = append(entries, joined[key])
	}
	return entries
}

// orderHost trusts the order of one log's lines more than its clock, which may be set back.
func orderHost(entries []*entry) {
	mixed := slices.ContainsFunc(entries, func(e *entry) bool { return !e.inOrder || e.origin != entries[0].origin })
	if mixed && !slices.ContainsFunc(entries, func(e *entry) bool { return !e.dated() }) {
		slices.SortStableFunc(entries, func(a, b *entry) int { return cmp.Compare(a.start, b.start) })
	}
	rank := time.Duration(math.MaxInt64)
	if i := slices.IndexFunc(entries, (*entry).dated); i >= 0 {
		rank = entries[i].start
	}
	for _, e := range entries {
		if e.dated() {
			rank = max(rank, e.start)
		}
		e.rank = rank
	}
}
