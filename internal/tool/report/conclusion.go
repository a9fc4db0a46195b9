package report

import (
	"fmt"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/tool/recording"
	"gpu_node_exporter/internal/tool/runfile"
)

// Verdict says whether the hardware was healthy. Its status is ok only for a recording whose health checks passed.
type Verdict struct {
	Status  model.Status `json:"status"`
	Summary string       `json:"summary"`
}

// Conclusion is what a reader should know of one run before its figures.
type Conclusion struct {
	Verdict
	Problems []*Problem `json:"problems"`
	// Observations are about what held the run back without being a fault.
	Observations []string `json:"observations,omitempty"`
	// Caveats say what the file cannot tell.
	Caveats []string `json:"caveats,omitempty"`
	// Differences are the main ones from the first run.
	Differences []string `json:"differences,omitempty"`
}

const unknownHealth = "cannot tell whether the hardware was healthy."

func (t *runTally) conclude(run *Run) {
	signs := t.checks.list(t.first)
	for _, g := range run.GPUs {
		part := g.asPart()
		signs = slices.Concat(signs, []*Problem{t.outageOf(t.gpus[g.key], part)}, t.slowdownsOf(t.gpus[g.key], part), t.memoryErrorsOf(t.gpus[g.key], part))
	}
	for _, port := range run.Ports {
		part := Affected{Device: port.Name}
		if i := slices.IndexFunc(run.Faults, func(f Fault) bool { return f.Device == port.Name }); i >= 0 {
			part.Where, part.card = run.Faults[i].where, run.Faults[i].card
		}
		signs = append(signs, t.outageOf(t.ports[port.Name], part))
	}
	for _, f := range run.Faults {
		signs = append(signs, f.problem())
	}
	problems := joinSigns(slices.DeleteFunc(signs, func(p *Problem) bool { return p == nil }))
	for _, p := range problems {
		// The checks have seen this line of the log, and found nothing in it for a GPU or NIC.
		if part := p.part(); p.origin == fromLog && part.Where == "" && part.GPU == "" && t.checks.cover(t.first+p.First) {
			p.Severity, p.Action = model.Advice, ""
		}
	}
	run.completeFaults(problems)

	c := &run.Conclusion
	c.Problems, c.Observations = run.joinParts(problems), run.Lagging()
	for _, sentence := range []string{run.saturated(), run.powerCapped()} {
		if sentence != "" {
			c.Observations = append(c.Observations, sentence)
		}
	}
	if run.Command != nil {
		c.Observations = append(c.Observations, run.Command.String())
	}
	for _, g := range run.GPUs {
		g.suspect = g.Lags != nil || run.hasProblem(g.asPart())
	}
	for _, port := range run.Ports {
		port.suspect = run.hasProblem(Affected{Device: port.Name})
	}
	c.Caveats, run.checked = t.caveats(run)
	c.Verdict = c.judge(run.checked)
	if why := run.heldBack(); why != "" && c.Status == model.StatusOK {
		c.Summary = "The node passed its health checks, but " + why + "."
	} else if why != "" && c.Status == model.StatusUnknown {
		c.Summary = strings.TrimSuffix(c.Summary, ".") + ", but " + why + "."
	}
}

