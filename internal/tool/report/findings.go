package report

import (
	"cmp"
	"slices"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/tool/recording"
)

// checkTally follows what the health checks said during a recording.
type checkTally struct {
	findings []*Problem
	dropped  int
	// verdict is the last, and empty in a file without checks. notMade and at go with it.
	verdict model.Status
	notMade string
	at      float64
	// failed is set if any verdict was for a fault.
	failed bool
	// knowsParts is set if a part that was gone before the start would have a finding.
	knowsParts bool
}

func (t *checkTally) addSource(row *recording.Row) {
	switch row.Device {
	case recording.Inventory:
		t.knowsParts = row.Status == recording.OK
	case recording.Checks:
		t.verdict, t.notMade, t.at = model.Status(row.Status), row.Evidence, row.Elapsed
		t.failed = t.failed || t.verdict == model.StatusWarning || t.verdict == model.StatusCritical
	}
}

// cover reports whether there was a check at or after a time.
func (t *checkTally) cover(elapsed float64) bool {
	return t.verdict != "" && tidy(elapsed) <= tidy(t.at)
}

func (t *checkTally) addFinding(row *recording.Row) {
	part := Affected{GPU: row.GPU, Where: row.Part}
	part.Device, _ = recording.Address(row.Device)
	part.card, _ = recording.Address(row.PCIDevice)
	i := slices.IndexFunc(t.findings, func(p *Problem) bool { return p.Kind == row.Fault && p.part().Device == part.Device })
	if row.Status == recording.Ended {
		if i >= 0 {
			t.findings[i].End = new(row.Elapsed)
		}
		return
	}
	next := &Problem{
		Severity: model.Severity(row.Status), Kind: row.Fault, Parts: affected(part), First: row.Elapsed, Action: action.Action(row.Action),
		Summary: cmp.Or(row.Summary, checks.All.Lookup(row.Fault).Summary, row.Fault, "a check failed"),
	}
	if next.Severity.Rank() < 0 {
		next.Severity = model.Warning
	}
	if row.Evidence != "" {
		next.Evidence = []string{row.Evidence}
	}
	if i < 0 {
		i = slices.IndexFunc(t.findings, next.replaces)
	}
	switch {
	case i >= 0:
		earlier := t.findings[i]
		if earlier.Severity.Rank() >= next.Severity.Rank() {
			next.First = earlier.First
			t.findings[i] = next
		}
		earlier.End = nil
	case len(t.findings) == maxFaults:
		t.dropped++
	default:
		t.findings = append(t.findings, next)
	}
}

// list gives the findings their times in the run. Those among its first rows stood before it.
func (t *checkTally) list(origin float64) []*Problem {
	for _, p := range t.findings {
		p.First, p.BeforeStart = tidy(p.First-origin), p.First == origin
		if p.End != nil {
			p.End = new(tidy(*p.End - origin))
		}
	}
	return t.findings
}

// replaces reports whether an earlier finding ended only because this one explains it.
func (p *Problem) replaces(earlier *Problem) bool {
	return earlier.End != nil && *earlier.End == p.First && p.part().is(earlier.part()) &&
		slices.ContainsFunc(checks.All.Lookup(earlier.Kind).HiddenBy, func(c health.Cause) bool { return c.Includes(p.Kind) })
}
