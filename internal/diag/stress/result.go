package stress

import "gpu_node_exporter/internal/diag/load"

// Result is the JSON of stress. What could not be read is left out.
type Result struct {
	Version    int    `json:"version"`
	Host       string `json:"host,omitempty"`
	CopyBytes  int64  `json:"copy_bytes"`
	ProbeBytes int    `json:"small_copy_bytes"`
	GPUs       []*GPU `json:"gpus"`
	// Errors tells why the run was cut short.
	Errors []string `json:"errors"`
}

// GPU is one that was loaded.
type GPU struct {
	load.GPU
	// Phases starts with the idle one, which has no streams.
	Phases []Phase `json:"phases,omitempty"`
	load.LinkEvents
}

// Phase is the time under one number of streams.
type Phase struct {
	Streams int `json:"streams"`
	// Capacity is the line rate of the GPU's own link in one direction.
	Capacity   *float64    `json:"link_capacity_bytes_per_second,omitempty"`
	Bottleneck *Bottleneck `json:"bottleneck,omitempty"`
	// Degraded is empty in the idle phase, when a GPU slows its link on purpose.
	Degraded []DegradedLink `json:"degraded_links,omitempty"`
	Flows    []Flow         `json:"directions"`
}

// DegradedLink is a link on the way to the CPU that ran narrower or slower than it should, named by its lower end.
type DegradedLink struct {
	Address  string `json:"pci_address"`
	Evidence string `json:"evidence"`
}

// Bottleneck is a link on the way to the CPU that is slower than the GPU's own, named by its lower end.
type Bottleneck struct {
	Address  string  `json:"pci_address"`
	Capacity float64 `json:"capacity_bytes_per_second"`
}

// Flow is one direction of a Phase.
type Flow struct {
	Direction load.Direction `json:"direction"`
	Bytes     int64          `json:"copied_bytes"`
	Rate      *float64       `json:"copied_bytes_per_second,omitempty"`
	// The sampler sees all of the link's traffic, not only ours.
	SampledMean *float64      `json:"sampled_mean_bytes_per_second,omitempty"`
	SampledPeak *float64      `json:"sampled_peak_bytes_per_second,omitempty"`
	Latency     *load.Latency `json:"latency,omitempty"`
}
