package nvml

import (
	"sync"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/source/gpu"
)

// kilobyte is the unit of nvmlDeviceGetPcieThroughput.
const kilobyte = 1024

var throughputCounters = [2]nvml.PcieUtilCounter{model.Receive: nvml.PCIE_UTIL_RX_BYTES, model.Transmit: nvml.PCIE_UTIL_TX_BYTES}

// throughputSampler follows a GPU that has no byte counters. Each call measures 20 ms, however long
// it waited for its turn in the driver, so that is all it counts as observed.
type throughputSampler struct {
	*device
	link *linkMeter
	idle idleDetector
	// idleDirection is the one that was last read of an idle GPU, which gets one call at a time.
	idleDirection model.Direction
}

type throughputCall struct {
	direction model.Direction
	kilobytes uint32
	ret       nvml.Return
	// spent leaves out the call's sleep, during which it needs no lock.
	spent time.Duration
}

func (t *throughputSampler) sample(now time.Time, _ bool) outcome {
	calls := t.callDirections()
	end := time.Now()

	result := outcome{pause: failurePause, unsupported: true}
	var windows []gpu.Window
	for _, call := range calls {
		result.spent += call.spent
		result.unsupported = result.unsupported && call.ret == nvml.ERROR_NOT_SUPPORTED
		if call.ret != nvml.SUCCESS {
			continue
		}
		result.pause = model.SampleInterval
		t.samples.open(t.identity.Address, model.ThroughputCall)
		// Some drivers gave figures a thousand times too high.
		if rate := float64(call.kilobytes) * kilobyte; plausible(rate, t.link.ceiling) {
			windows = append(windows, gpu.Window{Direction: call.direction, Length: model.SampleInterval, Bytes: uint64(rate * model.SampleInterval.Seconds())})
		}
	}
	if len(windows) == 0 {
		t.idle.wake(now)
	}
	// One direction says nothing about the other.
	result.unsupported = result.unsupported && len(calls) == len(throughputCounters)

	windows = t.idle.observe(now, windows)
	for i := range windows {
		windows[i].Capacity = t.link.capacityDuring(windows[i])
	}
	result.spent += time.Since(end)
	t.samples.add(end, windows...)
	t.samples.account(result.spent, t.idle.idle)
	if t.idle.idle {
		result.pause = idleInterval
	}
	return result
}

func (t *throughputSampler) callDirections() []throughputCall {
	if t.idle.idle {
		t.idleDirection = model.Receive + model.Transmit - t.idleDirection
		return []throughputCall{t.call(t.idleDirection)}
	}
	calls := make([]throughputCall, len(throughputCounters))
	var transmit sync.WaitGroup
	transmit.Go(func() { calls[model.Transmit] = t.call(model.Transmit) })
	calls[model.Receive] = t.call(model.Receive)
	transmit.Wait()
	return calls
}

func (t *throughputSampler) call(direction model.Direction) throughputCall {
	start := time.Now()
	kilobytes, ret := t.handle.GetPcieThroughput(throughputCounters[direction])
	spent := time.Since(start)
	if ret == nvml.SUCCESS {
		spent = max(spent-model.SampleInterval, 0)
	}
	return throughputCall{direction, kilobytes, ret, spent}
}
