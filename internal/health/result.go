package health

import (
	"slices"

	"gpu_node_exporter/internal/model/action"
)

// Finding is one fault. It is part of the formats of check and of the state file.
type Finding struct {
	Check    Check    `json:"check"`
	Severity Severity `json:"severity"`
	// Device is a PCI address, an RDMA port such as "mlx5_3/1", or empty for the whole node.
	Device     string        `json:"device"`
	PCIAddress string        `json:"pci_address,omitempty"`
	Evidence   string        `json:"evidence"`
	Action     action.Action `json:"action"`
}

// Unknown is a check that could not be made, for one device or more.
type Unknown struct {
	Check  Check  `json:"check"`
	Reason Reason `json:"reason"`
}

// Result is the judgement of one snapshot.
type Result struct {
	// Findings has the worst first.
	Findings []Finding
	Unknown  []Unknown
	// Up says by PCI address whether each GPU answers, leaving out those that cannot be asked.
	Up map[string]bool
	// ExpectedGPUs is how many there should be; OnBusGPUs how many are there, dead or alive.
	ExpectedGPUs, OnBusGPUs int
}

// Status is the verdict on a node.
type Status string

// The verdicts.
const (
	StatusOK       Status = "ok"
	StatusWarning  Status = "warning"
	StatusCritical Status = "critical"
	StatusUnknown  Status = "unknown"
)

// Status ranks a known fault above an unknown, and does not hold a lack of privilege against the node.
func (r *Result) Status() Status {
	has := func(severity Severity) bool {
		return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Severity == severity })
	}
	switch {
	case has(Critical):
		return StatusCritical
	case has(Warning):
		return StatusWarning
	case slices.ContainsFunc(r.Unknown, func(u Unknown) bool { return u.Reason != NoPrivilege && u.Check.define().Severity != Advice }):
		return StatusUnknown
	default:
		return StatusOK
	}
}

// Pending reports whether waiting may yet settle an unknown.
func (r *Result) Pending() bool {
	return slices.ContainsFunc(r.Unknown, func(u Unknown) bool { return u.Reason == Starting || u.Reason == NoAnswer })
}
