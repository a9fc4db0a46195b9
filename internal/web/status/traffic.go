package status

import (
	"encoding/json"
	"math"
	"time"

	"gpu_node_exporter/internal/model"
)

const (
	wholeSpan = model.TraceSpan
	// newSpan is enough for a viewer who asks each second to miss nothing. live.js knows it too.
	newSpan = 4 * time.Second
)

// traffic gives times in milliseconds since the exporter started, so that no clock need be right.
type traffic struct {
	Version int `json:"version"`
	// Started tells one run of the exporter from another.
	Started int64 `json:"started"`
	Now     int64 `json:"now"`
	// Clock is Now as Unix time, for the axis.
	Clock int64 `json:"clock"`
	// GPUs is by PCI address, and then by model.Direction.
	GPUs      map[string][2]windows `json:"gpus"`
	LineRates map[string][]lineRate `json:"line_rates"`
}

type windows struct {
	// Steps holds the time from each window's end to the next, and first the end of the first.
	Steps []int64 `json:"steps"`
	// Rates is in megabytes per second.
	Rates []int32 `json:"rates"`
	// Idle holds the indices of the windows in which nothing used the GPU.
	Idle []int `json:"idle,omitempty"`

	lastEnd int64
}

func newWindows(count int) windows {
	return windows{Steps: make([]int64, 0, count), Rates: make([]int32, 0, count)}
}

func (w *windows) add(end int64, bytesPerSecond float32) {
	w.Steps, w.Rates, w.lastEnd = append(w.Steps, end-w.lastEnd), append(w.Rates, megabytes(float64(bytesPerSecond))), end
}

func megabytes(bytes float64) int32 { return int32(math.Round(bytes / 1e6)) }

type lineRate struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
	Rate int32 `json:"rate"`
}

func (p *page) encodeTraffic(span time.Duration) string {
	traces, now := p.monitor.Traces(time.Now().Add(-span)), time.Now()
	t := traffic{Version: 1, Started: p.started.UnixMilli(), Now: p.millis(now), Clock: now.UnixMilli(), GPUs: map[string][2]windows{}, LineRates: p.lineRates(now)}
	for address, trace := range traces {
		t.GPUs[address] = [2]windows{p.pack(trace[model.Receive]), p.pack(trace[model.Transmit])}
	}
	encoded, _ := json.Marshal(t) // whole numbers and strings cannot fail
	return string(encoded)
}

func (p *page) millis(t time.Time) int64 { return t.Sub(p.started).Milliseconds() }

func (p *page) pack(points []model.Point) windows {
	w := newWindows(len(points))
	for i, point := range points {
		w.add(p.millis(point.End()), point.Rate)
		if point.Idle {
			w.Idle = append(w.Idle, i)
		}
	}
	return w
}

// lineRates lets those of the latest reading last until now.
func (p *page) lineRates(now time.Time) map[string][]lineRate {
	packed, latest := map[string][]lineRate{}, p.monitor.Latest()
	for address, rates := range model.OrZero(latest).LineRates {
		for _, r := range rates {
			if !r.To.Before(latest.Time) {
				r.To = now
			}
			packed[address] = append(packed[address], lineRate{p.millis(r.From), p.millis(r.To), megabytes(r.BytesPerSecond)})
		}
	}
	return packed
}

// packSaved gives times as Unix milliseconds.
func packSaved(traces map[string]model.SavedTrace) (flows [2]windows) {
	for direction := range flows {
		trace := traces[model.Direction(direction).String()]
		count := min(len(trace.UnixMillis), len(trace.BytesPerSecond))
		flows[direction] = newWindows(count)
		for i := range count {
			flows[direction].add(trace.UnixMillis[i], trace.BytesPerSecond[i])
		}
	}
	return flows
}
