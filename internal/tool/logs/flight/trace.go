package flight

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unique"

	"gpu_node_exporter/internal/sys/text"
)

// maxNameBytes bounds the names of groups, operations and types, which come from the file.
const maxNameBytes = 200

// Trace is what is kept of one rank's dump. Thousands of ranks have the same groups and calls, so those are interned.
type Trace struct {
	file string
	rank int
	// wrapped is set if the ring has dropped its oldest entries.
	wrapped     bool
	first, last time.Time
	groups      map[groupKey]*progress
	// world holds the ranks of the whole job, where Gloo gives them.
	world unique.Handle[string]
}

// groupKey has the ranks too, where they are known, since split groups can share a name.
type groupKey struct {
	name  string
	ranks unique.Handle[string]
}

// progress is how far one rank has come in one group.
type progress struct {
	description string
	// calls holds the collectives from the number oldest on. A number that the dump lacks has a zero handle.
	oldest int64
	calls  []unique.Handle[string]
	// unfinished is the number of the first collective that has not finished, or zero, and since is when that began.
	unfinished int64
	since      time.Time
	// onlyRetires is set for Gloo, whose dumps do not tell a collective that timed out from one that finished.
	onlyRetires bool
	// transfers holds the sends and receives that have not finished, oldest first, and counts all by their peer and direction.
	transfers []transfer
	counts    map[route]int
}

// route is the other end of a send or a receive, by its rank in the group.
type route struct {
	peer int
	send bool
}

type transfer struct {
	route
	shape string
	since time.Time
}

func (p *progress) latest() int64 { return p.oldest + int64(len(p.calls)) - 1 }

// call is empty for a collective that the dump lacks.
func (p *progress) call(sequence int64) string {
	if i := sequence - p.oldest; i >= 0 && i < int64(len(p.calls)) && p.calls[i] != (unique.Handle[string]{}) {
		return p.calls[i].Value()
	}
	return ""
}

var pointToPoint = regexp.MustCompile(`^(send|recv) \d+(?:->|<-)(\d{1,7})`)

func short(s string) string { return text.Printable(strings.Clone(text.Shorten(s, maxNameBytes))) }

func reduce(file string, rank int, d dump) *Trace {
	t := &Trace{file: file, rank: rank, groups: map[groupKey]*progress{}, world: unique.Make(d.Groups[""].Ranks)}
	if len(d.Entries) > 0 {
		t.wrapped, t.first, t.last = d.Entries[0].RecordID > 0, time.Unix(0, d.Entries[0].CreatedNS), time.Unix(0, d.Entries[len(d.Entries)-1].CreatedNS)
	}
	byName := map[string]*progress{}
	for i, finished := range finishedEntries(d.Entries) {
		e := &d.Entries[i]
		name := text.Shorten(e.Group[0], maxNameBytes)
		p := byName[name]
		if p == nil {
			p = &progress{description: short(e.Group[1]), counts: map[route]int{}}
			byName[name], t.groups[groupKey{short(name), unique.Make(d.Groups[name].Ranks)}] = p, p
		}
		p.add(e, finished, len(d.Entries))
	}
	for _, p := range t.groups {
		p.calls = slices.Clone(p.calls) // to drop the spare capacity
	}
	return t
}

// finishedEntries knows that the entries of a batch stay "scheduled", and that the "coalesced" one after them has their state.
func finishedEntries(entries []entry) []bool {
	finished, batchDone := make([]bool, len(entries)), map[string]bool{}
	for i, e := range slices.Backward(entries) {
		group := text.Shorten(e.Group[0], maxNameBytes)
		finished[i] = e.State == "completed" || strings.HasPrefix(e.Name, "gloo:") && e.Retired || batchDone[group]
		batchDone[group] = batchDone[group] || finished[i] && strings.HasSuffix(e.Name, ":coalesced")
	}
	return finished
}

// add takes the number of the dump's entries, which bounds how far apart its collectives' numbers can be.
func (p *progress) add(e *entry, finished bool, entries int) {
	backend, operation, _ := strings.Cut(text.Shorten(e.Name, maxNameBytes), ":")
	p.onlyRetires = backend == "gloo"
	if match := pointToPoint.FindStringSubmatch(operation); match != nil {
		peer, _ := strconv.Atoi(match[2])
		r := route{peer, match[1] == "send"}
		if p.counts[r]++; !finished && len(p.transfers) < maxTensors {
			p.transfers = append(p.transfers, transfer{r, shape(e.InputSizes, e.InputTypes), time.Unix(0, e.CreatedNS)})
		}
		return
	}
	if len(p.calls) == 0 {
		p.oldest = e.Sequence
	}
	// A batch has one number for all its entries.
	gap := e.Sequence - p.latest() - 1
	if operation == "coalesced" || e.Sequence < 1 || gap < 0 || gap > maxTensors || len(p.calls) > 4*entries {
		return
	}
	p.calls = append(append(p.calls, make([]unique.Handle[string], gap)...), unique.Make(short(describe(operation, e))))
	if !finished && p.unfinished == 0 {
		p.unfinished, p.since = e.Sequence, time.Unix(0, e.CreatedNS)
	}
}

// describe gives the same text for the calls of two ranks exactly if they fit together.
func describe(operation string, e *entry) string {
	switch name := strings.ReplaceAll(operation, "_", ""); {
	case strings.HasPrefix(name, "alltoall"):
		return strings.TrimSpace(operation + " " + strings.Join(limit(e.InputTypes, 1), ""))
	// Only the root has a scatter's inputs or a gather's outputs.
	case name == "scatter":
		return operation + " to " + shape(e.OutputSizes, e.OutputTypes)
	case len(e.InputSizes) == 0:
		return operation
	default:
		return operation + " of " + shape(e.InputSizes, e.InputTypes)
	}
}

func shape(sizes [][]int64, types []string) string {
	var tensors []string
	for i, size := range limit(sizes, maxTensors) {
		tensor := fmt.Sprint(limit(size, maxDimensions))
		if i < len(types) {
			tensor = text.Shorten(types[i], maxDimensions) + tensor
		}
		tensors = append(tensors, tensor)
	}
	return short(strings.Join(tensors, ", "))
}
