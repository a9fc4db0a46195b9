package checks

import (
	"slices"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
)

// peerValues holds one value of each of several comparable devices, of which more is better.
type peerValues struct {
	known  []float64
	unread int
}

// add takes nil for a value that could not be read.
func (p *peerValues) add(value *float64) {
	if value == nil {
		p.unread++
	} else {
		p.known = append(p.known, *value)
	}
}

// usual is the value that most reach, whatever the unread ones are.
// If those could put a device's own value below the usual, its earlier finding holds.
func (p *peerValues) usual(r *health.Report, device model.Device, own float64) float64 {
	with := func(guess float64) float64 {
		return reachedByMost(slices.Concat(p.known, slices.Repeat([]float64{guess}, p.unread)))
	}
	if own < with(own+1) {
		r.Skip(device)
	}
	return with(0)
}

// reachedByMost is the highest value that more than half reach, or zero if there are none.
func reachedByMost(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[(len(values)-1)/2]
}
