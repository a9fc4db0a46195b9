package model

import (
	"slices"
	"time"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
)

// Severity says how soon a finding needs attention.
type Severity string

// The severities. Advice never changes a verdict.
const (
	Critical Severity = "critical"
	Warning  Severity = "warning"
	Advice   Severity = "advice"
)

// Rank is lower for a more severe severity.
func (s Severity) Rank() int { return slices.Index([]Severity{Critical, Warning, Advice}, s) }

// These checks have a meaning outside the catalogue of checks.
const (
	CheckGPUMissing    = "gpu_missing"
	CheckUnresponsive  = "gpu_unresponsive"
	CheckXid           = "xid"
	CheckSXid          = "sxid"
	CheckPortDown      = "rdma_port_down"
	CheckRepeatedFault = "repeated_fault"
	CheckUncleanReboot = "unclean_reboot"
)

// Finding is one fault of one device.
type Finding struct {
	Check      string        `json:"check"`
	Severity   Severity      `json:"severity"`
	Device     Device        `json:"device"`
	PCIAddress string        `json:"pci_address,omitempty"`
	Action     action.Action `json:"action"`
	// Kind is set for a part of the host, and RackRole for a fault of NVLink in a rack.
	Kind     Kind     `json:"kind,omitempty"`
	RackRole RackRole `json:"rack_role,omitempty"`
	// Start is when the kernel logged the fault, or else when it was first seen.
	Start time.Time `json:"start,omitzero"`
	// Owners were using the part when the finding began.
	Owners []Owner `json:"owners,omitempty"`
	// JobsCanFinish is set if the action should wait until the jobs that are running on the part have ended.
	JobsCanFinish bool `json:"jobs_can_finish,omitempty"`

	// Evidence and Summary are text for people, and no decision may read them. Summary stays the same while the finding is active.
	Evidence string `json:"evidence" redact:"text"`
	Summary  string `json:"summary,omitempty"`
	// PID, SwitchPort and Logged are the process, the other end of the cable and the kernel's faults that the evidence names.
	PID        uint32        `json:"pid,omitempty"`
	SwitchPort SwitchPort    `json:"switch_port,omitzero"`
	Logged     []kernlog.Key `json:"logged,omitempty"`

	// Part is the one that Device names, Where tells people how to find it, and Advice what to do. They are not stored.
	Part   Part   `json:"-"`
	Where  string `json:"-"`
	Advice string `json:"-"`
}

// RackRole says what a fault of NVLink tells of its own node, since all the nodes of a rack feel one bad link or switch.
type RackRole string

const (
	RackSuspect RackRole = "suspect"
	RackVictim  RackRole = "victim"
)

// FindingOn returns a finding about a part of the host.
func FindingOn(p Part, evidence string) Finding {
	return Finding{Device: p.Device(), PCIAddress: p.Address, Kind: p.Kind, Evidence: evidence}
}

// FindingAt returns a finding about the PCI device at an address, or about the whole node if the address is empty.
func FindingAt(address, evidence string) Finding {
	return Finding{Device: PCIDeviceAt(address), PCIAddress: address, Evidence: evidence}
}

func (f Finding) Subject() Subject { return Subject{f.Check, f.Device} }

// SameSubject reports whether two findings have the same check and device.
func (f Finding) SameSubject(other Finding) bool { return f.Subject() == other.Subject() }

// Target returns the part or the port that the finding is about.
func (f Finding) Target() Target { return Target{Part: f.Part, Port: f.Device.Port} }

// Code returns the number of the Xid or SXid that the finding quotes, or 0.
func (f Finding) Code() int {
	if len(f.Logged) == 0 {
		return 0
	}
	return f.Logged[0].Code
}

// Owner is a batch job or a pod.
type Owner struct {
	Job       string `json:"job,omitempty" redact:"job"`
	Namespace string `json:"pod_namespace,omitempty" redact:"namespace"`
	Pod       string `json:"pod_name,omitempty" redact:"pod"`
}

// String gives a job's id, or a pod as "NAMESPACE/NAME".
func (o Owner) String() string {
	if o.Job != "" {
		return o.Job
	}
	return o.Namespace + "/" + o.Pod
}

// Jobs spells out the finding's owners.
func (f Finding) Jobs() []string {
	jobs := make([]string, len(f.Owners))
	for i, owner := range f.Owners {
		jobs[i] = owner.String()
	}
	return jobs
}

// Unknown is a check that could not run, for one device or more.
type Unknown struct {
	Check  string `json:"check"`
	Reason Reason `json:"reason"`
	// Minor is set if the node counts as healthy without the check.
	Minor bool `json:"minor,omitempty"`
}

// Status is the verdict on a node.
type Status string

const (
	StatusOK       Status = "ok"
	StatusWarning  Status = "warning"
	StatusCritical Status = "critical"
	StatusUnknown  Status = "unknown"
)

// Statuses has the worst first. A known fault ranks above what could not be checked.
var Statuses = []Status{StatusCritical, StatusWarning, StatusUnknown, StatusOK}

// Rank is lower for a worse status, and negative for what is not a status.
func (s Status) Rank() int { return slices.Index(Statuses, s) }

// WorstStatus ignores what is not a status, such as the severity of advice.
func WorstStatus(statuses ...Status) Status {
	for _, s := range Statuses {
		if slices.Contains(statuses, s) {
			return s
		}
	}
	return StatusOK
}

// Result is what the checks made of one snapshot.
type Result struct {
	Status Status
	// Findings has the most severe first, and none that another hides.
	Findings []Finding
	Unknown  []Unknown
	// Passed names the checks that were made on every device and found nothing, not even what is hidden or ignored.
	Passed []string
	// Transitions says how Findings differs from that of the evaluation before.
	Transitions []Transition
	Work        Work
	// Up says by PCI address whether each GPU answers, leaving out those that cannot be asked.
	Up map[string]bool
	// ExpectedGPUs is how many there should be; PresentGPUs how many are on the bus, working or not.
	ExpectedGPUs, PresentGPUs int
	// Parts holds the GPUs and NICs, lost ones too.
	Parts []Part
	// HostParts holds the fans, supplies, drives and mounts that have been there.
	HostParts []Part
	// Ports names the RDMA ports that have been active.
	Ports []Device
	// Cables holds the switch ports that are known, those of dead ports too.
	Cables []CabledPort
	// History includes what this evaluation found.
	History History
	// Settling is set while a check waits some seconds to tell a fault from what passes.
	Settling bool
}

// Pending reports whether waiting may yet change the verdict.
func (r *Result) Pending() bool {
	return r.Settling || slices.ContainsFunc(r.Unknown, func(u Unknown) bool { return u.Reason == Starting || u.Reason == NoAnswer })
}

type Change string

// The changes. A finding also starts when the finding that hid it ends, and ends when another one hides it.
const (
	Started Change = "started"
	// Changed means that the finding has a new severity or action.
	Changed Change = "changed"
	Ended   Change = "ended"
	// Recorded means that the history has a new incident. That is the only trace of a fault that ended between two readings.
	Recorded Change = "recorded"
)

// Transition is a change to one finding, or a new incident.
type Transition struct {
	// Number counts the transitions of one subscription to the monitor, from 1. A gap shows that the subscriber missed some.
	Number uint64
	Change Change
	Time   time.Time
	// Finding is as it is now, or as it was before it ended. Incident is set instead if the change is Recorded.
	Finding  Finding
	Incident Incident
}
