package status

import (
	"encoding/json"
	"math"
	"time"

	"gpu_node_exporter/internal/model"
)

const (
	wholeSpan = time.Minute
	// newSpan is enough for a viewer who asks each second to miss nothing. page.js knows it too.
	newSpan = 4 * time.Second
)

// traffic gives times in milliseconds since the exporter started, so that no clock need be right.
type traffic struct {
	Version int `json:"version"`
	// Started tells one run of the exporter from another.
	Started int64 `json:"started"`
	Now     int64 `json:"now"`
	// GPUs is by PCI address, and then by model.Direction.
	GPUs map[string][2]windows `json:"gpus"`
}

type windows struct {
	// Steps holds the time from each window's end to the next, and first the end of the first.
	Steps []int64 `json:"steps"`
	// Rates is in megabytes per second.
	Rates []int32 `json:"rates"`
	// Idle holds the indices of the windows in which nothing used the GPU.
	Idle []int `json:"idle,omitempty"`
}

func (p *page) encodeTraffic(span time.Duration) string {
	traces := p.monitor.Traces(time.Now().Add(-span))
	t := traffic{Version: 1, Started: p.started.UnixMilli(), Now: time.Since(p.started).Milliseconds(), GPUs: map[string][2]windows{}}
	for address, trace := range traces {
		t.GPUs[address] = [2]windows{p.pack(trace[model.Receive]), p.pack(trace[model.Transmit])}
	}
	encoded, _ := json.Marshal(t) // whole numbers and strings cannot fail
	return string(encoded)
}

func (p *page) pack(points []model.Point) windows {
	w := windows{Steps: make([]int64, len(points)), Rates: make([]int32, len(points))}
	var last int64
	for i, point := range points {
		end := point.End().Sub(p.started).Milliseconds()
		w.Steps[i], w.Rates[i], last = end-last, int32(math.Round(float64(point.Rate)/1e6)), end
		if point.Idle {
			w.Idle = append(w.Idle, i)
		}
	}
	return w
}
