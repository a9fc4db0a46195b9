package health

import (
	"cmp"
	"slices"
	"time"

	"gpu_node_exporter/internal/health/history"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
)

// Ignore in Policy.Checks switches a check off.
const Ignore model.Severity = "ignore"

// Policy is a site's configuration.
type Policy struct {
	// Checks gives by name the severity of all of a check's findings.
	Checks map[string]model.Severity `json:"checks,omitempty"`
	// Xids gives by code the severity of an Xid.
	Xids   map[int]model.Severity `json:"xids,omitempty"`
	Accept []Acceptance           `json:"accept,omitempty"`
	Expect Expectations           `json:"expect,omitzero"`
	// Kinds replace Expect on the nodes that they match. The first that matches counts.
	Kinds   []NodeKind      `json:"kinds,omitempty"`
	Repeats history.Repeats `json:"repeats,omitzero"`
	Scripts []model.Script  `json:"scripts,omitempty"`
	// DiagMinimums gives by test the lowest speed that passes, in bytes or operations per second.
	DiagMinimums map[string]float64 `json:"diag_minimums,omitempty"`
}

// Acceptance turns a fault that is known and tolerated into advice.
type Acceptance struct {
	Check string `json:"check"`
	// Device is any name of a part, or empty for all.
	Device string `json:"device,omitempty" redact:"label"`
	Reason string `json:"reason,omitempty" redact:"text"`
	// Until is the start of its last day, in UTC. Zero means that it does not end.
	Until time.Time `json:"until,omitzero"`
}

func (a Acceptance) applies(check string, now time.Time) bool {
	return a.Check == check && (a.Until.IsZero() || now.Before(a.Until.Add(24*time.Hour)))
}

// acceptance returns the one that is in force for a fault of a part, or nil.
func (e *evaluation) acceptance(s model.Subject, part model.Part) *Acceptance {
	i := slices.IndexFunc(e.Options.Accept, func(a Acceptance) bool {
		return a.applies(s.Check, e.Time) &&
			(a.Device == "" || a.Device == s.Device.String() || inventory.IsNameOf(a.Device, model.Target{Part: part, Port: s.Device.Port}))
	})
	if i < 0 {
		return nil
	}
	return &e.Options.Accept[i]
}

// configure gives a finding the site's severity, which may be Ignore.
func (e *evaluation) configure(f model.Finding) model.Finding {
	// If the site rates single Xids, that check has already applied both settings.
	if severity := e.Options.Checks[f.Check]; f.Check != model.CheckXid || len(e.Options.Xids) == 0 || severity == Ignore {
		f.Severity = cmp.Or(severity, f.Severity)
	}
	if a := e.acceptance(f.Subject(), f.Part); a != nil && f.Severity != Ignore {
		f.Severity, f.Evidence = model.Advice, f.Evidence+"; accepted"
		if !a.Until.IsZero() {
			f.Evidence += " until " + a.Until.Format(time.DateOnly)
		}
		if a.Reason != "" {
			f.Evidence += ": " + text.Printable(a.Reason)
		}
	}
	return f
}

func (e *evaluation) severityOf(check *Check) model.Severity {
	return cmp.Or(e.Options.Checks[check.Name], check.Severity)
}

// Waives implements history.Rules.
func (e *evaluation) Waives(s model.Subject, part model.Part) bool {
	return e.Options.Checks[s.Check] == Ignore || e.acceptance(s, part) != nil
}

func (e *evaluation) waivesOnAllDevices(check string) bool {
	return e.Options.Checks[check] == Ignore || slices.ContainsFunc(e.Options.Accept, func(a Acceptance) bool { return a.Device == "" && a.applies(check, e.Time) })
}

// WaivesXid implements history.Rules.
func (e *evaluation) WaivesXid(code int) bool {
	return e.Options.Xids[code] == Ignore || e.Options.Xids[code] == model.Advice
}

// InMaintenance implements history.Rules.
func (e *evaluation) InMaintenance(at time.Time) bool { return e.Options.Work.Maintenance.Covers(at) }

// Traits implements history.Rules.
func (e *evaluation) Traits(name string) history.Traits {
	c := e.catalogue.Lookup(name)
	return history.Traits{
		IsHardwareFault: c.IsHardwareFault, CanRecur: c.CanRecur, PersistsAcrossReboot: c.PersistsAcrossReboot,
		UsesHistory: c.UsesHistory(), ComesUpLate: c.Category.ComesUpLate(), IsGPULoss: c.Category == GPULost,
		IsCritical: c.Severity == model.Critical, RatedAsAdvice: e.Options.Checks[name] == model.Advice,
	}
}
