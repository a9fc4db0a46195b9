package health

import (
	"fmt"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
)

// gpuDirectPaths are those over which a NIC is meant to reach a GPU's memory without the CPU.
func (v *view) gpuDirectPaths() (paths []model.Path) {
	for _, endpoint := range v.PCI.Of(model.KindGPU) {
		// Whatever hosts virtual machines needs ACS and an IOMMU to keep them apart.
		if g := v.gpuAt(endpoint.Address); g.passedThrough() || g.nvml != nil && g.nvml.Virtualization == model.VGPUHost {
			continue
		}
		paths = append(paths, slices.DeleteFunc(v.PCI.Paths(endpoint), func(path model.Path) bool {
			// A RoCE card far from the GPUs is likely for management or storage.
			return path.Class > model.PXB && !path.NIC.InfiniBand || v.PCI.Devices[path.NIC.Address].PassedThrough()
		})...)
	}
	return paths
}

// switchedPaths are the GPUDirect paths that stay below a real PCIe switch.
func (v *view) switchedPaths() []model.Path {
	if v.Virtual() {
		return nil
	}
	return slices.DeleteFunc(v.gpuDirectPaths(), func(path model.Path) bool {
		// On Grace, NVIDIA's own set-up has ACS redirect and the IOMMU translate.
		return path.Class > model.PXB || v.AttachedByC2C(v.PCI.Endpoint(path.GPU))
	})
}

func judgeGPUDirect(v *view, r *report) {
	if dmabuf := v.Host.DMABUF; !v.Host.Peermem && dmabuf != nil && !*dmabuf && len(v.gpuDirectPaths()) > 0 {
		r.fault("", "neither nvidia_peermem nor DMA-BUF is there, so RDMA goes through host memory")
	}
}

func judgeACS(v *view, r *report) {
	for _, path := range v.switchedPaths() {
		for _, address := range path.SwitchPorts {
			if port := v.PCI.Devices[address]; isRead(r, port, port.ACS) && port.ACS.Redirects() {
				r.fault(address, fmt.Sprintf("ACS control %#04x sends traffic between GPU %s and NIC %s up to the CPU", port.ACS.Control, path.GPU, path.NIC.Address))
			}
		}
	}
}

func judgeIOMMU(v *view, r *report) {
	for _, path := range v.switchedPaths() {
		if mode := v.PCI.Devices[path.GPU].IOMMU; strings.HasPrefix(mode, "DMA") {
			r.fault("", "the IOMMU translates the GPUs' addresses ("+mode+"); GPUDirect wants iommu=pt")
		}
	}
}

func judgeATS(v *view, r *report) {
	if !v.Virtual() {
		return
	}
	for _, path := range v.gpuDirectPaths() {
		if nic := v.PCI.Devices[path.NIC.Address]; isRead(r, nic, nic.ATS) && nic.ATS.Support == model.CapabilityPresent && !nic.ATS.Enabled() {
			r.fault(nic.Address, "ATS is off, so in a virtual machine its traffic to GPUs goes through the CPU")
		}
	}
}

// isRead reports whether a capability could be read, and notes why if not.
func isRead(r *report, device *model.PCIDevice, capability model.Capability) bool {
	switch {
	case capability.Support == model.CapabilityWithheld:
		r.unknown(device.Address, model.NoPrivilege)
	case capability.Support != model.CapabilityUnread:
		return true
	case device.Asleep || device.Dead:
		r.skip(device.Address)
	default:
		r.unknown(device.Address, model.Unreadable)
	}
	return false
}
