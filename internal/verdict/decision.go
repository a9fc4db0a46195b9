package verdict

import (
	"cmp"
	"slices"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
)

const stillBooting = "still booting: "

// Policy says when a scheduler should take a node out of service.
type Policy struct {
	// UnhealthyOn is the least severity that does.
	UnhealthyOn model.Severity
	BootWait    time.Duration
}

// State is what a scheduler is told.
type State string

// The states. Unknown calls for leaving the node as it is.
const (
	Healthy   State = "healthy"
	Unhealthy State = "unhealthy"
	Unknown   State = "unknown"
)

// Decision is a verdict under a policy.
type Decision struct {
	State State
	// Summary is a line like the verdict's own.
	Summary string
	// Findings are those that make the node unhealthy, the most severe first.
	Findings []Finding
	// Incomplete is set if an unhealthy node may have further faults, since it is still booting or a check could not run.
	Incomplete bool
}

// Booting reports whether the node was read within the policy's wait after its boot.
func (v Verdict) Booting(p Policy) bool {
	// Both times are by the clock as it was at the reading, so their distance is the uptime.
	return !v.BootTime.IsZero() && v.Time.Sub(v.BootTime).Abs() < p.BootWait
}

// Starting reports whether the verdict is unknown for a source that has yet to give its first reading.
func (v Verdict) Starting() bool {
	return v.Status != model.StatusOK && slices.ContainsFunc(v.Unknown, func(u Unchecked) bool { return u.Reason == model.Starting })
}

// Decide considers the checks of some categories, or of all if none is given.
func (v Verdict) Decide(p Policy, categories ...health.Category) Decision {
	chosen := func(c health.Category) bool {
		if !slices.Contains(health.Categories, c) { // as in the alerts, so that a check of a newer release is never lost
			c = health.Hardware
		}
		return len(categories) == 0 || slices.Contains(categories, c)
	}
	var actionable, early []Finding
	for _, f := range v.Findings {
		switch {
		case !chosen(f.Category) || f.Severity.Rank() > p.UnhealthyOn.Rank():
		case v.Booting(p) && f.Category.ComesUpLate():
			early = append(early, f)
		default:
			actionable = append(actionable, f)
		}
	}
	// A warning outranks the checks that could not run, and one of those may be critical.
	unknown := v.Status != model.StatusOK && slices.ContainsFunc(v.Unknown, func(u Unchecked) bool {
		return !u.Minor && chosen(cmp.Or(u.Category, categoryOf(u.Check))) // the release 9613e79 sends no category
	})
	switch {
	case len(actionable) > 0:
		d := Because(actionable)
		d.Incomplete = unknown || len(early) > 0
		return d
	case len(early) > 0:
		return Decision{State: Unknown, Summary: headline(model.StatusUnknown, stillBooting+summarize(early))}
	case unknown:
		return Decision{State: Unknown, Summary: v.Summary}
	case v.Maintenance != nil: // so that a node which is out of service stays so
		return Decision{State: Unknown, Summary: headline(model.StatusUnknown, v.Maintenance.String())}
	default:
		return Decision{State: Healthy, Summary: v.Summary}
	}
}

// Because is the decision that some findings make a node unhealthy.
func Because(findings []Finding) Decision {
	return Decision{State: Unhealthy, Summary: headline(model.Status(findings[0].Severity), summarize(findings)), Findings: findings}
}

// Reason is the summary, and how to find the first part.
func (d Decision) Reason() string {
	if len(d.Findings) > 0 && d.Findings[0].Part != "" {
		return d.Summary + "; " + text.Printable(d.Findings[0].Part)
	}
	return text.Printable(d.Summary)
}

// Has reports whether a check has a finding.
func (v Verdict) Has(check string) bool {
	return slices.ContainsFunc(v.Findings, func(f Finding) bool { return f.Check == check })
}

// CallsForRepair reports whether a repair that nobody watches has something to do.
func (v Verdict) CallsForRepair() bool {
	if v.Maintenance != nil || v.Has(model.CheckRepairFailed) || v.Has(model.CheckRepeatedFault) && !v.Has(model.CheckRepairUnfinished) {
		return false
	}
	curable := slices.ContainsFunc(v.Findings, func(f Finding) bool { return f.Severity != model.Advice && f.Action.IsResetOrReboot() })
	needsPerson := slices.ContainsFunc(v.Findings, func(f Finding) bool { return f.Severity == model.Critical && !f.Action.IsResetOrReboot() })
	return curable && !needsPerson || v.Has(model.CheckRepairUnfinished)
}
