package checks

import (
	"slices"
	"strings"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
)

// portModel is the same for comparable ports.
type portModel struct{ pciID, board, linkLayer string }

func modelOf(v *health.View, p inventory.Port) portModel {
	return portModel{v.PCI.Endpoint(p.Known.Address).ID, p.Card.BoardID, p.LinkLayer}
}

// position tells the first ports of comparable cards, which a site may cable, from their second, which it may not.
type position struct {
	portModel
	function, port string
}

func positionOf(v *health.View, p inventory.Port) position {
	return position{modelOf(v, p), strings.TrimPrefix(p.Known.Address, model.PCISlot(p.Known.Address)), p.Number}
}

// nearestNICs returns by address each NIC that is nearest to some GPU, and how near.
func nearestNICs(v *health.View) map[string]model.PathClass {
	nearest := map[string]model.PathClass{}
	for _, gpu := range v.PCI.Of(model.KindGPU) {
		for _, path := range v.PCI.Nearest(gpu) {
			if class, seen := nearest[path.NIC.Address]; !seen || path.Class < class {
				nearest[path.NIC.Address] = path.Class
			}
		}
	}
	return nearest
}

// rails returns the ports that carry the GPUs' traffic, in groups of one position.
// Each is on a GPU's nearest NIC, and most of its group are up.
func rails(v *health.View) (groups [][]inventory.Port) {
	nearest := nearestNICs(v)
	type place struct {
		position
		class model.PathClass
	}
	byPlace := map[place][]inventory.Port{}
	for _, p := range v.Ports {
		if class, isNearest := nearest[p.Known.Address]; isNearest {
			at := place{positionOf(v, p), class}
			byPlace[at] = append(byPlace[at], p)
		}
	}
	for _, group := range byPlace {
		if 2*countUp(group) > len(group) {
			groups = append(groups, group)
		}
	}
	return groups
}

func countUp(ports []inventory.Port) (up int) {
	for _, p := range ports {
		if p.State != model.PortDown && p.State != "" {
			up++
		}
	}
	return up
}

// onComputeFabric picks the InfiniBand ports, where there are any. The others are then for storage or management.
func onComputeFabric(v *health.View) func(inventory.KnownPort) bool {
	hasInfiniBand := slices.ContainsFunc(v.Ports, func(p inventory.Port) bool { return p.Known.InfiniBand }) ||
		slices.ContainsFunc(gonePorts(v), func(p inventory.KnownPort) bool { return p.InfiniBand })
	return func(p inventory.KnownPort) bool { return p.InfiniBand || !hasInfiniBand }
}

// mainRails returns the compute fabric's rails of the model that has the most, if one has.
func mainRails(v *health.View) (main []inventory.Port) {
	byModel, onFabric, rails := map[portModel][]inventory.Port{}, onComputeFabric(v), rails(v)
	for _, p := range v.Ports {
		// By position alone, since a port is still a rail after it has lost its GPU.
		if onFabric(p.Known) && slices.ContainsFunc(rails, func(group []inventory.Port) bool { return positionOf(v, group[0]) == positionOf(v, p) }) {
			byModel[modelOf(v, p)] = append(byModel[modelOf(v, p)], p)
		}
	}
	most := 0
	for _, ports := range byModel {
		if len(ports) > most {
			main, most = ports, len(ports)
		} else if len(ports) == most {
			main = nil
		}
	}
	return main
}

// countedPorts are those that Options.ExpectRDMAPorts refers to.
// If the rails are enough to meet it, a front-end port must not replace one that is down.
func countedPorts(v *health.View) func(inventory.KnownPort) bool {
	onFabric, rails := onComputeFabric(v), mainRails(v)
	if len(rails) == 0 || v.Options.ExpectRDMAPorts > len(rails)+len(gonePorts(v)) {
		return onFabric
	}
	return func(p inventory.KnownPort) bool {
		return onFabric(p) && (inventory.HasPort(rails, p) || !inventory.HasPort(v.Ports, p))
	}
}

// ratedPorts are those that Options.ExpectRDMARate refers to. It leaves out a model that is not the rails' if none of its ports is that fast.
func ratedPorts(v *health.View) func(inventory.Port) bool {
	onFabric, rails := onComputeFabric(v), mainRails(v)
	return func(p inventory.Port) bool {
		return onFabric(p.Known) && (len(rails) == 0 || modelOf(v, p) == modelOf(v, rails[0]) || slices.ContainsFunc(v.Ports, func(other inventory.Port) bool {
			return modelOf(v, other) == modelOf(v, p) && other.Active() && model.OrZero(other.Rate) >= v.Options.ExpectRDMARate
		}))
	}
}
