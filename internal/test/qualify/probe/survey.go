package probe

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/model"
)

// counterInterval is far shorter than a wrap of 32 bits on any link.
const counterInterval = 2 * time.Millisecond

func survey(ctx context.Context, job Job, send func(...Result)) error {
	l, err := openLibrary(job)
	if err != nil {
		return err
	}
	defer l.close()
	c, err := openCopier(job)
	if err != nil {
		return err
	}
	copying, stop := context.WithCancel(ctx)
	read := make(chan struct{})
	go func() {
		defer close(read)
		defer stop()
		send(Result{Counters: l.followCounters(copying, job.Duration)})
		send(Result{Throughput: l.followThroughput(copying, job.Duration)})
	}()
	transfer, err := c.copyUntilDone(copying)
	stop()
	<-read
	send(Result{Transfers: []Transfer{transfer}})
	return errors.Join(err, c.gpu.Close())
}

// readCounters returns nil if the GPU does not give them.
func (l *library) readCounters(start time.Time) *Counters {
	values := []nvml.FieldValue{
		model.Receive:  {FieldId: nvml.FI_DEV_PCIE_COUNT_RX_BYTES},
		model.Transmit: {FieldId: nvml.FI_DEV_PCIE_COUNT_TX_BYTES},
	}
	if !l.has("nvmlDeviceGetFieldValues") || l.readFields(values) != nvml.SUCCESS {
		return nil
	}
	counters := &Counters{Seconds: time.Since(start).Seconds()}
	for direction, value := range values {
		counters.Bytes[direction] = binary.NativeEndian.Uint64(value.Value[:])
		if nvml.ValueType(value.ValueType) == nvml.VALUE_TYPE_UNSIGNED_INT {
			counters.Bytes[direction] = uint64(binary.NativeEndian.Uint32(value.Value[:]))
		}
	}
	return counters
}

func (l *library) followCounters(ctx context.Context, duration time.Duration) (readings []Counters) {
	for start := time.Now(); ctx.Err() == nil && time.Since(start) < duration; time.Sleep(counterInterval) {
		if counters := l.readCounters(start); counters != nil {
			readings = append(readings, *counters)
		}
	}
	return readings
}

func (l *library) followThroughput(ctx context.Context, duration time.Duration) (calls []Throughput) {
	if !l.has("nvmlDeviceGetPcieThroughput") {
		return nil
	}
	counters := []nvml.PcieUtilCounter{model.Receive: nvml.PCIE_UTIL_RX_BYTES, model.Transmit: nvml.PCIE_UTIL_TX_BYTES}
	for start := time.Now(); ctx.Err() == nil && time.Since(start) < duration; time.Sleep(counterInterval) {
		for direction, counter := range counters {
			before := l.readCounters(start)
			if kilobytes, ret := l.device.GetPcieThroughput(counter); ret == nvml.SUCCESS {
				calls = append(calls, Throughput{model.Direction(direction), float64(kilobytes), before, l.readCounters(start)})
			}
		}
	}
	return calls
}
