package stress

import "gpu_node_exporter/internal/model/kernlog"

// Result is the JSON of stress. What could not be read is left out.
type Result struct {
	Version    int    `json:"version"`
	CopyBytes  int64  `json:"copy_bytes"`
	ProbeBytes int    `json:"small_copy_bytes"`
	GPUs       []*GPU `json:"gpus"`
	// Errors tells why the run was cut short.
	Errors []string `json:"errors"`
}

// GPU is one that was loaded. Without NVML only its address is known.
type GPU struct {
	Index   *int   `json:"gpu,omitempty"`
	Address string `json:"pci_address"`
	UUID    string `json:"uuid,omitempty"`
	Model   string `json:"model,omitempty"`
	// Phases starts with the idle one, which has no streams.
	Phases []Phase `json:"phases,omitempty"`
	Trouble
}

// Phase is the time under one number of streams.
type Phase struct {
	Streams int `json:"streams"`
	// Capacity is the line rate of the GPU's own link in one direction.
	Capacity   *float64    `json:"link_capacity_bytes_per_second,omitempty"`
	Bottleneck *Bottleneck `json:"bottleneck,omitempty"`
	Flows      []Flow      `json:"directions"`
}

// Bottleneck is a link on the way to the CPU that is slower than the GPU's own, named by its lower end.
type Bottleneck struct {
	Address  string  `json:"pci_address"`
	Capacity float64 `json:"capacity_bytes_per_second"`
}

// Flow is one direction of a Phase.
type Flow struct {
	Direction Direction `json:"direction"`
	Bytes     int64     `json:"copied_bytes"`
	Rate      *float64  `json:"copied_bytes_per_second,omitempty"`
	// The sampler sees all of the link's traffic, not only ours.
	SampledMean *float64 `json:"sampled_mean_bytes_per_second,omitempty"`
	SampledPeak *float64 `json:"sampled_peak_bytes_per_second,omitempty"`
	Latency     *Latency `json:"latency,omitempty"`
}

// Latency is that of the small copies.
type Latency struct {
	Copies int     `json:"copies"`
	Median float64 `json:"median_seconds"`
	P99    float64 `json:"p99_seconds"`
	Max    float64 `json:"max_seconds"`
}

// Trouble is what happened during the run between a GPU and its root port.
type Trouble struct {
	Replays *uint64 `json:"replays,omitempty"`
	// AER has each device whose counters could be read.
	AER         []AER        `json:"aer,omitempty"`
	LinkChanges *int         `json:"link_change_count,omitempty"`
	Changes     []LinkChange `json:"link_changes,omitempty"`
	// Faults is empty if there were none, and nil if that is not known.
	Faults []Fault `json:"faults,omitzero"`
}

// AER counts the errors that one device reported.
type AER struct {
	Address     string  `json:"pci_address"`
	Correctable *uint64 `json:"correctable,omitempty"`
	NonFatal    *uint64 `json:"nonfatal,omitempty"`
	Fatal       *uint64 `json:"fatal,omitempty"`
}

// LinkChange is a new speed or width of the link above a device.
type LinkChange struct {
	Address string  `json:"pci_address"`
	After   float64 `json:"after_seconds"`
	From    string  `json:"from"`
	To      string  `json:"to"`
}

// Fault is one from the kernel log or NVML.
type Fault struct {
	kernlog.Key
	Count uint64 `json:"count"`
}
