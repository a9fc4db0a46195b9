package nvml

import (
	"time"

	"gpu_node_exporter/internal/source/gpu"
)

const (
	// idleInterval is a whole number of rounds, and leaves room for a first window within a second of a GPU being used.
	idleInterval = 960 * time.Millisecond
	// idleAfter is how long a GPU must have been unused.
	idleAfter = 3 * time.Second
	// longestIdleWindow is too short for a job to come and go, and leave no trace in the counters.
	longestIdleWindow = 2 * time.Second
	// quietRate, in bytes per second, is ten times what the driver itself sends to an idle GPU.
	quietRate = 10e6
)

// idleDetector decides whether anything uses a GPU. It reads no clock.
type idleDetector struct {
	disabled bool
	// inUse costs a call, so it is asked only once in idleInterval, and only if the link was quiet.
	inUse func() bool

	idle              bool
	checkedAt, usedAt time.Time
	// bytes and observed are by direction, since checkedAt.
	bytes, observed [2]float64
}

// observe takes the windows of one reading, and returns those that count as observed.
//
// An idle GPU's window is longer than a wrap of its counters. It counts only if the GPU is unused at both its ends
// and both counters have all but stood still. The window in which the GPU came into use may hide wraps, and is dropped.
func (d *idleDetector) observe(now time.Time, windows []gpu.Window) []gpu.Window {
	if d.disabled {
		return windows
	}
	if d.checkedAt.IsZero() {
		d.checkedAt, d.usedAt = now, now
	}
	d.count(windows)
	wasIdle := d.idle
	if wasIdle || now.Sub(d.checkedAt) >= idleInterval {
		d.check(now)
	}
	if !wasIdle {
		return windows
	}
	for i := range windows {
		if !d.idle || windows[i].Length > longestIdleWindow {
			return nil
		}
		windows[i].Idle = true
	}
	return windows
}

// count is observe for a GPU in use, without the check.
func (d *idleDetector) count(windows []gpu.Window) {
	for _, w := range windows {
		d.bytes[w.Direction] += float64(w.Bytes)
		d.observed[w.Direction] += w.Length.Seconds()
	}
}

func (d *idleDetector) check(now time.Time) {
	quiet := d.bytes[0] <= quietRate*d.observed[0] && d.bytes[1] <= quietRate*d.observed[1]
	if !quiet || d.inUse() {
		d.usedAt = now
	}
	d.idle = now.Sub(d.usedAt) >= idleAfter
	d.checkedAt, d.bytes, d.observed = now, [2]float64{}, [2]float64{}
}

// wake is for a reading that failed: a GPU that cannot be read is not known to be idle.
func (d *idleDetector) wake(now time.Time) {
	d.idle, d.usedAt = false, now
}
