package checks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/sys/text"
)

var rdmaPortDownCheck = &health.Check{
	Name: model.CheckPortDown, Summary: "RDMA port down",
	Category: health.Port, Severity: model.Critical, Needs: []health.Need{health.RDMA, health.State},
	Forgettable: true, IsHardwareFault: true, PersistsAcrossReboot: true,
	Run:      checkDownPorts,
	HiddenBy: []health.Cause{sameCard.By(rdmaDriverMissingCheck)},
	Meaning: "A port that was seen active, or is expected, is down or its card is gone. A port that has never been seen active is a warning if its `link_downed` is " +
		"above 0, or if it is on a GPU's nearest NIC and most comparable ports in that position are up. Any other port is assumed to have no cable. " +
		"If another card now has the card's name, the port is named by its address. What may be intended is a warning at most: an interface that is set down, an " +
		"Ethernet port beside InfiniBand, a guest's front-end VF, and a device that is gone while its drivers are there. The last case is unknown where pods may take " +
		"RDMA devices.",
	Confirm: "`ibstat` or `rdma link`; `mlxlink -d DEVICE` gives the reason.",
	Remedies: []health.Remedy{
		{Action: action.CheckCable, Advice: "Reseat the cable at both ends, check the switch port, then swap the cable. If it was unplugged on purpose, forget the port."},
		{Action: action.PowerCycle, Advice: "Drain the node and power it off and on. If the card is still missing, reseat it. If it was removed on purpose, forget it."},
		{Action: action.FixDriver, Advice: "Look in `dmesg` for why the card's driver stopped, and load the driver again."},
		{Action: action.FixConfig, Advice: "Bring the interface up with `ip link`. If it should stay down, forget the port."},
		{Action: action.RebootNode, Advice: "Drain the node and reboot it: the NIC's firmware has failed."},
		{Action: action.CheckCooling, Advice: "Check the airflow over the card, which shuts down when too hot, and reboot."},
	},
}

// maxFrontEndPorts is how many Ethernet ports a guest may have without their being a compute fabric.
const maxFrontEndPorts = 2

func checkDownPorts(v *health.View, r *health.Report) {
	noteUnreadPorts(v, r)
	gone, expectations := gonePorts(v), expectPorts(v)
	anyUnread, inPods := anyPortUnread(v), takenByPods(v)
	if anyUnread {
		r.Skip(model.WholeNode)
	}
	for _, k := range gone {
		expected := expectations.of(k)
		if cardUnread(v, k.Address) { // so it may be a guest's or a pod's
			r.Unknown(k.Device(), model.Unreadable)
			expected.named++
			continue
		}
		if slices.Contains(inPods, k.Address) && len(faultsOfNIC(v, k.Address, kernlog.NICHealth)) == 0 {
			r.UnknownInPod(k.Device())
			continue
		}
		if anyUnread {
			r.Skip(k.Device())
		}
		if expected.met() {
			continue
		}
		expected.named++
		r.Add(withLoggedCause(v, v.WithSwitchPort(gonePort(v, k, expected), k)))
	}
	for _, p := range v.Ports {
		if _, counted := p.Counters[inventory.LinkDowned]; p.State == model.PortDown && (anyUnread || !counted && p.CountersUnreadable) {
			r.Skip(p.Device())
		}
		expected := expectations.of(p.Known)
		if p.State != model.PortDown || expected.met() {
			continue
		}
		if f := downPort(v, p, expected); f != nil {
			expected.named++
			r.Add(withLoggedCause(v, v.WithSwitchPort(*f, p.Known)))
		}
	}
	expectations.reportShortfall(r)
}

func cardUnread(v *health.View, address string) bool {
	return address != "" && (v.PCI.Unlistable() || slices.Contains(v.PCI.Unidentified, address) || model.OrZero(v.PCI.Devices[address]).Failure != nil)
}

// takenByPods returns the cards whose RDMA devices may be in other network namespaces, where sysfs does not show them.
func takenByPods(v *health.View) []string {
	if !v.RDMA.ExclusiveNamespaces {
		return nil
	}
	return drivenWithoutRDMA(v)
}

// gonePorts returns the ports that have been active and are no longer there.
func gonePorts(v *health.View) []inventory.KnownPort {
	return slices.DeleteFunc(v.KnownPorts(), func(k inventory.KnownPort) bool {
		card := v.PCI.Devices[k.Address]
		passedThrough := card != nil && card.PassedThrough() ||
			slices.ContainsFunc(v.PCI.PlainNICs, func(nic model.PlainNIC) bool { return nic.Address == k.Address && nic.PassedThrough() })
		return inventory.HasPort(v.Ports, k) || v.RDMADeviceFailed(k.RDMAName) || !v.RDMA.Filter.Allows(k.RDMAName) || passedThrough
	})
}

func gonePort(v *health.View, k inventory.KnownPort, expected *portExpectation) model.Finding {
	// Its name may be another card's by now.
	if v.NameInUse(k) {
		k.RDMAName = cmp.Or(k.Address, k.RDMAName)
	}
	f := k.Finding("it was active before, and its RDMA device is gone")
	f.Action = action.FixDriver
	if k.Address != "" && !v.PCI.Lists(k.Address) {
		f.Action, f.Evidence = action.PowerCycle, "it was active before, and its card is no longer on the bus"
	}
	// A cloud takes a guest's front-end VF away while it services the host.
	frontEndVF := v.Host.Virtual && !k.InfiniBand && len(v.KnownPorts()) <= maxFrontEndPorts && expected.want == 0
	if frontEndVF || !onComputeFabric(v)(k) || slices.Contains(drivenWithoutRDMA(v), k.Address) {
		f.Severity = model.Warning
	}
	return f
}

