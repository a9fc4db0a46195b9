package status

import (
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
)

const (
	maxLoggedRows = 20
	// xidOffBus comes with a line of its own that reports the same fall.
	xidOffBus = 79
)

type loggedRow struct {
	model.LoggedFault
	Device string
	State  badge
	// OfApplication is set for a fault that points to the job, and not to the node.
	OfApplication bool
}

type loggedTable struct {
	Rows  []loggedRow
	Older int
}

// Logged has a row for each fault of each device, so that a flood of one hides no other.
func (v view) Logged() (table loggedTable) {
	entries := slices.DeleteFunc(slices.Clone(v.Events.Entries), v.repeatsAnXid)
	slices.SortStableFunc(entries, func(a, b model.LoggedFault) int { return b.Last.Compare(a.Last) })
	table.Older = max(0, len(entries)-maxLoggedRows)
	for _, entry := range entries[:len(entries)-table.Older] {
		row := loggedRow{LoggedFault: entry, Device: v.deviceName(entry.Address), State: badge{"over", "over"}, OfApplication: entry.Action == action.RestartApp}
		if entry.Kind == kernlog.SXid && entry.Address != "" {
			row.Device = "NVSwitch " + entry.Address
		}
		if f, holds := v.findingFor(entry); holds {
			row.State = badge{string(f.Severity), f.Check}
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

func (v view) repeatsAnXid(entry model.LoggedFault) bool {
	return entry.Kind == kernlog.FallenOffBus && slices.ContainsFunc(v.Events.Entries, func(other model.LoggedFault) bool {
		return other.Key == kernlog.Key{Kind: kernlog.Xid, Address: entry.Address, Code: xidOffBus} && other.Count >= entry.Count
	})
}

// findingFor returns the finding that quotes a logged fault, or else a critical one that may hide it.
func (v view) findingFor(entry model.LoggedFault) (hiding model.Finding, holds bool) {
	if entry.Active == nil {
		return hiding, false
	}
	sameFault := func(k kernlog.Key) bool { return k.Kind == entry.Kind && k.Code == entry.Code }
	for _, f := range v.Health.Findings {
		onCard := model.PCISlot(f.PCIAddress) == model.PCISlot(entry.Address)
		if (onCard || f.Device.IsNode()) && slices.ContainsFunc(f.Logged, sameFault) {
			return f, true
		}
		related := onCard || f.Device.IsNode() || entry.Address == "" && f.Part.Kind == model.KindGPU || slices.Contains(f.Part.Bridges, entry.Address)
		if !holds && related && f.Severity == model.Critical {
			hiding, holds = f, true
		}
	}
	return hiding, holds
}
