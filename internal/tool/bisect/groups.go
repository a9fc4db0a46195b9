package bisect

import (
	"cmp"
	"context"
	"slices"

	"gpu_node_exporter/internal/model"
)

// Group is some cleared nodes that did not pass together.
type Group struct {
	// Status is a warning if the test went badly, and unknown if it could not run.
	Status model.Status `json:"status"`
	// Sides are the two halves that each pass alone, or else the whole group.
	Sides  [][]string `json:"sides"`
	Reason string     `json:"reason"`
}

// searchGroups runs the cleared nodes together, since pairs of neighbors do not cross the upper switches. It halves each group that does badly.
func (s *search) searchGroups(ctx context.Context) (found []Group) {
	for _, r := range s.runs {
		if r.clearlyBad() && s.cleared(r.Nodes[0]) && s.cleared(r.Nodes[1]) {
			found = append(found, Group{model.StatusWarning, halvesOf(r.Nodes), r.Reason})
		}
	}
	cleared := s.clearedNodes()
	sets := slices.DeleteFunc(slices.Collect(slices.Chunk(cleared, cmp.Or(s.GroupSize, len(s.nodes)))), func(set []string) bool { return len(set) <= 2 })
	if len(sets) == 0 || ctx.Err() != nil {
		return found
	}
	var bad []*Run
	for _, r := range s.runRound(ctx, sets) {
		if r.bad() {
			bad = append(bad, r)
		} else if r.Outcome == Unknown {
			found = append(found, Group{model.StatusUnknown, [][]string{r.Nodes}, r.Reason})
		}
	}
	for len(bad) > 0 {
		var settled []Group
		bad, settled = s.halve(ctx, bad)
		for _, g := range settled {
			if !slices.ContainsFunc(found, func(other Group) bool { return slices.EqualFunc(g.Sides, other.Sides, slices.Equal) }) {
				found = append(found, g)
			}
		}
	}
	return found
}

func halvesOf(nodes []string) [][]string {
	return [][]string{nodes[:len(nodes)/2], nodes[len(nodes)/2:]}
}

// halve returns the halves that are bad too, and the groups that have none.
func (s *search) halve(ctx context.Context, groups []*Run) (bad []*Run, settled []Group) {
	var sets [][]string
	for _, g := range groups {
		sets = append(sets, slices.DeleteFunc(halvesOf(g.Nodes), func(half []string) bool { return len(half) < 2 })...)
	}
	var runs []*Run
	if len(sets) > 0 && ctx.Err() == nil {
		runs = s.runRound(ctx, sets)
	}
	for _, g := range groups {
		own := slices.DeleteFunc(slices.Clone(runs), func(r *Run) bool { return !slices.Contains(g.Nodes, r.Nodes[0]) })
		untested := ctx.Err() != nil || slices.ContainsFunc(own, func(r *Run) bool { return r.Outcome == Unknown })
		switch own = slices.DeleteFunc(own, func(r *Run) bool { return !r.clearlyBad() }); {
		case len(own) > 0:
			bad = append(bad, own...)
		case untested:
			settled = append(settled, Group{model.StatusWarning, [][]string{g.Nodes}, g.Reason})
		default:
			settled = append(settled, Group{model.StatusWarning, halvesOf(g.Nodes), g.Reason})
		}
	}
	return bad, settled
}
