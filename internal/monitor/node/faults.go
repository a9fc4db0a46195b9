package node

import (
	"errors"

	"gpu_node_exporter/internal/source/gpu"
)

// logFaults logs what has begun or ceased to fail since the last reading.
func (n *Node) logFaults(s *Snapshot) {
	if s.PCI != nil {
		n.faults.Set("host", "machine", s.Host.Err)
		n.faults.Update("pci", s.PCI.Problems)
	}
	if s.RDMA != nil {
		n.faults.Update("rdma", s.RDMA.Problems)
	}
	if s.Owners != nil {
		n.faults.Update("owners", s.Owners.Problems)
	}
	if s.Events != nil && !s.Events.Replaying() {
		n.faults.Set("kernel_log", n.config.Kmsg, s.LogFault())
	}
	// While NVML as a whole is away, nothing new is known of any one GPU.
	if s.GPU == nil || s.GPU.State != gpu.Attached {
		return
	}
	faults := map[string]error{}
	for _, device := range s.GPU.Devices {
		if device.Err != nil {
			faults[device.Address] = device.Err
		}
		for call, failure := range device.Problems {
			faults[device.Address+" "+call] = errors.New(failure)
		}
	}
	n.faults.Update("gpu", faults)
}
