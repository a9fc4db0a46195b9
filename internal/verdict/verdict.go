// Package verdict writes the result of the checks for people and for scripts.
package verdict

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/sys/text"
)

// maxHeadline is what node-problem-detector keeps of a plugin's output by default.
const maxHeadline = 80

// Verdict is the JSON of check. It carries the node's own judgment of each check, which a client of another release may not know.
type Verdict struct {
	Version  int          `json:"version"`
	Status   model.Status `json:"status"`
	Summary  string       `json:"summary"`
	Findings []Finding    `json:"findings"`
	Unknown  []Unchecked  `json:"unknown"`
	// Passed names the checks that were made on every device and found nothing.
	Passed []string `json:"passed"`
	Host   string   `json:"host,omitempty"`
	// Time is that of the reading, which for a snapshot or a running exporter is not now.
	Time     time.Time `json:"time,omitzero"`
	BootTime time.Time `json:"boot_time,omitzero"`
	// QuietSince is when the latest incident ended.
	QuietSince time.Time  `json:"quiet_since,omitzero"`
	Rack       model.Rack `json:"rack,omitzero"`
	// Maintenance is set during planned work.
	Maintenance *model.Maintenance `json:"maintenance,omitempty"`
	// Settling is set while a check waits some seconds to tell a fault from what passes.
	Settling bool `json:"settling,omitempty"`
}

// Finding is one fault, and what to do about it.
type Finding struct {
	Check      string          `json:"check"`
	Severity   model.Severity  `json:"severity"`
	Device     model.Device    `json:"device"`
	PCIAddress string          `json:"pci_address,omitempty"`
	Evidence   string          `json:"evidence"`
	Action     action.Action   `json:"action"`
	Advice     string          `json:"advice"`
	Category   health.Category `json:"category"`
	Summary    string          `json:"summary"`
	// Since is when the kernel logged the fault, or else when it was first seen, in this boot or an earlier one.
	Since time.Time `json:"since,omitzero"`
	// Part says how to find the part; Serial and Slot are in it too.
	Part   string   `json:"part,omitempty"`
	Serial string   `json:"serial,omitempty"`
	Slot   string   `json:"slot,omitempty"`
	Jobs   []string `json:"jobs,omitempty"`
	// PID and SwitchPort are the process and the other end of the cable that the evidence names.
	PID        uint32           `json:"pid,omitempty"`
	SwitchPort model.SwitchPort `json:"switch_port,omitzero"`
	// JobsCanFinish is set if the action should wait until the jobs that are running on the part have ended.
	JobsCanFinish bool `json:"jobs_can_finish,omitempty"`
}

// Unchecked is a check that could not run.
type Unchecked struct {
	model.Unknown
	Category health.Category `json:"category,omitempty"`
}

func Of(r *model.Evaluation) Verdict {
	v := Verdict{Version: 1, Status: r.Health.Status, Findings: []Finding{}, Unknown: []Unchecked{}}
	v.Passed, v.Host, v.Time = append([]string{}, r.Health.Passed...), model.OrZero(r.Host).Name, r.Time.UTC()
	for _, f := range r.Health.Findings {
		v.Findings = append(v.Findings, Finding{
			Check: f.Check, Severity: f.Severity, Device: f.Device, PCIAddress: f.PCIAddress, Evidence: f.Evidence, Action: f.Action, Advice: f.Advice,
			Category: categoryOf(f.Check), Summary: f.Summary, Part: f.Where, Serial: f.Part.Serial, Slot: f.Part.Slot, Jobs: f.Jobs(), JobsCanFinish: f.JobsCanFinish,
			PID: f.PID, SwitchPort: f.SwitchPort, Since: since(f, r.Health.History).UTC(),
		})
	}
	for _, u := range r.Health.Unknown {
		v.Unknown = append(v.Unknown, Unchecked{u, categoryOf(u.Check)})
	}
	v.Summary, v.BootTime, v.Settling = headline(v.Status, v.Explanation(r)), model.OrZero(r.Host).BootTime.UTC(), r.Health.Settling
	v.Rack, v.Maintenance = model.RackOf(r.Health.Parts), r.InMaintenance()
	for _, incident := range r.Health.History.Incidents {
		if !incident.Open() && incident.End.After(v.QuietSince) {
			v.QuietSince = incident.End.UTC()
		}
	}
	return v
}

// since goes by the incident, which outlasts a reboot that did not help.
func since(f model.Finding, history model.History) time.Time {
	if at := slices.IndexFunc(history.Incidents, func(i model.Incident) bool { return i.Open() && i.Subject() == f.Subject() }); at >= 0 {
		return history.Incidents[at].Start
	}
	return f.Start
}

func categoryOf(check string) health.Category { return checks.All.Lookup(check).Category }

func headline(status model.Status, summary string) string {
	return text.Shorten(text.Printable(strings.ToUpper(string(status))+": "+summary), maxHeadline-len("..."))
}

// Explanation is the summary without its first word, and at its full length.
func (v Verdict) Explanation(r *model.Evaluation) string {
	switch v.Status {
	case model.StatusOK:
		return countParts(r)
	case model.StatusUnknown:
		reasons := slices.Sorted(maps.Keys(v.unknownByReason()))
		return fmt.Sprintf("%s could not run (%s)", text.Count(len(v.Unknown), "check"), strings.Join(reasons, ", "))
	default:
		return summarize(slices.DeleteFunc(slices.Clone(v.Findings), func(f Finding) bool { return f.Severity == model.Advice }))
	}
}

func summarize(findings []Finding) string {
	worst := findings[0]
	summary := fmt.Sprintf("%s (%s)", model.Subject{Check: worst.Check, Device: worst.Device}, worst.Action)
	if more := len(findings) - 1; more > 0 {
		summary += fmt.Sprintf(" and %d more", more)
	}
	return summary
}

func countParts(r *model.Evaluation) string {
	active := 0
	for _, device := range model.OrZero(r.RDMA).Devices {
		for _, port := range device.Ports {
			if port.Active() {
				active++
			}
		}
	}
	summary := text.Count(r.Health.PresentGPUs, "GPU") + ", " + text.Count(active, "active RDMA port")
	if n := len(r.Health.Unknown); n > 0 {
		summary += "; " + text.Count(n, "check") + " could not run"
	}
	return summary
}

func (v Verdict) unknownByReason() map[string][]string {
	checks := map[string][]string{}
	for _, u := range v.Unknown {
		checks[string(u.Reason)] = append(checks[string(u.Reason)], u.Check)
	}
	return checks
}
