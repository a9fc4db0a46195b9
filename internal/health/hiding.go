package health

import (
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
)

// Cause names the checks whose findings explain those of another check, so that one fault gives one finding.
type Cause struct {
	Checks []*Check
	Scope  *Scope
}

func (c Cause) Includes(check string) bool { return Catalogue(c.Checks).Has(check) }

// Scope says which of a cause's findings explain which.
type Scope struct {
	// Text completes "Hidden by CHECK ...".
	Text   string
	Covers func(v *View, cause, effect model.Finding) bool
}

func (s *Scope) By(checks ...*Check) Cause { return Cause{checks, s} }

// InAlerts is for a cause anywhere on the node. Such a cause is only likely, so both findings are shown, and Alertmanager sends one.
var InAlerts = &Scope{"anywhere on the node, in notifications only", func(*View, model.Finding, model.Finding) bool { return false }}

func (e *evaluation) hide() {
	causes := e.causes()
	for i, o := range e.outcomes {
		e.outcomes[i].hidden = o.Severity == Ignore || e.isHidden(o.Finding, causes)
	}
}

// causes leaves out what the site ignores or has accepted, which must hide nothing.
func (e *evaluation) causes() (findings []model.Finding) {
	for _, o := range e.outcomes {
		if !e.Waives(o.Subject(), o.Part) {
			findings = append(findings, o.Finding)
		}
	}
	return findings
}

// isHidden reports whether another finding explains this one. No finding hides a more severe one, and a mere suspicion hides nothing.
func (e *evaluation) isHidden(effect model.Finding, findings []model.Finding) bool {
	for _, cause := range e.catalogue.Lookup(effect.Check).HiddenBy {
		if slices.ContainsFunc(findings, func(f model.Finding) bool {
			return cause.Includes(f.Check) && f.Severity.Rank() <= effect.Severity.Rank() &&
				f.Action != action.Investigate && cause.Scope.Covers(e.View, f, effect)
		}) {
			return true
		}
	}
	return false
}

// CanHide implements history.Rules.
func (e *evaluation) CanHide(cause, effect string) bool {
	return slices.ContainsFunc(e.catalogue.Lookup(effect).HiddenBy, func(c Cause) bool { return c.Includes(cause) })
}
