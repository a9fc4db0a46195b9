package gpu

import (
	"slices"
	"sort"
	"time"
)

// meter accumulates windows. It lives in the parent, so that totals outlast a child.
type meter struct {
	source   TrafficSource
	capacity uint64
	flows    [2]flowMeter
}

type flowMeter struct {
	totals              Flow
	nearCapacitySeconds float64
	recent              []Point
}

func (m *meter) add(samples *Samples, now time.Time) {
	m.source = samples.Source
	for direction := range m.flows {
		f := &m.flows[direction]
		f.recent = slices.Delete(f.recent, 0, len(f.recent)-len(f.after(now.Add(-peakSpan))))
	}
	for _, w := range samples.Windows {
		if w.Direction <= Transmit && w.Length > 0 && w.Slack >= 0 && w.Age >= 0 {
			m.flows[w.Direction].add(w, now)
			if w.Capacity > 0 {
				m.capacity = w.Capacity
			}
		}
	}
}

func (f *flowMeter) add(w Window, now time.Time) {
	t := &f.totals
	t.Bytes += float64(w.Bytes)
	t.Seconds += w.Length.Seconds()

	// Counting the slack keeps a delayed reading from passing for a burst.
	rate := float64(w.Bytes) / (w.Length.Seconds() + w.Slack.Seconds())
	t.Windows++
	t.RateSum += rate
	for i, bound := range RateBounds {
		if rate <= bound {
			t.Buckets[i]++
		}
	}
	if w.Capacity > 0 && rate >= NearCapacity*float64(w.Capacity) {
		f.nearCapacitySeconds += w.Length.Seconds()
	}
	end := now.Sub(epoch) - w.Age
	if n := len(f.recent); n > 0 {
		end = max(end, f.recent[n-1].end+1) // messages take differing times to arrive
	}
	f.recent = append(f.recent, Point{end: end, Rate: float32(rate)})
}

func (f *flowMeter) after(t time.Time) []Point {
	return f.recent[sort.Search(len(f.recent), func(i int) bool { return f.recent[i].end > t.Sub(epoch) }):]
}

func (m *meter) snapshot(now time.Time) *Traffic {
	traffic := &Traffic{Source: m.source}
	if m.capacity > 0 {
		traffic.Capacity = new(float64(m.capacity))
	}
	for direction := range m.flows {
		f, flow := &m.flows[direction], &traffic.Flows[direction]
		*flow = f.totals
		flow.Peak = Peak(f.after(now.Add(-peakSpan)))
		if m.capacity > 0 {
			flow.NearCapacitySeconds = new(f.nearCapacitySeconds)
		}
	}
	return traffic
}

func (m *meter) trace(since, now time.Time) (trace Trace) {
	if oldest := now.Add(-peakSpan); since.Before(oldest) {
		since = oldest
	}
	for direction := range m.flows {
		trace[direction] = slices.Clone(m.flows[direction].after(since))
	}
	return trace
}

// Peak is the highest rate among the points, or nil if there are none.
func Peak(points []Point) *float64 {
	if len(points) == 0 {
		return nil
	}
	var peak float32
	for _, point := range points {
		if point.Rate > peak {
			peak = point.Rate
		}
	}
	return new(float64(peak))
}
