package model

import (
	"cmp"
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
	// DefaultSamplerBudget is the share of the time that the sampler may spend inside NVML, over all GPUs together.
	DefaultSamplerBudget = 0.2
	// NearCapacity is the share of a link's line rate from which it counts as
	// full. Packet headers keep a saturated link well under the whole.
	NearCapacity = 0.75
	// TraceSpan is how long windows are kept, and what a peak is taken over.
	TraceSpan = time.Minute
)

// RateBounds are the upper bounds of Flow.Buckets, in bytes per second. They
// separate idle from busy, and full x16 links of generations 3, 4 and 5.
var RateBounds = [...]float64{1e8, 1e9, 4e9, 10e9, 20e9, 32e9, 48e9}

// Traffic is the PCIe traffic of one GPU since the exporter started.
type Traffic struct {
	Source TrafficSource `json:"source"`
	// Capacity is the link's line rate in one direction when it was last in use; nil if unknown.
	Capacity *float64 `json:"capacity,omitempty"`
	Flows    [2]Flow  `json:"flows"`
	// Idle is set while nothing uses the GPU, and it is read only once a second.
	Idle bool `json:"idle,omitempty"`
	// SamplerSeconds is the time that sampling this GPU has spent inside NVML.
	SamplerSeconds float64 `json:"sampler_seconds,omitempty"`
}

// Flow is the traffic in one direction. Time that was not observed is in none of it.
type Flow struct {
	Bytes   float64 `json:"bytes"`
	Seconds float64 `json:"seconds"`
	// NearCapacitySeconds is nil until the link's capacity has been known.
	NearCapacitySeconds *float64 `json:"near_capacity_seconds,omitempty"`
	// Peak is the highest rate of the last minute; nil if none of it was observed.
	Peak *float64 `json:"peak,omitempty"`
	// Windows, RateSum and Buckets make a histogram of rates, less those of an idle GPU. Buckets are cumulative.
	Windows uint64                  `json:"windows"`
	RateSum float64                 `json:"rate_sum"`
	Buckets [len(RateBounds)]uint64 `json:"buckets"`
}

// Trace holds a GPU's recent windows by Direction, oldest first.
type Trace [2][]Point

// Point is one window. It is small because a minute of them is kept.
type Point struct {
	end time.Duration
	// Rate is in bytes per second.
	Rate float32
	// Idle marks a reading of a GPU that nothing used, which stands for about a second.
	Idle bool
}

// epoch lets a Point keep a monotonic time in eight bytes.
var epoch = time.Now()

// NewPoint makes the point of a window that ended then.
func NewPoint(end time.Time, rate float64) Point {
	return Point{end: end.Sub(epoch), Rate: float32(rate)}
}

// End is when the window ended.
func (p Point) End() time.Time { return epoch.Add(p.end) }

// Peak is the highest rate among the points, or nil if there are none.
func Peak(points []Point) *float64 {
	if len(points) == 0 {
		return nil
	}
	return new(float64(slices.MaxFunc(points, func(a, b Point) int { return cmp.Compare(a.Rate, b.Rate) }).Rate))
}
