package collector

import (
	"strconv"

	"gpu_node_exporter/internal/model"
)

var topologyCollector = &Collector{
	Name: "topology", Help: "How ready the node is for GPUDirect RDMA. ACS and ATS need CAP_SYS_ADMIN.", Needs: model.Sources{model.SourceHost, model.SourcePCI},
	failed: func(r *model.Evaluation) bool { return pciFailed(r) || r.Host.Failure != nil },
	tables: []table{
		nodeTable(
			custom(typeGauge, "gpu_nic_path_info", "Each GPU's nearest RDMA devices, and the path's class: PIX, PXB, PHB, NODE or SYS.",
				[]string{labelAddress, "device", "path"}, func(r *model.Evaluation, s series) {
					for _, gpu := range r.PCI.Of(model.KindGPU) {
						for _, path := range r.PCI.Nearest(gpu) {
							for _, name := range path.NIC.RDMANames {
								s.add(1, gpu.Address, name, path.Class.String())
							}
						}
					}
				}),
			custom(typeGauge, "gpudirect_available", "1 if a NIC can reach GPU memory by the method, peermem or dmabuf.", []string{"method"}, func(r *model.Evaluation, s series) {
				if r.Host.Failure != nil || len(r.PCI.Of(model.KindGPU)) == 0 {
					return
				}
				s.add(oneIf(r.Host.Peermem), "peermem")
				if r.Host.DMABUF != nil {
					s.add(oneIf(*r.Host.DMABUF), "dmabuf")
				}
			}),
		),
		perPCIDevice(
			info("pci_placement_info", "A GPU's or NIC's NUMA node, and its IOMMU mode: off, identity (passthrough), DMA and so on.", []string{"kind", "numa_node", "iommu"},
				func(d *model.PCIDevice) []string {
					if d.Kind == "" || d.Failure != nil {
						return nil
					}
					numa := ""
					if d.NUMANode != nil && *d.NUMANode >= 0 {
						numa = strconv.Itoa(*d.NUMANode)
					}
					return []string{string(d.Kind), numa, d.IOMMU}
				}),
			gauge("gpu_largest_bar_bytes", "The largest window through which other devices see the GPU's memory.", func(d *model.PCIDevice) *float64 { return d.LargestBAR }),
			flag("pcie_acs_redirect_enabled", "1 if the port sends peer-to-peer traffic up to the CPU. Absent for a port without ACS.",
				func(d *model.PCIDevice) *bool { return ifPresent(d.ACS, d.ACS.Redirects()) }),
			flag("pcie_ats_enabled", "1 if the NIC uses ATS. Absent for one without it.", func(d *model.PCIDevice) *bool { return ifPresent(d.ATS, d.ATS.Enabled()) }),
		),
	},
}

func ifPresent(control model.Capability, value bool) *bool {
	if control.Support != model.CapabilityPresent {
		return nil
	}
	return &value
}
