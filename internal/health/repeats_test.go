package health

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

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

func asks(command string, targets ...model.Target) func(*node) {
	return func(n *node) {
		n.options.Requests = []model.Request{{Command: command, At: n.Time, BootID: "boot", Targets: targets}}
	}
}

var gpu1 = model.Target{Part: model.Part{Address: "g1.0", UUID: "GPU-1"}}

func linkLosses(count float64, nics ...int) func(*node) {
	return func(n *node) {
		for _, i := range nics {
			n.port(i).Counters[linkDowned] = count
		}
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
	portOffender = "repeated_fault mlx5_1/1 warning check_cable"
)

var repeatScenarios = map[string]scenario{
	"three boots running, and long after":                    thrice(is(offender).after(500*day).rebooted(), is(offender)),
	"dead at first sight in each boot":                       {healthy, fallsOff, fallsOff.rebooted(), is(offBus+", "+offender, dead, lost).rebooted()},
	"the third comes too late":                               twice(fallsOff.after(31*day), healthy.rebooted()),
	"cleared, it starts from none":                           thrice(is("", asks(model.Clear, gpu1)), healthy.restarted(), fallsOff, healthy.rebooted()),
	"another's clearing":                                     thrice(is(offender, asks(model.Clear, model.Target{Part: model.Part{Address: "g2.0", UUID: "GPU-2"}}))),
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
		is("xid g1.0", logs("xid", "g1.0", 119)), is("xid g1.0", logs("xid", "g1.0", 119)).rebooted(), is("xid g1.0", logs("xid", "g1.0", 119)).rebooted(),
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
	}, 2), scenario{healthy.rebooted(), is(offBus+", "+offender+", nvlink_down g2.0", dead, lost, func(n *node) { n.values(2).NVLink.Links[0].Up = false })}),
	"a site's own count":                      {healthy, is(offBus+", "+offender, dead, lost, func(n *node) { n.options.Repeats.Count = 1 })},
	"a fault that the site has since ignored": thrice(is("", severity(gpuOffBus, Ignore))),
	"clear ends an Xid, and no later one": {
		is("xid g1.0", logs("xid", "g1.0", 119)), is("", logs("xid", "g1.0", 119), asks(model.Clear, gpu1)), is("", logs("xid", "g1.0", 119)).restarted(),
		is("xid g1.0", logs("xid", "g1.0", 119), asks(model.Clear, gpu1), func(n *node) { n.log(kernlog.Xid, "g1.0", 120).Active.At = n.Time.Add(time.Second) }),
	},
	"a request of an earlier boot ends none": {healthy, is("xid g1.0", logs("xid", "g1.0", 119), asks(model.Clear, gpu1)).rebooted()},
	"the forget command": {
		healthy, is("gpu_missing g1.0, rdma_port_down mlx5_2/1", unplugged("g1.0"), down(2)),
		is("", unplugged("g1.0"), down(2), asks(model.Forget, gpu1, model.Target{Part: model.Part{Address: "n2.0"}, Port: "1"})), is("", unplugged("g1.0"), down(2)).rebooted(),
	},
}

func lastHistory(t *testing.T, s scenario) model.History {
	results := s.run(t)
	return results[len(results)-1].History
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
	memory := Memory{History: lastHistory(t, twice())}
	const ports, flaps = 12, 60
	for i := range ports * flaps {
		n := healthyNode(bootTime.Add(time.Duration(i+1) * time.Hour))
		for port := nodeSize; port < ports; port++ {
			n.addNIC(nicAddress(port), fmt.Sprint("mlx5_", port), 0)
		}
		for port := range ports {
			n.port(port).Counters[linkDowned] = float64((i + ports - 1 - port) / ports)
		}
		_, memory = Evaluate(n.Snapshot, memory, n.options)
	}
	kept := map[string]int{}
	for _, i := range memory.History.Incidents {
		kept[i.Check+" "+i.Device]++
	}
	if len(memory.History.Incidents) != MaxIncidents || kept[offBus] != 2 || kept[model.LinkLost+" mlx5_0/1"] < 30 {
		t.Errorf("of %d incidents: %v", len(memory.History.Incidents), kept)
	}
	if total := memory.History.Totals[1]; total.Count != flaps {
		t.Errorf("%+v", total)
	}
}

func TestOldIncidentsGo(t *testing.T) {
	if history := lastHistory(t, twice(healthy.after(MaxIncidentAge+day))); len(history.Incidents)+len(history.Totals) > 0 {
		t.Errorf("%+v", history)
	}
}

func TestAHistoryThatCannotBeReadIsUnknown(t *testing.T) {
	n := healthyNode(bootTime)
	if result, _ := Evaluate(n.Snapshot, Memory{History: model.History{Failure: unreadable()}}, n.options); describe(result) != "repeated_fault?unreadable, diag_failed?unreadable" {
		t.Error(describe(result))
	}
}

func TestARepeatStartsNoEarlierThanItsLastIncident(t *testing.T) {
	n := healthyNode(bootTime.Add(time.Hour))
	logged := n.Time.Add(time.Millisecond)
	n.options.Repeats.Count = 1
	entry := n.log(kernlog.Xid, "g1.0", 48)
	entry.Last, entry.Active.At = logged, logged
	_, memory := Evaluate(n.Snapshot, Memory{}, n.options)
	if incidents := memory.History.Incidents; len(incidents) != 2 || incidents[1].Check != repeatedFault || !incidents[1].Start.Equal(logged) {
		t.Errorf("got %+v", incidents)
	}
}
