package checks

import (
	"slices"
	"testing"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
)

func TestEachEntryIsWhole(t *testing.T) {
	rank := func(name string) int { return slices.Index(All, All.Lookup(name)) }
	for i, check := range All {
		if rank(check.Name) != i || check.Category == "" || check.Severity.Rank() < 0 || check.Summary == "" || check.Meaning == "" || check.Confirm == "" || len(check.Remedies) == 0 {
			t.Errorf("%s is listed twice, or lacks a part", check.Name)
		}
		for _, remedy := range check.Remedies {
			if remedy.Action.Sentence() == "" || remedy.Advice == "" {
				t.Errorf("%s has the remedy %+v", check.Name, remedy)
			}
		}
		for _, cause := range check.HiddenBy {
			for _, other := range cause.Checks {
				name := other.Name
				// An order keeps two findings from hiding each other.
				if at := rank(name); at < 0 || at >= i && cause.Scope != health.InAlerts {
					t.Errorf("%s is hidden by %s, which does not come before it", check.Name, name)
				}
			}
		}
	}
}

// The table of privileges is written from Needs.
func TestWithoutAPrivilegeExactlyTheChecksThatNeedItAreUnknown(t *testing.T) {
	for need, withhold := range map[health.Need]func(*node){
		health.NVML:      detached(model.NVMLDenied),
		health.KernelLog: func(n *node) { n.Events.LogFailure = model.NewProblem(model.NoPrivilege, "denied") },
		health.ConfigSpace: func(n *node) {
			for _, d := range n.PCI.Devices {
				d.ACS.Support, d.ATS.Support = model.CapabilityWithheld, model.CapabilityWithheld
			}
		},
	} {
		var unknown []model.Unknown
		for _, virtual := range []bool{false, true} {
			n := healthyNode(bootTime)
			n.Host.Virtual = virtual
			nvswitches(n)
			manager(model.FabricManagerReady)(n)
			withhold(n)
			result, _ := health.Evaluate(All, n.Snapshot, health.Memory{}, n.options)
			unknown = append(unknown, result.Unknown...)
		}
		for _, check := range All {
			if needs := slices.Contains(check.Needs, need); needs != slices.ContainsFunc(unknown, func(u model.Unknown) bool {
				return u.Check == check.Name && u.Reason == model.NoPrivilege
			}) {
				t.Errorf("%s needs %s: %v; but unknown are %v", check.Name, need, needs, unknown)
			}
		}
	}
}

func TestTheUnusableChecksAreThoseThatSaySo(t *testing.T) {
	for _, check := range All {
		if check.MakesGPUUnusable != slices.Contains(unusable, check) {
			t.Error(check.Name)
		}
	}
}
