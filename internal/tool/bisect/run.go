// Package bisect finds the nodes that fail a collective test, by running the site's own launcher on pairs and groups of them.
package bisect

import (
	"fmt"
	"maps"
	"slices"
)

// Outcome is how one run went.
type Outcome string

const (
	Passed Outcome = "passed"
	Slow   Outcome = "slow"
	// Failed covers wrong sums, hangs, errors of NCCL and fall-backs.
	Failed Outcome = "failed"
	// Unknown is for a run in which the test did not start, or was cut short.
	Unknown Outcome = "unknown"
)

const (
	// A pair is slow under this share of the usual speed, and clearly so under the second. Noise alone can pass the first.
	slowShare, clearlySlowShare = 0.9, 0.75
	// slowGroupShare is low because two nodes can show almost twice the bus bandwidth of more, unless NCCL is held to a ring.
	slowGroupShare = 0.45
)

// Run is one start of the launcher.
type Run struct {
	Round   int      `json:"round"`
	Nodes   []string `json:"nodes"`
	Outcome Outcome  `json:"outcome"`
	Reason  string   `json:"reason,omitempty"`
	// Speeds holds the bus bandwidth by what was measured: a path of diag, or the largest size of nccl-tests.
	Speeds map[string]float64 `json:"bus_bytes_per_second,omitempty"`

	// share is the lowest that it reached of a usual speed.
	share float64
}

func (r *Run) isPair() bool { return len(r.Nodes) == 2 }

func (r *Run) bad() bool { return r.Outcome == Slow || r.Outcome == Failed }

// clearlyBad is false for what noise could explain.
func (r *Run) clearlyBad() bool {
	return r.Outcome == Failed || r.Outcome == Slow && r.share < clearlySlowShare
}

func (r *Run) partnerOf(node string) string { return r.Nodes[1-slices.Index(r.Nodes, node)] }

// usualSpeeds takes the upper quartile of the pairs, which is a healthy pair's speed even if over half are slow.
// Suspects are run again and again, so each node counts with its best run alone.
func usualSpeeds(runs []*Run) map[string]float64 {
	best := map[string]map[string]float64{}
	for _, r := range runs {
		if !r.isPair() || r.Outcome == Failed {
			continue
		}
		for name, speed := range r.Speeds {
			if best[name] == nil {
				best[name] = map[string]float64{}
			}
			for _, node := range r.Nodes {
				best[name][node] = max(best[name][node], speed)
			}
		}
	}
	usual := map[string]float64{}
	for name, byNode := range best {
		speeds := slices.Sorted(maps.Values(byNode))
		usual[name] = speeds[len(speeds)*3/4]
	}
	return usual
}

// rate decides anew whether a run that ended well was slow, since each round tells more of the usual speed.
func (r *Run) rate(usual map[string]float64) {
	if r.Outcome != Passed && r.Outcome != Slow {
		return
	}
	limit := slowShare
	if !r.isPair() {
		limit = slowGroupShare
	}
	r.Outcome, r.Reason, r.share = Passed, "", 1
	for name, speed := range r.Speeds {
		if share := speed / usual[name]; share < min(limit, r.share) {
			r.Outcome, r.share = Slow, share
			r.Reason = fmt.Sprintf("%.1f GB/s (%s), which is %.0f %% of the usual %.1f", speed/1e9, name, 100*share, usual[name]/1e9)
		}
	}
}
