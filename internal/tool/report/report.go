// Package report summarizes runs and compares them, in memory that does not grow with their length.
package report

import (
	"cmp"
	"fmt"

	"gpu_node_exporter/internal/tool/runfile"
)

// Report is its own JSON. What a file does not tell is left out, never zero.
type Report struct {
	Version    int     `json:"version"`
	Conclusion Verdict `json:"conclusion"`
	Runs       []*Run  `json:"runs"`
	// Comparison is for several runs.
	Comparison []Compared `json:"comparison,omitempty"`
}

func Of(runs ...*Run) *Report {
	labelRuns(runs)
	r := &Report{Version: 1, Conclusion: overall(runs), Runs: runs, Comparison: compare(runs)}
	for i := 1; i < len(runs); i++ {
		runs[i].Conclusion.Differences = differences(r.Comparison, i)
	}
	return r
}

// Run is one file.
type Run struct {
	File       string         `json:"file"`
	Conclusion Conclusion     `json:"conclusion"`
	Format     runfile.Format `json:"format"`
	Start      string         `json:"start,omitempty"`
	Duration   float64        `json:"duration_seconds"`
	// Command is what record has run, if anything.
	Command *Command `json:"command,omitempty"`
	// Energy is that of all the GPUs that tell theirs.
	Energy *float64 `json:"energy_joules,omitempty"`
	GPUs   []*GPU   `json:"gpus"`
	// Instances are kept apart from GPUs: they repeat their GPU's power, and run unrelated work.
	Instances []*Part `json:"mig_instances,omitempty"`
	Ports     []*Part `json:"rdma_ports,omitempty"`
	// Faults is nil for a file that would not show any.
	Faults []Fault  `json:"faults,omitzero"`
	Notes  []string `json:"notes,omitempty"`

	label string
	// checked is set if a fault would have shown.
	checked bool
}

type Command struct {
	Name string `json:"name"`
	// ExitStatus is nil if the recording ended first.
	ExitStatus *int `json:"exit_status,omitempty"`
}

func (c *Command) String() string {
	if c.ExitStatus == nil {
		return "The command " + c.Name + " was still running at the end."
	}
	return fmt.Sprintf("The command %s exited with %d.", c.Name, *c.ExitStatus)
}

// Device is what GPUs and parts have in common.
type Device struct {
	// Metrics is by the name of a recording's column.
	Metrics map[string]Summary `json:"metrics"`

	curves curves
	// origin is the time of the run's first row, which is not zero in a file cut from a longer one.
	origin float64
	// suspect is set for one that had a fault, or lagged.
	suspect bool
}

// GPU is one GPU in one run.
type GPU struct {
	Index   string `json:"gpu,omitempty"`
	Address string `json:"pci_address,omitempty"`
	UUID    string `json:"uuid,omitempty"`
	Model   string `json:"model,omitempty"`
	Device
	Energy *float64 `json:"energy_joules,omitempty"`
	// EnergyEstimated is set where the energy comes from samples of power, for lack of a counter.
	EnergyEstimated bool `json:"energy_estimated,omitempty"`
	// Throttled counts once a time that has several reasons.
	Throttled    *float64           `json:"throttled_seconds,omitempty"`
	ThrottledBy  map[string]float64 `json:"throttled_seconds_by_reason,omitempty"`
	NearCapacity map[string]float64 `json:"pcie_near_capacity_seconds,omitempty"`
	// Unread is the time for which the GPU has rows without values.
	Unread float64 `json:"unread_seconds,omitempty"`
	Faults []Fault `json:"faults,omitzero"`
	Lags   []Lag   `json:"lags,omitempty"`

	// key is all that some files have to tell GPUs apart by.
	key string
}

func (g *GPU) name() string { return "GPU " + cmp.Or(g.Index, g.Address, g.key) }

// muchUnread skips a few rows that were missed at a short interval.
func (g *GPU) muchUnread(duration float64) bool {
	return g.Unread > 0.05*duration || len(g.Metrics) == 0
}

// Part is one RDMA port or MIG instance in one run.
type Part struct {
	Name string `json:"name"`
	Device
}

// Summary describes one column of one device.
type Summary struct {
	Mean    float64 `json:"mean"`
	Median  float64 `json:"median"`
	P95     float64 `json:"p95"`
	Max     float64 `json:"max"`
	Samples uint64  `json:"samples"`
}

// Fault is all the occurrences of one fault of one device.
type Fault struct {
	Kind string `json:"kind"`
	Code *int   `json:"code,omitempty"`
	// Device is a PCI address or a port.
	Device      string  `json:"device,omitempty"`
	GPU         string  `json:"gpu,omitempty"`
	Description string  `json:"description"`
	Count       float64 `json:"count"`
	First       float64 `json:"first_seconds"`
	Last        float64 `json:"last_seconds"`
	BeforeStart bool    `json:"before_start,omitempty"`

	// where is set for one of the node's GPUs and NICs, and card for a port.
	where, card string
	// evidence is what another tool has said of a GPU that failed.
	evidence string
}
