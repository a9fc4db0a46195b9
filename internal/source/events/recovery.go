package events

import "gpu_node_exporter/internal/model/kernlog"

// endActive applies the recoveries that the log reports.
func (l *Ledger) endActive(event kernlog.Event) {
	if !event.IsRecovery() {
		return
	}
	for key, entry := range l.entries {
		if event.StillDown != "" && event.Restores(key.Kind) && entry.Active != nil {
			entry.Active = new(*entry.Active)
			entry.Active.Text = safe(event.StillDown, maxTextBytes)
		}
		if !event.Ends(key) {
			continue
		}
		entry.Minor = nil
		switch {
		case entry.Active == nil:
		case entry.Active.AtProbe:
			// It belongs to this very load of the driver, and lasts until the next.
			entry.Active = new(*entry.Active)
			entry.Active.AtProbe = false
		default:
			entry.Active = nil
		}
	}
}
