package model

import "time"

// JobRecord is one stay of a job or a pod on a node's GPUs. A job has several if it leaves them and comes back, or if the exporter restarts.
type JobRecord struct {
	Owner
	BootID string `json:"boot_id,omitempty"`
	// Start and Last are the first and the latest reading that showed the job. End is the first that did not, and zero until then.
	Start time.Time `json:"start"`
	Last  time.Time `json:"last"`
	End   time.Time `json:"end,omitzero"`
	// Parts holds its GPUs, and the RDMA ports that are nearest to them.
	Parts []PartUse `json:"parts"`
	// Unchecked holds why checks could not run, if that was so at the latest reading.
	Unchecked []Reason `json:"unchecked,omitempty"`
}

// PartUse is what one GPU or port went through while a job had it. Other jobs may have shared it.
type PartUse struct {
	Device Device `json:"device"`
	// Name is such as "GPU 3" or "port mlx5_3/1".
	Name string `json:"name"`
	UUID string `json:"uuid,omitempty"`
	// GPUInstances is set if the job had only those MIG instances.
	GPUInstances []string `json:"gpu_instances,omitempty"`
	// Start is set if the part came later than the job, and End if it left earlier.
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
	// Rose holds the counters that rose, and Unread names those that could not be read twice. The others stayed as they were.
	Rose   map[Counter]float64 `json:"rose,omitempty"`
	Unread []Counter           `json:"unread,omitempty"`
}

// Counter names something that a JobRecord counts. The names are stored, and so never change.
type Counter string

const (
	HardwareThermalSeconds Counter = "hw_thermal_seconds"
	// ThermalSeconds is the driver's own slowdown for heat. Before driver 580 it covers the hardware's too.
	ThermalSeconds          Counter = "thermal_seconds"
	PowerBrakeSeconds       Counter = "power_brake_seconds"
	PowerCapSeconds         Counter = "power_cap_seconds"
	CorrectedMemoryErrors   Counter = "corrected_memory_errors"
	UncorrectedMemoryErrors Counter = "uncorrected_memory_errors"
	PCIeReplays             Counter = "pcie_replays"
	SaturatedRxSeconds      Counter = "pcie_rx_saturated_seconds"
	SaturatedTxSeconds      Counter = "pcie_tx_saturated_seconds"
	// LinkErrors and LinkLosses are those of a GPU's NVLinks, or of a port.
	LinkErrors           Counter = "link_errors"
	LinkLosses           Counter = "link_losses"
	RDMARetries          Counter = "rdma_retries"
	RDMARetriesExhausted Counter = "rdma_retries_exhausted"
)

// Stay identifies the records of one stay, of which the latest tells the most.
type Stay struct {
	Owner
	StartNanos int64
}

func (r JobRecord) Stay() Stay { return Stay{r.Owner, r.Start.UnixNano()} }
