package checks

import (
	"fmt"
	"slices"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
)

var rdmaPortSlowCheck = &health.Check{
	Name: "rdma_port_slow", Category: health.Port, Severity: model.Warning, Needs: []health.Need{health.RDMA},
	IsHardwareFault: true, PersistsAcrossReboot: true,
	Summary: "RDMA port runs below its rate",
	Run:     checkPortRates,
	Meaning: "An active port is slower than more than half of those with its board id, link layer and distance from a GPU, or than " +
		"`--expect.rdma-rate`.",
	Confirm:  "`ibstatus`, and `mlxlink -d DEVICE`.",
	Remedies: []health.Remedy{{Action: action.CheckCable, Advice: "Reseat or swap the cable, and check the speed that the switch port allows."}},
}

func checkPortRates(v *health.View, r *health.Report) {
	noteUnreadPorts(v, r)
	gigabits := func(rate float64) float64 { return rate * 8 / 1e9 }
	rated := ratedPorts(v)
	var nearest map[string]model.PathClass
	if len(v.GoneGPUs) == 0 { // a port is no less a rail for having lost its GPU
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
			if usual := ratesLike(v, p, unseenCards, nearest).usual(r, p.Device(), *p.Rate); *p.Rate < usual {
				r.Add(p.Known.Finding(fmt.Sprintf("it runs at %g Gb/s, and most ports like it at %g", gigabits(*p.Rate), gigabits(usual))))
			}
		}
	}
}

// ratesLike returns the rates of the active ports that have the same board and link layer, and are as near to a GPU.
// A site may run the same card slower for its front end than for its rails.
func ratesLike(v *health.View, p inventory.Port, unseenCards []string, nearest map[string]model.PathClass) *peerValues {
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
