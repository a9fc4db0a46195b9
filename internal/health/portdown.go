package health

import (
	"cmp"
	"fmt"
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/sys/text"
)

const linkDowned = "link_downed"

func judgeDownPorts(v *view, r *report) {
	v.noteUnreadPorts(r)
	gone, expected := v.gonePorts(), v.expectPorts()
	named := 0
	for _, k := range gone {
		if expected.covers(k) && expected.shortfall <= 0 {
			continue
		}
		if expected.covers(k) {
			named++
		}
		r.add(v.gonePort(k))
	}
	for _, p := range v.ports {
		if p.State != model.PortDown || expected.covers(p.known) && expected.shortfall <= 0 {
			continue
		}
		if f := v.downPort(p, expected); f != nil {
			if expected.covers(p.known) {
				named++
			}
			r.add(v.withLoggedCause(*f))
		}
	}
	if want := v.options.ExpectRDMAPorts; named < expected.shortfall {
		r.fault("", fmt.Sprintf("%d of %d expected RDMA ports are up", want-expected.shortfall, want))
	}
}

// portExpectation is how the ports stand against Options.ExpectRDMAPorts.
type portExpectation struct {
	covers func(KnownPort) bool
	// shortfall is how many more should be up, and down how many of those that it covers are down.
	shortfall, down int
}

func (v *view) expectPorts() portExpectation {
	e := portExpectation{shortfall: v.options.ExpectRDMAPorts, covers: func(KnownPort) bool { return false }}
	if e.shortfall == 0 {
		return e
	}
	e.covers = v.countedPorts()
	for _, p := range v.ports {
		if e.covers(p.known) && p.State == model.PortDown {
			e.down++
		} else if e.covers(p.known) {
			e.shortfall--
		}
	}
	for _, d := range v.RDMA.Devices {
		if d.Failure != nil {
			e.shortfall--
		}
	}
	return e
}

// gonePorts returns the ports that have been active and are no longer there.
func (v *view) gonePorts() []KnownPort {
	return slices.DeleteFunc(slices.Clone(v.memory.Inventory.Ports), func(k KnownPort) bool {
		card := v.PCI.Devices[k.Address]
		passedThrough := card != nil && card.PassedThrough() ||
			slices.ContainsFunc(v.PCI.PlainNICs, func(nic model.PlainNIC) bool { return nic.Address == k.Address && nic.PassedThrough() })
		return hasPort(v.ports, k) || v.deviceFailed(k.Device) || !v.RDMA.Filter.Allows(k.Device) || passedThrough
	})
}

func (v *view) gonePort(k KnownPort) model.Finding {
	// Its name may be another card's by now.
	if slices.ContainsFunc(v.ports, func(p portView) bool { return p.known.name() == k.name() }) {
		k.Device = cmp.Or(k.Address, k.Device)
	}
	f := portFinding(k, "it was active before, and its RDMA device is gone")
	f.Action = action.FixDriver
	if k.Address != "" && !v.PCI.Lists(k.Address) {
		f.Action, f.Evidence = action.PowerCycle, "it was active before, and its card is no longer on the bus"
	}
	return v.withLoggedCause(f)
}

// downPort is nil for a port that may never have been cabled.
func (v *view) downPort(p portView, expected portExpectation) *model.Finding {
	state := "is down (" + cmp.Or(p.PhysicalState, "physical state unknown") + ")"
	warning := func(evidence string) *model.Finding {
		f := portFinding(p.known, evidence)
		f.Severity = model.Warning
		return &f
	}
	var baseline PortBaseline
	if i := slices.IndexFunc(v.memory.Boot.PortBaselines, func(b PortBaseline) bool { return b.same(p.known) }); i >= 0 {
		baseline = v.memory.Boot.PortBaselines[i]
	}
	switch downs := p.Counters[linkDowned]; {
	case slices.ContainsFunc(v.memory.Inventory.Ports, p.known.same):
		return new(portFinding(p.known, "it was active before and "+state))
	case expected.covers(p.known) && expected.down <= expected.shortfall:
		return new(portFinding(p.known, "it is expected to be active and "+state))
	case expected.covers(p.known):
		return nil
	case downs > baseline.LinkDowned:
		return warning(fmt.Sprintf("it %s, and has lost its link %s", state, text.Count(downs, "time")))
	case slices.ContainsFunc(v.memory.Inventory.UnusedPorts, p.known.same):
		return nil
	}
	for _, group := range v.rails() {
		if hasPort(group, p.known) {
			return warning(fmt.Sprintf("it %s, while %d of the %d like ports that are nearest to GPUs are up", state, countUp(group), len(group)))
		}
	}
	return nil
}

// withLoggedCause adds what the port's NIC has logged, which also says better what to do.
func (v *view) withLoggedCause(f model.Finding) model.Finding {
	for _, kind := range []kernlog.Kind{kernlog.NICHealth, kernlog.NICModuleError, kernlog.NICTemperature} {
		for _, entry := range v.nicFaults(kind) {
			if entry.Address != f.PCIAddress || !v.PCI.Lists(entry.Address) {
				continue
			}
			f.Evidence, f.Action = f.Evidence+"; "+quote(entry), entry.Active.Action
			if kind == kernlog.NICHealth {
				f.Severity = model.Critical
			}
		}
	}
	return f
}
