// Package history turns findings into incidents, and answers questions about a part's past: how often it has failed,
// which remedies did not help, and which tests it has yet to pass.
package history

import (
	"cmp"
	"slices"
	"time"

	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
)

// Rules is what the history needs from the catalogue of checks and from the site's configuration.
type Rules interface {
	// Traits returns zero traits for a check that this release does not have.
	Traits(check string) Traits
	// CanHide reports whether the findings of one check may hide those of another.
	CanHide(cause, effect string) bool
	// Waives reports whether the site ignores a fault of a part, or has accepted it.
	Waives(subject model.Subject, part model.Part) bool
	// WaivesXid reports whether the site ignores an Xid, or rates it as advice.
	WaivesXid(code int) bool
	// InMaintenance reports whether planned work was under way at some time.
	InMaintenance(time.Time) bool
}

// Traits describe a check. The first three are those of health.Check.
type Traits struct {
	IsHardwareFault, CanRecur, PersistsAcrossReboot bool
	// UsesHistory is set for a check of a part's past, and ComesUpLate if its findings are normal just after a boot.
	UsesHistory, ComesUpLate bool
	// IsGPULoss and IsCritical come from its category and its usual severity.
	IsGPULoss, IsCritical bool
	// RatedAsAdvice is set if the site has made its findings advice.
	RatedAsAdvice bool
}

// Repeats says how many incidents in what time make a repeated fault. A zero field has its default.
type Repeats struct {
	Count  int           `json:"count,omitempty"`
	Within time.Duration `json:"within_ns,omitempty"`
}

const (
	day                  = 24 * time.Hour
	defaultRepeatsCount  = 3
	defaultRepeatsWithin = 30 * day
	// MaxRepeatsWithin is longer than a year's warranty.
	MaxRepeatsWithin = 400 * day
)

// Past is a read-only history, beside the node as it is now.
type Past struct {
	history model.History
	node    *inventory.Node
	rules   Rules
	repeats Repeats
}

// Failure is not nil if only a part of the history could be read.
func (p *Past) Failure() *model.Problem { return p.history.Failure }

// FailedRepair returns the last attempt, if that gave up and the node has not been proven since.
func (p *Past) FailedRepair(w model.Work) (model.Attempt, bool) { return w.GaveUp(p.history) }

// FailedTests returns the tests under load that a target has failed, and has not passed since.
func (p *Past) FailedTests(t model.Target) []model.DiagFailure {
	return slices.DeleteFunc(slices.Clone(p.history.DiagFailures), func(f model.DiagFailure) bool { return !f.IsOf(t) })
}

// Recorder brings a history up to date with one evaluation. It compares the open incidents with the findings instead of
// following transitions, so that the history's file and the state's file need not agree after a crash.
type Recorder struct {
	Past
	// wasOpen holds the ids of the incidents that were open before this evaluation.
	wasOpen []uint64
	// lastID is that of the latest incident before this evaluation.
	lastID uint64
}

// NewRecorder leaves before as it was.
func NewRecorder(before model.History, node *inventory.Node, rules Rules, repeats Repeats) *Recorder {
	before.Incidents, before.Totals = slices.Clone(before.Incidents), slices.Clone(before.Totals)
	repeats = Repeats{cmp.Or(repeats.Count, defaultRepeatsCount), cmp.Or(repeats.Within, defaultRepeatsWithin)}
	r := &Recorder{Past: Past{before, node, rules, repeats}, lastID: before.LastID}
	for _, incident := range before.Incidents {
		if incident.Open() {
			r.wasOpen = append(r.wasOpen, incident.ID)
		}
	}
	return r
}

// History returns what has been recorded.
func (r *Recorder) History() model.History { return r.history }
