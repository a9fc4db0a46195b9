package nvml

import (
	"context"
	"sync"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/source/gpu"
	"gpu_node_exporter/internal/source/gpu/nvml/poller"
)

// failurePause keeps a GPU that does not answer from getting 50 calls a second.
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
		counters, ok := poller.Open(d.index)
		if !ok {
			return false
		}
		sampler := &counterSampler{device: d, counters: counters, link: link, idle: idle, differ: counterDiffer{ceiling: link.ceiling}}
		d.samples.open(d.identity.Address, model.ByteCounters)
		d.counterSampler.Store(sampler)
		d.scheduler.join(ctx, sampler)
	} else if d.lib.has("nvmlDeviceGetPcieThroughput") {
		d.scheduler.runAlone(ctx, &throughputSampler{device: d, link: link, idle: idle})
	}
	return true
}

// flushSamples queues all that the sampler has seen so far.
func (d *device) flushSamples() {
	if c := d.counterSampler.Load(); c != nil {
		c.catchUp()
	}
	d.samples.flush(d.out)
}

// maxSamplerTries keeps one transient error from choosing the poorer source permanently.
const maxSamplerTries = 3

// counterSampler follows one GPU's byte counters.
type counterSampler struct {
	*device
	counters poller.GPU

	// mu is held across calls, so a scrape only tries it.
	mu       sync.Mutex
	link     *linkMeter
	differ   counterDiffer
	idle     idleDetector
	failures int
	// buffer is nil unless the poller has the GPU, or readings of it.
	buffer *poller.Buffer
	// uncharged is the time inside NVML since the last outcome.
	uncharged time.Duration
}

func (c *counterSampler) sample(now time.Time, afterBreak bool) (result outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	returned := c.releaseBuffer()
	if age := now.Sub(c.differ.last.Before); !returned {
		result.pause = min(age/4, failurePause)
	} else if age >= minSpacing {
		reading := c.counters.Read()
		result.spent, result.pause = reading.Took(), c.follow(reading, afterBreak)
	}
	result.besides, c.uncharged = c.uncharged-result.spent, 0
	return result
}

func (c *counterSampler) spend(spent time.Duration) {
	c.uncharged += spent
	c.samples.account(spent, c.idle.idle)
}

// follow takes a reading that has just been made, and returns the least time until the next.
func (c *counterSampler) follow(reading poller.Reading, afterBreak bool) time.Duration {
	start := time.Now()
	defer func() { c.spend(reading.Took() + time.Since(start)) }()
	if !reading.OK {
		c.idle.wake(reading.Before)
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
	windows = c.idle.observe(reading.Before, windows)
	for i := range windows {
		windows[i].Capacity = c.link.capacityDuring(windows[i])
	}
	c.samples.add(reading.After, windows...)
	if c.idle.idle {
		return untilMultiple(reading.Before, idleInterval) // so that the process wakes once for all idle GPUs
	}
	return minSpacing
}

func (c *counterSampler) pollRequest() (poller.Request, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	steady := c.buffer == nil && c.failures == 0 && !c.idle.idle && c.differ.last.OK
	return poller.Request{GPU: c.counters, Last: c.differ.last, MaxBytes: c.link.bytesWithoutAsking()}, steady
}

func (c *counterSampler) useBuffer(buffer *poller.Buffer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.buffer = buffer
}

// releaseBuffer takes what is left in a closed buffer. It returns false while a call there has not returned.
func (c *counterSampler) releaseBuffer() bool {
	if c.buffer == nil {
		return true
	}
	calling := c.buffer.Calling()
	if c.drainBuffer(); calling {
		return false
	}
	if reading, ok := c.buffer.Unusual(); ok {
		c.follow(reading, false)
	}
	c.buffer = nil
	return true
}

// drainBuffer makes no call: what NVML says now would not hold for these readings, which are up to a second old.
func (c *counterSampler) drainBuffer() {
	for reading, ok := c.buffer.Next(); ok; reading, ok = c.buffer.Next() {
		windows := c.differ.next(reading)
		c.idle.count(windows)
		for i := range windows {
			windows[i].Capacity = uint64(c.link.capacity)
		}
		c.samples.add(reading.After, windows...)
		c.spend(reading.Took())
	}
}

// catchUp puts the poller's readings so far into the sample buffer, unless a sample under way is doing so.
func (c *counterSampler) catchUp() {
	if !c.mu.TryLock() {
		return
	}
	defer c.mu.Unlock()
	if c.buffer != nil {
		c.drainBuffer()
	}
}
