package events

import (
	"slices"

	"gpu_node_exporter/internal/model/kernlog"
)

var endedByDriverLoad = []kernlog.Kind{
	kernlog.Xid, kernlog.SXid, kernlog.FallenOffBus, kernlog.ProbeFailed, kernlog.InitFailed,
	kernlog.FirmwareLoadFailed, kernlog.APIMismatch, kernlog.BARUnassigned,
}

// endStanding applies what the log tells of recoveries.
func (l *Ledger) endStanding(event kernlog.Event) {
	switch {
	case event.Kind == kernlog.DriverLoaded:
		l.driverLoaded()
	case event.Kind == kernlog.NICStarted:
		l.end(kernlog.NICHealth, event.Address)
		l.end(kernlog.NICTemperature, event.Address)
	case event.Kind == kernlog.CableChanged:
		l.end(kernlog.NICModuleError, event.Address)
	case event.Recovery != nil && *event.Recovery == 0:
		l.end(kernlog.Xid, event.Address)
	}
}

func (l *Ledger) end(kind kernlog.Kind, address string) {
	for key, entry := range l.entries {
		if key.Kind == kind && key.Address == address {
			entry.Standing = nil
		}
	}
}

func (l *Ledger) driverLoaded() {
	for key, entry := range l.entries {
		switch {
		case entry.Standing == nil || !slices.Contains(endedByDriverLoad, key.Kind):
		case entry.Standing.AtProbe:
			// It belongs to this very load, and stands until the next.
			standing := *entry.Standing
			standing.AtProbe = false
			entry.Standing = &standing
		default:
			entry.Standing = nil
		}
	}
}
