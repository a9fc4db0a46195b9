// Package health is the engine that checks a node from its readings. It does no I/O, and does not read the clock.
//
// An evaluation learns from the readings, runs the checks, keeps the findings that nothing has disproved, applies the site's
// configuration, hides the findings that others explain, records incidents, and replaces the remedies that have failed.
// The checks themselves are in the package checks, and see only a View.
package health

import (
	"cmp"
	"slices"
	"time"

	"gpu_node_exporter/internal/health/history"
	"gpu_node_exporter/internal/model"
)

// DefaultUnresponsiveAfter is how long NVML may be silent before a GPU is unresponsive.
const DefaultUnresponsiveAfter = 20 * time.Second

// Options holds what the user has said about the node. It is part of the snapshot's format.
type Options struct {
	// These three override what was learned, unless they are zero. The rate is in bytes per second.
	ExpectGPUs      int     `json:"expect_gpus,omitempty"`
	ExpectRDMAPorts int     `json:"expect_rdma_ports,omitempty"`
	ExpectRDMARate  float64 `json:"expect_rdma_rate,omitempty"`
	// Requests are carried out in order, before the checks run. RequestsFailure is set if some could not be read.
	Requests          []model.Request `json:"requests,omitempty"`
	RequestsFailure   *model.Problem  `json:"requests_failure,omitempty"`
	Work              model.Work      `json:"work,omitzero"`
	UnresponsiveAfter time.Duration   `json:"unresponsive_after_ns"`
	Policy            `json:"policy,omitzero"`
}

// Evaluate checks a snapshot, which must have Host and PCI. If it lacks other sources, their earlier findings stay.
// It returns what to remember for the next evaluation, and leaves before as it was.
func Evaluate(catalogue Catalogue, s *model.Snapshot, before Memory, options Options) (*model.Result, Memory) {
	e := &evaluation{catalogue: catalogue, View: learn(catalogue, s, before, options), passed: []string{}}
	recorder := history.NewRecorder(history.Apply(before.History, options.Requests), e.Node, e, options.Repeats)
	e.Past = &recorder.Past
	recorder.Record(e.runChecks(false))
	recorder.Record(e.runChecks(true))
	recorder.Observe(e.ExpectedGPUs())
	slices.SortStableFunc(e.outcomes, e.compare)

	memory := e.memory
	memory.History, memory.Boot.Held = recorder.History(), nil
	result := &model.Result{
		Unknown: e.unknown(), Passed: e.passed, Up: e.up(), ExpectedGPUs: e.ExpectedGPUs(), PresentGPUs: e.PresentGPUs,
		Parts: memory.Inventory.Parts, HostParts: memory.Inventory.Machine.Parts, Cables: e.CabledPorts(), History: memory.History, Settling: e.settling,
		Work: options.Work,
	}
	for _, port := range memory.Inventory.Ports {
		result.Ports = append(result.Ports, port.Device())
	}
	for _, o := range e.outcomes {
		o.Finding = e.Past.Escalate(o.Finding)
		o.Advice = catalogue.Advise(o.Finding)
		memory.Boot.Held = append(memory.Boot.Held, o.held())
		if !o.hidden {
			result.Findings = append(result.Findings, o.Finding)
		}
	}
	result.Transitions = transitions(before.Boot.Shown(), result.Findings, s.Time)
	result.Status = status(result)
	return result, memory
}

// evaluation collects the results of the checks.
type evaluation struct {
	*View
	catalogue Catalogue
	outcomes  []outcome
	unchecked []uncheckedDevice
	passed    []string
	settling  bool
}

// outcome is a finding as users see it, unless it is hidden.
type outcome struct {
	model.Finding
	// original is the finding as its check reported it, so that a change of the configuration can be undone.
	original model.Finding
	// hidden is also set for a finding that the site ignores.
	hidden bool
}

func (o outcome) held() HeldFinding {
	f := HeldFinding{Finding: o.original, Hidden: o.hidden}
	if o.Severity != f.Severity {
		f.Configured = o.Severity
	}
	if o.Action != f.Action {
		f.Escalated = o.Action
	}
	return f
}

func (e *evaluation) compare(a, b outcome) int {
	return cmp.Or(a.Severity.Rank()-b.Severity.Rank(), e.catalogue.rank(a.Check)-e.catalogue.rank(b.Check), cmp.Compare(a.Device.String(), b.Device.String()))
}

// runChecks runs the checks that use the history, or all the others.
func (e *evaluation) runChecks(usesHistory bool) history.Round {
	first := len(e.outcomes)
	for _, check := range e.catalogue {
		if check.UsesHistory() == usesHistory {
			e.collect(run(e.View, check))
		}
	}
	e.hide()
	slices.SortStableFunc(e.outcomes[first:], e.compare)
	round := history.Round{
		UsesHistory: usesHistory,
		Starting:    slices.ContainsFunc(e.unchecked, func(u uncheckedDevice) bool { return u.reason == model.Starting }),
		Unchecked: func(f model.Finding) bool {
			return slices.ContainsFunc(e.unchecked, func(u uncheckedDevice) bool { return u.covers(f) })
		},
	}
	for _, o := range e.outcomes[first:] {
		round.Findings = append(round.Findings, history.Finding{Finding: o.Finding, Hidden: o.hidden})
	}
	return round
}

// run runs a check, unless it lacks something that it needs.
func run(v *View, check *Check) *Report {
	r := &Report{check: check}
	for _, held := range v.memory.Boot.Held {
		if held.Check == check.Name {
			r.earlier = append(r.earlier, held.Finding)
		}
	}
	for _, need := range check.Needs {
		switch {
		case need == NVML && v.GPU == nil, need == KernelLog && v.Events == nil, need == RDMA && v.RDMA == nil, need == Machine && v.Machine == nil:
			r.AllUnknown(Skipped)
			return r
		case need == Host && v.Host.Failure != nil, need == RDMA && v.RDMAUnlistable():
			r.AllUnknown(model.Unreadable)
			return r
		case need == PCIBus && v.PCI.Unlistable():
			r.AllUnknown(model.Unreadable) // but the kernel log may still name a fault
		case need == State && v.memory.Failure != nil:
			r.Incomplete(v.memory.Failure.Reason)
		}
	}
	check.Run(v, r)
	return r
}

func (e *evaluation) collect(r *Report) {
	r.keepEarlierFindings(e.View)
	e.unchecked, e.settling = append(e.unchecked, r.unchecked...), e.settling || r.settling
	if len(r.findings) == 0 && len(r.unchecked) == 0 && e.Options.Checks[r.check.Name] != Ignore {
		e.passed = append(e.passed, r.check.Name)
	}
	for _, original := range r.findings {
		if r.check.Category == Fabric && e.Rack() != (model.Rack{}) {
			original.RackRole = cmp.Or(original.RackRole, model.RackSuspect)
		}
		f := original
		f.Part = e.PartOf(f)
		f.Where, f.Summary = e.Where(f.Part), cmp.Or(f.Summary, r.check.Summary)
		e.outcomes = append(e.outcomes, outcome{original: original, Finding: e.configure(f)})
	}
}
