package node

import (
	"time"

	"gpu_node_exporter/internal/source/events"
	"gpu_node_exporter/internal/source/gpu"
	"gpu_node_exporter/internal/source/host"
	"gpu_node_exporter/internal/source/owners"
	"gpu_node_exporter/internal/source/pci"
	"gpu_node_exporter/internal/source/rdma"
)

// Sources is a set of sources.
type Sources uint8

// The sources. PCI includes the machine as a whole.
const (
	GPU Sources = 1 << iota
	RDMA
	Events
	Owners
	PCI
)

// Has reports whether the sets share a source.
func (s Sources) Has(other Sources) bool { return s&other != 0 }

// Snapshot is one reading of each source that was asked for; the others are nil. Nothing in it may be changed.
type Snapshot struct {
	Time time.Time
	Host *host.Reading
	PCI  *pci.Reading
	GPU  *gpu.Reading
	RDMA *rdma.Reading
	// Events is read first, so a GPU that answers has answered since all of them.
	Events *events.Reading
	Owners *owners.Reading
	// LogWithheld is set when Events.LogErr is only for lack of privilege.
	LogWithheld bool
	// Took is by source.
	Took map[Sources]time.Duration
}

// HasGPU reports whether either the bus or NVML shows a GPU.
func (s *Snapshot) HasGPU() bool {
	return s.PCI != nil && len(s.PCI.Of(pci.GPU)) > 0 || s.GPU != nil && len(s.GPU.Devices) > 0
}

// LogFault is why the kernel log cannot be read, on a node where that matters.
func (s *Snapshot) LogFault() error {
	if s.Events == nil || !s.HasGPU() && (s.PCI == nil || len(s.PCI.Endpoints) == 0) {
		return nil
	}
	return s.Events.LogErr
}

// Virtual reports whether the node is a virtual machine, whose PCIe ports are make-believe.
func (s *Snapshot) Virtual() bool {
	if s.GPU != nil {
		for _, device := range s.GPU.Devices {
			if device.Virtualization == gpu.Passthrough || device.Virtualization == gpu.VGPUGuest {
				return true
			}
		}
	}
	return s.Host != nil && s.Host.Virtual
}
