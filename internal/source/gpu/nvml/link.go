package nvml

import (
	"math"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/pcie"
	"gpu_node_exporter/internal/source/gpu"
)

// linkMaxAge is how long a link's speed is trusted while there is traffic. GPUs change it with their load.
const linkMaxAge = time.Second

// linkMeter knows what a GPU's PCIe link can carry, in bytes per second.
type linkMeter struct {
	lib    *library
	handle nvml.Device
	// ceiling is the link at its best, or the fastest link there is if NVML does not say.
	ceiling float64

	// capacity is the link as last seen; zero if unknown.
	capacity float64
	readAt   time.Time
}

func newLinkMeter(q *query, handle nvml.Device) *linkMeter {
	generation, _ := ask(q, "nvmlDeviceGetMaxPcieLinkGeneration", handle.GetMaxPcieLinkGeneration)
	width, _ := ask(q, "nvmlDeviceGetMaxPcieLinkWidth", handle.GetMaxPcieLinkWidth)
	l := &linkMeter{lib: q.lib, handle: handle, ceiling: pcie.Capacity(generation, width)}
	l.refresh()
	if l.ceiling == 0 {
		l.ceiling = pcie.Capacity(pcie.NewestGeneration, 16)
	}
	l.ceiling = max(l.ceiling, l.capacity) // a VM's emulated port can understate the maximum
	return l
}

func (l *linkMeter) refresh() {
	q := l.lib.newQuery()
	generation, _ := ask(q, "nvmlDeviceGetCurrPcieLinkGeneration", l.handle.GetCurrPcieLinkGeneration)
	width, _ := ask(q, "nvmlDeviceGetCurrPcieLinkWidth", l.handle.GetCurrPcieLinkWidth)
	l.capacity, l.readAt = pcie.Capacity(generation, width), time.Now()
}

// capacityDuring asks NVML only when the answer could matter, so an idle GPU costs no call.
func (l *linkMeter) capacityDuring(w gpu.Window) uint64 {
	rate := float64(w.Bytes) / w.Length.Seconds()
	if rate > l.rateWithoutAsking() {
		l.refresh()
	}
	return uint64(l.capacity)
}

// rateWithoutAsking is the highest rate for which the capacity as last seen will do.
func (l *linkMeter) rateWithoutAsking() float64 {
	switch {
	case time.Since(l.readAt) > linkMaxAge:
		return model.NearCapacity * pcie.Capacity(1, 1) // which fills no link
	case l.capacity > 0 && l.capacity < l.ceiling: // more means that it has sped up
		return l.capacity
	default:
		return math.MaxInt64
	}
}

func (l *linkMeter) bytesWithoutAsking() uint64 {
	return uint64(l.rateWithoutAsking() * model.SampleInterval.Seconds())
}
