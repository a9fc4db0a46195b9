package checks

import (
	"fmt"
	"slices"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/cause"
)

var rdmaPortSlowCheck = &health.Check{
	Name: "rdma_port_slow", Summary: "RDMA port runs below its rate",
	Category: health.Port, Severity: model.Warning, Needs: []health.Need{health.RDMA}, IsHardwareFault: true, PersistsAcrossReboot: true, Slows: true,
	Run:      checkPortRates,
	Meaning:  "An active port is slower than more than half of those with its board id, link layer and distance from a GPU, or than `--expect.rdma-rate`.",
	Confirm:  "`ibstatus`, and `mlxlink -d DEVICE`.",
	Remedies: []health.Remedy{{Action: action.CheckCable, Advice: "Reseat or swap the cable, and check the speed that the switch port allows."}},
}

func checkPortRates(v *health.View, r *health.Report) {
	noteUnreadPorts(v, r)
	gigabits := func(rate float64) float64 { return rate * 8 / 1e9 }
	rated := ratedPorts(v)
	var nearest map[string]model.PathClass
	if len(v.GoneGPUs) == 0 { // a port is still a rail after it has lost its GPU
		nearest = nearestNICs(v)
	}
	unseenCards := slices.Concat(unreadCards(v), takenByPods(v))
	for _, p := range v.Ports {
		want := v.Options.ExpectRDMARate
		if want == 0 {
			want = v.Options.Expect.Group(p.Known.RDMAName).Rate
		} else if !rated(p) {
			want = 0
		}
		switch {
		case !p.Active():
		case p.Rate == nil, p.LinkLayer == "":
			r.Skip(p.Device())
		case want > 0:
			if *p.Rate < want {
				r.Add(p.Known.Finding(fmt.Sprintf("it runs at %g Gb/s, and %g is expected", gigabits(*p.Rate), gigabits(want))))
			}
		case p.Card.BoardID == "":
			r.Skip(p.Device())
		default:
			if usual := comparableRates(v, p, unseenCards, nearest).usual(r, p.Device(), *p.Rate); *p.Rate < usual {
				r.Add(p.Known.Finding(fmt.Sprintf("it runs at %g Gb/s, and most comparable ports run at %g", gigabits(*p.Rate), gigabits(usual))))
			}
		}
	}
}

// comparableRates returns the rates of the active ports that have the same board and link layer, and are as near to a GPU.
// A site may run the same card slower for its front end than for its rails.
func comparableRates(v *health.View, p inventory.Port, unseenCards []string, nearest map[string]model.PathClass) *peerValues {
	rates := &peerValues{}
	class, isNearest := nearest[p.Known.Address]
	for _, other := range v.Ports {
		switch otherClass, otherIsNearest := nearest[other.Known.Address]; {
		case other.Card.BoardID != p.Card.BoardID, class != otherClass, isNearest != otherIsNearest:
		case other.State == "" || other.LinkLayer == "":
			rates.add(nil)
		case other.Active() && other.LinkLayer == p.LinkLayer:
			rates.add(other.Rate)
		}
	}
	for _, address := range unseenCards {
		if v.PCI.Endpoint(address).ID == v.PCI.Endpoint(p.Known.Address).ID {
			rates.add(nil)
		}
	}
	return rates
}

var rdmaMTUMismatchCheck = &health.Check{
	Name: "rdma_mtu_mismatch", Summary: "RoCE port's MTU differs from that of comparable ports",
	Category: health.Port, Severity: model.Warning, Needs: []health.Need{health.RDMA}, Cause: cause.Setup,
	Run: checkMTUs,
	Meaning: "An active RoCE port's MTU differs from that of more than half of the comparable ports: those of one model, position on their card and distance from a " +
		"GPU. Connections to it fall back to small packets, or stall.",
	Confirm:  "`ip link`, and `active_mtu` in `ibv_devinfo`.",
	Remedies: []health.Remedy{{Action: action.FixConfig, Advice: "Set the MTU with `ip link set INTERFACE mtu BYTES`, and in the network's configuration."}},
}

var rdmaGIDMissingCheck = &health.Check{
	Name: "rdma_gid_missing", Summary: "RoCE port has no usable GID",
	Category: health.Port, Severity: model.Warning, Needs: []health.Need{health.RDMA}, Cause: cause.Setup,
	Run: checkGIDs,
	Meaning: "An active RoCE port has no RoCE v2 GID, or only a link-local one, while every other comparable port has a better one, and there are at least two of " +
		"them. Usually its interface has lost its IP address, so that jobs cannot connect through it.",
	Confirm:  "`ip address`, and `show_gids` or `ibv_devinfo -v`.",
	Remedies: []health.Remedy{{Action: action.FixConfig, Advice: "Give the port's interface its IP address. If it has one, set the interface down and up."}},
}

