package health

import (
	"fmt"
	"slices"
)

func judgePortRates(v *view, r *report) {
	v.noteUnreadPorts(r)
	gigabits := func(rate float64) float64 { return rate * 8 / 1e9 }
	rated := v.ratedPorts()
	unseenCards := slices.Concat(v.unreadCards(), v.takenByPods())
	for _, p := range v.ports {
		want := v.options.ExpectRDMARate
		if want == 0 {
			want = v.options.Expect.of(p.known.Device).Rate
		} else if !rated(p) {
			want = 0
		}
		switch {
		case !p.Active():
		case p.Rate == nil, p.LinkLayer == "":
			r.skip(p.known.name())
		case want > 0:
			if *p.Rate < want {
				r.add(portFinding(p.known, fmt.Sprintf("it runs at %g Gb/s, and %g is expected", gigabits(*p.Rate), gigabits(want))))
			}
		case p.card.BoardID == "":
			r.skip(p.known.name())
		default:
			if usual := v.ratesLike(p, unseenCards).usual(r, p.known.name(), *p.Rate); *p.Rate < usual {
				r.add(portFinding(p.known, fmt.Sprintf("it runs at %g Gb/s, and most ports like it at %g", gigabits(*p.Rate), gigabits(usual))))
			}
		}
	}
}

// ratesLike returns the rates of the active ports that have the same board and link layer.
func (v *view) ratesLike(p portView, unseenCards []string) *peerValues {
	rates := &peerValues{}
	for _, other := range v.ports {
		switch {
		case other.card.BoardID != p.card.BoardID:
		case other.State == "" || other.LinkLayer == "":
			rates.add(nil)
		case other.Active() && other.LinkLayer == p.LinkLayer:
			rates.add(other.Rate)
		}
	}
	for _, address := range unseenCards {
		if v.PCI.Endpoint(address).ID == v.PCI.Endpoint(p.known.Address).ID {
			rates.add(nil)
		}
	}
	return rates
}
