package checks

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/history"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
)

const (
	offBus   = "gpu_off_bus g1.0"
	offender = "repeated_fault g1.0"
)

var fallsOff = is(offBus, dead, lost)

// twice leaves GPU 1 healthy, with two incidents.
func twice(more ...step) scenario {
	return append(scenario{healthy, fallsOff, healthy.rebooted(), fallsOff, healthy.rebooted()}, more...)
}

func thrice(more ...step) scenario {
	return twice(append(scenario{is(offBus+", "+offender, dead, lost), is(offender).rebooted()}, more...)...)
}

func linkLosses(count float64, nics ...int) func(*node) {
	return func(n *node) {
		for _, i := range nics {
			n.port(i).Counters[inventory.LinkDowned] = count
		}
	}
}

func justBooted(n *node) { n.Host.BootTime = n.Time.Add(-time.Minute) }

func frontEndLosses(count float64) func(*node) {
	return func(n *node) { n.RDMA.Devices[nodeSize].Ports[0].Counters[inventory.LinkDowned] = count }
}

func carrierLost(times, mtu uint64) func(*node) {
	return func(n *node) {
		n.port(1).MTU, n.port(1).Interfaces = &mtu, []model.Interface{{Name: "eth1", CarrierLosses: &times}}
	}
}

// healedXid is one of GPU 1 that has come some times, the last at a time after boot, and that leaves no finding.
func healedXid(code int, count uint64, last time.Duration) func(*node) {
	return func(n *node) {
		entry := n.log(kernlog.Xid, "g1.0", code)
		entry.Count, entry.Last, entry.Action, entry.Active, entry.Line = count, bootTime.Add(last), entry.Active.Action, nil, fmt.Sprint("Xid ", code, " number ", count)
	}
}

func everyGPU(change func(*model.GPUValues)) func(*node) {
	return func(n *node) {
		for i := range nodeSize {
			change(n.values(i))
		}
	}
}

func onAll(format string) string {
	var each []string
	for i := range nodeSize {
		each = append(each, fmt.Sprintf(format, i))
	}
	return strings.Join(each, ", ")
}

var (
	switchReboot = is(onAll("rdma_port_down mlx5_%d/1"), down(0), down(1), down(2), down(3))
	allGPUsFail  = is(onAll("gpu_ecc_uncorrectable g%d.0"), everyGPU(func(v *model.GPUValues) { v.VolatileECC[model.Uncorrected] = 1 }))
	tooHot       = is("gpu_thermal_slowdown g1.0", func(n *node) { n.values(1).ThrottledNow = []string{model.ReasonHardwareThermal} })
	narrowLink   = func(n *node) { n.bus("g1.0").Width = new(8.0) }
	portOffender = "repeated_fault mlx5_1/1 check_cable"
)

