package record

import (
	"math"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/tool/recording"
)

// tracker turns snapshots into rows. It remembers what the next row is measured from.
type tracker struct {
	// longestStep is the most time that a rate may be the mean of.
	longestStep time.Duration
	gpus        map[string]*gpuTracker
	ports       map[string]*portTracker
	sources     map[string]string
	peaksNoted  time.Time
	// log is the last snapshot whose events were looked at.
	log   *model.Snapshot
	parts []model.Part
	// lacksConfig keeps a check from passing.
	lacksConfig bool
}

func newTracker(interval time.Duration) *tracker {
	return &tracker{
		longestStep: 2*interval + inflight.ReadTimeout,
		gpus:        map[string]*gpuTracker{}, ports: map[string]*portTracker{}, sources: map[string]string{},
	}
}

// of returns at least one row, so that a recording of nothing still has a length.
func (t *tracker) of(s *model.Snapshot) []recording.Row {
	rows := append(t.gpuRows(s), t.portRows(s)...)
	if len(rows) == 0 {
		delete(t.sources, recording.NVML)
	}
	rows = append(rows, t.changed(recording.NVML, string(s.GPU.State))...)
	return append(rows, t.logged(s)...)
}

func (t *tracker) changed(source, status string) []recording.Row {
	if t.sources[source] == status {
		return nil
	}
	t.sources[source] = status
	return []recording.Row{{Kind: recording.Source, Device: source, Status: status}}
}

func (t *tracker) faultOf(device recording.Row, fault string, count uint64) recording.Row {
	row := recording.Row{Kind: recording.Fault, Device: device.Device, GPU: device.GPU, UUID: device.UUID, Model: device.Model, Fault: fault}
	t.describe(&row)
	row.Set(recording.FaultCount, float64(count))
	return row
}

// counter is the last reading of a count that rises.
type counter struct {
	value float64
	at    time.Time
}

// growth is nil for the first reading, for one that failed, and after a reset.
func (c *counter) growth(value *float64, at time.Time) *float64 {
	if value == nil {
		return nil
	}
	last := *c
	*c = counter{*value, at}
	if last.at.IsZero() || *value < last.value {
		return nil
	}
	return new(*value - last.value)
}

// rate is also nil after a gap, whose mean would pass for the present.
func (c *counter) rate(value *float64, at time.Time, longest time.Duration) *float64 {
	step := at.Sub(c.at)
	growth := c.growth(value, at)
	if growth == nil || step <= 0 || step > longest {
		return nil
	}
	return new(rounded(*growth / step.Seconds()))
}

// rounded keeps the six digits of a rate that a spreadsheet would.
func rounded(rate float64) float64 {
	if rate < 1e6 {
		return math.Round(rate)
	}
	unit := math.Pow10(int(math.Log10(rate)) - 5)
	return math.Round(rate/unit) * unit
}
