package collector

import (
	"strconv"
	"time"

	"gpu_node_exporter/internal/model"
)

var profilingCollector = &Collector{
	Name: "profiling", Help: "What the GPU's units did since the last scrape, from GPM. Hopper and later.",
	Needs: model.Sources{model.SourceGPU}, failed: nvmlFailed,
	want: func(w *model.Wants) { w.Profiling, w.ProfileWindow = true, time.Second },
	tables: []table{
		perPart(nil, func(d *model.GPU, add func(*model.Activity, ...string)) { add(&d.Values.Activity) }, activityRows("gpu_")...),
		perPart([]string{labelGPUInstance}, func(d *model.GPU, add func(*model.Activity, ...string)) {
			for _, instance := range gpuInstances(d) {
				add(&instance.Activity, strconv.Itoa(instance.GPUInstance))
			}
		}, activityRows("gpu_mig_")...),
	},
}

func activityRows(prefix string) []row[*model.Activity] {
	return []row[*model.Activity]{
		gauge(prefix+"sm_active_ratio", "Share of the SMs that were busy.", func(a *model.Activity) *float64 { return a.SM }),
		gauge(prefix+"sm_occupancy_ratio", "Warps resident, as a share of the most there can be.", func(a *model.Activity) *float64 { return a.Occupancy }),
		gauge(prefix+"tensor_active_ratio", "Share of the time that tensor cores were busy.", func(a *model.Activity) *float64 { return a.Tensor }),
		gauge(prefix+"dram_active_ratio", "Share of the memory's bandwidth that was used.", func(a *model.Activity) *float64 { return a.DRAM }),
		gauge(prefix+"fp64_active_ratio", "Share of the time spent on FP64 outside tensor cores.", func(a *model.Activity) *float64 { return a.FP64 }),
		gauge(prefix+"fp32_active_ratio", "Share of the time spent on FP32 outside tensor cores.", func(a *model.Activity) *float64 { return a.FP32 }),
		gauge(prefix+"fp16_active_ratio", "Share of the time spent on FP16 outside tensor cores.", func(a *model.Activity) *float64 { return a.FP16 }),
		custom(typeGauge, prefix+"nvlink_throughput_bytes_per_second", "Mean traffic over all NVLinks.", []string{"direction"}, func(a *model.Activity, s series) {
			for direction, rate := range [...]*float64{model.Receive: a.NVLinkReceive, model.Transmit: a.NVLinkTransmit} {
				if rate != nil {
					s.add(*rate, model.Direction(direction).String())
				}
			}
		}),
	}
}
