// Package health checks a node from its readings. It reads nothing itself, not even the clock.
//
// An evaluation has five stages: learn, judge, hold over unknowns, hide, and tell what changed.
// Only the first writes what is remembered of the hardware.
package health

import (
	"cmp"
	"slices"
	"time"

	"gpu_node_exporter/internal/model"
)

// DefaultUnresponsiveAfter is how long NVML may be silent before a GPU is unresponsive.
const DefaultUnresponsiveAfter = 20 * time.Second

// Options holds what the user has said of the node. It is part of the snapshot's format.
type Options struct {
	// These three override what was learned, unless they are zero. The rate is in bytes per second.
	ExpectGPUs      int     `json:"expect_gpus,omitempty"`
	ExpectRDMAPorts int     `json:"expect_rdma_ports,omitempty"`
	ExpectRDMARate  float64 `json:"expect_rdma_rate,omitempty"`
	// Forget names parts that were removed on purpose: PCI addresses, UUIDs, RDMA devices, ports, or ForgetAll.
	Forget            []string      `json:"forget,omitempty" redact:"text"`
	UnresponsiveAfter time.Duration `json:"unresponsive_after_ns"`
}

// Evaluate checks a snapshot, which must have Host and PCI. What its other sources showed earlier still holds if it lacks them.
// It returns what to remember for the next, and leaves before as it was.
func Evaluate(s *model.Snapshot, before Memory, options Options) (*model.Result, Memory) {
	v := learn(s, before, options)
	var findings []model.Finding
	var gaps []gap
	for i := range Catalogue {
		r := judge(v, &Catalogue[i])
		r.hold(v)
		findings, gaps = append(findings, r.findings...), append(gaps, r.gaps...)
	}
	slices.SortStableFunc(findings, func(a, b model.Finding) int {
		return cmp.Or(a.Severity.Rank()-b.Severity.Rank(), rank(a.Check)-rank(b.Check), cmp.Compare(a.Device, b.Device))
	})

	result := &model.Result{Unknown: v.unknown(gaps, findings), Up: v.up(findings), ExpectedGPUs: v.expectedGPUs, PresentGPUs: v.presentGPUs, Parts: v.memory.Inventory.Parts}
	memory := v.memory
	memory.Boot.Held = nil
	for _, f := range findings {
		hidden := v.hidden(f, findings)
		memory.Boot.Held = append(memory.Boot.Held, HeldFinding{Finding: f, Hidden: hidden})
		if !hidden {
			result.Findings = append(result.Findings, v.describe(f))
		}
	}
	result.Transitions = transitions(before.Boot.Held, result.Findings, s.Time)
	result.Status = status(result)
	return result, memory
}

// judge runs a check, unless it lacks something that it needs.
func judge(v *view, check *Check) *report {
	r := &report{check: check}
	for _, need := range check.Needs {
		switch {
		case need == NVML && v.GPU == nil, need == KernelLog && v.Events == nil, need == RDMA && v.RDMA == nil:
			r.skip(everyDevice)
			return r
		case need == Host && v.Host.Failure != nil, need == RDMA && v.rdmaUnlistable():
			r.unknown(everyDevice, model.Unreadable)
			return r
		case need == PCIBus && v.PCI.Unlistable():
			r.unknown(everyDevice, model.Unreadable) // but the kernel log may still name a fault
		}
	}
	check.judge(v, r)
	return r
}

// unknown lists the checks that could not be made, less those about which a finding already tells.
func (v *view) unknown(gaps []gap, findings []model.Finding) []model.Unknown {
	var list []model.Unknown
	for _, g := range gaps {
		u := model.Unknown{Check: g.check.Name, Reason: g.reason}
		subject := model.Finding{Check: g.check.Name, Severity: g.check.Severity, Device: g.device}
		if g.check.Name == gpuUnresponsive && slices.ContainsFunc(findings, sameSubject(model.Finding{Check: gpuUnresponsive})) {
			continue // which is about every GPU
		}
		if g.reason != skipped && !slices.Contains(list, u) && !slices.ContainsFunc(findings, sameSubject(subject)) && !v.hidden(subject, findings) {
			list = append(list, u)
		}
	}
	slices.SortFunc(list, func(a, b model.Unknown) int {
		return cmp.Or(rank(a.Check)-rank(b.Check), cmp.Compare(a.Reason, b.Reason))
	})
	return list
}

func (v *view) up(findings []model.Finding) map[string]bool {
	up := map[string]bool{}
	for _, g := range v.managedGPUs() {
		if g.answering() || v.whySilent(g) == model.NoAnswer && !v.slow(g) {
			up[g.address] = g.answering()
		}
	}
	for _, f := range findings {
		g := v.gpuAt(f.Device)
		if f.Device != "" && slices.Contains(outOfReach, f.Check) && !v.released() && (g == nil || !g.passedThrough()) {
			// Another GPU may answer at the address of one that is missing.
			up[f.Device] = f.Check == gpuMissing && up[f.Device]
		}
	}
	return up
}

func transitions(held []HeldFinding, now []model.Finding, at time.Time) []model.Transition {
	var before []model.Finding
	var list []model.Transition
	for _, f := range held {
		if f.Hidden {
			continue
		}
		before = append(before, f.Finding)
		if !slices.ContainsFunc(now, sameSubject(f.Finding)) {
			list = append(list, model.Transition{Change: model.Ended, Time: at, Finding: f.Finding})
		}
	}
	for _, f := range now {
		switch i := slices.IndexFunc(before, sameSubject(f)); {
		case i < 0:
			list = append(list, model.Transition{Change: model.Started, Time: at, Finding: f})
		case before[i].Severity != f.Severity || before[i].Action != f.Action:
			list = append(list, model.Transition{Change: model.Changed, Time: at, Finding: f})
		}
	}
	return list
}

// status ranks a known fault above an unknown, and does not hold a lack of privilege against the node.
func status(r *model.Result) model.Status {
	has := func(severity model.Severity) bool {
		return slices.ContainsFunc(r.Findings, func(f model.Finding) bool { return f.Severity == severity })
	}
	matters := func(u model.Unknown) bool {
		return u.Reason != model.NoPrivilege && Lookup(u.Check).Severity != model.Advice
	}
	switch {
	case has(model.Critical):
		return model.StatusCritical
	case has(model.Warning):
		return model.StatusWarning
	case slices.ContainsFunc(r.Unknown, matters):
		return model.StatusUnknown
	default:
		return model.StatusOK
	}
}
