package fleet

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/client/nodes"
	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/sys/color"
	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/verdict"
)

// Status is the JSON of fleet status.
type Status struct {
	Version int          `json:"version"`
	Status  model.Status `json:"status"`
	// Counts is of all the nodes, whatever the filter.
	Counts map[model.Status]int `json:"counts"`
	Nodes  []NodeStatus         `json:"nodes"`
	Racks  []Rack               `json:"racks,omitempty"`

	names  Names
	filter Filter
}

type NodeStatus struct {
	Target   string              `json:"target"`
	Status   model.Status        `json:"status"`
	Findings []verdict.Finding   `json:"findings"`
	Unknown  []verdict.Unchecked `json:"unknown,omitempty"`
	// Error is set if the node gave no verdict.
	Error string `json:"error,omitempty"`

	// chosen is false for a node that is listed only because it is unknown.
	chosen bool
}

// Filter chooses the findings that have one word of each list that is not empty. The severities "unknown" and "ok" choose nodes of that status.
type Filter struct{ Checks, Actions, Severities []string }

func (f Filter) isEmpty() bool { return len(f.Checks)+len(f.Actions)+len(f.Severities) == 0 }

func (f Filter) takes(finding verdict.Finding) bool {
	has := func(words []string, word string) bool { return len(words) == 0 || slices.Contains(words, word) }
	return has(f.Checks, finding.Check) && has(f.Actions, string(finding.Action)) && has(f.Severities, string(finding.Severity))
}

// validate keeps a typing error from passing for a healthy fleet. A word that only a newer exporter knows is valid if one has sent it.
func (f Filter) validate(answers []Answer[verdict.Verdict]) error {
	sent := map[string]bool{}
	for _, a := range answers {
		for _, finding := range a.Value.Findings {
			sent["check "+finding.Check], sent["action "+string(finding.Action)] = true, true
		}
	}
	for _, word := range f.Checks {
		if !checks.All.Has(word) && !sent["check "+word] {
			return fmt.Errorf("--check: %q is not a check; the runbook lists them", word)
		}
	}
	for _, word := range f.Actions {
		if !slices.Contains(action.All(), action.Action(word)) && !sent["action "+word] {
			return fmt.Errorf("--action: %q is not one of %s", word, action.All())
		}
	}
	for _, word := range f.Severities {
		if model.Severity(word).Rank() < 0 && model.Status(word).Rank() < 0 {
			return fmt.Errorf("--severity: %q is not one of critical, warning, advice, unknown and ok", word)
		}
	}
	return nil
}

// StatusOf takes each node's own word for its status. Whatever the filter, it keeps the nodes that are unknown.
func StatusOf(answers []Answer[verdict.Verdict], names Names, filter Filter) (*Status, error) {
	s := &Status{Version: version, Status: model.StatusOK, Counts: map[model.Status]int{}, Nodes: []NodeStatus{}, names: names, filter: filter}
	for _, a := range answers {
		n := NodeStatus{Target: a.Target, Status: a.Value.Status, Unknown: a.Value.Unknown, Findings: []verdict.Finding{}}
		if a.Err != nil {
			n.Status, n.Error = model.StatusUnknown, a.Err.Error()
		}
		for _, f := range a.Value.Findings {
			if filter.takes(f) {
				n.Findings, s.Status = append(n.Findings, f), model.WorstStatus(s.Status, model.Status(f.Severity))
			}
		}
		s.Counts[n.Status]++
		if n.chosen = n.Status != model.StatusOK; !filter.isEmpty() {
			n.chosen = len(n.Findings) > 0 || (n.Status == model.StatusOK || n.Status == model.StatusUnknown) && slices.Contains(filter.Severities, string(n.Status))
		}
		if filter.isEmpty() || n.Status == model.StatusUnknown {
			s.Status = model.WorstStatus(s.Status, n.Status)
		}
		if filter.isEmpty() || n.chosen || n.Status == model.StatusUnknown {
			s.Nodes = append(s.Nodes, n)
		}
	}
	s.Racks = racksOf(answers)
	return s, filter.validate(answers)
}

// HostList returns the nodes that the filter chooses, or without one all that are not ok. It also returns the unknown nodes that it leaves out.
func (s *Status) HostList() (chosen, unknown string) {
	targets := map[bool][]string{}
	for _, n := range s.Nodes {
		if n.chosen || n.Status == model.StatusUnknown {
			targets[n.chosen] = append(targets[n.chosen], n.Target)
		}
	}
	return nodes.Compress(s.names.all(targets[true])), s.names.list(targets[false])
}

