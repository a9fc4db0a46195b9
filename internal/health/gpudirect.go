package health

import (
	"fmt"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/source/gpu"
	"gpu_node_exporter/internal/source/pci"
	"gpu_node_exporter/internal/tool/topo"
)

// judgeGPUDirect looks at what lets a NIC reach a GPU's memory without the CPU.
func (e *evaluation) judgeGPUDirect() {
	if e.Host.Err != nil {
		e.cannot(anyDevice, Unreadable, ACSRedirect, GPUDirectUnavailable, IOMMUTranslating, ATSDisabled)
		return
	}
	var paths []topo.Path
	for _, endpoint := range e.PCI.Of(pci.GPU) {
		// Whatever hosts virtual machines needs ACS and an IOMMU to keep them apart.
		g := e.gpuAt(endpoint.Address)
		if !g.passedThrough() && (g.nvml == nil || g.nvml.Virtualization != gpu.VGPUHost) {
			paths = append(paths, slices.DeleteFunc(topo.Paths(e.PCI, endpoint), func(path topo.Path) bool {
				// A RoCE card far from the GPUs is likely the node's way to the office.
				return path.Class > topo.PXB && !path.NIC.InfiniBand || e.PCI.Devices[path.NIC.Address].PassedThrough()
			})...)
		}
	}
	virtual := e.Virtual()
	for _, path := range paths {
		if dmabuf := e.Host.DMABUF; !e.Host.Peermem && dmabuf != nil && !*dmabuf {
			e.find(GPUDirectUnavailable, "", action.FixDriver, "neither nvidia_peermem nor DMA-BUF is there, so RDMA goes through host memory")
		}
		if virtual {
			e.judgeATS(e.PCI.Devices[path.NIC.Address])
		} else if path.Class <= topo.PXB {
			e.judgeDirectPath(path)
		}
	}
}

func (e *evaluation) judgeDirectPath(path topo.Path) {
	for _, address := range path.SwitchPorts {
		if port := e.PCI.Devices[address]; e.knows(port, port.ACS, ACSRedirect) && port.ACS.Redirects() {
			e.find(ACSRedirect, address, action.FixConfig, fmt.Sprintf(
				"ACS control %#04x sends traffic between GPU %s and NIC %s up to the CPU", port.ACS.Bits, path.GPU, path.NIC.Address))
		}
	}
	if mode := e.PCI.Devices[path.GPU].IOMMU; strings.HasPrefix(mode, "DMA") {
		e.find(IOMMUTranslating, "", action.FixConfig, "the IOMMU translates the GPUs' addresses ("+mode+"); GPUDirect wants iommu=pt")
	}
}

func (e *evaluation) judgeATS(nic *pci.Device) {
	if e.knows(nic, nic.ATS, ATSDisabled) && nic.ATS.Support == pci.Present && !nic.ATS.Enabled() {
		e.find(ATSDisabled, nic.Address, action.FixConfig, "ATS is off, so in a virtual machine its traffic to GPUs goes through the CPU")
	}
}

// knows reports whether a capability could be read, and notes why if not.
func (e *evaluation) knows(device *pci.Device, control pci.Control, check Check) bool {
	switch {
	case control.Support == pci.Withheld:
		e.cannot(device.Address, NoPrivilege, check)
	case control.Support != pci.Unread:
		return true
	case device.Asleep || device.Dead:
		e.cannot(device.Address, notLooked, check)
	default:
		e.cannot(device.Address, Unreadable, check)
	}
	return false
}
