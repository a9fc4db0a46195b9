package diag

import (
	"fmt"
	"slices"
	"time"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
)

func (r *run) gpuPairs(t test) (rows []row) {
	r.stopGPUs()
	gpus := r.fitGPUs()
	if len(r.gpus) < 2 {
		return forNode(notApplicable("it needs two GPUs"))
	} else if len(gpus) < 2 {
		return forNode(skipped("it needs two GPUs that can be loaded"))
	}
	var s session
	var pairs []pair
	share, hangs, hangsOf := r.duration(t)/time.Duration(len(gpus)*(len(gpus)-1)), 0, map[*target]int{}
	// Each GPU meets a new partner in each round, so two hangs tell which is at fault.
	for distance := 1; distance < len(gpus); distance++ {
		for i, from := range gpus {
			to := gpus[(i+distance)%len(gpus)]
			o := skipped(tooManyHangs)
			if hangs < maxHangs && max(hangsOf[from], hangsOf[to]) < 2 {
				o = r.measureGPUPair(t, &s, from, to, share)
			}
			if pairs = append(pairs, pair{from.Address, to.Address, o}); o.hung {
				hangs++
				hangsOf[from]++
				hangsOf[to]++
			}
		}
	}
	s.stop()
	r.noteStuck(&s)
	r.requirePeerAccess(pairs)
	pairs = ratePairs(t, withOutcomes(pairs, r.allowForSoftwareFaults(t, outcomesOf(pairs))))
	r.result.addPairs(t, pairs)
	for _, g := range r.gpus {
		o := resultOf(pairs, g.Address)
		if g.skipReason != "" {
			o = skipped(g.skipReason)
		} else if o.hung || hangsOf[g] > 1 {
			g.skipReason = "not loaded after a hang in " + t.name
		}
		if missed := filter(pairs, func(p pair) bool { return p.has(g.Address) && p.untested }); len(missed) > 0 && g.skipReason == "" && !o.bad() {
			o.reason = fmt.Sprintf("%s did not run, such as %s to %s: %s", text.Count(len(missed), "pair"), missed[0].from, missed[0].to, missed[0].reason)
			o = o.inconclusive()
		}
		rows = append(rows, g.row(o))
	}
	return rows
}

// requirePeerAccess is for GPUs on NVSwitches, which join each to every other. If none has peer access, the platform has turned it off.
func (r *run) requirePeerAccess(pairs []pair) {
	switched := func(p pair) bool { return r.nvswitchCapacity(p.from) > 0 && r.nvswitchCapacity(p.to) > 0 }
	if !slices.ContainsFunc(pairs, func(p pair) bool { return switched(p) && p.value > 0 }) {
		return
	}
	for i, p := range pairs {
		if switched(p) && p.status == model.TestSkipped {
			pairs[i].outcome = p.inconclusive()
		}
	}
}

func (r *run) measureGPUPair(t test, s *session, from, to *target, duration time.Duration) outcome {
	o, m := r.ask(s, load.Request{Test: t.name, Peer: to.Address, Duration: duration}, from, to)
	o.model = fmt.Sprint(from.Model, to.Model)
	o.minimum, o.peerGroup = r.before.Options.DiagMinimums[t.name], fmt.Sprint(from.Model, to.Model, m.LinkRank, m.NVLink)
	a, b := r.first.PCI.Endpoint(from.Address), r.first.PCI.Endpoint(to.Address)
	if m.NVLink {
		o.capacity = min(r.nvswitchCapacity(from.Address), r.nvswitchCapacity(to.Address))
	} else if a.Kind != "" && b.Kind != "" {
		// Some CPUs pass such copies on far below the links' rate, so those only say which pairs are comparable.
		o.peerGroup += fmt.Sprint(r.first.PCI.PathClassBetween(a, b), min(r.pcieCapacity(from.Address), r.pcieCapacity(to.Address)))
	}
	return o
}

// nvswitchCapacity is zero without an NVSwitch, where only some of a GPU's links lead to each peer.
func (r *run) nvswitchCapacity(address string) (capacity float64) {
	if values := model.OrZero(r.first.GPU.Device(address)).Values; values.Fabric != nil {
		capacity = float64(countUp(values.NVLink)) * model.OrZero(values.NVLink.SlowestSpeed)
	}
	return capacity
}

func countUp(links model.NVLinks) (up int) {
	for _, link := range links.Links {
		if link.Up {
			up++
		}
	}
	return up
}