// fault is what nodes are grouped by.
type fault struct {
	severity       model.Severity
	check, summary string
	action         action.Action
}

type group struct {
	fault
	targets, jobs, advice []string
	first                 verdict.Finding
	findings              int
	since, latest         time.Time
}

// groups has the most severe first, and then those of the most nodes. Advice is left out unless a filter chose it.
func (s *Status) groups() (groups []*group) {
	byFault := map[fault]*group{}
	for _, n := range s.Nodes {
		for _, f := range n.Findings {
			key := fault{f.Severity, f.Check, f.Summary, f.Action}
			if f.Severity == model.Advice && s.filter.isEmpty() {
				continue
			} else if byFault[key] == nil {
				byFault[key] = &group{fault: key, first: f}
				groups = append(groups, byFault[key])
			}
			byFault[key].add(n.Target, f)
		}
	}
	slices.SortStableFunc(groups, func(a, b *group) int {
		return cmp.Or(a.severity.Rank()-b.severity.Rank(), len(b.targets)-len(a.targets), cmp.Compare(a.check, b.check))
	})
	return groups
}

func (g *group) add(target string, f verdict.Finding) {
	if len(g.targets) == 0 || g.targets[len(g.targets)-1] != target {
		g.targets = append(g.targets, target)
	}
	g.findings, g.jobs, g.advice = g.findings+1, append(g.jobs, f.Jobs...), append(g.advice, f.Advice)
	if !f.Since.IsZero() && (g.since.IsZero() || f.Since.Before(g.since)) {
		g.since = f.Since
	}
	if f.Since.After(g.latest) {
		g.latest = f.Since
	}
}

func (s *Status) WriteText(w io.Writer) error {
	out, palette := bufio.NewWriter(w), color.For(w)
	total, counts := 0, []string{}
	for _, status := range model.Statuses {
		if total += s.Counts[status]; s.Counts[status] > 0 {
			counts = append(counts, fmt.Sprint(s.Counts[status], " ", status))
		}
	}
	fmt.Fprintf(out, "%s of %s, %s\n", palette.Paint(color.OfStatus(s.Status), strings.ToUpper(string(s.Status))+":"), text.Count(total, "node"), strings.Join(counts, ", "))
	groups := s.groups()
	if len(groups) == 0 && !s.filter.isEmpty() {
		fmt.Fprintln(out, "No finding matches the filter.")
	}
	for _, g := range groups {
		g.write(out, palette, s.names)
	}
	s.names.writeProblems(out, palette, s.problems())
	s.writeRacks(out)
	return out.Flush()
}

func (g *group) write(out io.Writer, palette color.Palette, names Names) {
	fmt.Fprintf(out, "\n%s %s: %s (%s)\n", palette.Paint(color.OfStatus(g.severity), strings.ToUpper(string(g.severity))), text.Count(len(g.targets), "node"), g.summary, g.check)
	var part, since string
	if g.findings == 1 {
		part = cmp.Or(g.first.Part, g.first.Device.String())
	}
	if !g.since.IsZero() {
		since = stamp(g.since) + " UTC"
	}
	if stamp(g.latest) != stamp(g.since) {
		since += ", the latest " + stamp(g.latest)
	}
	// A node's advice may have the address of its own part in it.
	advice := cmp.Or(g.action.Sentence(), g.advice[0])
	if len(slices.Compact(g.advice)) == 1 {
		advice = g.advice[0]
	}
	for _, field := range [][2]string{
		{"nodes:", names.list(g.targets)}, {"part:", part}, {"since:", since}, {"jobs:", text.List(model.Union(g.jobs), 10)}, {"do:", string(g.action) + ": " + advice},
	} {
		if field[1] != "" {
			fmt.Fprintf(out, "  %-7s %s\n", field[0], field[1])
		}
	}
}

// problems holds the nodes that gave no verdict, and those with checks that could not run.
func (s *Status) problems() (problems []Problem) {
	for _, n := range s.Nodes {
		var reasons []string
		for _, u := range n.Unknown {
			if !u.Minor {
				reasons = append(reasons, string(u.Reason))
			}
		}
		if len(reasons) > 0 || n.Status == model.StatusUnknown {
			problems = append(problems, Problem{n.Target, cmp.Or(n.Error, "some checks could not run ("+strings.Join(model.Union(reasons), ", ")+")")})
		}
	}
	return problems
}
