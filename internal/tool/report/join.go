package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/model"
)

// sameIncident is how far apart, in seconds, the signs of one fault may begin. A check may come long after the log line.
const sameIncident = 60

// joinSigns makes one problem of everything that shows one fault of one part.
func joinSigns(signs []*Problem) (problems []*Problem) {
	slices.SortStableFunc(signs, func(a, b *Problem) int {
		return cmp.Or(cmp.Compare(min(a.origin, fromLog), min(b.origin, fromLog)), a.Severity.Rank()-b.Severity.Rank(), cmp.Compare(a.origin, b.origin))
	})
	for _, sign := range signs {
		if i := slices.IndexFunc(problems, func(p *Problem) bool { return p.explains(sign) }); i >= 0 {
			problems[i].absorb(sign)
		} else {
			problems = append(problems, sign)
		}
	}
	return problems
}

// explains is false for any finding, since the checks have already left out those that another explains.
func (p *Problem) explains(sign *Problem) bool {
	samePart := p.part().is(sign.part())
	together := math.Abs(p.First-sign.First) <= sameIncident && (sign.BeforeStart || !p.BeforeStart)
	switch sign.origin {
	case fromLog:
		return samePart && together && !isSlowdown(p.Kind) && (p.Severity != model.Advice || sign.Severity == model.Advice)
	case fromOutage:
		wholeDriver := len(p.Parts) == 0 && checks.All.Lookup(p.Kind).Category == health.Driver && !sign.part().isPort()
		return together && (samePart && p.Kind == sign.Kind || (samePart || wholeDriver) && p.Severity == model.Critical)
	case fromThrottling:
		return samePart && p.Kind == sign.Kind
	default:
		return false
	}
}

func (p *Problem) absorb(sign *Problem) {
	p.First, p.BeforeStart, p.hasFault = min(p.First, sign.First), p.BeforeStart || sign.BeforeStart, p.hasFault || sign.hasFault
	evidence := sign.Evidence
	switch sign.origin {
	case fromThrottling: // the check counted only up to its own time
		p.Evidence = nil
	case fromLog:
		evidence = []string{strings.Join(append([]string{sign.Summary}, evidence...), ", ")}
		if p.origin != fromCheck && p.Action == "" {
			p.Action = sign.Action
		}
	}
	for _, line := range evidence {
		if line != p.Summary && !slices.ContainsFunc(p.Evidence, func(known string) bool { return strings.HasPrefix(known, line) }) {
			p.Evidence = append(p.Evidence, line)
		}
	}
}

// joinParts makes one problem of what struck several parts in the same way and at the same time, and puts the most severe first.
func (r *Run) joinParts(single []*Problem) []*Problem {
	problems := []*Problem{}
	for _, next := range single {
		i := slices.IndexFunc(problems, func(p *Problem) bool {
			return p.Summary == next.Summary && p.Severity == next.Severity && p.Action == next.Action && p.BeforeStart == next.BeforeStart &&
				math.Abs(p.First-next.First) <= sameIncident && len(p.Parts) > 0 && len(next.Parts) > 0
		})
		if i < 0 {
			problems = append(problems, next)
			continue
		}
		p := problems[i]
		p.Parts, p.First = append(p.Parts, next.Parts...), min(p.First, next.First)
		p.partsDiffer = p.partsDiffer || !slices.Equal(p.Evidence, next.Evidence)
		if next.End == nil || p.End != nil && *next.End > *p.End {
			p.End = next.End
		}
	}
	for _, p := range problems {
		p.advise()
		spared := func(g *GPU) bool { return !slices.ContainsFunc(p.Parts, g.asPart().is) }
		if len(p.Parts) > 2 && len(p.Parts) == len(r.GPUs) && !slices.ContainsFunc(r.GPUs, spared) {
			p.subject = fmt.Sprintf("all %d GPUs", len(p.Parts))
		}
	}
	slices.SortStableFunc(problems, func(a, b *Problem) int {
		return cmp.Or(a.Severity.Rank()-b.Severity.Rank(), cmp.Compare(a.First, b.First))
	})
	return problems
}

func (p *Problem) advise() {
	f, part := model.Finding{Check: p.Kind, Action: p.Action}, p.part()
	if len(p.Parts) == 1 {
		f.PCIAddress = part.address()
	}
	if p.Advice = checks.All.Advise(f); p.origin == fromOutage && p.End == nil {
		p.Advice = "Run `gpu_node_exporter check` on the node, to see whether the fault is still there and why."
	}
	for i, line := range p.Evidence {
		if p.partsDiffer {
			p.Evidence[i] = part.Name + ": " + line
		}
	}
}
