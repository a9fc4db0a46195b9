package health

import (
	"fmt"
	"slices"

	"gpu_node_exporter/internal/model"
)

// minLikePorts is how many others must agree. Of two ports, either may be the odd one, or be a spare.
const minLikePorts = 2

// settings holds one setting of each other like port.
type settings[T comparable] struct {
	known  []T
	unread int
}

// compareRoCEPorts calls compare for each active RoCE port whose setting is known, and keeps the findings of those that are unread.
func compareRoCEPorts[T comparable](v *view, r *report, get func(*model.Port) *T, compare func(p portView, own T, others settings[T])) {
	unseenCards := slices.Concat(v.unreadCards(), v.takenByPods())
	for _, address := range unseenCards {
		r.skip(address)
	}
	if !slices.ContainsFunc(v.ports, func(p portView) bool { return !p.known.InfiniBand }) {
		return
	}
	var nearest map[string]model.PathClass
	for _, p := range v.ports {
		own := get(p.Port)
		switch {
		case p.State == model.PortDown, p.known.InfiniBand:
			continue
		case own == nil, p.State == "", p.LinkLayer != model.LinkLayerEthernet, v.PCI.Unlistable():
			r.skip(p.known.name())
			continue
		}
		others := settings[T]{}
		for _, other := range v.ports {
			if other.Port == p.Port || other.State == model.PortDown || !v.mayBeAlike(p, other) {
				continue
			}
			if nearest == nil {
				nearest = v.nearestNICs()
			}
			class, isNearest := nearest[p.known.Address]
			switch otherClass, otherIsNearest := nearest[other.known.Address]; {
			case class != otherClass || isNearest != otherIsNearest:
			case get(other.Port) == nil || other.State == "" || v.modelOf(other) != v.modelOf(p):
				others.unread++
			default:
				others.known = append(others.known, *get(other.Port))
			}
		}
		for _, address := range unseenCards {
			if v.PCI.Endpoint(address).ID == v.PCI.Endpoint(p.known.Address).ID {
				others.unread++
			}
		}
		compare(p, *own, others)
	}
}

// mayBeAlike lets a board id or link layer that could not be read match any.
func (v *view) mayBeAlike(a, b portView) bool {
	x, y := v.positionOf(a), v.positionOf(b)
	matches := func(s, t string) bool { return s == t || s == "" || t == "" }
	return x.pciID == y.pciID && x.function == y.function && x.port == y.port && a.Bonded == b.Bonded &&
		matches(x.board, y.board) && matches(x.linkLayer, y.linkLayer)
}

func judgeMTUs(v *view, r *report) {
	compareRoCEPorts(v, r, func(p *model.Port) *uint64 { return p.MTU }, func(p portView, own uint64, others settings[uint64]) {
		all, counts := 1+len(others.known)+others.unread, map[uint64]int{0: 0} // 0 is an MTU that only the unread ones may have
		for _, mtu := range others.known {
			counts[mtu]++
		}
		delete(counts, own)
		for mtu, count := range counts {
			if 2*count > all {
				r.add(portFinding(p.known, fmt.Sprintf("%s has an MTU of %d, and %d of the %d like ports have %d", p.Netdev, own, count, all, mtu)))
			} else if 2*(count+others.unread) > all {
				r.skip(p.known.name())
			}
		}
	})
}

func judgeGIDs(v *view, r *report) {
	compareRoCEPorts(v, r, func(p *model.Port) *model.GIDScope { return p.GID }, func(p portView, own model.GIDScope, others settings[model.GIDScope]) {
		switch {
		case own == model.RoutableGID, slices.ContainsFunc(others.known, func(other model.GIDScope) bool { return other <= own }):
		case others.unread > 0:
			r.skip(p.known.name())
		case len(others.known) < minLikePorts:
		case own == model.NoGID:
			r.add(portFinding(p.known, fmt.Sprintf("it has no RoCE v2 GID, unlike the %d like ports", len(others.known))))
		default:
			r.add(portFinding(p.known, fmt.Sprintf("it has no routable RoCE v2 GID, unlike the %d like ports: %s lacks an IP address", len(others.known), p.Netdev)))
		}
	})
}
