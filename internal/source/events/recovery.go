package events

import "gpu_node_exporter/internal/model/kernlog"

// endActive applies the recoveries that the log reports.
func (l *Ledger) endActive(event kernlog.Event) {
	if !event.IsRecovery() {
		return
	}
	for key, entry := range l.entries {
		if !event.Ends(key) {
			continue
		}
		entry.Minor = nil
		switch {
		case entry.Active == nil:
		case entry.Active.AtProbe:
			// It belongs to this very load of the driver, and lasts until the next.
			active := *entry.Active
			active.AtProbe = false
			entry.Active = &active
		default:
			entry.Active = nil
		}
	}
}