var repeatScenarios = map[string]scenario{
	"three boots running, and long after":                    thrice(is(offender).after(500*day).rebooted(), is(offender)),
	"dead at first sight in each boot":                       {healthy, fallsOff, fallsOff.rebooted(), fallsOff.rebooted(), healthy.rebooted()},
	"the third comes too late":                               twice(fallsOff.after(31*day), healthy.rebooted()),
	"cleared, it starts from none":                           thrice(is("", repaired("g1.0")), healthy.restarted(), fallsOff, healthy.rebooted()),
	"another's clearing":                                     thrice(is(offender, repaired("g2.0"))),
	"another card in the slot":                               thrice(is("", func(n *node) { n.gpu(1).UUID = "GPU-new" }).rebooted()),
	"the card in another slot":                               thrice(is("repeated_fault g2.0", func(n *node) { n.gpu(1).UUID, n.gpu(2).UUID = "GPU-2", "GPU-1" }).rebooted()),
	"the card in place of another, and a new one in its own": thrice(is("repeated_fault g2.0", func(n *node) { n.gpu(1).UUID, n.gpu(2).UUID = "GPU-new", "GPU-1" }).rebooted()),
	"an offender while NVML is released":                     thrice(is(offender+", many?released", detached(model.NVMLReleased)).rebooted()),
	"one loss, and missing ever since": {
		healthy, fallsOff, is("many?starting", unplugged("g1.0"), func(n *node) { n.RDMA, n.GPU = nil, &model.GPUReading{State: model.NVMLStarting, SilentSince: n.Time} }).rebooted(),
		is("gpu_missing g1.0", unplugged("g1.0")), is("gpu_missing g1.0", unplugged("g1.0")).rebooted(), is("gpu_missing g1.0", unplugged("g1.0")).rebooted(),
		healthy.rebooted(), fallsOff, healthy.rebooted(),
	},
	"a narrow link through three boots": {
		is("pcie_link_degraded g1.0", narrowLink), is("pcie_link_degraded g1.0", narrowLink).rebooted(), is("pcie_link_degraded g1.0", narrowLink).rebooted(),
	},
	"a standing warning swallows nothing": {
		is("pcie_link_degraded g1.0", narrowLink), is("gpu_ecc_uncorrectable g1.0, pcie_link_degraded g1.0", narrowLink, eccError).after(time.Hour),
		is("pcie_link_degraded g1.0", narrowLink), is("gpu_ecc_uncorrectable g1.0, "+offender+", pcie_link_degraded g1.0", narrowLink, eccError).after(2 * time.Hour),
	},
	"one cause with three findings": {
		is("gpu_row_remap_pending g1.0", remapPending), is("gpu_ecc_uncorrectable g1.0", remapPending, eccError),
		is(offBus, dead, lost).after(time.Hour), healthy.rebooted(), fallsOff,
	},
	"heat is not the part's fault": {tooHot, healthy, tooHot, healthy, tooHot, healthy},
	"the driver's Xids are not either": {
		is("xid g1.0", logs("xid", "g1.0", 119)), is("xid g1.0", logs("xid", "g1.0", 119)).rebooted(), is("xid g1.0 power_cycle", logs("xid", "g1.0", 119)).rebooted(),
	},
	"double-bit errors are": {
		is("xid g1.0", logs("xid", "g1.0", 48)), is("xid g1.0", logs("xid", "g1.0", 48)).rebooted(), is("xid g1.0, "+offender, logs("xid", "g1.0", 48)).rebooted(),
	},
	"contained errors on three days": {
		is("", healedXid(94, 1, 0)), is("", healedXid(94, 2, day)).after(day), is(offender, healedXid(94, 3, 2*day)).after(2 * day),
	},
	"a storm of them": {
		is("", healedXid(94, 1, 0)), is("", healedXid(94, 9, 50*time.Second)).after(time.Minute),
		is("", healedXid(94, 20, 100*time.Second)).after(2 * time.Minute), is("", healedXid(94, 30, 150*time.Second)).after(3 * time.Minute),
	},
	"a port that flaps unseen":  {healthy, is("", linkLosses(1, 1)), is("", linkLosses(2, 1)).restarted(), is(portOffender, linkLosses(3, 1))},
	"a loss that is seen twice": {healthy, is("rdma_port_down mlx5_1/1", down(1)), is("", linkLosses(1, 1)), is("rdma_port_down mlx5_1/1", down(1), linkLosses(2, 1)), is("", linkLosses(2, 1))},
	"losses at boot":            {is("", linkLosses(1, 1)), is("", linkLosses(2, 1)).rebooted(), is("", linkLosses(3, 1)).rebooted(), is("", linkLosses(4, 1)).rebooted()},
	"a switch that reboots":     {healthy, switchReboot, healthy, switchReboot, healthy, switchReboot, healthy},
	"a switch that blinks":      {healthy, is("", linkLosses(1, 0, 1, 2, 3)), is("", linkLosses(2, 0, 1, 2, 3)), is("", linkLosses(3, 0, 1, 2, 3))},
	"a switch that takes its ports in turn": {
		healthy, is("", linkLosses(1, 1)), is("", linkLosses(2, 1)).after(time.Hour), is("", linkLosses(2, 1)).after(2 * time.Hour),
		is(portOffender, linkLosses(3, 1)), is("", linkLosses(3, 1), linkLosses(1, 0, 2, 3)),
	},
	"a port that flaps after a switch's reboot": {
		healthy, switchReboot, healthy, is("", linkLosses(1, 1)), is("", linkLosses(2, 1)), is(portOffender, linkLosses(3, 1)),
	},
	"all GPUs at once": {allGPUsFail, healthy, allGPUsFail, healthy, allGPUsFail, healthy},
	"a lost GPU's peer loses a link": slices.Concat(slices.Repeat(scenario{
		healthy.rebooted(), is(offBus+", nvlink_down g2.0", dead, lost, func(n *node) { n.values(2).NVLink.Links[0].Up = false }),
	}, 2), scenario{healthy.rebooted(), is(offBus+", nvlink_down g2.0, "+offender, dead, lost, func(n *node) { n.values(2).NVLink.Links[0].Up = false })}),
	"a site's own count":                      {healthy, is(offBus+", "+offender, dead, lost, func(n *node) { n.options.Repeats.Count = 1 })},
	"a fault that the site has since ignored": thrice(is("", severity(gpuOffBusCheck.Name, health.Ignore))),
	"a clear after each reset keeps the count": {
		is("xid g1.0", logs("xid", "g1.0", 48)), is("", logs("xid", "g1.0", 48), clears("g1.0")),
		is("xid g1.0", logs("xid", "g1.0", 48)).rebooted(), is("", logs("xid", "g1.0", 48), clears("g1.0")),
		is("xid g1.0, "+offender, logs("xid", "g1.0", 48)).rebooted(), is(offender, logs("xid", "g1.0", 48), clears("g1.0")), is("", logs("xid", "g1.0", 48), repaired("g1.0")),
	},
	"a pending repair through three boots": {
		is("gpu_row_remap_pending g1.0", remapPending), is("gpu_row_remap_pending g1.0", remapPending).rebooted(),
		is("many?no_driver", detached(model.NVMLNoDriver)).rebooted(), is("gpu_row_remap_pending g1.0 power_cycle", remapPending), healthy.rebooted(),
	},
	"a GPU that is lost in another way in each boot": {
		healthy, fallsOff, is("gpu_missing g1.0", unplugged("g1.0")).rebooted(), fallsOff.rebooted(), is("gpu_missing g1.0", unplugged("g1.0")).rebooted(), healthy.rebooted(),
	},
	"a GPU that falls off as soon as its driver loads": slices.Concat(scenario{healthy}, slices.Repeat(scenario{
		is("many?no_driver", detached(model.NVMLNoDriver)).rebooted(), fallsOff,
	}, 2), scenario{is("many?no_driver", detached(model.NVMLNoDriver)).rebooted(), is(offBus, dead, lost), healthy.rebooted()}),
	"a port that comes up late in each boot": slices.Concat(scenario{healthy}, slices.Repeat(scenario{
		is("rdma_port_down mlx5_1/1", down(1), justBooted).rebooted(), is("", justBooted), is("", justBooted, linkLosses(1, 1)),
	}, 3)),
	"a front-end port that flaps": {
		is("", frontEnd, frontEndLosses(0)), is("", frontEnd, frontEndLosses(1)), is("", frontEnd, frontEndLosses(2)),
		is("repeated_fault front_0/1 warning check_cable", frontEnd, frontEndLosses(3)),
	},
	"a change of the MTU is no loss": {
		is("", roce, carrierLost(0, 1500)), is("", roce, carrierLost(1, 9000)), is("", roce, carrierLost(2, 4200)), is("", roce, carrierLost(3, 9000)),
		is("", roce, carrierLost(4, 9000)), is("", roce, carrierLost(5, 9000)), is(portOffender, roce, carrierLost(6, 9000)),
	},
}

