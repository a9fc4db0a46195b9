package history

import (
	"slices"
	"time"

	"gpu_node_exporter/internal/model"
)

const (
	// observationStep is how often the end of an observation moves on. Each move rewrites the history's file.
	observationStep = 10 * time.Minute
	// longestGap allows for one more reading after that.
	longestGap      = observationStep + time.Minute
	maxObservations = 1000
)

// Observe records that the node was checked now, unless neither NVML nor the kernel log could have shown a GPU's fault.
func (r *Recorder) Observe(gpus int) {
	n, observed := r.node, r.history.Observed
	if n.GPU == nil || n.Events == nil || n.PCI.Unlistable() || n.GPU.State != model.NVMLAttached && n.Events.LogFailure != nil {
		return
	}
	now := n.Time.UTC().Truncate(time.Second)
	switch last := len(observed) - 1; {
	case last < 0 || !goesOn(observed[last], now) || observed[last].GPUs != gpus:
		observed = append(slices.Clone(observed[max(0, last+2-maxObservations):]), model.Observation{Start: now, End: now, GPUs: gpus})
		if before := len(observed) - 2; before >= 0 && goesOn(observed[before], now) {
			observed[before].End = now
		}
	case now.Sub(observed[last].End) >= observationStep || r.history.LastID != r.lastID: // the node may not outlive an incident
		observed = slices.Clone(observed)
		observed[last].End = now
	}
	r.history.Observed = observed
}

// goesOn is false after the exporter was down for long, and after a step of the clock.
func goesOn(o model.Observation, now time.Time) bool {
	return now.Sub(o.End) > -time.Minute && now.Sub(o.End) <= longestGap
}
