package inventory

import (
	"slices"

	"gpu_node_exporter/internal/model"
)

// Node is one reading of a node beside its inventory. Its methods return copies, so that a caller cannot change the inventory.
type Node struct {
	*model.Snapshot
	GPUs  []*GPU
	Ports []Port

	// PresentGPUs counts those on the bus, whether they work or not.
	PresentGPUs int
	// GoneGPUs are in the inventory and not on the bus.
	GoneGPUs []KnownGPU
	// UnidentifiedGPUs have not reported a UUID yet, so they may be GoneGPUs at new addresses.
	UnidentifiedGPUs int

	state State
	// earlierUsers are those of the previous reading.
	earlierUsers Users
}

// Learn carries out the requests to forget, and adds what a snapshot shows to the inventory. It leaves before as it was.
func Learn(s *model.Snapshot, before State, requests []model.Request) (*Node, State) {
	n := newNode(s, before.Clone())
	n.recognizeMachine()
	for _, r := range requests {
		if r.Command == model.Forget {
			n.forgetGPUs(r)
			n.forgetPorts(r)
			n.forgetHost(r)
		}
	}
	n.learnGPUs()
	n.learnNVLinks()
	n.learnPorts()
	n.learnCables()
	n.learnParts()
	n.learnHost()
	n.learnUsers()
	return n, n.state
}

func newNode(s *model.Snapshot, state State) *Node {
	return &Node{Snapshot: s, GPUs: gpusOf(s), Ports: portsOf(s), state: state}
}

// Targets lists the parts and ports that the node has, or is missing.
func (n *Node) Targets() []model.Target { return n.state.Inventory.Targets() }

// KnownPorts returns the ports that have been active.
func (n *Node) KnownPorts() []KnownPort { return slices.Clone(n.state.Inventory.Ports) }

// IsUnusedPort reports whether a port was forgotten while it was down, and has not been active since.
func (n *Node) IsUnusedPort(k KnownPort) bool {
	return slices.ContainsFunc(n.state.Inventory.UnusedPorts, k.Same)
}

// KnownGPUAt returns the inventory's entry for an address, or a zero one.
func (n *Node) KnownGPUAt(address string) KnownGPU {
	known := model.OrZero(find(n.state.Inventory.GPUs, func(k KnownGPU) bool { return k.Address == address }))
	known.NVLinks = slices.Clone(known.NVLinks)
	return known
}
