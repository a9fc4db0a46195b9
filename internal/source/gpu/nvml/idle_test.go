package nvml

import (
	"testing"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/source/gpu"
)

func windowsAt(rate float64, length time.Duration) []gpu.Window {
	return []gpu.Window{{Direction: model.Receive, Length: length}, {Direction: model.Transmit, Length: length, Bytes: uint64(rate * length.Seconds())}}
}

func TestWhichGPUsBecomeIdle(t *testing.T) {
	for name, c := range map[string]struct {
		disabled, held bool
		rate           float64
		idle           bool
		mostCalls      int
	}{
		"unused":                        {rate: 850e3, idle: true, mostCalls: 4},
		"a stalled job holds memory":    {held: true, mostCalls: 10},
		"traffic with no memory in use": {rate: 50e6},
		"idling is switched off":        {disabled: true},
	} {
		t.Run(name, func(t *testing.T) {
			calls, start, elapsed := 0, time.Now(), time.Duration(0)
			d := idleDetector{disabled: c.disabled, inUse: func() bool { calls++; return c.held }}
			for ; !d.idle && elapsed < 10*time.Second; elapsed += model.SampleInterval {
				if windows := d.observe(start.Add(elapsed), windowsAt(c.rate, model.SampleInterval)); len(windows) != 2 || windows[0].Idle {
					t.Fatalf("after %s: %+v", elapsed, windows)
				}
			}
			if d.idle != c.idle || elapsed < idleAfter || calls > c.mostCalls {
				t.Errorf("idle is %t after %s and %d calls", d.idle, elapsed, calls)
			}
		})
	}
}

func TestWhichWindowsOfAnIdleGPUAreObserved(t *testing.T) {
	for name, c := range map[string]struct {
		held           bool
		rate           float64
		length         time.Duration
		idle, observed bool
	}{
		"still unused":                    {rate: 850e3, length: time.Second, idle: true, observed: true},
		"a job, and wraps that hide":      {held: true, length: time.Second},
		"traffic, or a counter was reset": {rate: 1.29e9, length: time.Second},
		"long enough for a whole job":     {length: 5 * time.Second, idle: true},
	} {
		t.Run(name, func(t *testing.T) {
			now := time.Now()
			d := idleDetector{idle: true, checkedAt: now, usedAt: now.Add(-time.Hour), inUse: func() bool { return c.held }}
			windows := d.observe(now.Add(c.length), windowsAt(c.rate, c.length))
			if d.idle != c.idle || (len(windows) == 2) != c.observed || c.observed && !windows[1].Idle {
				t.Errorf("idle is %t, with %+v", d.idle, windows)
			}
		})
	}
}
