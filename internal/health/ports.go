package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/source/rdma"
	"gpu_node_exporter/internal/sys/text"
)

const linkDowned = "link_downed"

var portChecks = []Check{RDMAPortDown, RDMAPortNoSM, RDMAPortSlow}

// portView is a port that is there now.
type portView struct {
	KnownPort
	*rdma.Port
	card *rdma.Device
}

func (p KnownPort) name() string { return p.Device + "/" + p.Number }

// forgivenKey holds the link_downed count of a port that was unplugged on purpose.
func (p KnownPort) forgivenKey() string {
	return cmp.Or(p.Address, p.Device) + "/" + p.Number + " forgiven"
}

// same goes by address, since names shift when a card drops out.
func (p KnownPort) same(other KnownPort) bool {
	return p.Number == other.Number && p.Address == other.Address && (p.Address != "" || p.Device == other.Device)
}

func (p portView) active() bool {
	return p.State == rdma.StateActive || p.State == rdma.StateActiveDefer
}

func (p portView) waitsForSM() bool {
	return p.InfiniBand && (p.State == rdma.StateInit || p.State == rdma.StateArmed)
}

func (e *evaluation) ports() []portView {
	if e.RDMA == nil {
		return nil
	}
	var ports []portView
	for _, d := range e.RDMA.Devices {
		if d.HostVF || d.ManagesNVSwitch {
			continue
		}
		for i := range d.Ports {
			p := &d.Ports[i]
			// In switchdev mode the further ports stand for VFs, which come and go with their guests.
			if i > 0 && len(d.Ports) > 2 && p.LinkLayer != rdma.LinkLayerInfiniBand {
				continue
			}
			known := KnownPort{Address: d.PCIAddress, Number: p.Number, Device: d.Name, GUID: d.NodeGUID, InfiniBand: p.LinkLayer == rdma.LinkLayerInfiniBand}
			ports = append(ports, portView{known, p, d})
		}
	}
	return ports
}

func (e *evaluation) findPort(check Check, p KnownPort, severity Severity, todo action.Action, evidence string) {
	e.add(Finding{Check: check, Severity: severity, Device: p.name(), PCIAddress: p.Address, Action: todo, Evidence: evidence})
}

func (e *evaluation) judgePorts() {
	if e.RDMA == nil {
		e.cannot(anyDevice, notLooked, append(portChecks, RDMACounterStuck)...)
		return
	}
	if e.RDMA.Err != nil && len(e.RDMA.Devices) == 0 {
		e.cannot(anyDevice, Unreadable, portChecks...)
		return
	}
	ports := e.ports()
	gone := e.learnPorts(ports)
	// The flags speak of the InfiniBand ports, where there are any: the others are then for storage or management.
	hasInfiniBand := slices.ContainsFunc(ports, func(p portView) bool { return p.InfiniBand }) ||
		slices.ContainsFunc(gone, func(p KnownPort) bool { return p.InfiniBand })
	expected := func(p KnownPort) bool { return p.InfiniBand || !hasInfiniBand }
	e.judgeDownPorts(ports, gone, expected)
	for _, p := range ports {
		switch {
		case p.State == "":
			e.cannot(p.name(), Unreadable, portChecks...)
		case p.waitsForSM():
			e.findPort(RDMAPortNoSM, p.KnownPort, "", action.CheckFabric, "the link is up, but no subnet manager has activated it (state "+p.State+")")
		case p.active():
			e.judgeRate(p, ports, expected(p.KnownPort))
		}
		// Waiting is no error, and traffic is the one thing that may well reach a maximum.
		stuck := slices.DeleteFunc(slices.Clone(p.StuckCounters), func(name string) bool {
			return name == "port_xmit_wait" || strings.HasSuffix(name, "_data") || strings.HasSuffix(name, "_packets")
		})
		if len(stuck) > 0 {
			e.findPort(RDMACounterStuck, p.KnownPort, "", action.ClearCounters, "new errors go unseen, because these are at their maximum: "+strings.Join(stuck, ", "))
		}
	}
}

