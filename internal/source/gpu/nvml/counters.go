package nvml

import (
	"math"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/source/gpu"
	"gpu_node_exporter/internal/source/gpu/nvml/poller"
)

// counterDiffer turns readings of wrapping counters into windows.
type counterDiffer struct {
	// ceiling is the most the link can carry, in bytes per second.
	ceiling float64
	last    poller.Reading
	// fastest is the shortest call yet. Time beyond it was spent waiting, on one side of the reading or the other.
	fastest time.Duration
	// wide is set once a counter has shown more than 32 bits. The field's type does not tell.
	wide bool
	// rates are those of the latest windows, in bytes per second.
	rates   [2]float64
	windows [2]gpu.Window
}

// restart begins a stretch, and leaves the time before it unobserved.
func (c *counterDiffer) restart(now poller.Reading) {
	if c.last.After.IsZero() || now.Took() < c.fastest {
		c.fastest = now.Took()
	}
	c.wide = c.wide || max(now.Bytes[0], now.Bytes[1]) > math.MaxUint32
	c.last = now
}

// next leaves out a window in which a counter may have wrapped unseen, or was reset.
// A wrap takes 68 ms at Gen5 x16, and 35 ms at Gen6 x16. The result is valid until the next call.
func (c *counterDiffer) next(now poller.Reading) []gpu.Window {
	last := c.last
	c.restart(now)
	longest := now.After.Sub(last.Before).Seconds()
	if last.After.IsZero() || !c.wide && longest*c.ceiling > math.MaxUint32 {
		return nil
	}
	windows := c.windows[:0]
	for direction := range now.Bytes {
		w := c.between(last, now, model.Direction(direction))
		rate := float64(w.Bytes) / longest
		if plausible(rate, c.ceiling) && !c.looksReset(w, now.Bytes[direction]) {
			c.rates[direction] = rate
			windows = append(windows, w)
		}
	}
	return windows
}

// nextIdle assumes that no counter has wrapped unseen, which the idleDetector must confirm.
func (c *counterDiffer) nextIdle(now poller.Reading) []gpu.Window {
	last := c.last
	c.restart(now)
	c.windows = [2]gpu.Window{c.between(last, now, model.Receive), c.between(last, now, model.Transmit)}
	return c.windows[:]
}

func (c *counterDiffer) between(last, now poller.Reading, direction model.Direction) gpu.Window {
	w := gpu.Window{
		Direction: direction,
		Length:    now.Moment().Sub(last.Moment()),
		Slack:     (now.Took()+last.Took())/2 - c.fastest,
		Bytes:     now.Bytes[direction] - last.Bytes[direction],
	}
	if !c.wide {
		w.Bytes &= math.MaxUint32
	}
	// The bytes cannot have taken less time than the link needs for them.
	needed := time.Duration(math.Ceil(float64(w.Bytes) / c.ceiling * float64(time.Second)))
	w.Slack = max(w.Slack, needed-w.Length)
	return w
}

// looksReset tells a counter that went back to zero from one that wrapped. It holds about what the earlier rate
// would have brought since, while a wrap would mean a leap in the rate. A real leap rarely ends so near zero.
// Near is at most a hundredth of the counter's range: a GPU is not reset under heavy traffic, and a burst rises in steps.
func (c *counterDiffer) looksReset(w gpu.Window, count uint64) bool {
	expected := (2*c.rates[w.Direction] + quietRate) * w.Length.Seconds()
	return float64(count) <= min(expected, math.MaxUint32/100) && float64(w.Bytes) > expected
}

// plausible allows for the timing error in an honest rate.
func plausible(rate, ceiling float64) bool {
	return rate <= 1.5*ceiling
}
