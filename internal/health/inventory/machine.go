package inventory

import (
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
)

// recognizeMachine decides whether a stored inventory is this machine's, or came with a cloned image.
func (n *Node) recognizeMachine() {
	m := &n.state
	if n.Host.Failure == nil {
		m.Inventory.BootID, m.Inventory.MachineID = n.Host.BootID, n.Host.MachineID
		m.Inventory.Host, m.Inventory.Chassis = n.Host.Name, n.Host.Chassis
	}
	var present []string
	complete := n.PCI.Failure == nil && n.RDMA != nil && n.RDMA.Failure == nil && n.Host.Failure == nil
	for _, g := range n.GPUs {
		if g.UUID() != "" {
			present = append(present, g.UUID())
		} else if !g.PassedThrough() {
			complete = false
		}
	}
	if n.RDMA != nil {
		guids := n.nicGUIDs()
		present = append(present, guids...)
		if n.RDMA.Failure == nil && len(guids) > 0 {
			m.Inventory.NICGUIDs = guids
		}
	}
	stored := m.StoredInventory
	if stored == nil {
		return
	}
	known := slices.Clone(stored.NICGUIDs)
	for _, g := range stored.GPUs {
		if g.UUID != "" {
			known = append(known, g.UUID)
		}
	}
	shares := slices.ContainsFunc(present, func(id string) bool { return slices.Contains(known, id) })
	// Without a UUID or a GUID to compare, a lone GPU that has vanished looks just like a clone.
	sameMachine := len(present) == 0 && stored.lastSeenOn(n.Host)
	switch {
	case shares, sameMachine && complete, len(known) == 0 && (complete || len(stored.GPUs)+len(stored.Ports) == 0):
		m.Inventory.adopt(stored)
		m.StoredInventory = nil
	case len(present) == 0 && stored.mayBelongTo(n.Host):
	case complete && (len(present) > 0 || len(stored.NICGUIDs) == 0 || len(n.CardsWithoutRDMA()) == 0): // whose GUIDs may still appear
		m.StoredInventory = nil
	}
}

func (i *Inventory) lastSeenOn(host *model.HostReading) bool {
	return i.BootID != "" && i.BootID == host.BootID || i.MachineID != "" && i.MachineID == host.MachineID
}

// mayBelongTo is for a machine that has lost the only GPUs by which it could be recognized, and whose own id only root may read.
func (i *Inventory) mayBelongTo(host *model.HostReading) bool {
	return len(i.GPUs) > 0 && len(i.NICGUIDs) == 0 && (i.MachineID == "" || host.MachineID == "") && i.Chassis.Model == host.Chassis.Model
}

func (n *Node) nicGUIDs() []string {
	var guids []string
	for _, device := range n.RDMA.Devices {
		if isGUID(device.NodeGUID) && !device.HostVF {
			guids = append(guids, device.NodeGUID)
		}
	}
	return guids
}

// isGUID is false for the zeros of a VF.
func isGUID(s string) bool { return strings.Trim(s, "0:") != "" }

// adopt replaces the GPUs, cables and parts of the host learned meanwhile, which are all present and will be learned again.
func (i *Inventory) adopt(stored *Inventory) {
	i.GPUs, i.Parts, i.Cables = stored.GPUs, stored.Parts, stored.Cables
	i.Machine = stored.Machine
	i.Ports, i.UnusedPorts = withPorts(i.Ports, stored.Ports...), withPorts(i.UnusedPorts, stored.UnusedPorts...)
	if len(i.NICGUIDs) == 0 {
		i.NICGUIDs = stored.NICGUIDs
	}
}

// UnrecognizedGPUs counts the GPUs of a stored inventory that may or may not be this machine's.
func (n *Node) UnrecognizedGPUs() int { return len(model.OrZero(n.state.StoredInventory).GPUs) }

// NeedsMachineID reports whether only the machine's id, which only root may read, could show whose the stored inventory is.
func (n *Node) NeedsMachineID() bool {
	return n.Host.Failure == nil && n.Host.MachineID == "" && n.state.StoredInventory != nil && n.state.StoredInventory.mayBelongTo(n.Host)
}
