package collector

import (
	"strconv"
	"time"

	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/source/gpu"
)

var profilingCollector = &Collector{
	Name: "profiling", Help: "What the GPU's units did since the last scrape, from GPM. Hopper and later.",
	Needs: node.GPU, failed: nvmlFailed,
	want: func(w *gpu.Wants) { w.Profiling, w.ProfileWindow = true, time.Second },
	tables: []table{
		perPart(nil, func(d *gpu.Device, add func(*gpu.Activity, ...string)) { add(&d.Values.Activity) }, activityRows("gpu_")...),
		perPart([]string{labelGPUInstance}, func(d *gpu.Device, add func(*gpu.Activity, ...string)) {
			for _, instance := range gpuInstances(d) {
				add(&instance.Activity, strconv.Itoa(instance.GPUInstance))
			}
		}, activityRows("gpu_mig_")...),
	},
}

func activityRows(prefix string) []row[*gpu.Activity] {
	return []row[*gpu.Activity]{
		gauge(prefix+"sm_active_ratio", "Share of the SMs that were busy.", func(a *gpu.Activity) *float64 { return a.SM }),
		gauge(prefix+"sm_occupancy_ratio", "Warps resident, as a share of the most there can be.", func(a *gpu.Activity) *float64 { return a.Occupancy }),
		gauge(prefix+"tensor_active_ratio", "Share of the time that tensor cores were busy.", func(a *gpu.Activity) *float64 { return a.Tensor }),
		gauge(prefix+"dram_active_ratio", "Share of the memory's bandwidth that was used.", func(a *gpu.Activity) *float64 { return a.DRAM }),
		gauge(prefix+"fp64_active_ratio", "Share of the time spent on FP64 outside tensor cores.", func(a *gpu.Activity) *float64 { return a.FP64 }),
		gauge(prefix+"fp32_active_ratio", "Share of the time spent on FP32 outside tensor cores.", func(a *gpu.Activity) *float64 { return a.FP32 }),
		gauge(prefix+"fp16_active_ratio", "Share of the time spent on FP16 outside tensor cores.", func(a *gpu.Activity) *float64 { return a.FP16 }),
		custom(typeGauge, prefix+"nvlink_throughput_bytes_per_second", "Mean traffic over all NVLinks.", []string{"direction"}, func(a *gpu.Activity, s series) {
			for direction, rate := range [...]*float64{gpu.Receive: a.NVLinkReceive, gpu.Transmit: a.NVLinkTransmit} {
				if rate != nil {
					s.add(*rate, gpu.Direction(direction).String())
				}
			}
		}),
	}
}
