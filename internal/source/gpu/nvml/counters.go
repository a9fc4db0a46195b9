package nvml

import (
	"math"
	"time"

	"gpu_node_exporter/internal/model"

	"gpu_node_exporter/internal/source/gpu"
)

// counterReading is both byte counters, read at some moment between before and after.
type counterReading struct {
	before, after time.Time
	bytes         [2]uint64
}

func (r counterReading) took() time.Duration { return r.after.Sub(r.before) }
func (r counterReading) moment() time.Time   { return r.before.Add(r.took() / 2) }

// counterDiffer turns readings of wrapping counters into windows.
type counterDiffer struct {
	// ceiling is the most the link can carry, in bytes per second.
	ceiling float64
	last    counterReading
	// fastest is the shortest call yet. Time beyond it was spent waiting, on one side of the reading or the other.
	fastest time.Duration
	// wide is set once a counter has shown more than 32 bits. The field's type does not tell.
	wide    bool
	windows [2]gpu.Window
}

// next leaves out a window in which a counter may have wrapped unseen, or was reset.
// The result is valid until the next call.
func (c *counterDiffer) next(now counterReading) []gpu.Window {
	last := c.last
	c.last = now
	c.wide = c.wide || max(now.bytes[0], now.bytes[1]) > math.MaxUint32
	if last.after.IsZero() {
		c.fastest = now.took()
		return nil
	}
	c.fastest = min(c.fastest, now.took())

	longest := now.after.Sub(last.before).Seconds()
	if !c.wide && longest*c.ceiling > math.MaxUint32 {
		return nil
	}
	windows := c.windows[:0]
	for direction := range now.bytes {
		bytes := now.bytes[direction] - last.bytes[direction]
		if !c.wide {
			bytes &= math.MaxUint32
		}
		if plausible(float64(bytes)/longest, c.ceiling) {
			windows = append(windows, gpu.Window{
				Direction: model.Direction(direction),
				Length:    now.moment().Sub(last.moment()),
				Slack:     (now.took()+last.took())/2 - c.fastest,
				Bytes:     bytes,
			})
		}
	}
	return windows
}

// plausible allows for the timing error in an honest rate.
func plausible(rate, ceiling float64) bool {
	return rate <= 1.5*ceiling
}
