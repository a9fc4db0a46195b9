package bisect

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"gpu_node_exporter/internal/client/nodes"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/color"
	"gpu_node_exporter/internal/sys/text"
)

// Result is the JSON of fleet bisect.
type Result struct {
	Version int          `json:"version"`
	Status  model.Status `json:"status"`
	Nodes   []Node       `json:"nodes"`
	Groups  []Group      `json:"groups,omitempty"`
	// Usual is the speed of a healthy pair, as in Run.Speeds.
	Usual       map[string]float64 `json:"usual_bus_bytes_per_second,omitempty"`
	Rounds      int                `json:"rounds"`
	Runs        []*Run             `json:"runs"`
	Interrupted bool               `json:"interrupted,omitempty"`
}

// Node is critical if it is blamed, and ok if it is cleared.
type Node struct {
	Target string       `json:"target"`
	Status model.Status `json:"status"`
	Reason string       `json:"reason"`
}

func (s *search) result(groups []Group, interrupted bool) *Result {
	r := &Result{Version: 1, Groups: groups, Usual: usualSpeeds(s.runs), Rounds: s.round, Runs: append([]*Run{}, s.runs...), Interrupted: interrupted}
	statuses, anyCleared := []model.Status{model.StatusOK}, len(s.clearedNodes()) > 0
	if interrupted {
		statuses = append(statuses, model.StatusUnknown)
	}
	for _, name := range s.nodes {
		node := s.judge(name, anyCleared, interrupted)
		r.Nodes, statuses = append(r.Nodes, node), append(statuses, node.Status)
	}
	for _, g := range groups {
		statuses = append(statuses, g.Status)
	}
	r.Status = model.WorstStatus(statuses...)
	return r
}

func (s *search) judge(node string, anyCleared, interrupted bool) Node {
	runs := s.pairsOf[node]
	switch bad := slices.IndexFunc(runs, (*Run).bad); {
	case s.cleared(node) && len(s.nodes) == 2:
		return Node{node, model.StatusOK, "it passed, but there is no other pair to compare the speed with"}
	case s.cleared(node):
		return Node{node, model.StatusOK, "it passed"}
	case s.blamed(node):
		var partners []string
		evidence := s.evidence(node)
		for _, r := range evidence {
			partners = append(partners, r.partnerOf(node))
		}
		return Node{node, model.StatusCritical, fmt.Sprintf("%s; with %s, which passed with other nodes", evidence[len(evidence)-1].Reason, strings.Join(model.Union(partners), " and "))}
	case len(runs) == 0:
		return Node{node, model.StatusUnknown, "it was not tested"}
	case bad < 0:
		return Node{node, model.StatusUnknown, runs[len(runs)-1].Reason}
	case len(s.nodes) == 2:
		return Node{node, model.StatusUnknown, "two nodes alone cannot be told apart, so add a third: " + runs[bad].Reason}
	case !anyCleared && !interrupted:
		return Node{node, model.StatusUnknown, "no pair passed, so the cause may be one that all share: " + s.runs[slices.IndexFunc(s.runs, (*Run).bad)].Reason}
	default:
		return Node{node, model.StatusUnknown, "it is a suspect, but too few runs gave a result: " + runs[bad].Reason}
	}
}

// WriteText names the blamed nodes first.
func (r *Result) WriteText(w io.Writer) error {
	out, palette := color.NewTable(w, 0), color.For(w)
	label := func(s model.Status) string { return palette.Paint(color.OfStatus(s), strings.ToUpper(string(s))) }
	counts := map[model.Status]int{}
	byReason := map[Node][]string{}
	var order []Node
	for _, n := range r.Nodes {
		key := Node{Status: n.Status, Reason: n.Reason}
		if counts[n.Status]++; byReason[key] == nil {
			order = append(order, key)
		}
		byReason[key] = append(byReason[key], n.Target)
	}
	fmt.Fprintf(out, "%s: of %s, %d at fault, %d unknown, %d cleared; %s in %s\n\n", label(r.Status), text.Count(len(r.Nodes), "node"),
		counts[model.StatusCritical], counts[model.StatusUnknown], counts[model.StatusOK], text.Count(len(r.Runs), "run"), text.Count(r.Rounds, "round"))
	slices.SortStableFunc(order, func(a, b Node) int { return a.Status.Rank() - b.Status.Rank() })
	for _, key := range order {
		fmt.Fprintf(out, "%s %s: %s\n", label(key.Status), nodes.Compress(byReason[key]), key.Reason)
	}
	for _, g := range r.Groups {
		fmt.Fprintf(out, "%s %s\n", label(g.Status), g.describe())
	}
	for _, name := range slices.Sorted(maps.Keys(r.Usual)) {
		fmt.Fprintf(out, "A pair usually reaches %.1f GB/s (%s).\n", r.Usual[name]/1e9, name)
	}
	if r.Interrupted {
		fmt.Fprintln(out, "The search was interrupted.")
	}
	return out.Flush()
}

func (g Group) describe() string {
	switch first := nodes.Compress(g.Sides[0]); {
	case g.Status == model.StatusUnknown:
		return fmt.Sprintf("%s could not be tested together, and --group-size=2 leaves that out: %s", first, g.Reason)
	case len(g.Sides) == 1:
		return fmt.Sprintf("%s pass in pairs but not together, so the fabric between them may be at fault: %s", first, g.Reason)
	default:
		return fmt.Sprintf("%s and %s pass apart but not together, so the fabric between them may be at fault: %s", first, nodes.Compress(g.Sides[1]), g.Reason)
	}
}
