package health

import (
	"cmp"
	"strings"

	"gpu_node_exporter/internal/model"
)

// describe adds what people need to know of a finding.
func (v *view) describe(f model.Finding) model.Finding {
	f.Part = v.partOf(f)
	f.Where = v.where(f.Part)
	f.Summary = cmp.Or(f.Summary, summaries[f.Check], strings.ReplaceAll(f.Check, "_", " "))
	return f
}

var summaries = map[string]string{
	"gpu_off_bus":                 "GPU fell off the bus",
	"gpu_missing":                 "GPU missing from the bus",
	"gpu_bar_unassigned":          "GPU has no address range",
	"gpu_firmware_missing":        "GPU firmware missing",
	"gpu_init_failed":             "GPU failed to start",
	"gpu_driver_missing":          "GPU has no NVIDIA driver",
	"gpu_process_stuck":           "Process stuck in the kernel",
	"gpu_process_leftover":        "Process left on the GPU",
	"gpu_unresponsive":            "GPU or its driver does not answer",
	"driver_version_mismatch":     "NVIDIA library and kernel module differ in version",
	"xid":                         "GPU reported an Xid",
	"sxid":                        "NVSwitch reported a fatal error",
	"gpu_recovery_action":         "driver asks for recovery of the GPU",
	"gpu_unavailable":             "driver gave the GPU up",
	"gpu_row_remap_failed":        "bad GPU memory could not be remapped",
	"gpu_memory_failing":          "GPU memory is worn out",
	"gpu_ecc_uncorrectable":       "uncorrectable GPU memory error",
	"fabric_failed":               "GPU could not join the NVLink fabric",
	"fabric_not_started":          "NVLink fabric has not started",
	"confidential_no_persistence": "confidential GPU lacks persistence mode",
	"rdma_driver_missing":         "NIC has no RDMA driver",
	"rdma_verbs_missing":          "programs cannot open the RDMA device",
	"rdma_port_down":              "RDMA port down",
	"rdma_port_no_sm":             "InfiniBand port has no subnet manager",
	"nic_health":                  "NIC firmware failed",
	"gpu_row_remap_pending":       "GPU repair waits for a reset",
	"gpu_thermal_slowdown":        "GPU slowed down by heat",
	"gpu_power_brake":             "GPU slowed down by the power supply",
	"gpu_hardware_slowdown":       "GPU slowed down by its hardware",
	"gpu_inforom_corrupt":         "GPU InfoROM corrupt",
	"gpu_mode_pending":            "GPU mode change waits for a reset",
	"confidential_not_ready":      "confidential GPU not set ready",
	"vgpu_unlicensed":             "vGPU has no license",
	"nvlink_down":                 "NVLink down",
	"fabric_degraded":             "NVLink fabric degraded",
	"nvlink_bit_errors":           "NVLink has bit errors",
	"c2c_link_down":               "link from GPU to CPU down",
	"pcie_link_degraded":          "PCIe link narrow or slow",
	"pcie_errors":                 "uncorrectable PCIe errors",
	"acs_redirect":                "ACS sends GPU traffic through the CPU",
	"rdma_port_slow":              "RDMA port runs below its rate",
	"nic_module_error":            "NIC cable or module error",
	"nic_temperature":             "NIC too hot",
	"persistence_mode_off":        "persistence mode off",
	"power_limit_lowered":         "GPU power limit lowered",
	"ecc_disabled":                "ECC off",
	"firmware_mixed":              "firmware differs from that of like cards",
	"rdma_counter_stuck":          "port error counter at its maximum",
	"gpudirect_unavailable":       "GPUDirect RDMA unavailable",
	"iommu_translating":           "IOMMU translates GPU traffic",
	"ats_disabled":                "NIC does not use ATS",
	"rdma_mtu_mismatch":           "RoCE port's MTU differs from that of like ports",
	"rdma_gid_missing":            "RoCE port has no usable GID",
	"rdma_port_moved":             "port came back on another switch port",
	"repeated_fault":              "part keeps failing",
	"diag_failed":                 "part failed a test under load",
	"unexpected_setting":          "setting differs from what is expected",
}
