package events

import (
	"slices"

	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/model/xid"
)

var endedByDriverLoad = []kernlog.Kind{
	kernlog.Xid, kernlog.SXid, kernlog.FallenOffBus, kernlog.ProbeFailed, kernlog.InitFailed,
	kernlog.FirmwareLoadFailed, kernlog.APIMismatch, kernlog.BARUnassigned, kernlog.GPUUnavailable, kernlog.NVLinkDiscovery,
}

// endActive applies what the log tells of recoveries.
func (l *Ledger) endActive(event kernlog.Event) {
	switch {
	case event.Kind == kernlog.DriverLoaded:
		l.driverLoaded()
	case event.Kind == kernlog.NICStarted:
		l.end(kernlog.NICHealth, event.Address)
		l.end(kernlog.NICTemperature, event.Address)
	case event.Kind == kernlog.CableChanged:
		l.end(kernlog.NICModuleError, event.Address)
	case event.Recovery != nil && *event.Recovery == 0 && xid.EndsOnlyByReset(event.EarlierRecovery):
		l.end(kernlog.Xid, event.Address)
		l.end(kernlog.GPUUnavailable, event.Address)
	}
}

func (l *Ledger) end(kind kernlog.Kind, address string) {
	for key, entry := range l.entries {
		if key.Kind == kind && key.Address == address {
			entry.Active = nil
		}
	}
}

func (l *Ledger) driverLoaded() {
	for key, entry := range l.entries {
		switch {
		case entry.Active == nil || !slices.Contains(endedByDriverLoad, key.Kind):
		case entry.Active.AtProbe:
			// It belongs to this very load, and lasts until the next.
			active := *entry.Active
			active.AtProbe = false
			entry.Active = &active
		default:
			entry.Active = nil
		}
	}
}
