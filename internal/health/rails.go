package health

import (
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
)

// portModel is what makes ports alike.
type portModel struct{ pciID, board, linkLayer string }

func (v *view) modelOf(p portView) portModel {
	return portModel{v.PCI.Endpoint(p.known.Address).ID, p.card.BoardID, p.LinkLayer}
}

// position tells the first ports of like cards, which a site may cable, from their second, which it may not.
type position struct {
	portModel
	function, port string
}

func (v *view) positionOf(p portView) position {
	return position{v.modelOf(p), strings.TrimPrefix(p.known.Address, model.PCISlot(p.known.Address)), p.Number}
}

// nearestNICs returns by address each NIC that is nearest to some GPU, and how near.
func (v *view) nearestNICs() map[string]model.PathClass {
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
func (v *view) rails() (groups [][]portView) {
	nearest := v.nearestNICs()
	type place struct {
		position
		class model.PathClass
	}
	byPlace := map[place][]portView{}
	for _, p := range v.ports {
		if class, isNearest := nearest[p.known.Address]; isNearest {
			at := place{v.positionOf(p), class}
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

func countUp(ports []portView) (up int) {
	for _, p := range ports {
		if p.State != model.PortDown && p.State != "" {
			up++
		}
	}
	return up
}

func hasPort(ports []portView, k KnownPort) bool {
	return slices.ContainsFunc(ports, func(p portView) bool { return k.same(p.known) })
}

// onComputeFabric picks the InfiniBand ports, where there are any. The others are then for storage or management.
func (v *view) onComputeFabric() func(KnownPort) bool {
	hasInfiniBand := slices.ContainsFunc(v.ports, func(p portView) bool { return p.known.InfiniBand }) ||
		slices.ContainsFunc(v.gonePorts(), func(p KnownPort) bool { return p.InfiniBand })
	return func(p KnownPort) bool { return p.InfiniBand || !hasInfiniBand }
}

// mainRails returns the compute fabric's rails of the model that has the most, if one has.
func (v *view) mainRails() (main []portView) {
	byModel, onFabric, rails := map[portModel][]portView{}, v.onComputeFabric(), v.rails()
	for _, p := range v.ports {
		// By position alone, since a port is no less a rail for having lost its GPU.
		if onFabric(p.known) && slices.ContainsFunc(rails, func(group []portView) bool { return v.positionOf(group[0]) == v.positionOf(p) }) {
			byModel[v.modelOf(p)] = append(byModel[v.modelOf(p)], p)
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

// countedPorts are those that Options.ExpectRDMAPorts speaks of.
// If the rails are enough to meet it, a front-end port must not stand in for one that is down.
func (v *view) countedPorts() func(KnownPort) bool {
	onFabric, rails := v.onComputeFabric(), v.mainRails()
	if len(rails) == 0 || v.options.ExpectRDMAPorts > len(rails)+len(v.gonePorts()) {
		return onFabric
	}
	return func(p KnownPort) bool { return onFabric(p) && (hasPort(rails, p) || !hasPort(v.ports, p)) }
}

// ratedPorts are those that Options.ExpectRDMARate speaks of. It spares a model other than the rails' of which no port is that fast.
func (v *view) ratedPorts() func(portView) bool {
	onFabric, rails := v.onComputeFabric(), v.mainRails()
	return func(p portView) bool {
		return onFabric(p.known) && (len(rails) == 0 || v.modelOf(p) == v.modelOf(rails[0]) || slices.ContainsFunc(v.ports, func(other portView) bool {
			return v.modelOf(other) == v.modelOf(p) && other.Active() && model.OrZero(other.Rate) >= v.options.ExpectRDMARate
		}))
	}
}
