package record

import (
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/tool/recording"
)

// logged returns the faults that the kernel log and NVML have reported since it was last called.
func (t *tracker) logged(s *model.Snapshot) []recording.Row {
	status := recording.OK
	if s.Events.LogFailure != nil {
		status = recording.Unreadable
	}
	rows, last := t.changed(recording.KernelLog, status), t.log
	if t.log = s; last == nil || last.Events.Serial == s.Events.Serial {
		return rows
	}
	for _, entry := range s.Events.Entries {
		count := entry.Count - countOf(last.Events, entry.Key)
		// A log that has only now been opened brings the whole boot's faults with it.
		if last.Events.LogFailure != nil {
			count = min(count, occurrencesSince(last, s, entry.Key))
		}
		if count > 0 {
			rows = append(rows, t.faultRow(entry.Key, count))
		}
	}
	return rows
}

func countOf(r *model.EventsReading, key kernlog.Key) uint64 {
	if i, found := slices.BinarySearchFunc(r.Entries, key, model.LoggedFault.Compare); found {
		return r.Entries[i].Count
	}
	return 0
}

func occurrencesSince(last, now *model.Snapshot, key kernlog.Key) (count uint64) {
	for _, occurrence := range now.Events.Recent {
		if occurrence.Key == key && occurrence.At.After(last.Time) {
			count++
		}
	}
	return count
}

func (t *tracker) faultRow(key kernlog.Key, count uint64) recording.Row {
	row := t.faultOf(t.deviceAt(key.Address), string(key.Kind), count)
	if key.Kind.HasCode() {
		row.Set(recording.FaultCode, float64(key.Code))
	}
	return row
}

func (t *tracker) deviceAt(address string) recording.Row {
	if g := t.gpus[address]; g != nil {
		return g.identity
	}
	return recording.Row{Device: recording.PCIDevice(address)}
}
