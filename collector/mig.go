package collector

import (
	"slices"
	"strconv"

	"gpu_node_exporter/internal/model"
)

const labelGPUInstance = "gpu_instance"

// gpuInstances keeps one compute instance of each GPU instance, so that sums count what they share once.
func gpuInstances(d *model.GPU) (instances []model.MIGInstance) {
	for _, instance := range d.Values.MIGInstances {
		if !slices.ContainsFunc(instances, func(kept model.MIGInstance) bool { return kept.GPUInstance == instance.GPUInstance }) {
			instances = append(instances, instance)
		}
	}
	return instances
}

var migCollector = &Collector{
	Name: "mig", Help: "MIG mode and instances.", Needs: model.Sources{model.SourceGPU}, failed: nvmlFailed,
	tables: []table{
		perGPU(
			modeRow("gpu_mig_enabled", "1 if MIG is on, in the current mode and in the one pending for the next reset.", func(d *model.GPU) *model.Mode { return d.Values.MIGMode }),
			custom(typeGauge, "gpu_mig_instance_info", "A MIG device.", []string{labelGPUInstance, "compute_instance", "mig_uuid", "profile"}, func(d *model.GPU, s series) {
				for _, instance := range d.Values.MIGInstances {
					s.add(1, strconv.Itoa(instance.GPUInstance), strconv.Itoa(instance.ComputeInstance), instance.UUID, instance.Profile)
				}
			}),
		),
		perPart([]string{labelGPUInstance}, func(d *model.GPU, add func(model.GPUMemory, ...string)) {
			for _, instance := range gpuInstances(d) {
				add(instance.Memory, strconv.Itoa(instance.GPUInstance))
			}
		},
			gauge("gpu_mig_memory_used_bytes", "Memory allocated in the GPU instance.", func(m model.GPUMemory) *float64 { return m.Used }),
			gauge("gpu_mig_memory_capacity_bytes", "The GPU instance's total memory.", func(m model.GPUMemory) *float64 { return m.Capacity }),
		),
	},
}
