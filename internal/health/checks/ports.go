package checks

import (
	"slices"
	"strings"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
)

var rdmaPortNoSMCheck = &health.Check{
	Name: "rdma_port_no_sm", Summary: "InfiniBand port has no subnet manager",
	Category: health.Port, Severity: model.Critical, Needs: []health.Need{health.RDMA},
	Run:      checkSubnetManager,
	Meaning:  "An InfiniBand port has a link, but no subnet manager has activated it.",
	Confirm:  "`ibstat` shows Initializing or Armed, and `sminfo` fails.",
	Remedies: []health.Remedy{{Action: action.CheckFabric, Advice: "On many nodes at once, start the subnet manager. On one, look for the port in the manager's log."}},
}

var rdmaCounterStuckCheck = &health.Check{
	Name: "rdma_counter_stuck", Summary: "port error counter at its maximum",
	Category: health.Port, Severity: model.Advice, Needs: []health.Need{health.RDMA},
	Run:      checkStuckCounters,
	Meaning:  "A counter of errors, or of waiting to send, has reached its maximum and counts no further, so the worst link shows a rate of zero.",
	Confirm:  "`perfquery -C DEVICE -P PORT`.",
	Remedies: []health.Remedy{{Action: action.ClearCounters, Advice: "Note the counts and clear them with `perfquery -R`. If errors fill them again, swap the cable."}},
}

var rdmaPortMovedCheck = &health.Check{
	Name: "rdma_port_moved", Summary: "port came back on another switch port",
	Category: health.Port, Severity: model.Advice, Needs: []health.Need{health.RDMA}, Forgettable: true,
	Run: checkMovedPorts,
	Meaning: "An InfiniBand port came back on another switch, or another port of its switch. The finding stays for a week, or until the cable is moved back or the " +
		"port is forgotten. It needs `--rdma.far-end`.",
	Confirm: "`smpquery -C DEVICE -P PORT -D nodeinfo 0,PORT`, and the cabling plan.",
	Remedies: []health.Remedy{{Action: action.CheckCable, Advice: "Move the cable back: on the wrong switch, a rail's traffic takes a detour. " +
		"If it was moved on purpose, or the switch was replaced, forget the port."}},
}

// noteUnreadPorts marks those whose state is unknown.
func noteUnreadPorts(v *health.View, r *health.Report) {
	for _, d := range v.RDMA.Devices {
		if d.Failure != nil {
			r.Unknown(model.PortOf(d.Name, "1"), model.Unreadable)
		}
	}
	for _, k := range v.KnownPorts() {
		if v.RDMADeviceFailed(k.RDMAName) {
			r.Unknown(k.Device(), model.Unreadable)
		}
	}
	for _, p := range v.Ports {
		if p.State == "" {
			r.Unknown(p.Device(), model.Unreadable)
		}
	}
}

// anyPortUnread matters to the checks that count ports or compare them.
func anyPortUnread(v *health.View) bool {
	return v.RDMA.Failure != nil || slices.ContainsFunc(v.Ports, func(p inventory.Port) bool { return p.State == "" || p.LinkLayer == "" })
}

func checkSubnetManager(v *health.View, r *health.Report) {
	noteUnreadPorts(v, r)
	for _, p := range v.Ports {
		if p.Known.InfiniBand && (p.State == model.PortInit || p.State == model.PortArmed) {
			r.Add(p.Known.Finding("the link is up, but no subnet manager has activated it (state " + p.State + ")"))
		}
	}
}

// unreadCards returns the addresses of the RDMA devices that did not answer.
func unreadCards(v *health.View) (addresses []string) {
	for _, nic := range v.PCI.Of(model.KindNIC) {
		if slices.ContainsFunc(nic.RDMANames, v.RDMADeviceFailed) {
			addresses = append(addresses, nic.Address)
		}
	}
	return addresses
}

func checkStuckCounters(v *health.View, r *health.Report) {
	for _, address := range unreadCards(v) {
		r.Skip(model.PCIDeviceAt(address))
	}
	for _, p := range v.Ports {
		if p.CountersUnreadable {
			r.Skip(p.Device())
		}
		// Traffic is the one thing that may well reach a maximum and hide nothing.
		stuck := slices.DeleteFunc(slices.Clone(p.StuckCounters), func(name string) bool {
			return strings.HasSuffix(name, "_data") || strings.HasSuffix(name, "_packets")
		})
		if len(stuck) > 0 {
			r.Add(p.Known.Finding("new errors or congestion cannot be seen, because these counters are at their maximum: " + strings.Join(stuck, ", ")))
		}
	}
}

func checkMovedPorts(v *health.View, r *health.Report) {
	for _, c := range v.Cables() {
		if !c.MovedAt.IsZero() && (inventory.HasPort(v.Ports, c.From) || v.RDMADeviceFailed(c.From.RDMAName)) {
			f := c.From.Finding("it came back " + c.To.Phrase() + ", and was " + c.Usual.Phrase())
			f.Start = c.MovedAt
			r.Add(f)
		}
	}
}