// caveats also reports whether a fault would have shown.
func (t *runTally) caveats(run *Run) (caveats []string, checked bool) {
	switch checks := &t.checks; {
	case run.Format != runfile.Recording:
		caveats = append(caveats, "Another tool's log has no health checks: a missing GPU, a degraded link or a dead port may not show.")
	case checks.verdict == "" || run.Faults == nil:
		caveats = append(caveats, "The recording has no health checks: a part that was missing or degraded before the start may not show.")
	case checks.failed && len(faults(run.Conclusion.Problems)) == 0:
		caveats = append(caveats, "A health check failed, but the rows of its findings are not in the file.")
	case checks.notMade != "":
		caveats, checked = append(caveats, checks.notMade+"."), checks.verdict != model.StatusUnknown
	default:
		checked = checks.verdict == model.StatusOK || checks.failed
	}
	if checked && !t.checks.knowsParts {
		caveats = append(caveats, "A GPU or NIC that was gone from the bus before the start would not show. To see that, run serve on the node, or give record --expect.gpus.")
	}
	if checked && !t.checks.cover(t.last) {
		caveats = append(caveats, fmt.Sprintf("The recording ends early: its last health check was at %s.", seconds(t.checks.at-t.first)))
	}
	if len(run.Instances) == 0 && !slices.ContainsFunc(run.GPUs, func(g *GPU) bool { return len(g.Metrics) > 0 }) {
		return append(caveats, "The file has no values of any GPU."), false
	}

	unread := run.gpusWhere(func(g *GPU) bool { return g.muchUnread(run.Duration) && !run.hasProblem(g.asPart()) })
	var down []string
	for _, port := range run.Ports {
		if d := t.ports[port.Name]; !d.outage.worked && d.lastStatus == model.PortDown && !run.hasProblem(Affected{Device: port.Name}) {
			down = append(down, "port "+port.Name)
		}
	}
	if unread != nil {
		caveats = append(caveats, "Values are missing for "+run.listGPUs(unread)+".")
	}
	if down != nil {
		caveats = append(caveats, "Down throughout, and perhaps unused: "+listNames(down)+".")
	}
	return caveats, checked
}

func (r *Run) hasProblem(part Affected) bool { return r.countProblems(part) > 0 }

// countProblems leaves out advice.
func (r *Run) countProblems(part Affected) (count int) {
	for _, p := range faults(r.Conclusion.Problems) {
		wholeDriver := len(p.Parts) == 0 && p.Kind == recording.GPUUnresponsive && !part.isPort()
		if wholeDriver || slices.ContainsFunc(p.Parts, part.is) {
			count++
		}
	}
	return count
}

func (c *Conclusion) judge(checked bool) Verdict {
	switch found := faults(c.Problems); {
	case len(found) > 0:
		return Verdict{model.Status(found[0].Severity), fmt.Sprintf("%s, on %s.", text.Count(len(found), "fault"), partNames(found...))}
	case !checked:
		return Verdict{model.StatusUnknown, "This file " + unknownHealth}
	case len(c.Caveats) > 0:
		return Verdict{model.StatusOK, "The node passed the health checks that could run."}
	case len(c.Problems) > 0:
		return Verdict{model.StatusOK, "The node passed its health checks, with advice."}
	default:
		return Verdict{model.StatusOK, "No faults: the node passed every health check."}
	}
}

func overall(runs []*Run) Verdict {
	if len(runs) == 1 {
		return runs[0].Conclusion.Verdict
	}
	var faulty, unknown, heldBack []string
	worst := model.StatusWarning
	for _, run := range runs {
		if found := faults(run.Conclusion.Problems); len(found) > 0 {
			faulty = append(faulty, run.Label()+inBrackets(partNames(found...)))
		}
		if why := run.heldBack(); why != "" {
			heldBack = append(heldBack, "in "+run.Label()+", "+why)
		}
		switch run.Conclusion.Status {
		case model.StatusCritical:
			worst = model.StatusCritical
		case model.StatusUnknown:
			unknown = append(unknown, run.Label())
		}
	}
	switch {
	case faulty != nil:
		return Verdict{worst, "Faults in " + listNames(faulty) + "."}
	case unknown != nil:
		return Verdict{model.StatusUnknown, listNames(unknown) + " " + unknownHealth}
	case heldBack != nil:
		return Verdict{model.StatusOK, "The node passed its health checks in every run, but " + strings.Join(heldBack, "; ") + "."}
	default:
		return Verdict{model.StatusOK, "The node passed its health checks in every run."}
	}
}
