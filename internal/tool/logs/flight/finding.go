package flight

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/model"
)

// Dumps holds the traces of one job. The zero value is ready to use.
type Dumps struct{ byRank map[int]*Trace }

// MaxDumps is more than the ranks that one machine could read in an hour.
const MaxDumps = 1 << 17

// Add refuses a second dump of a rank. An error follows the file's name.
func (d *Dumps) Add(t *Trace) error {
	if d.byRank == nil {
		d.byRank = map[int]*Trace{}
	}
	if other := d.byRank[t.rank]; other != nil {
		return fmt.Errorf("is a second dump of rank %d, after %s, and was left out", t.rank, other.file)
	}
	d.byRank[t.rank] = t
	return nil
}

// Len returns the number of ranks.
func (d *Dumps) Len() int { return len(d.byRank) }

// Outcome is what the dumps show.
type Outcome int

const (
	// Finished means that every collective has finished.
	Finished Outcome = iota
	// Incomplete means that nothing shows a wait, but that some dumps are missing or hold no entry.
	Incomplete
	// AllJoined means that every member made the same call, which did not finish.
	AllJoined
	// DumpMissing means that the members whose dumps could be read all wait.
	DumpMissing
	NeverJoined
	// Deadlock means that ranks wait for each other in different groups.
	Deadlock
	// Mismatch means that the members made different calls.
	Mismatch
)

// Finding is the outcome, and the wait that shows it.
type Finding struct {
	Outcome Outcome
	// Ranks are the ones to look at. It is empty if the dumps single out none.
	Ranks []int
	// Where names the collective, and Calls says what was called there.
	Where, Calls string
	Since        time.Time
	// Stale names the files that were left out because they are of another run.
	Stale []string
}

// clockSlack allows for hosts whose clocks differ.
const clockSlack = time.Minute

// current leaves out the dumps whose entries all lie before or after those of most others, as an earlier job's do.
func (d *Dumps) current() (traces map[int]*Trace, stale []string) {
	var firsts, lasts []time.Time
	for _, t := range d.byRank {
		if !t.first.IsZero() {
			firsts, lasts = append(firsts, t.first), append(lasts, t.last)
		}
	}
	slices.SortFunc(firsts, time.Time.Compare)
	slices.SortFunc(lasts, time.Time.Compare)
	traces = map[int]*Trace{}
	for rank, t := range d.byRank {
		if middle := len(firsts) / 2; !t.first.IsZero() && (firsts[middle].Sub(t.last) > clockSlack || t.first.Sub(lasts[middle]) > clockSlack) {
			stale = append(stale, t.file)
		} else {
			traces[rank] = t
		}
	}
	slices.Sort(stale)
	return traces, stale
}

// Find follows the waits from one group to the next, to the ranks that wait for nobody. There must be a dump.
func (d *Dumps) Find() Finding {
	traces, stale := d.current()
	groups := groupsOf(traces)
	var waits []*wait
	var missing []int
	for _, g := range groups {
		if w := g.collectiveWait(traces); w != nil {
			waits = append(waits, w)
		}
		waits = append(waits, g.transferWaits(traces)...)
		missing = append(missing, slices.DeleteFunc(slices.Clone(g.members), func(rank int) bool { return traces[rank] != nil })...)
	}
	slices.SortStableFunc(waits, func(a, b *wait) int { return a.since.Compare(b.since) })
	f := explain(waits)
	if f.Stale = stale; len(waits) == 0 && (len(missing) > 0 || len(groups) == 0) {
		f.Outcome, f.Ranks = Incomplete, model.Union(missing)
	}
	return f
}

func explain(waits []*wait) (best Finding) {
	busy := map[int]bool{}
	for _, w := range waits {
		for _, rank := range w.waiting {
			busy[rank] = true
		}
	}
	for _, w := range waits {
		f := Finding{Where: w.what, Since: w.since}
		idle := slices.DeleteFunc(slices.Clone(w.absent), func(rank int) bool { return busy[rank] })
		switch {
		case len(w.calls) > 1:
			f.Outcome, f.Ranks, f.Calls = Mismatch, w.minority(), w.describeCalls()
		case len(idle) > 0:
			f.Outcome, f.Ranks = NeverJoined, idle
		case len(w.absent) > 0: // they wait elsewhere, and that wait tells more
			continue
		case len(w.unread) > 0:
			f.Outcome, f.Ranks = DumpMissing, w.unread
		case len(w.waiting) < len(w.passed):
			f.Outcome, f.Ranks = AllJoined, w.waiting
		default:
			f.Outcome = AllJoined
		}
		if len(w.calls) == 1 {
			f.Calls = slices.Collect(maps.Keys(w.calls))[0]
		}
		if f.Outcome > best.Outcome {
			best = f
		} else if f.Outcome == NeverJoined && best.Outcome == NeverJoined {
			best.Ranks = append(best.Ranks, f.Ranks...)
		}
	}
	if best.Outcome == Finished && len(waits) > 0 {
		// Each wait is for ranks that are in another. The fewest that wait together are the likeliest to have gone astray.
		w := slices.MinFunc(waits, func(a, b *wait) int { return len(a.waiting) - len(b.waiting) })
		best = Finding{Outcome: Deadlock, Where: w.what, Since: w.since}
		if len(w.waiting) < len(w.absent) {
			best.Ranks = w.waiting
		}
	}
	best.Ranks = model.Union(best.Ranks)
	return best
}

// byPopularity returns the calls, with that of the most ranks first.
func (w *wait) byPopularity() []string {
	return slices.SortedFunc(maps.Keys(w.calls), func(a, b string) int { return cmp.Or(len(w.calls[b])-len(w.calls[a]), cmp.Compare(a, b)) })
}

// minority is empty if no call is the most common.
func (w *wait) minority() (ranks []int) {
	calls := w.byPopularity()
	for _, call := range calls[1:] {
		if len(w.calls[call]) == len(w.calls[calls[0]]) {
			return nil
		}
		ranks = append(ranks, w.calls[call]...)
	}
	return ranks
}

func (w *wait) describeCalls() string {
	var each []string
	for _, call := range limit(w.byPopularity(), 4) {
		who := fmt.Sprint(len(w.calls[call]), " ranks")
		if len(w.calls[call]) == 1 {
			who = fmt.Sprint("rank ", w.calls[call][0])
		}
		each = append(each, who+": "+call)
	}
	return strings.Join(each, "; ")
}