// minComparablePorts is how many others must agree. Of two ports, either may be the odd one, or be a spare.
const minComparablePorts = 2

// settings holds one setting of each other comparable port.
type settings[T comparable] struct {
	known  []T
	unread int
}

// compareRoCEPorts calls compare for each active RoCE port whose setting is known, and keeps the findings of those that are unread.
func compareRoCEPorts[T comparable](v *health.View, r *health.Report, get func(*model.Port) *T, compare func(p inventory.Port, own T, others settings[T])) {
	unseenCards := slices.Concat(unreadCards(v), takenByPods(v))
	for _, address := range unseenCards {
		r.Skip(model.PCIDeviceAt(address))
	}
	if !slices.ContainsFunc(v.Ports, func(p inventory.Port) bool { return !p.Known.InfiniBand }) {
		return
	}
	var nearest map[string]model.PathClass
	for _, p := range v.Ports {
		own := get(p.Port)
		switch {
		case p.State == model.PortDown, p.Known.InfiniBand:
			continue
		case own == nil, p.State == "", p.LinkLayer != model.LinkLayerEthernet, v.PCI.Unlistable():
			r.Skip(p.Device())
			continue
		}
		others := settings[T]{}
		for _, other := range v.Ports {
			if other.Port == p.Port || other.State == model.PortDown || !mayBeComparable(v, p, other) {
				continue
			}
			if nearest == nil {
				nearest = nearestNICs(v)
			}
			class, isNearest := nearest[p.Known.Address]
			switch otherClass, otherIsNearest := nearest[other.Known.Address]; {
			case class != otherClass || isNearest != otherIsNearest:
			case get(other.Port) == nil || other.State == "" || modelOf(v, other) != modelOf(v, p):
				others.unread++
			default:
				others.known = append(others.known, *get(other.Port))
			}
		}
		for _, address := range unseenCards {
			if v.PCI.Endpoint(address).ID == v.PCI.Endpoint(p.Known.Address).ID {
				others.unread++
			}
		}
		compare(p, *own, others)
	}
}

// mayBeComparable lets a board id or link layer that could not be read match any.
func mayBeComparable(v *health.View, a, b inventory.Port) bool {
	x, y := positionOf(v, a), positionOf(v, b)
	matches := func(s, t string) bool { return s == t || s == "" || t == "" }
	return x.pciID == y.pciID && x.function == y.function && x.port == y.port && a.Bonded == b.Bonded &&
		matches(x.board, y.board) && matches(x.linkLayer, y.linkLayer)
}

func checkMTUs(v *health.View, r *health.Report) {
	compareRoCEPorts(v, r, func(p *model.Port) *uint64 { return p.MTU }, func(p inventory.Port, own uint64, others settings[uint64]) {
		all, counts := 1+len(others.known)+others.unread, map[uint64]int{0: 0} // 0 is an MTU that only the unread ones may have
		for _, mtu := range others.known {
			counts[mtu]++
		}
		delete(counts, own)
		for mtu, count := range counts {
			if 2*count > all {
				r.Add(p.Known.Finding(fmt.Sprintf("%s has an MTU of %d, and %d of the %d comparable ports have %d", p.Netdev, own, count, all, mtu)))
			} else if 2*(count+others.unread) > all {
				r.Skip(p.Device())
			}
		}
	})
}

func checkGIDs(v *health.View, r *health.Report) {
	compareRoCEPorts(v, r, func(p *model.Port) *model.GIDScope { return p.GID }, func(p inventory.Port, own model.GIDScope, others settings[model.GIDScope]) {
		switch {
		case own == model.RoutableGID, slices.ContainsFunc(others.known, func(other model.GIDScope) bool { return other <= own }):
		case others.unread > 0:
			r.Skip(p.Device())
		case len(others.known) < minComparablePorts:
		case own == model.NoGID:
			r.Add(p.Known.Finding(fmt.Sprintf("it has no RoCE v2 GID, unlike the %d comparable ports", len(others.known))))
		default:
			r.Add(p.Known.Finding(fmt.Sprintf("it has no routable RoCE v2 GID, unlike the %d comparable ports: %s lacks an IP address", len(others.known), p.Netdev)))
		}
	})
}