// downPort is nil for a port that may never have been cabled.
func downPort(v *health.View, p inventory.Port, expected *portExpectation) *model.Finding {
	state := "is down (" + cmp.Or(p.PhysicalState, "physical state unknown") + ")"
	warning := func(evidence string) *model.Finding {
		f := p.Known.Finding(evidence)
		f.Severity = model.Warning
		return &f
	}
	switch downs := p.Counters[inventory.LinkDowned]; {
	case slices.ContainsFunc(v.KnownPorts(), p.Known.Same):
		return neededPort(v, p, "it was active before and "+state)
	case expected.want > 0 && expected.down <= expected.shortfall:
		return neededPort(v, p, "it is expected to be active and "+state)
	case expected.want > 0:
		return nil
	case downs > v.AcceptedLinkLosses(p.Known):
		return warning(fmt.Sprintf("it %s, and has lost its link %s", state, text.Count(downs, "time")))
	case v.IsUnusedPort(p.Known), p.SetDown, anyPortUnread(v):
		return nil
	}
	for _, group := range rails(v) {
		if inventory.HasPort(group, p.Known) {
			return warning(fmt.Sprintf("it %s, while %d of the %d comparable ports that are nearest to GPUs are up", state, countUp(group), len(group)))
		}
	}
	return nil
}

// neededPort is critical for a port of the compute fabric, unless somebody meant it to be down.
func neededPort(v *health.View, p inventory.Port, evidence string) *model.Finding {
	f := p.Known.Finding(evidence)
	if p.SetDown {
		f.Evidence, f.Action = evidence+", because "+p.Netdev+" was set down", action.FixConfig
	}
	if p.SetDown || !onComputeFabric(v)(p.Known) {
		f.Severity = model.Warning
	}
	return &f
}

// withLoggedCause adds what the port's NIC has logged, which also says better what to do.
func withLoggedCause(v *health.View, f model.Finding) model.Finding {
	for _, kind := range []kernlog.Kind{kernlog.NICHealth, kernlog.NICModuleError, kernlog.NICTemperature} {
		for _, entry := range faultsOfNIC(v, f.PCIAddress, kind) {
			f.Evidence, f.Action = f.Evidence+"; "+quote(entry), entry.Active.Action
			f.Logged = append(f.Logged, entry.Key)
			if kind == kernlog.NICHealth {
				f.Severity = model.Critical
			}
		}
	}
	return f
}

func faultsOfNIC(v *health.View, address string, kind kernlog.Kind) []model.LoggedFault {
	return slices.DeleteFunc(v.UnresolvedFaults(kind), func(entry model.LoggedFault) bool { return entry.Address != address || !v.PCI.Lists(address) })
}

// portExpectation is how some ports stand against the number that should be up.
type portExpectation struct {
	// want is zero for ports of which nothing is expected.
	want   int
	covers func(inventory.KnownPort) bool
	// which completes "3 of 4 expected RDMA ports".
	which string
	// shortfall is how many more should be up, and down how many of those that it covers are down.
	shortfall, down int
	// inPods is how many are taken to be up, out of our sight.
	inPods int
	// named is how many of the shortfall have a finding of their own.
	named int
}

// met reports whether enough ports are up, so that the others do not matter.
func (e *portExpectation) met() bool { return e.want > 0 && e.shortfall <= 0 }

type portExpectations []*portExpectation

func (list portExpectations) of(k inventory.KnownPort) *portExpectation {
	if i := slices.IndexFunc(list, func(e *portExpectation) bool { return e.covers(k) }); i >= 0 {
		return list[i]
	}
	return &portExpectation{}
}

// expectPorts lets the flag win over the configuration's groups.
func expectPorts(v *health.View) (list portExpectations) {
	if want := v.Options.ExpectRDMAPorts; want > 0 {
		return portExpectations{countPorts(v, &portExpectation{want: want, covers: countedPorts(v)}, func(string) bool { return true })}
	}
	for i, group := range v.Options.Expect.RDMA {
		inGroup := func(device string) bool { return v.Options.Expect.GroupIndex(device) == i }
		if group.Ports > 0 && !selectsNothing(v, i) {
			e := &portExpectation{want: group.Ports, covers: func(k inventory.KnownPort) bool { return inGroup(k.RDMAName) }, which: fmt.Sprint(" matching ", group.Devices)}
			list = append(list, countPorts(v, e, inGroup))
		}
	}
	return list
}

// countPorts takes a device that did not answer to be up, if it may be one of those that are expected.
func countPorts(v *health.View, e *portExpectation, mayCover func(device string) bool) *portExpectation {
	e.inPods = len(takenByPods(v))
	e.shortfall = e.want - e.inPods
	for _, p := range v.Ports {
		if e.covers(p.Known) && p.State == model.PortDown {
			e.down++
		} else if e.covers(p.Known) {
			e.shortfall--
		}
	}
	for _, d := range v.RDMA.Devices {
		if d.Failure != nil && mayCover(d.Name) {
			e.shortfall--
		}
	}
	return e
}

// reportShortfall is for the ports that are lacking and cannot be named.
func (list portExpectations) reportShortfall(r *health.Report) {
	var evidence []string
	for _, e := range list {
		if e.shortfall <= 0 && e.shortfall+e.inPods > 0 {
			r.UnknownInPod(model.WholeNode)
		}
		if e.named < e.shortfall {
			evidence = append(evidence, fmt.Sprintf("%d of %d expected RDMA ports%s are up", e.want-e.shortfall, e.want, e.which))
		}
	}
	if len(evidence) > 0 {
		r.Fault("", strings.Join(evidence, "; "))
	}
}
