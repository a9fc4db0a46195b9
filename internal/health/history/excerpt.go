package history

import (
	"slices"
	"time"

	"gpu_node_exporter/internal/model"
)

// ExcerptVersion is that of the JSON. A later release may add fields.
const ExcerptVersion = 1

// Excerpt is a node's history since some time, as it gives it to a client.
type Excerpt struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	// GPUs is how many the node should have.
	GPUs     int    `json:"gpus"`
	GPUModel string `json:"gpu_model,omitempty"`
	// Incidents were open at some time since then. They lack the kernel's lines.
	Incidents []model.Incident    `json:"incidents"`
	Observed  []model.Observation `json:"observed"`
	Repairs   []model.Attempt     `json:"repairs,omitempty"`
	// EarlierFailures holds the parts that had a hardware incident before then.
	EarlierFailures []model.Part `json:"earlier_failures,omitempty"`
	// Pruned is set if incidents of that time may have gone to make room for later ones.
	Pruned bool `json:"pruned,omitempty"`
	// Error says why the history is not whole.
	Error string `json:"error,omitempty"`
}

// ExcerptOf takes the latest evaluation.
func ExcerptOf(e *model.Evaluation, since time.Time) Excerpt {
	h := e.Health.History
	x := Excerpt{
		Version: ExcerptVersion, Time: e.Time.UTC(), GPUs: e.Health.ExpectedGPUs, GPUModel: model.GPUModelOf(e.Health.Parts),
		Incidents: []model.Incident{}, Observed: []model.Observation{}, Repairs: e.Health.Work.Since(since),
	}
	if h.Failure != nil {
		x.Error = "its history could not be read: " + h.Failure.Text
	}
	kept, reachesBack := map[model.Subject]uint64{}, map[model.Subject]bool{}
	for _, i := range h.Incidents {
		kept[i.Subject()]++
		reachesBack[i.Subject()] = reachesBack[i.Subject()] || i.Start.Before(since)
		i.KernelLines, i.Part = nil, model.Part{Address: i.Part.Address, Kind: i.Part.Kind, Model: i.Part.Model, Serial: i.Part.Serial, UUID: i.Part.UUID, Slot: i.Part.Slot}
		if i.Open() || !i.End.Before(since) {
			x.Incidents = append(x.Incidents, i)
		} else if isOwnHardwareFault(i) && !i.Planned && !slices.ContainsFunc(x.EarlierFailures, i.Part.Is) {
			x.EarlierFailures = append(x.EarlierFailures, i.Part)
		}
	}
	x.Pruned = slices.ContainsFunc(h.Totals, func(t model.IncidentTotal) bool { return t.Count > kept[t.Subject()] && !reachesBack[t.Subject()] })
	for at, o := range h.Observed {
		if at == len(h.Observed)-1 && goesOn(o, x.Time) {
			o.End = x.Time
		}
		if !o.End.Before(since) {
			x.Observed = append(x.Observed, o)
		}
	}
	return x
}
