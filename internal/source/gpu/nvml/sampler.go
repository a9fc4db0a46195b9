package nvml

import (
	"context"
	"time"

	"gpu_node_exporter/internal/model"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/source/gpu"
)

// failurePause spares a GPU that does not answer from 50 calls a second.
const failurePause = time.Second

// startSampler reports whether the matter is settled: a sampler runs, or the GPU has no source.
func (d *device) startSampler(ctx context.Context) bool {
	q := d.lib.newQuery()
	link := newLinkMeter(q, d.handle)
	f := q.fields(d.handle, nvml.FI_DEV_PCIE_COUNT_RX_BYTES, nvml.FI_DEV_PCIE_COUNT_TX_BYTES)
	if q.failure != "" && len(f) < 2 || q.abandoned() {
		if d.samplerTries++; d.samplerTries < maxSamplerTries || q.abandoned() {
			return false
		}
	}
	idle := idleDetector{disabled: d.config.SampleIdleGPUs, inUse: func() bool { return d.usage.inUse(d.lib, d.handle) }}
	if len(f) == 2 {
		d.samples.open(d.identity.Address, model.ByteCounters)
		d.scheduler.join(ctx, &counterSampler{device: d, link: link, idle: idle, differ: counterDiffer{ceiling: link.ceiling}})
	} else if d.lib.has("nvmlDeviceGetPcieThroughput") {
		d.scheduler.runAlone(ctx, &throughputSampler{device: d, link: link, idle: idle})
	}
	return true
}

// maxSamplerTries keeps one passing error from choosing the poorer source for good.
const maxSamplerTries = 3

// counterSampler follows one GPU's byte counters.
type counterSampler struct {
	*device
	link     *linkMeter
	differ   counterDiffer
	idle     idleDetector
	values   [2]nvml.FieldValue
	failures int
}

func (c *counterSampler) sample(now time.Time, afterBreak bool) outcome {
	pause := c.follow(now, afterBreak)
	spent := time.Since(now)
	c.samples.account(spent, c.idle.idle)
	return outcome{spent: spent, pause: pause}
}

// follow returns the least time until the next reading.
func (c *counterSampler) follow(now time.Time, afterBreak bool) time.Duration {
	reading, ok := c.readCounters(now)
	if !ok {
		c.idle.wake(now)
		// One failure costs nothing: the next reading covers the gap, if it is short enough.
		if c.failures++; c.failures > 2 {
			return failurePause
		}
		return 0
	}
	c.failures = 0

	var windows []gpu.Window
	switch {
	case c.idle.idle:
		windows = c.differ.nextIdle(reading)
	case afterBreak:
		c.differ.restart(reading)
	default:
		windows = c.differ.next(reading)
	}
	windows = c.idle.observe(now, windows)
	for i := range windows {
		windows[i].Capacity = c.link.capacityDuring(windows[i])
	}
	c.samples.add(reading.after, windows...)
	if c.idle.idle {
		return idleInterval
	}
	// A short window, after a late one, would overstate the 20 ms peak.
	return model.SampleInterval * 3 / 4
}

// readCounters is a call of its own because a batch is as slow as its slowest field.
func (c *counterSampler) readCounters(now time.Time) (counterReading, bool) {
	c.values = [2]nvml.FieldValue{
		model.Receive:  {FieldId: nvml.FI_DEV_PCIE_COUNT_RX_BYTES},
		model.Transmit: {FieldId: nvml.FI_DEV_PCIE_COUNT_TX_BYTES},
	}
	reading := counterReading{before: now}
	ok := c.handle.GetFieldValues(c.values[:]) == nvml.SUCCESS
	reading.after = time.Now()
	for direction, value := range c.values {
		count, valid := decodeUnsigned(nvml.ValueType(value.ValueType), value.Value)
		reading.bytes[direction] = count
		ok = ok && valid && nvml.Return(value.NvmlReturn) == nvml.SUCCESS
	}
	return reading, ok
}