func lastHistory(t *testing.T, s scenario) model.History {
	results := s.run(t)
	return results[len(results)-1].History
}

func TestASecondIncidentIsANoticeUntilTheThird(t *testing.T) {
	for name, c := range map[string]struct {
		scenario scenario
		notice   string
	}{
		"one":                       {scenario{healthy, fallsOff, healthy.rebooted()}, ""},
		"two":                       {twice(), "g1.0"},
		"two of a port":             {scenario{healthy, is("", linkLosses(1, 1)), is("", linkLosses(2, 1)).after(time.Hour)}, "mlx5_1/1"},
		"three":                     {thrice(), ""},
		"two, a month ago":          {twice(healthy.after(31 * day)), ""},
		"two, a month apart":        {scenario{healthy, fallsOff, healthy.rebooted(), fallsOff.after(31 * day), healthy.rebooted()}, ""},
		"two, and then repaired":    {twice(is("", repaired("g1.0"))), ""},
		"two, and another card now": {twice(is("", func(n *node) { n.gpu(1).UUID = "GPU-new" }).rebooted()), ""},
		"two reboots of a switch":   {scenario{healthy, switchReboot, healthy, switchReboot.after(day), healthy}, ""},
	} {
		results, notice := c.scenario.run(t), ""
		last := results[len(results)-1]
		for _, f := range last.Findings {
			if f.Check == secondIncidentCheck.Name {
				notice += f.Device.String()
			}
		}
		if notice != c.notice || notice != "" && last.Status != model.StatusOK {
			t.Errorf("%s: the node is %s, with %+v", name, last.Status, last.Findings)
		}
	}
}

