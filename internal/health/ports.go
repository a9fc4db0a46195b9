package health

import (
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
)

func portFinding(p KnownPort, evidence string) model.Finding {
	return model.Finding{Device: p.name(), PCIAddress: p.Address, Evidence: evidence}
}

func (v *view) deviceFailed(name string) bool {
	return slices.ContainsFunc(v.RDMA.Devices, func(d *model.RDMADevice) bool { return d.Failure != nil && d.Name == name })
}

// noteUnreadPorts marks those whose state is unknown.
func (v *view) noteUnreadPorts(r *report) {
	for _, d := range v.RDMA.Devices {
		if d.Failure != nil {
			r.unknown(d.Name+"/1", model.Unreadable)
		}
	}
	for _, k := range v.memory.Inventory.Ports {
		if v.deviceFailed(k.Device) {
			r.unknown(k.name(), model.Unreadable)
		}
	}
	for _, p := range v.ports {
		if p.State == "" {
			r.unknown(p.known.name(), model.Unreadable)
		}
	}
}

// anyPortUnread is for what goes by counts or by like ports.
func (v *view) anyPortUnread() bool {
	return v.RDMA.Failure != nil || slices.ContainsFunc(v.ports, func(p portView) bool { return p.State == "" || p.LinkLayer == "" })
}

func judgeSubnetManager(v *view, r *report) {
	v.noteUnreadPorts(r)
	for _, p := range v.ports {
		if p.known.InfiniBand && (p.State == model.PortInit || p.State == model.PortArmed) {
			r.add(portFinding(p.known, "the link is up, but no subnet manager has activated it (state "+p.State+")"))
		}
	}
}

// unreadCards returns the addresses of the RDMA devices that did not answer.
func (v *view) unreadCards() (addresses []string) {
	for _, nic := range v.PCI.Of(model.KindNIC) {
		if slices.ContainsFunc(nic.RDMANames, v.deviceFailed) {
			addresses = append(addresses, nic.Address)
		}
	}
	return addresses
}

func judgeStuckCounters(v *view, r *report) {
	for _, address := range v.unreadCards() {
		r.skip(address)
	}
	for _, p := range v.ports {
		if p.CountersUnreadable {
			r.skip(p.known.name())
		}
		// Traffic is the one thing that may well reach a maximum and hide nothing.
		stuck := slices.DeleteFunc(slices.Clone(p.StuckCounters), func(name string) bool {
			return strings.HasSuffix(name, "_data") || strings.HasSuffix(name, "_packets")
		})
		if len(stuck) > 0 {
			r.add(portFinding(p.known, "new errors or congestion go unseen, because these are at their maximum: "+strings.Join(stuck, ", ")))
		}
	}
}
