package collector

import (
	"strconv"

	"gpu_node_exporter/internal/model"
)

var vgpuCollector = &Collector{
	Name: "vgpu", Help: "On a host, each vGPU; in a guest, its license. The mode is a label of gpunode_gpu_info.", Needs: model.Sources{model.SourceGPU}, failed: nvmlFailed,
	tables: []table{
		perPart([]string{"vgpu"}, func(d *model.GPU, add func(model.VGPU, ...string)) {
			for _, v := range d.Values.VGPUs {
				add(v, strconv.FormatUint(v.ID, 10))
			}
		},
			info("vgpu_info", "A vGPU, its type and its virtual machine.", []string{"vgpu_uuid", "type", "vm"}, func(v model.VGPU) []string { return []string{v.UUID, v.Type, v.VM} }),
			gauge("vgpu_memory_used_bytes", "Memory allocated in the vGPU.", func(v model.VGPU) *float64 { return v.MemoryUsed }),
			gauge("vgpu_memory_capacity_bytes", "The vGPU's total memory.", func(v model.VGPU) *float64 { return v.MemoryCapacity }),
			gauge("vgpu_utilization_ratio", "The vGPU's use of the SMs.", func(v model.VGPU) *float64 { return v.Utilization }),
			flag("vgpu_licensed", "1 if the vGPU's guest is licensed. Absent until the guest's driver has loaded.", func(v model.VGPU) *bool { return v.Licensed }),
		),
		perPart([]string{"product"}, func(d *model.GPU, add func(*model.License, ...string)) {
			if license := d.Values.License; license != nil {
				add(license, license.Product)
			}
		},
			flag("gpu_licensed", "1 if this guest holds its license.", func(l *model.License) *bool { return &l.Licensed }),
			gauge("gpu_license_expiry_timestamp_seconds", "When the license expires, unless renewed.", func(l *model.License) *float64 { return timestamp(l.Expiry) }),
		),
	},
}