func TestAnIncidentKeepsItsStory(t *testing.T) {
	serial := func(n *node) { n.gpu(1).Serial, n.gpu(1).ModuleID = "S1", 7 }
	job := func(n *node) {
		n.Owners = &model.OwnersReading{Jobs: []model.Job{{Address: "g1.0", ID: "4711"}, {Address: "g2.0", ID: "other"}}}
	}
	jobGone := func(n *node) { n.Owners = &model.OwnersReading{} }
	xid79 := func(n *node) {
		entry := n.log(kernlog.Xid, "g1.0", 79)
		entry.Line = "NVRM: Xid 79"
	}
	history := lastHistory(t, scenario{
		is("", serial, job), is(offBus, dead, lost, xid79, jobGone), is(offBus, dead, lost, xid79, jobGone).restarted(),
		is("", serial, func(n *node) { n.Host.BootTime = bootTime.Add(time.Hour) }).after(2 * time.Hour).rebooted(),
	})
	if len(history.Incidents) != 1 || history.Totals[0].Count != 1 {
		t.Fatalf("%+v", history)
	}
	i := history.Incidents[0]
	got := fmt.Sprint(i.Start.Sub(bootTime), i.End.Sub(bootTime), " ", i.BootID, " ", i.Serial, " ", i.Where, i.Jobs, i.KernelLines[0].Text)
	if want := "2s 1h0m0s boot S1 GPU 1, slot 7, serial S1[4711]NVRM: Xid 79"; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestOnlyXidsThatAreNotAnApplicationsAreIncidents(t *testing.T) {
	for code, want := range map[int]int{13: 0, 31: 0, 43: 0, 45: 0, 32: 1, 94: 1, 121: 1, 999: 1} {
		s := scenario{healthy, is("", healedXid(code, 1, 0)), is("", healedXid(code, 1, 0)).restarted()}
		if history := lastHistory(t, s); len(history.Incidents) != want {
			t.Errorf("Xid %d: %+v", code, history.Incidents)
		}
	}
}

func TestFlappingPortsPushOutOnlyTheirOwnIncidents(t *testing.T) {
	memory := health.Memory{History: lastHistory(t, twice())}
	const ports, flaps = 12, 60
	for i := range ports * flaps {
		n := healthyNode(bootTime.Add(time.Duration(i+1) * time.Hour))
		for port := nodeSize; port < ports; port++ {
			n.addNIC(nicAddress(port), fmt.Sprint("mlx5_", port), 0)
		}
		for port := range ports {
			n.port(port).Counters[inventory.LinkDowned] = float64((i + ports - 1 - port) / ports)
		}
		_, memory = health.Evaluate(All, n.Snapshot, memory, n.options)
	}
	kept := map[string]int{}
	for _, i := range memory.History.Incidents {
		kept[i.Check+" "+i.Device.String()]++
	}
	if len(memory.History.Incidents) != history.MaxIncidents || kept[offBus] != 2 || kept[model.LinkLost+" mlx5_0/1"] < 30 {
		t.Errorf("of %d incidents: %v", len(memory.History.Incidents), kept)
	}
	if total := memory.History.Totals[1]; total.Count != flaps {
		t.Errorf("%+v", total)
	}
}

func TestAStepOfTheClockErasesNoIncident(t *testing.T) {
	if history := lastHistory(t, twice(healthy.after(800*day), fallsOff)); len(history.Incidents) != 3 {
		t.Errorf("%+v", history)
	}
}

func TestAFaultThatStandsThroughRebootsIsOneIncident(t *testing.T) {
	history := lastHistory(t, scenario{healthy, fallsOff, fallsOff.rebooted(), fallsOff.restarted(), fallsOff.rebooted()})
	if i := history.Incidents; len(i) != 1 || !i[0].Open() || i[0].Reboots != 2 {
		t.Errorf("%+v", i)
	}
}

func TestAnXidInOneMIGInstanceNamesOnlyItsJobs(t *testing.T) {
	tenants := func(n *node) {
		n.Owners = &model.OwnersReading{Jobs: []model.Job{{Address: "g1.0", GPUInstance: "2", ID: "two"}, {Address: "g1.0", GPUInstance: "3", ID: "three"}, {Address: "g1.0", GPUInstance: "9", ID: "nine"}}}
	}
	in := func(instances ...string) step {
		return is("", tenants, healedXid(94, uint64(len(instances)), time.Duration(len(instances))*time.Second), func(n *node) {
			for _, instance := range instances {
				n.Events.Recent = append(n.Events.Recent, model.Occurrence{Key: n.Events.Entries[0].Key, GPUInstance: instance})
			}
		})
	}
	for want, s := range map[string]scenario{
		"[three]": {in("3")}, "[three two]": {in("3", "2")}, "[nine three]": {in("3"), in("3", "9")}, "[nine three two]": {in("3"), in("3", "")},
	} {
		if i := lastHistory(t, append(scenario{is("", tenants)}, s...)).Incidents; len(i) != 1 || fmt.Sprint(i[0].Jobs) != want {
			t.Errorf("want %s, got %+v", want, i)
		}
	}
}

func TestAStateOrARequestThatCannotBeReadIsUnknown(t *testing.T) {
	n := healthyNode(bootTime)
	if result, _ := health.Evaluate(All, n.Snapshot, health.Memory{Failure: unreadable()}, n.options); result.Status != model.StatusUnknown ||
		describe(result) != "gpu_missing?unreadable, rdma_port_down?unreadable, nvlink_down?unreadable" {
		t.Error(describe(result))
	}
	n.options.RequestsFailure = unreadable()
	if result, _ := health.Evaluate(All, n.Snapshot, health.Memory{}, n.options); describe(result) != "repeated_fault?unreadable, diag_failed?unreadable" {
		t.Error(describe(result))
	}
}

func TestAHistoryThatCannotBeReadIsUnknown(t *testing.T) {
	n := healthyNode(bootTime)
	if result, _ := health.Evaluate(All, n.Snapshot, health.Memory{History: model.History{Failure: unreadable()}}, n.options); describe(result) != "repeated_fault?unreadable, diag_failed?unreadable, unclean_reboot?unreadable" {
		t.Error(describe(result))
	}
}

func TestARepeatStartsNoEarlierThanItsLastIncident(t *testing.T) {
	n := healthyNode(bootTime.Add(time.Hour))
	logged := n.Time.Add(time.Millisecond)
	n.options.Repeats.Count = 1
	entry := n.log(kernlog.Xid, "g1.0", 48)
	entry.Last, entry.Active.At = logged, logged
	_, memory := health.Evaluate(All, n.Snapshot, health.Memory{}, n.options)
	if incidents := memory.History.Incidents; len(incidents) != 2 || incidents[1].Check != model.CheckRepeatedFault || !incidents[1].Start.Equal(logged) {
		t.Errorf("got %+v", incidents)
	}
}
