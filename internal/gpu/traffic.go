package gpu

import (
	"slices"
	"time"
)

// Direction is as the GPU sees it: a host-to-device copy is received.
type Direction uint8

// The directions, which index Traffic.Flows.
const (
	Receive Direction = iota
	Transmit
)

func (d Direction) String() string {
	if d == Receive {
		return "rx"
	}
	return "tx"
}

// TrafficSource names the NVML interface that a GPU's traffic comes from.
type TrafficSource string

// The sources, in order of preference.
const (
	ByteCounters   TrafficSource = "byte_counters"
	ThroughputCall TrafficSource = "throughput_call"
)

const (
	// SampleInterval is the length the sampler aims for in a Window.
	SampleInterval = 20 * time.Millisecond
	// NearCapacity is the share of a link's line rate from which it counts as
	// full. Packet headers keep a saturated link well under the whole.
	NearCapacity = 0.75
	peakSpan     = time.Minute
)

// RateBounds are the upper bounds of Flow.Buckets, in bytes per second. They
// separate idle from busy, and full x16 links of generations 3, 4 and 5.
var RateBounds = [...]float64{1e8, 1e9, 4e9, 10e9, 20e9, 32e9, 48e9}

// Traffic is the PCIe traffic of one GPU since the exporter started.
type Traffic struct {
	Source TrafficSource
	Flows  [2]Flow
}

// Flow is the traffic in one direction. Time that was not observed is in none of it.
type Flow struct {
	Bytes, Seconds float64
	// NearCapacitySeconds is nil until the link's capacity has been known.
	NearCapacitySeconds *float64
	// Peak is the highest rate of the last minute; nil if none of it was observed.
	Peak *float64
	// Windows, RateSum and Buckets make a histogram of rates. Buckets are cumulative.
	Windows uint64
	RateSum float64
	Buckets [len(RateBounds)]uint64
}

// meter accumulates windows. It lives in the parent, so that totals outlast a child.
type meter struct {
	source TrafficSource
	flows  [2]flowMeter
}

type flowMeter struct {
	totals Flow
	// highs holds each rate that no later one has matched, so the first is the peak.
	highs []timedRate
}

type timedRate struct {
	at   time.Time
	rate float64
}

func (m *meter) add(samples *Samples, now time.Time) {
	m.source = samples.Source
	for _, w := range samples.Windows {
		if w.Direction <= Transmit && w.Length > 0 && w.Slack >= 0 {
			m.flows[w.Direction].add(w, now)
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
	if w.Capacity > 0 {
		if t.NearCapacitySeconds == nil {
			t.NearCapacitySeconds = new(0.0)
		}
		if rate >= NearCapacity*float64(w.Capacity) {
			// A new value, since snapshots share the old one.
			t.NearCapacitySeconds = new(*t.NearCapacitySeconds + w.Length.Seconds())
		}
	}

	f.expire(now)
	for len(f.highs) > 0 && f.highs[len(f.highs)-1].rate <= rate {
		f.highs = f.highs[:len(f.highs)-1]
	}
	f.highs = append(f.highs, timedRate{now.Add(-w.Age), rate})
}

func (f *flowMeter) expire(now time.Time) {
	fresh := slices.IndexFunc(f.highs, func(h timedRate) bool { return now.Sub(h.at) <= peakSpan })
	if fresh < 0 {
		fresh = len(f.highs)
	}
	f.highs = slices.Delete(f.highs, 0, fresh)
}

func (m *meter) snapshot(now time.Time) *Traffic {
	traffic := &Traffic{Source: m.source}
	for direction := range m.flows {
		f := &m.flows[direction]
		f.expire(now)
		traffic.Flows[direction] = f.totals
		if len(f.highs) > 0 {
			traffic.Flows[direction].Peak = new(f.highs[0].rate)
		}
	}
	return traffic
}
