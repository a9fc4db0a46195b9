package inventory

import (
	"cmp"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
)

// The PCI ids of the cards whose RDMA drivers we know start with these.
const (
	MellanoxCards = "15b3:"
	EFACards      = "1d0f:efa"
)

// LinkDowned is the counter of the times that a port has lost its link.
const LinkDowned = "link_downed"

// Port is an RDMA port that is there now.
type Port struct {
	Known KnownPort
	*model.Port
	Card *model.RDMADevice
}

func portsOf(s *model.Snapshot) (ports []Port) {
	for _, d := range model.OrZero(s.RDMA).Devices {
		if d.HostVF || d.ManagesNVSwitch {
			continue
		}
		for i := range d.Ports {
			p := &d.Ports[i]
			infiniBand := p.LinkLayer == model.LinkLayerInfiniBand || p.LinkLayer == "" && s.PCI.Endpoint(d.PCIAddress).InfiniBand
			known := KnownPort{Address: d.PCIAddress, Number: p.Number, RDMAName: d.Name, GUID: d.NodeGUID, InfiniBand: infiniBand}
			ports = append(ports, Port{known, p, d})
		}
	}
	return ports
}

// Device returns the port as findings name it.
func (p Port) Device() model.Device { return p.Known.Device() }

// HasPort reports whether a list includes a port.
func HasPort(ports []Port, k KnownPort) bool {
	return slices.ContainsFunc(ports, func(p Port) bool { return k.Same(p.Known) })
}

// NameInUse reports whether a port that is there now has the name of k.
func (n *Node) NameInUse(k KnownPort) bool {
	return slices.ContainsFunc(n.Ports, func(p Port) bool { return p.Device() == k.Device() })
}

// RDMADeviceFailed reports whether the RDMA device of that name did not answer.
func (n *Node) RDMADeviceFailed(name string) bool {
	return slices.ContainsFunc(n.RDMA.Devices, func(d *model.RDMADevice) bool { return d.Failure != nil && d.Name == name })
}

// CardsWithoutRDMA returns the drivers, by address, of the host's functions that could have an RDMA device and show none.
func (n *Node) CardsWithoutRDMA() map[string]string {
	drivers := map[string]string{}
	for _, nic := range n.PCI.Of(model.KindNIC) {
		if card := n.PCI.Devices[nic.Address]; !n.showsRDMA(nic) && !nic.ManagesNVSwitch && !card.PassedThrough() {
			drivers[nic.Address] = card.Driver
		}
	}
	for _, nic := range n.PCI.PlainNICs {
		if !nic.PassedThrough() && (strings.HasPrefix(nic.ID, MellanoxCards) || strings.HasPrefix(nic.ID, EFACards)) {
			drivers[nic.Address] = nic.Driver
		}
	}
	return drivers
}

// showsRDMA relies on the ports that were read. The bus is read at another instant, and a device may come or go in between.
func (n *Node) showsRDMA(nic model.Endpoint) bool {
	if n.RDMA == nil {
		return len(nic.RDMANames) > 0
	}
	return slices.ContainsFunc(nic.RDMANames, n.RDMADeviceFailed) || slices.ContainsFunc(n.Ports, func(p Port) bool { return p.Known.Address == nic.Address })
}

func (n *Node) learnPorts() {
	inventory := &n.state.Inventory
	known := slices.DeleteFunc(inventory.Ports, n.reconfigured)
	for _, p := range n.Ports {
		if p.Active() {
			inventory.UnusedPorts = slices.DeleteFunc(inventory.UnusedPorts, p.Known.Same)
		}
		count := len(known)
		known = slices.DeleteFunc(known, func(k KnownPort) bool {
			moved := isGUID(k.GUID) && k.GUID == p.Known.GUID && k.Number == p.Number
			return k.Same(p.Known) || moved
		})
		if p.Active() || len(known) < count {
			known = append(known, p.Known)
		}
	}
	slices.SortFunc(known, func(a, b KnownPort) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.Device().String(), b.Device().String()))
	})
	inventory.Ports = known
}

// reconfigured reports whether a port is gone because its card shows other ports now, as in a bond or in switchdev mode.
func (n *Node) reconfigured(k KnownPort) bool {
	return k.Address != "" && !HasPort(n.Ports, k) && slices.ContainsFunc(n.Ports, func(p Port) bool {
		return p.Known.Address == k.Address || p.Bonded && model.PCISlot(p.Known.Address) == model.PCISlot(k.Address)
	})
}

func withPorts(list []KnownPort, more ...KnownPort) []KnownPort {
	for _, port := range more {
		if !slices.ContainsFunc(list, port.Same) {
			list = append(list, port)
		}
	}
	return list
}
