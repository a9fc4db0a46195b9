package inventory

import (
	"cmp"
	"slices"

	"gpu_node_exporter/internal/model"
)

// ForgetAll is the name for every part that is not working.
const ForgetAll = "all"

// SeenBy describes the node for a request, from an evaluation's snapshot and the inventory and history that it left.
func SeenBy(s *model.Snapshot, inventory Inventory, history model.History) *model.Seen {
	n := newNode(s, State{Inventory: inventory})
	seen := &model.Seen{Moment: model.Moment{Record: model.OrZero(s.Events).NextRecord, Uptime: s.Uptime()}, LastIncident: history.LastID}
	for _, g := range n.GPUs {
		if g.Bus == nil || g.Bus.Dead {
			continue
		}
		gpu := model.SeenGPU{Address: g.Address, UUID: g.UUID()}
		if g.Answering() {
			gpu.LostNVLinks = n.LostNVLinks(g)
		}
		seen.GPUs = append(seen.GPUs, gpu)
	}
	for _, p := range n.Ports {
		if p.Active() {
			seen.Ports = append(seen.Ports, p.Known.Key())
		}
	}
	if s.Machine != nil {
		seen.Size = s.Machine.Size
		for _, p := range HostParts(s.Machine) {
			seen.HostParts = append(seen.HostParts, p.Device().Name)
		}
	}
	return seen
}

// AsksToForget compares only the names that the inventory has, since a part's other names may have gone to another card.
func AsksToForget(r model.Request, names ...string) bool {
	return r.Command == model.Forget && (r.All || slices.ContainsFunc(r.Targets, func(t model.Target) bool {
		name := cmp.Or(t.Part.Address, t.Part.UUID, t.Part.Label)
		if name == "" && len(t.Part.RDMANames) > 0 {
			name = t.Part.RDMANames[0]
		}
		if t.Port != "" {
			name += "/" + t.Port
		}
		return name != "" && slices.Contains(names, name)
	}))
}

// inventories includes the stored one, which may still turn out to be this machine's.
func (n *Node) inventories() []*Inventory {
	return slices.DeleteFunc([]*Inventory{&n.state.Inventory, n.state.StoredInventory}, func(i *Inventory) bool { return i == nil })
}

// forgetGPUs drops those that were gone when the request was made. Of the others it drops only the links that were down, and their rack's fabric.
func (n *Node) forgetGPUs(r model.Request) {
	seen := model.OrZero(r.Seen).GPUs
	for _, inventory := range n.inventories() {
		var kept []KnownGPU
		for _, known := range inventory.GPUs {
			at := slices.IndexFunc(seen, func(g model.SeenGPU) bool {
				return model.Part{Address: g.Address, UUID: g.UUID}.Is(model.Part{Address: known.Address, UUID: known.UUID})
			})
			if AsksToForget(r, known.Address, known.UUID) {
				if at < 0 {
					continue
				}
				known.NVLinks = slices.DeleteFunc(slices.Clone(known.NVLinks), func(link int) bool { return slices.Contains(seen[at].LostNVLinks, link) })
			}
			kept = append(kept, known)
		}
		inventory.GPUs, inventory.Parts = kept, slices.Clone(inventory.Parts)
		for i, p := range inventory.Parts {
			if AsksToForget(r, p.Address, p.UUID) {
				inventory.Parts[i].Rack.Domain = ""
			}
		}
	}
}

func namesPort(r model.Request, k KnownPort) bool {
	return AsksToForget(r, cmp.Or(k.Address, k.RDMAName), k.Key())
}

// ForgetsPort reports whether a request names a port that was not active when the request was made.
func ForgetsPort(r model.Request, k KnownPort) bool {
	return namesPort(r, k) && !slices.Contains(model.OrZero(r.Seen).Ports, k.Key())
}

// forgetPorts also accepts the new place of a cable that has moved.
func (n *Node) forgetPorts(r model.Request) {
	for _, inventory := range n.inventories() {
		inventory.Ports = slices.DeleteFunc(inventory.Ports, func(k KnownPort) bool { return ForgetsPort(r, k) })
		inventory.Cables = slices.DeleteFunc(inventory.Cables, func(c Cable) bool {
			return ForgetsPort(r, c.From) || namesPort(r, c.From) && !c.MovedAt.IsZero()
		})
	}
	for _, p := range n.Ports {
		if ForgetsPort(r, p.Known) {
			n.state.Inventory.UnusedPorts = withPorts(n.state.Inventory.UnusedPorts, p.Known)
		}
	}
}
