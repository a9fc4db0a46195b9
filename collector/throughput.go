package collector

import (
	"gpu_node_exporter/internal/model"
)

var throughputCollector = &Collector{
	Name: "pcie_throughput", Help: "Each GPU's PCIe traffic, sampled every 20 ms. Direction rx is into the GPU.",
	Needs: model.Sources{model.SourceGPU}, failed: nvmlFailed, want: func(w *model.Wants) { w.Traffic = true },
	tables: []table{
		perPart(nil, func(d *model.GPU, add func(*model.Traffic, ...string)) {
			if d.Traffic != nil {
				add(d.Traffic)
			}
		},
			info("gpu_pcie_source_info", "Where the traffic is read from: byte_counters or throughput_call.", []string{"source"},
				func(t *model.Traffic) []string { return known(string(t.Source)) }),
			gauge("gpu_pcie_capacity_bytes_per_second", "The link's line rate in one direction, as of its last traffic.", func(t *model.Traffic) *float64 { return t.Capacity }),
			flag("gpu_pcie_idle", "1 while nothing uses the GPU, so that its traffic is read once a second.", func(t *model.Traffic) *bool { return &t.Idle }),
			counter("gpu_pcie_sampler_seconds_total", "Time that sampling this GPU's traffic has spent inside NVML, less the throughput call's 20 ms sleep.",
				func(t *model.Traffic) *float64 { return &t.SamplerSeconds }),
		),
		perPart([]string{"direction"}, func(d *model.GPU, add func(*model.Flow, ...string)) {
			if d.Traffic != nil {
				for direction := range d.Traffic.Flows {
					add(&d.Traffic.Flows[direction], model.Direction(direction).String())
				}
			}
		},
			counter("gpu_pcie_observed_bytes_total", "Bytes moved in the time that was observed.", func(f *model.Flow) *float64 { return &f.Bytes }),
			counter("gpu_pcie_observed_seconds_total", "Time that was observed. Divide the bytes by this for the mean.", func(f *model.Flow) *float64 { return &f.Seconds }),
			gauge("gpu_pcie_peak_bytes_per_second", "The highest 20 ms of the last minute. An idle GPU is read once a second.", func(f *model.Flow) *float64 { return f.Peak }),
			counter("gpu_pcie_near_capacity_seconds_total", "Observed time at 75 % of the link's line rate or more.", func(f *model.Flow) *float64 { return f.NearCapacitySeconds }),
			custom(typeHistogram, "gpu_pcie_throughput_bytes_per_second", "The rate of each 20 ms in which the GPU was not idle.", nil, func(f *model.Flow, s series) { s.addHistogram(f) }),
		),
	},
}
