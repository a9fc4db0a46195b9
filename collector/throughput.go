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
			gauge("gpu_pcie_peak_bytes_per_second", "The highest 20 ms of the last minute.", func(f *model.Flow) *float64 { return f.Peak }),
			counter("gpu_pcie_near_capacity_seconds_total", "Observed time at 75 % of the link's line rate or more.", func(f *model.Flow) *float64 { return f.NearCapacitySeconds }),
			custom(typeHistogram, "gpu_pcie_throughput_bytes_per_second", "The rate of each 20 ms.", nil, func(f *model.Flow, s series) { s.addHistogram(f) }),
		),
	},
}
