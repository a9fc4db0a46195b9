package nvml

import (
	"context"
	"sync"
	"time"

	"gpu_node_exporter/internal/model"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/source/gpu"
)

const (
	// kilobyte is the unit of nvmlDeviceGetPcieThroughput.
	kilobyte = 1024
	// failurePause spares a GPU that does not answer from 50 calls a second.
	failurePause = time.Second
)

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
	if len(f) == 2 {
		d.samples.open(d.identity.Address, model.ByteCounters)
		d.scheduler.join(ctx, &counterSampler{device: d, link: link, differ: counterDiffer{ceiling: link.ceiling}})
	} else if d.lib.has("nvmlDeviceGetPcieThroughput") {
		d.calls.Go(func() { d.sampleThroughput(ctx, link, model.Receive, nvml.PCIE_UTIL_RX_BYTES) })
		d.calls.Go(func() { d.sampleThroughput(ctx, link, model.Transmit, nvml.PCIE_UTIL_TX_BYTES) })
	}
	return true
}

// maxSamplerTries keeps one passing error from choosing the poorer source for good.
const maxSamplerTries = 3

// counterSampler follows one GPU's byte counters.
type counterSampler struct {
	*device
	link      *linkMeter
	differ    counterDiffer
	values    [2]nvml.FieldValue
	failures  int
	restUntil time.Time
}

func (c *counterSampler) sample(now time.Time) {
	// A short window, after a late one, would overstate the 20 ms peak.
	if now.Before(c.restUntil) {
		return
	}
	reading, ok := c.readCounters(now)
	if !ok {
		// One failure costs nothing: the next reading covers the gap, if it is short enough.
		if c.failures++; c.failures > 2 {
			c.restUntil = now.Add(failurePause)
		}
		return
	}
	windows := c.differ.next(reading)
	for i := range windows {
		windows[i].Capacity = c.link.capacityDuring(windows[i])
	}
	c.samples.add(reading.after, windows...)
	c.failures, c.restUntil = 0, now.Add(model.SampleInterval*3/4)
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

// sampleThroughput calls back to back. Each call measures 20 ms, however long
// it waited for its turn in the driver, so that is all it counts as observed.
func (d *device) sampleThroughput(ctx context.Context, link *linkMeter, direction model.Direction, counter nvml.PcieUtilCounter) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for pause := time.Duration(0); ctx.Err() == nil && (pause <= 0 || sleep(ctx, timer, pause)); {
		start := time.Now()
		kilobytes, ret := d.handle.GetPcieThroughput(counter)
		if ret == nvml.ERROR_NOT_SUPPORTED {
			return
		}
		if ret != nvml.SUCCESS {
			pause = failurePause
			continue
		}
		pause = model.SampleInterval - time.Since(start)
		d.samples.open(d.identity.Address, model.ThroughputCall)
		// Some drivers gave figures a thousand times too high.
		if rate := float64(kilobytes) * kilobyte; plausible(rate, link.ceiling) {
			w := gpu.Window{Direction: direction, Length: model.SampleInterval, Bytes: uint64(rate * model.SampleInterval.Seconds())}
			w.Capacity = link.capacityDuring(w)
			d.samples.add(time.Now(), w)
		}
	}
}

// sampleBuffer holds windows until they are sent.
type sampleBuffer struct {
	mu      sync.Mutex
	samples gpu.Samples
	ends    []time.Time
}

func (b *sampleBuffer) open(address string, source model.TrafficSource) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.samples.Address, b.samples.Source = address, source
}

func (b *sampleBuffer) add(end time.Time, windows ...gpu.Window) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, w := range windows {
		b.samples.Windows, b.ends = append(b.samples.Windows, w), append(b.ends, end)
	}
}

// flush queues under the lock: windows stay in order, and a parent that has
// stopped reading stops the sampler instead of filling memory.
func (b *sampleBuffer) flush(out *parent) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.samples.Source == "" {
		return
	}
	now := time.Now()
	for i, end := range b.ends {
		b.samples.Windows[i].Age = now.Sub(end)
	}
	out.Queue(gpu.Message{Samples: &b.samples})
	b.samples.Windows, b.ends = b.samples.Windows[:0], b.ends[:0]
}
