package gpu

import (
	"slices"
	"sort"
	"time"

	"gpu_node_exporter/internal/model"
)

// meter accumulates windows. It lives in the parent, so that totals survive a child.
type meter struct {
	source   model.TrafficSource
	capacity uint64
	flows    [2]flowMeter
	idle     bool
	spent    time.Duration
}

type flowMeter struct {
	totals              model.Flow
	nearCapacitySeconds float64
	recent              []model.Point
}

// add returns the end of the last window, or zero.
func (m *meter) add(samples *Samples, now time.Time) (last time.Time) {
	m.source, m.idle = samples.Source, samples.Idle
	m.spent += max(samples.Spent, 0)
	for direction := range m.flows {
		// A GPU that has died keeps its last minute, for the history.
		if f := &m.flows[direction]; len(samples.Windows) > 0 {
			f.recent = slices.Delete(f.recent, 0, len(f.recent)-len(f.after(now.Add(-model.TraceSpan))))
		}
	}
	for w := range samples.Windows.All {
		if w.Direction <= model.Transmit && w.Length > 0 && w.Slack >= 0 && w.Age >= 0 {
			m.flows[w.Direction].add(w, now)
			last = now.Add(-w.Age)
			if w.Capacity > 0 {
				m.capacity = w.Capacity
			}
		}
	}
	return last
}

func (f *flowMeter) add(w Window, now time.Time) {
	t := &f.totals
	t.Bytes += float64(w.Bytes)
	t.Seconds += w.Length.Seconds()

	// Counting the slack keeps a delayed reading from passing for a burst.
	rate := float64(w.Bytes) / (w.Length.Seconds() + w.Slack.Seconds())
	if !w.Idle {
		f.addToHistogram(rate)
	}
	if w.Capacity > 0 && rate >= model.NearCapacity*float64(w.Capacity) {
		f.nearCapacitySeconds += w.Length.Seconds()
	}
	end := now.Add(-w.Age)
	if n := len(f.recent); n > 0 && !end.After(f.recent[n-1].End()) {
		end = f.recent[n-1].End().Add(1) // messages take differing times to arrive
	}
	point := model.NewPoint(end, rate)
	point.Idle = w.Idle
	f.recent = append(f.recent, point)
}

func (f *flowMeter) addToHistogram(rate float64) {
	t := &f.totals
	t.Windows++
	t.RateSum += rate
	for i, bound := range model.RateBounds {
		if rate <= bound {
			t.Buckets[i]++
		}
	}
}

func (f *flowMeter) after(t time.Time) []model.Point {
	return f.recent[sort.Search(len(f.recent), func(i int) bool { return f.recent[i].End().After(t) }):]
}

func (m *meter) snapshot(now time.Time) *model.Traffic {
	traffic := &model.Traffic{Source: m.source, Idle: m.idle, SamplerSeconds: m.spent.Seconds()}
	if m.capacity > 0 {
		traffic.Capacity = new(float64(m.capacity))
	}
	for direction := range m.flows {
		f, flow := &m.flows[direction], &traffic.Flows[direction]
		*flow = f.totals
		flow.Peak = model.Peak(f.after(now.Add(-model.TraceSpan)))
		if m.capacity > 0 {
			flow.NearCapacitySeconds = new(f.nearCapacitySeconds)
		}
	}
	return traffic
}

func (m *meter) trace(since, now time.Time) (trace model.Trace) {
	if oldest := now.Add(-model.TraceSpan); since.Before(oldest) {
		since = oldest
	}
	for direction := range m.flows {
		trace[direction] = slices.Clone(m.flows[direction].after(since))
	}
	return trace
}
