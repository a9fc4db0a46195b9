package monitor

import (
	"slices"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/model"
)

const (
	// maxLastReadings covers a minute of scrapes 15 s apart.
	maxLastReadings = 5
	// maxUnsaved bounds the last minutes that wait for a disk.
	maxUnsaved = 16
)

// lastReadings holds by PCI address the latest readings in which each GPU answered.
type lastReadings map[string][]model.GPUReadingAt

func (l lastReadings) add(s *model.Snapshot) {
	for _, d := range model.OrZero(s.GPU).Devices {
		kept := l[d.Address]
		if n := len(kept); d.Status == model.GPUAnswering && (n == 0 || s.Time.After(kept[n-1].At)) {
			l[d.Address] = append(slices.Clone(kept[max(0, n+1-maxLastReadings):]), model.GPUReadingAt{At: s.Time, Values: d.Values})
		}
	}
}

// unsavedMinute is the last minute of one incident.
type unsavedMinute struct {
	id uint64
	model.LastMinute
}

// lastMinutes returns what the GPUs were doing, for the incidents after an id that began while we watched.
func (m *Monitor) lastMinutes(history model.History, after uint64, readings lastReadings, watchingSince time.Time) (minutes []unsavedMinute) {
	for _, incident := range history.Incidents {
		if incident.ID <= after || incident.Start.Before(watchingSince) {
			continue
		}
		var minute model.LastMinute
		if incident.Part.Kind == model.KindGPU {
			minute = m.lastMinuteOf(incident.Part.Address, readings)
		} else if incident.Device.IsNode() && incident.Severity == model.Critical && checks.All.Lookup(incident.Check).Category == health.Driver {
			minute.GPUs = map[string]model.LastMinute{}
			for address := range readings {
				minute.GPUs[address] = m.lastMinuteOf(address, readings)
			}
		}
		if len(minute.Readings)+len(minute.Traffic)+len(minute.GPUs) > 0 {
			minutes = append(minutes, unsavedMinute{incident.ID, minute})
		}
	}
	return minutes
}

func (m *Monitor) lastMinuteOf(address string, readings lastReadings) model.LastMinute {
	minute := model.LastMinute{Readings: readings[address], Traffic: map[string]model.SavedTrace{}}
	for direction, points := range m.node.LastTrace(address) {
		if len(points) > 0 {
			minute.Traffic[model.Direction(direction).String()] = saveTrace(points)
		}
	}
	return minute
}

func saveTrace(points []model.Point) (trace model.SavedTrace) {
	for _, p := range points {
		trace.UnixMillis, trace.BytesPerSecond = append(trace.UnixMillis, p.End().UnixMilli()), append(trace.BytesPerSecond, p.Rate)
	}
	return trace
}
