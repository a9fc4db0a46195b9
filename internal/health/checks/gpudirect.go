package checks

import (
	"fmt"
	"slices"
	"strings"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
)

var acsRedirectCheck = &health.Check{
	Name: "acs_redirect", Summary: "ACS sends GPU traffic through the CPU",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.Host, health.PCIBus, health.ConfigSpace}, Slows: true,
	Run: checkACS,
	Meaning: "On bare metal, a switch port sends traffic between a GPU and a NIC up to the CPU, which slows or breaks GPUDirect RDMA. " +
		"VMs and their hosts need ACS, and get no finding.",
	Confirm: "`sudo lspci -vvs ADDRESS | grep ACSCtl` shows `ReqRedir+` or `CmpltRedir+`.",
	Remedies: []health.Remedy{{Action: action.FixConfig, Advice: "Turn ACS off in the firmware, or boot with `pci=disable_acs_redir=ADDRESS`. " +
		"`setpci -s ADDRESS ECAP_ACS+6.w=0` lasts until a reboot."}},
}

var gpudirectUnavailableCheck = &health.Check{
	Name: "gpudirect_unavailable", Summary: "GPUDirect RDMA unavailable",
	Category: health.Driver, Severity: model.Advice, Needs: []health.Need{health.Host},
	Run:     checkGPUDirect,
	Meaning: "The node has GPUs and InfiniBand, or a RoCE NIC beside a GPU, but neither `nvidia_peermem` nor DMA-BUF, so RDMA goes through host memory.",
	Confirm: "`lsmod | grep peermem`. DMA-BUF needs NVIDIA's open kernel module and Linux 5.12.",
	Remedies: []health.Remedy{{Action: action.FixDriver, Advice: "Run `modprobe nvidia_peermem`, or `modprobe efa_nv_peermem` on AWS, or move to NVIDIA's open " +
		"kernel module."}},
}

var iommuTranslatingCheck = &health.Check{
	Name: "iommu_translating", Summary: "IOMMU translates GPU traffic",
	Category: health.Hardware, Severity: model.Advice, Needs: []health.Need{health.Host},
	Run:      checkIOMMU,
	Meaning:  "On bare metal, the IOMMU translates addresses for a GPU that shares a switch with a NIC.",
	Confirm:  "`cat /sys/bus/pci/devices/ADDRESS/iommu_group/type` for a GPU.",
	Remedies: []health.Remedy{{Action: action.FixConfig, Advice: "Boot with `iommu=pt`, or on Arm with `iommu.passthrough=1`."}},
}

var atsDisabledCheck = &health.Check{
	Name: "ats_disabled", Summary: "NIC does not use ATS",
	Category: health.Hardware, Severity: model.Advice, Needs: []health.Need{health.Host, health.ConfigSpace},
	Run:      checkATS,
	Meaning:  "In a VM, a NIC that has ATS does not use it, so its traffic to GPUs goes through the CPU.",
	Confirm:  "`sudo lspci -vvs ADDRESS | grep ATSCtl`.",
	Remedies: []health.Remedy{{Action: action.FixConfig, Advice: "Enable ATS on the NIC, and direct translation on the host's switch ports."}},
}

// gpuDirectPaths are those over which a NIC is meant to reach a GPU's memory without the CPU.
func gpuDirectPaths(v *health.View) (paths []model.Path) {
	for _, endpoint := range v.PCI.Of(model.KindGPU) {
		// Whatever hosts virtual machines needs ACS and an IOMMU to keep them apart.
		if g := v.GPUAt(endpoint.Address); g.PassedThrough() || g.NVML != nil && g.NVML.Virtualization == model.VGPUHost {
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
func switchedPaths(v *health.View) []model.Path {
	if v.Virtual() {
		return nil
	}
	return slices.DeleteFunc(gpuDirectPaths(v), func(path model.Path) bool {
		// On Grace, NVIDIA's own set-up has ACS redirect and the IOMMU translate.
		return path.Class > model.PXB || v.AttachedByC2C(v.PCI.Endpoint(path.GPU))
	})
}

func checkGPUDirect(v *health.View, r *health.Report) {
	if dmabuf := v.Host.DMABUF; !v.Host.Peermem && dmabuf != nil && !*dmabuf && len(gpuDirectPaths(v)) > 0 {
		r.Fault("", "neither nvidia_peermem nor DMA-BUF is available, so RDMA goes through host memory")
	}
}

func checkACS(v *health.View, r *health.Report) {
	for _, path := range switchedPaths(v) {
		for _, address := range path.SwitchPorts {
			if port := v.PCI.Devices[address]; isRead(r, port, port.ACS) && port.ACS.Redirects() {
				r.Fault(address, fmt.Sprintf("ACS control %#04x sends traffic between GPU %s and NIC %s up to the CPU", port.ACS.Control, path.GPU, path.NIC.Address))
			}
		}
	}
}

func checkIOMMU(v *health.View, r *health.Report) {
	for _, path := range switchedPaths(v) {
		if mode := v.PCI.Devices[path.GPU].IOMMU; strings.HasPrefix(mode, "DMA") {
			r.Fault("", "the IOMMU translates the GPUs' addresses ("+mode+"); GPUDirect needs iommu=pt")
		}
	}
}

func checkATS(v *health.View, r *health.Report) {
	if !v.Virtual() {
		return
	}
	for _, path := range gpuDirectPaths(v) {
		if nic := v.PCI.Devices[path.NIC.Address]; isRead(r, nic, nic.ATS) && nic.ATS.Support == model.CapabilityPresent && !nic.ATS.Enabled() {
			r.Fault(nic.Address, "ATS is off, so in a virtual machine its traffic to GPUs goes through the CPU")
		}
	}
}

// isRead reports whether a capability could be read, and notes why if not.
func isRead(r *health.Report, device *model.PCIDevice, capability model.Capability) bool {
	switch {
	case capability.Support == model.CapabilityWithheld:
		r.Unknown(model.PCIDeviceAt(device.Address), model.NoPrivilege)
	case capability.Support != model.CapabilityUnread:
		return true
	case device.Asleep || device.Dead:
		r.Skip(model.PCIDeviceAt(device.Address))
	default:
		r.Unknown(model.PCIDeviceAt(device.Address), model.Unreadable)
	}
	return false
}
