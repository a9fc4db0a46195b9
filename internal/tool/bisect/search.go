package bisect

import (
	"context"
	"slices"

	"gpu_node_exporter/internal/sys/inflight"
)

// maxRuns is how often a node is tried before it is left unknown.
const maxRuns = 5

// Launcher runs the test on some nodes. It is called for several sets at once, and returns Passed for any speed.
type Launcher func(ctx context.Context, nodes []string) Run

// Options says how to search.
type Options struct {
	Launch Launcher
	// GroupSize is the most nodes in one run, or zero for all.
	GroupSize int
	// Progress is told of each round as it starts.
	Progress func(round, runs int)
}

type search struct {
	Options
	nodes []string
	round int
	runs  []*Run
	// pairsOf holds each node's runs with one partner.
	pairsOf map[string][]*Run
}

// Search ends early with ctx, and then returns what is known.
func Search(ctx context.Context, nodes []string, options Options) *Result {
	s := &search{Options: options, nodes: nodes, pairsOf: map[string][]*Run{}}
	for pairs := s.nextPairs(); len(pairs) > 0 && ctx.Err() == nil; pairs = s.nextPairs() {
		s.runRound(ctx, pairs)
	}
	groups := s.searchGroups(ctx)
	return s.result(groups, ctx.Err() != nil)
}

// runRound takes sets that share no node.
func (s *search) runRound(ctx context.Context, sets [][]string) []*Run {
	s.round++
	s.Progress(s.round, len(sets))
	runs := inflight.Map(sets, func(nodes []string) *Run {
		r := s.Launch(ctx, nodes)
		r.Round, r.Nodes = s.round, nodes
		return &r
	})
	for _, r := range runs {
		if r.isPair() {
			s.pairsOf[r.Nodes[0]], s.pairsOf[r.Nodes[1]] = append(s.pairsOf[r.Nodes[0]], r), append(s.pairsOf[r.Nodes[1]], r)
		}
	}
	s.runs = append(s.runs, runs...)
	usual := usualSpeeds(s.runs)
	for _, r := range s.runs {
		r.rate(usual)
	}
	return runs
}

func (s *search) cleared(node string) bool {
	return slices.ContainsFunc(s.pairsOf[node], func(r *Run) bool { return r.Outcome == Passed })
}

func (s *search) clearedNodes() []string {
	return slices.DeleteFunc(slices.Clone(s.nodes), func(node string) bool { return !s.cleared(node) })
}

// evidence returns a node's bad runs with partners that have been cleared.
func (s *search) evidence(node string) []*Run {
	return slices.DeleteFunc(slices.Clone(s.pairsOf[node]), func(r *Run) bool { return !r.bad() || !s.cleared(r.partnerOf(node)) })
}

// blamed asks for two bad runs, or three if noise could explain each of them.
func (s *search) blamed(node string) bool {
	runs := s.evidence(node)
	return !s.cleared(node) && (len(runs) >= 3 || len(runs) == 2 && slices.ContainsFunc(runs, (*Run).clearlyBad))
}

func (s *search) haveMet(a, b string) bool {
	return slices.ContainsFunc(s.pairsOf[a], func(r *Run) bool { return r.partnerOf(a) == b })
}

// suspects leaves out a node on which the test has twice failed to start, although its partner was cleared.
func (s *search) suspects() []string {
	return slices.DeleteFunc(slices.Clone(s.nodes), func(node string) bool {
		notStarted := slices.DeleteFunc(slices.Clone(s.pairsOf[node]), func(r *Run) bool { return r.Outcome != Unknown || !s.cleared(r.partnerOf(node)) })
		return s.cleared(node) || s.blamed(node) || len(notStarted) >= 2 || len(s.pairsOf[node]) >= maxRuns
	})
}

// nextPairs gives each suspect a cleared partner. Those that are left over, as all are at first, meet a new suspect.
func (s *search) nextPairs() (pairs [][]string) {
	if len(s.nodes) == 3 && s.round < 3 { // a slow one of three shows only beside the pair that lacks it
		return [][]string{{s.nodes[s.round], s.nodes[(s.round+1)%3]}}
	}
	partners, waiting := s.clearedNodes(), s.suspects()
	if len(partners) == 0 && s.round >= 3 { // whatever is wrong, all share it
		return nil
	}
	for len(waiting) > 0 {
		node, pool := waiting[0], &partners
		waiting = waiting[1:]
		if len(partners) == 0 {
			pool = &waiting
		}
		at := slices.IndexFunc(*pool, func(other string) bool { return !s.haveMet(node, other) })
		if at < 0 && len(partners) == 0 {
			continue
		}
		at = max(at, 0)
		pairs = append(pairs, []string{node, (*pool)[at]})
		*pool = slices.Delete(*pool, at, at+1)
	}
	return pairs
}
