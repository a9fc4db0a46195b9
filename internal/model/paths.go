package model

import "slices"

// PathClass is a kind of path, named as nvidia-smi names it. A lower one is nearer.
type PathClass uint8

const (
	PIX  PathClass = iota // through one PCIe switch
	PXB                   // through several, but not the CPU
	PHB                   // through one host bridge
	NODE                  // between the host bridges of a NUMA node
	SYS                   // between NUMA nodes
)

func (c PathClass) String() string { return [...]string{"PIX", "PXB", "PHB", "NODE", "SYS"}[c] }

// Path leads from a GPU to a NIC.
type Path struct {
	NIC   *Endpoint
	GPU   string
	Class PathClass
	// SwitchPorts are the downstream ports on the way, for a path that avoids the CPU.
	// A path through a DMA function lists none: its ports are meant to redirect.
	SwitchPorts []string
	// DMAFunction is set if the NIC reaches the GPU through that, and not through its own address.
	DMAFunction string
}

// Paths returns the path from a GPU to each RDMA NIC.
func (r *PCIReading) Paths(gpu Endpoint) []Path {
	paths := make([]Path, 0, len(r.Endpoints))
	for i := range r.Endpoints {
		if nic := &r.Endpoints[i]; nic.Kind == KindNIC {
			paths = append(paths, r.between(gpu, nic))
		}
	}
	return paths
}

// Nearest returns those of a GPU's paths that are of its best class.
func (r *PCIReading) Nearest(gpu Endpoint) []Path {
	paths, best := r.Paths(gpu), SYS
	for _, path := range paths {
		best = min(best, path.Class)
	}
	return slices.DeleteFunc(paths, func(path Path) bool { return path.Class != best })
}

func (r *PCIReading) between(gpu Endpoint, nic *Endpoint) Path {
	path := Path{GPU: gpu.Address, NIC: nic}
	shared, viaDMA := sharedHops(gpu.Path, nic.Path), sharedHops(gpu.Path, nic.DMAPath)
	gpuNode, nicNode := r.Devices[gpu.Address].NUMANode, r.Devices[nic.Address].NUMANode
	switch {
	case viaDMA > shared:
		path.Class, path.DMAFunction = switchedClass(gpu.Path, nic.DMAPath, viaDMA), nic.DMAPath[len(nic.DMAPath)-1]
	case shared > 0:
		path.Class = switchedClass(gpu.Path, nic.Path, shared)
		for _, branch := range [][]string{gpu.Path, nic.Path} {
			for i := shared + shared%2; i < len(branch)-1; i += 2 {
				path.SwitchPorts = append(path.SwitchPorts, branch[i])
			}
		}
	case gpu.RootBus != "" && gpu.RootBus == nic.RootBus:
		path.Class = PHB
	case gpuNode != nil && nicNode != nil && *gpuNode == *nicNode:
		path.Class = NODE
	default:
		path.Class = SYS
	}
	return path
}

func sharedHops(a, b []string) (shared int) {
	for shared < min(len(a), len(b)) && a[shared] == b[shared] {
		shared++
	}
	return shared
}

func switchedClass(a, b []string, shared int) PathClass {
	// Below the switch that they share, each has a downstream port and itself, or further switches.
	if max(len(a), len(b))-shared > 2 {
		return PXB
	}
	return PIX
}

// PathClassBetween returns the kind of PCIe path between two endpoints.
func (r *PCIReading) PathClassBetween(a, b Endpoint) PathClass { return r.between(a, &b).Class }

// BelowRootPorts returns the monitored devices under each root port, including the port itself.
func (r *PCIReading) BelowRootPorts() map[string][]string {
	below := map[string][]string{}
	for _, endpoint := range r.Endpoints {
		root := endpoint.Path[0]
		below[root] = Union(below[root], endpoint.Path)
	}
	return below
}