// learnPorts brings the inventory up to date, and returns the ports that are gone.
func (e *evaluation) learnPorts(ports []portView) (gone []KnownPort) {
	known := &e.memory.Inventory.Ports
	for _, p := range ports {
		moved := func(k KnownPort) bool { return isGUID(k.GUID) && k.GUID == p.GUID && k.Number == p.KnownPort.Number }
		count := len(*known)
		*known = slices.DeleteFunc(*known, func(k KnownPort) bool { return k.same(p.KnownPort) || moved(k) })
		if p.active() || len(*known) < count {
			*known = append(*known, p.KnownPort)
		}
	}
	slices.SortFunc(*known, func(a, b KnownPort) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.name(), b.name()))
	})

	for _, d := range e.RDMA.Devices {
		if d.Err != nil {
			e.cannot(d.Name+"/1", Unreadable, portChecks...)
		}
	}
	for _, k := range *known {
		card := e.PCI.Devices[k.Address]
		switch {
		case slices.ContainsFunc(ports, func(p portView) bool { return k.same(p.KnownPort) }):
		case slices.ContainsFunc(e.RDMA.Devices, func(d *rdma.Device) bool { return d.Err != nil && d.Name == k.Device }):
			e.cannot(k.name(), Unreadable, portChecks...)
		case !e.options.WatchesRDMA(k.Device), card != nil && card.PassedThrough(), slices.Contains(e.PCI.PassedThrough, k.Address):
		default:
			gone = append(gone, k)
		}
	}
	return gone
}

func (e *evaluation) judgeDownPorts(ports []portView, gone []KnownPort, expected func(KnownPort) bool) {
	shortfall, down := e.options.ExpectRDMAPorts, 0
	for _, p := range ports {
		if expected(p.KnownPort) && p.State != rdma.StateDown {
			shortfall--
		} else if expected(p.KnownPort) {
			down++
		}
	}
	for _, d := range e.RDMA.Devices {
		if d.Err != nil {
			shortfall--
		}
	}
	overridden := func(p KnownPort) bool { return e.options.ExpectRDMAPorts > 0 && expected(p) }
	named := 0
	name := func(p KnownPort, todo action.Action, evidence string) {
		if expected(p) {
			named++
		}
		if !e.holds(RDMADriverMissing, p.Address) {
			e.findPort(RDMAPortDown, p, "", todo, evidence)
		}
	}
	for _, k := range gone {
		if overridden(k) && shortfall <= 0 {
			continue
		}
		// Its name may be another card's by now.
		if slices.ContainsFunc(ports, func(p portView) bool { return p.name() == k.name() }) {
			k.Device = cmp.Or(k.Address, k.Device)
		}
		if e.listed(k.Address) || k.Address == "" {
			name(k, action.FixDriver, "it was active before, and its RDMA device is gone")
		} else {
			name(k, action.Reseat, "it was active before, and its card is no longer on the bus")
		}
	}
	for _, p := range ports {
		if p.State != rdma.StateDown || overridden(p.KnownPort) && shortfall <= 0 {
			continue
		}
		state := "is down (" + cmp.Or(p.PhysicalState, "physical state unknown") + ")"
		switch downs := p.Counters[linkDowned]; {
		case slices.ContainsFunc(e.memory.Inventory.Ports, p.same):
			name(p.KnownPort, action.CheckCable, "it was active before and "+state)
		case overridden(p.KnownPort) && down <= shortfall:
			name(p.KnownPort, action.CheckCable, "it is expected to be active and "+state)
		case !overridden(p.KnownPort) && downs > e.memory.Boot.Counters[p.forgivenKey()].Value:
			e.findPort(RDMAPortDown, p.KnownPort, Warning, action.CheckCable, fmt.Sprintf("it %s, and has lost its link %s", state, text.Count(downs, "time")))
		}
	}
	if named < shortfall && !slices.ContainsFunc(e.findings, func(f Finding) bool { return f.Check == RDMADriverMissing }) {
		e.find(RDMAPortDown, "", action.CheckCable, fmt.Sprintf("%d of %d expected RDMA ports are up", e.options.ExpectRDMAPorts-shortfall, e.options.ExpectRDMAPorts))
	}
}

func (e *evaluation) judgeRate(p portView, ports []portView, expected bool) {
	if p.Rate == nil {
		e.cannot(p.name(), notLooked, RDMAPortSlow)
		return
	}
	gigabits := func(rate float64) float64 { return rate * 8 / 1e9 }
	if want := e.options.ExpectRDMARate; want > 0 && expected {
		if *p.Rate < want {
			e.findPort(RDMAPortSlow, p.KnownPort, "", action.CheckCable, fmt.Sprintf("it runs at %g Gb/s, and %g is expected", gigabits(*p.Rate), gigabits(want)))
		}
		return
	}
	var like []float64
	for _, other := range ports {
		if other.active() && other.Rate != nil && other.LinkLayer == p.LinkLayer && other.card.BoardID == p.card.BoardID && p.card.BoardID != "" {
			like = append(like, *other.Rate)
		}
	}
	// More than half run at this rate or above.
	if slices.Sort(like); len(like) > 0 && *p.Rate < like[(len(like)-1)/2] {
		e.findPort(RDMAPortSlow, p.KnownPort, "", action.CheckCable,
			fmt.Sprintf("it runs at %g Gb/s, and most ports like it at %g", gigabits(*p.Rate), gigabits(like[(len(like)-1)/2])))
	}
}
