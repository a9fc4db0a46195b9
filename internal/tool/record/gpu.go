package record

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/tool/recording"
)

type gpuTracker struct {
	// identity is a row with no values.
	identity recording.Row
	counters [recording.Measures]counter
	flows    [2]flowTracker
	// answered is set once there has been a row to measure from.
	answered bool
	// healthy is set if the GPU answered the last time that it was asked. One that was dead from the start has a finding, and no fault row.
	healthy bool
	// unlisted is set for a GPU that only the checks know of.
	unlisted bool
}

func (t *tracker) gpu(address string) *gpuTracker {
	if t.gpus[address] == nil {
		t.gpus[address] = &gpuTracker{identity: recording.Row{Kind: recording.GPU, Device: recording.PCIDevice(address)}}
	}
	return t.gpus[address]
}

func (t *tracker) gpuRows(s *model.Snapshot) (rows []recording.Row) {
	for _, d := range s.GPU.Devices {
		g := t.gpu(d.Address)
		g.identity.GPU, g.identity.UUID, g.identity.Model = strconv.Itoa(d.Index), d.UUID, d.Model
		g.unlisted = false
		row := g.identity
		row.Status = status(s.GPU, d)
		if d.Status == model.GPUAnswering {
			g.healthy = true
			putLevels(&row, &d.Values)
			g.putGrowth(&row, &d.Values, s.Time, t.longestStep)
			g.putPCIe(&row, d.Traffic)
		}
		rows = append(rows, row)
		if g.healthy && unresponsive(s, d) {
			g.healthy = false
			rows = append(rows, t.faultOf(row, recording.GPUUnresponsive, 1))
		}
	}
	for _, address := range slices.Sorted(maps.Keys(t.gpus)) {
		if g := t.gpus[address]; g.unlisted {
			row := g.identity
			row.Status = status(s.GPU, &model.GPU{})
			rows = append(rows, row)
		}
	}
	return rows
}

func status(r *model.GPUReading, d *model.GPU) string {
	switch {
	case d.Status == model.GPUAnswering:
		return recording.OK
	case d.Status == model.GPUStuck:
		return recording.NoAnswer
	case r.State == model.NVMLAttached && d.Status != model.GPULost && !r.SilentSince.IsZero():
		return recording.NoAnswer // it may be the GPU that has yet to report its address
	case r.State == model.NVMLAttached:
		return recording.Lost
	default:
		return string(r.State)
	}
}

// unresponsive tells a GPU that has failed from one that only missed a short interval, or was released.
func unresponsive(s *model.Snapshot, d *model.GPU) bool {
	silent := func(since time.Time) bool { return !since.IsZero() && s.Time.Sub(since) >= inflight.ReadTimeout }
	switch d.Status {
	case model.GPUStuck:
		return silent(d.SilentSince)
	case model.GPUUnlisted:
		return s.GPU.State.Reason() == model.NoAnswer && silent(s.GPU.SilentSince)
	default:
		return d.Status == model.GPULost
	}
}

func putLevels(row *recording.Row, v *model.GPUValues) {
	row.Put(recording.Power, v.PowerWatts)
	row.Put(recording.PowerLimit, v.PowerLimitWatts)
	row.Put(recording.Temperature, v.Celsius)
	row.Put(recording.MemoryTemperature, v.MemoryCelsius)
	row.Put(recording.SMClock, model.ValueOf(v.ClockHertz, "sm"))
	row.Put(recording.MemoryClock, model.ValueOf(v.ClockHertz, "memory"))
	row.Put(recording.Utilization, v.Utilization)
	row.Put(recording.MemoryUtilization, v.MemoryUtilization)
	row.Put(recording.MemoryUsed, v.Memory.Used)
	row.Put(recording.SMActive, v.Activity.SM)
	row.Put(recording.SMOccupancy, v.Activity.Occupancy)
	row.Put(recording.TensorActive, v.Activity.Tensor)
	row.Put(recording.DRAMActive, v.Activity.DRAM)
	row.Put(recording.FP64Active, v.Activity.FP64)
	row.Put(recording.FP32Active, v.Activity.FP32)
	row.Put(recording.FP16Active, v.Activity.FP16)
}

// putGrowth counts energy and throttling across a gap too, so that their columns add up to the run's.
func (g *gpuTracker) putGrowth(row *recording.Row, v *model.GPUValues, at time.Time, longestStep time.Duration) {
	row.Put(recording.Energy, g.counters[recording.Energy].growth(v.EnergyJoules, at))
	for reason, m := range recording.ThrottleReasons {
		row.Put(m, g.counters[m].growth(model.ValueOf(v.ThrottledSeconds, reason), at))
	}
	profiled := [2]*float64{v.Activity.NVLinkReceive, v.Activity.NVLinkTransmit}
	for direction, m := range [2]recording.Measure{recording.NVLinkRx, recording.NVLinkTx} {
		if bytes := model.ValueOf(v.NVLink.Bytes, model.Direction(direction).String()); bytes != nil {
			row.Put(m, g.counters[m].rate(bytes, at, longestStep))
		} else if rate := profiled[direction]; rate != nil {
			row.Set(m, rounded(*rate))
		}
	}
}
