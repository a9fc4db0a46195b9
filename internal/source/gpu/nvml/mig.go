package nvml

import (
	"strings"

	"gpu_node_exporter/internal/model"
)

// maxListed bounds a count that the library gives.
const maxListed = 256

// readMIGInstances keeps no handle: after a reconfiguration one can stand for another instance.
func (d *device) readMIGInstances(q *query) []model.MIGInstance {
	var instances []model.MIGInstance
	count, _ := ask(q, "nvmlDeviceGetMaxMigDeviceCount", d.handle.GetMaxMigDeviceCount)
	for index := range min(count, maxListed) {
		h, ok := ask(q, "nvmlDeviceGetMigDeviceHandleByIndex", with(d.handle.GetMigDeviceHandleByIndex, index))
		if !ok {
			continue
		}
		instance := model.MIGInstance{UUID: q.text("nvmlDeviceGetUUID", h.GetUUID), Memory: readMemory(q, h)}
		// The name is like "NVIDIA A100-SXM4-40GB MIG 1g.5gb".
		_, instance.Profile, _ = strings.Cut(q.text("nvmlDeviceGetName", h.GetName), "MIG ")
		instance.ComputeInstance, _ = ask(q, "nvmlDeviceGetComputeInstanceId", h.GetComputeInstanceId)
		if instance.GPUInstance, ok = ask(q, "nvmlDeviceGetGpuInstanceId", h.GetGpuInstanceId); ok {
			instance.FirstSlice = d.firstSlice(q, instance.GPUInstance)
			instances = append(instances, instance)
		}
	}
	return instances
}

// firstSlice is what NVIDIA's DRA driver names an instance by. A refusal is not a problem to log: that driver's nodes give us root.
func (d *device) firstSlice(of *query, id int) *int {
	if !d.config.Processes {
		return nil
	}
	q := d.lib.newQuery()
	q.deadline, q.lost = of.deadline, of.lost
	if instance, ok := ask(q, "nvmlDeviceGetGpuInstanceById", with(d.handle.GetGpuInstanceById, id)); ok {
		if info, ok := ask(q, "nvmlGpuInstanceGetInfo", instance.GetInfo); ok {
			return new(int(info.Placement.Start))
		}
	}
	return nil
}
