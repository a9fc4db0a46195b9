package load

import (
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
)

// LinkEvents are what happened under load between a GPU and its root port.
type LinkEvents struct {
	Replays *uint64 `json:"replays,omitempty"`
	// AER has each device whose counters could be read.
	AER         []AER        `json:"aer,omitempty"`
	LinkChanges *int         `json:"link_change_count,omitempty"`
	Changes     []LinkChange `json:"link_changes,omitempty"`
	// Faults is empty if there were none, and nil if that is not known.
	Faults []Fault `json:"faults,omitzero"`
}

// AER counts the errors that one device reported.
type AER struct {
	Address     string  `json:"pci_address"`
	Correctable *uint64 `json:"correctable,omitempty"`
	NonFatal    *uint64 `json:"nonfatal,omitempty"`
	Fatal       *uint64 `json:"fatal,omitempty"`
}

// LinkChange is a new speed or width of the link above a device.
type LinkChange struct {
	Address string  `json:"pci_address"`
	After   float64 `json:"after_seconds"`
	From    string  `json:"from"`
	To      string  `json:"to"`
}

// Fault is one from the kernel log or NVML.
type Fault struct {
	kernlog.Key
	Count uint64 `json:"count"`
	// Action is that of its last serious occurrence under the load, or else of its last.
	Action action.Action `json:"action,omitempty"`
}
