package flight

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"gpu_node_exporter/internal/model"
)

// wait is the first collective, send or receive of a group that has not finished.
type wait struct {
	// what names it for people.
	what  string
	since time.Time
	// waiting have joined it, absent have not, and unread are the members whose dumps are missing or do not tell.
	waiting, absent, unread []int
	// passed have finished it.
	passed []int
	// calls holds the ranks by what they called.
	calls map[string][]int
}

// group is one process group, over all the dumps.
type group struct {
	groupKey
	description string
	// members is in the group's own order.
	members []int
	byRank  map[int]*progress
}

func parseRanks(list string) (ranks []int) {
	for word := range strings.FieldsFuncSeq(list, func(r rune) bool { return !unicode.IsDigit(r) }) {
		if rank, err := strconv.Atoi(word); err == nil && len(ranks) < maxRank {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func groupsOf(traces map[int]*Trace) []*group {
	byKey, ranks := map[groupKey]*group{}, slices.Sorted(maps.Keys(traces))
	for _, rank := range ranks {
		for key, p := range traces[rank].groups {
			if byKey[key] == nil {
				byKey[key] = &group{groupKey: key, description: p.description, byRank: map[int]*progress{}}
			}
			byKey[key].byRank[rank] = p
		}
	}
	for _, g := range byKey {
		switch g.members = parseRanks(g.ranks.Value()); {
		case len(g.members) > 0:
		case g.description == "default_pg": // whose ranks count from 0, so a gap is a missing dump
			g.members = parseRanks(traces[ranks[0]].world.Value())
			for rank := len(g.members); rank <= ranks[len(ranks)-1]; rank++ {
				g.members = append(g.members, rank)
			}
		default:
			g.members = slices.Sorted(maps.Keys(g.byRank))
		}
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.ranks.Value(), b.ranks.Value()))
	})
}

func (g *group) String() string {
	if g.description == "" || g.description == "undefined" {
		return "group " + g.name
	}
	return fmt.Sprintf("group %s (%s)", g.name, g.description)
}

// frontier returns the number of the group's first collective that has not finished, or zero.
func (g *group) frontier() (sequence int64) {
	slowest, fastest := int64(-1), int64(0)
	for _, p := range g.byRank {
		if p.unfinished > 0 && (sequence == 0 || p.unfinished < sequence) {
			sequence = p.unfinished
		}
		if p.onlyRetires && (slowest < 0 || p.latest() < slowest) {
			slowest = p.latest()
		}
		fastest = max(fastest, p.latest())
	}
	if sequence > 0 || slowest < 0 {
		return sequence
	}
	// Gloo retires a collective that has failed too. It cannot have finished if its calls differ, or if a member never made it.
	calls := map[string]bool{}
	for _, p := range g.byRank {
		calls[p.call(slowest)] = true
	}
	if delete(calls, ""); len(calls) > 1 {
		return slowest
	} else if slowest < fastest {
		return slowest + 1
	}
	return 0
}

func (g *group) collectiveWait(traces map[int]*Trace) *wait {
	sequence := g.frontier()
	if sequence == 0 {
		return nil
	}
	w := &wait{what: fmt.Sprintf("collective %d of %s", sequence, g), calls: map[string][]int{}}
	for _, rank := range g.members {
		t, p := traces[rank], cmp.Or(g.byRank[rank], &progress{})
		switch call := p.call(sequence); {
		case t == nil, len(p.calls) == 0 && t.wrapped:
			w.unread = append(w.unread, rank)
		case p.latest() < sequence:
			w.absent = append(w.absent, rank)
		case p.unfinished == sequence || p.onlyRetires && p.latest() == sequence:
			w.waiting, w.calls[call] = append(w.waiting, rank), append(w.calls[call], rank)
			if w.since.IsZero() || !p.since.IsZero() && p.since.Before(w.since) {
				w.since = p.since
			}
		default:
			w.passed, w.calls[call] = append(w.passed, rank), append(w.calls[call], rank)
		}
	}
	delete(w.calls, "")
	return w
}

// transferWaits pairs each send with a receive by their direction and order, since their numbers differ between ranks.
func (g *group) transferWaits(traces map[int]*Trace) (waits []*wait) {
	for own, rank := range g.members {
		seen := map[route]bool{}
		for _, t := range model.OrZero(g.byRank[rank]).transfers {
			if seen[t.route] || t.peer >= len(g.members) {
				continue
			}
			seen[t.route] = true
			peer, back := g.members[t.peer], route{own, !t.send}
			from, to := rank, peer
			if !t.send {
				from, to = peer, rank
			}
			w := &wait{what: fmt.Sprintf("a send from rank %d to rank %d in %s", from, to, g), since: t.since, waiting: []int{rank}, calls: map[string][]int{t.shape: {rank}}}
			other := model.OrZero(g.byRank[peer])
			switch i := slices.IndexFunc(other.transfers, func(t transfer) bool { return t.route == back }); {
			case traces[peer] == nil:
				w.unread = []int{peer}
			case i >= 0:
				w.waiting, w.calls[other.transfers[i].shape] = append(w.waiting, peer), append(w.calls[other.transfers[i].shape], peer)
			case !traces[peer].wrapped && !traces[rank].wrapped && other.counts[back] >= g.byRank[rank].counts[t.route]:
				w.passed = []int{peer}
			default:
				w.absent = []int{peer}
			}
			waits = append(waits, w)
		}
	}
	return waits
}
