// Package model holds what is known of a node, as plain data. It does no I/O.
//
// The JSON names are those of the snapshot and state files: add to them, but never rename or remove one.
// A redact tag marks a field that identifies a machine or its users; see package snapshot.
package model

import (
	"slices"
	"time"

	"gpu_node_exporter/internal/model/kernlog"
)

type Source string

const (
	SourceHost    Source = "host"
	SourcePCI     Source = "pci"
	SourceGPU     Source = "gpu"
	SourceRDMA    Source = "rdma"
	SourceNetdev  Source = "netdev"
	SourceEvents  Source = "events"
	SourceOwners  Source = "owners"
	SourceMachine Source = "machine"
)

type Sources []Source

// HealthSources are those that the checks read.
var HealthSources = Sources{SourceHost, SourcePCI, SourceGPU, SourceRDMA, SourceEvents, SourceMachine}

func (s Sources) Has(source Source) bool { return slices.Contains(s, source) }

// HasAll reports whether the set holds each of another's.
func (s Sources) HasAll(other Sources) bool {
	return !slices.ContainsFunc(other, func(source Source) bool { return !s.Has(source) })
}

// Union returns a new set.
func (s Sources) Union(other Sources) Sources { return Union(s, other) }

// Snapshot is one reading of each source that was asked for; the others are nil. Nothing in it may be changed.
type Snapshot struct {
	// Time is when the reading began.
	Time time.Time    `json:"time"`
	Host *HostReading `json:"host,omitempty"`
	PCI  *PCIReading  `json:"pci,omitempty"`
	GPU  *GPUReading  `json:"gpu,omitempty"`
	RDMA *RDMAReading `json:"rdma,omitempty"`
	// Netdev describes the ports in RDMA. No check reads it.
	Netdev *NetdevReading `json:"netdev,omitempty"`
	// Events is read before GPU, so a GPU that answers has answered since all of them.
	Events  *EventsReading  `json:"events,omitempty"`
	Owners  *OwnersReading  `json:"owners,omitempty"`
	Machine *MachineReading `json:"machine,omitempty"`
	// Durations has a key for each source that was read.
	Durations map[Source]time.Duration `json:"durations_ns,omitempty"`
}

// CopySource replaces one source's reading by that of another snapshot.
func (s *Snapshot) CopySource(source Source, from *Snapshot) {
	switch source {
	case SourceHost:
		s.Host = from.Host
	case SourcePCI:
		s.PCI = from.PCI
	case SourceGPU:
		s.GPU = from.GPU
	case SourceRDMA:
		s.RDMA = from.RDMA
	case SourceNetdev:
		s.Netdev = from.Netdev
	case SourceEvents:
		s.Events = from.Events
	case SourceOwners:
		s.Owners = from.Owners
	case SourceMachine:
		s.Machine = from.Machine
	}
}

// Uptime is the node's at the time of the reading, or zero if it is unknown.
func (s *Snapshot) Uptime() time.Duration {
	if s.Host == nil || s.Host.BootTime.IsZero() {
		return 0
	}
	return max(s.Time.Sub(s.Host.BootTime), 0)
}

// HasGPU reports whether either the bus or NVML shows a GPU.
func (s *Snapshot) HasGPU() bool {
	return s.PCI != nil && len(s.PCI.Of(KindGPU)) > 0 || s.GPU != nil && len(s.GPU.Devices) > 0
}

// LogFailure is why the kernel log cannot be read, on a node where that matters.
func (s *Snapshot) LogFailure() *Problem {
	if s.Events == nil || !s.HasGPU() && (s.PCI == nil || len(s.PCI.Endpoints) == 0) {
		return nil
	}
	return s.Events.LogFailure
}

// Virtual reports whether the node is a virtual machine, whose PCIe ports are emulated.
func (s *Snapshot) Virtual() bool {
	isGuest := func(d *GPU) bool { return d.Virtualization == Passthrough || d.Virtualization == VGPUGuest }
	return s.Host != nil && s.Host.Virtual || s.GPU != nil && slices.ContainsFunc(s.GPU.Devices, isGuest)
}

// Evaluation is a snapshot and what the checks made of it.
type Evaluation struct {
	*Snapshot
	Health *Result
	Files  FileStatus
}

// FileStatus says whether a running exporter can read and write its own files. Nil is for one that it does not have.
type FileStatus struct {
	// ConfigLoaded is false after a reload that failed. ConfigLoadedAt is that of the configuration in force.
	ConfigLoaded   *bool
	ConfigLoadedAt time.Time
	HistorySaved   *bool
	// BrakeHolds is set while the Slurm hooks keep this node in service only because too many others are drained.
	BrakeHolds bool
}

// BootWait is the time in which a booting node loads its drivers and joins its fabrics. The alert rules wait as long.
const BootWait = 10 * time.Minute

// Booting reports whether the node was read within BootWait of its boot.
func (s *Snapshot) Booting() bool { return s.Uptime() > 0 && s.Uptime() < BootWait }

// Within reports whether a time is set, and less than window before the reading.
func (s *Snapshot) Within(window time.Duration, t time.Time) bool {
	return !t.IsZero() && s.Time.Sub(t) < window
}

// ActiveFaults returns the logged faults of a kind that call for action, oldest first.
func (s *Snapshot) ActiveFaults(kind kernlog.Kind) []LoggedFault {
	if s.Events == nil {
		return nil
	}
	return s.Events.ActiveFaults(kind)
}
