package inventory

import (
	"cmp"
	"slices"
	"time"

	"gpu_node_exporter/internal/model"
)

// movedFor is how long it takes for a cable's new place to become its usual one.
const movedFor = 7 * 24 * time.Hour

// Cable is where a port's cable was last seen to end.
type Cable struct {
	From KnownPort        `json:"from"`
	To   model.SwitchPort `json:"to"`
	// Unconfirmed is set if the link has come up since, and the switch port did not answer.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// Usual is where it ended until MovedAt, and is zero unless it has moved.
	Usual   model.SwitchPort `json:"usual,omitzero"`
	MovedAt time.Time        `json:"moved_at,omitzero"`
}

func (n *Node) learnCables() {
	if n.RDMA == nil {
		return
	}
	inventory, switchPorts := &n.state.Inventory, model.OrZero(n.RDMA.SwitchPorts)
	inventory.Cables = slices.DeleteFunc(inventory.Cables, func(c Cable) bool {
		gone := n.RDMA.Failure == nil && !HasPort(n.Ports, c.From) && !slices.ContainsFunc(inventory.Ports, c.From.Same)
		nowEthernet := slices.ContainsFunc(n.Ports, func(p Port) bool { return c.From.Same(p.Known) && p.LinkLayer == model.LinkLayerEthernet })
		return switchPorts.Off || gone || nowEthernet
	})
	for _, p := range n.Ports {
		answer, asked := switchPorts.Answers[p.Device().String()]
		if answer != nil && n.cableOf(p.Known) == nil {
			inventory.Cables = append(inventory.Cables, Cable{From: p.Known, To: *answer})
		}
		if c := n.cableOf(p.Known); c != nil {
			c.From.RDMAName = p.Known.RDMAName
			if asked {
				c.update(answer, n.Time)
			}
		}
	}
	for i := range inventory.Cables {
		if c := &inventory.Cables[i]; c.To.Same(c.Usual) || !n.Within(movedFor, c.MovedAt) {
			c.Usual, c.MovedAt = model.SwitchPort{}, time.Time{}
		}
	}
}

// update takes nil for a switch port that did not answer.
func (c *Cable) update(answer *model.SwitchPort, now time.Time) {
	c.Unconfirmed = answer == nil
	switch {
	case answer == nil:
	case answer.Same(c.To):
		c.To.Name = cmp.Or(answer.Name, c.To.Name)
	default:
		c.To, c.Usual, c.MovedAt = *answer, cmp.Or(c.Usual, c.To), now
	}
}

func (n *Node) cableOf(k KnownPort) *Cable {
	return find(n.state.Inventory.Cables, func(c Cable) bool { return c.From.Same(k) })
}

// Cables returns the InfiniBand cables whose switch ports are known.
func (n *Node) Cables() []Cable { return slices.Clone(n.state.Inventory.Cables) }

// WithSwitchPort adds the other end of its cable to a port's finding.
func (n *Node) WithSwitchPort(f model.Finding, k KnownPort) model.Finding {
	if c := n.cableOf(k); c != nil && !c.Unconfirmed {
		f.SwitchPort = c.To
		f.Evidence += "; it was " + c.To.Phrase()
	}
	return f
}

// CabledPorts names each port as its findings do.
func (n *Node) CabledPorts() (ports []model.CabledPort) {
	for _, c := range n.state.Inventory.Cables {
		port := model.CabledPort{Device: c.From.RDMAName, Port: c.From.Number, SwitchPort: c.To}
		nameReused := !HasPort(n.Ports, c.From) && n.NameInUse(c.From)
		if nameReused || slices.ContainsFunc(ports, func(p model.CabledPort) bool { return p.Device == port.Device && p.Port == port.Port }) {
			port.Device = c.From.Address
		}
		if !c.Unconfirmed {
			ports = append(ports, port)
		}
	}
	return ports
}
