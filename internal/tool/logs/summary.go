package logs

import (
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/model/xid"
	"gpu_node_exporter/internal/sys/text"
)

// Summary is the JSON of logs.
type Summary struct {
	Version    int        `json:"version"`
	Conclusion Conclusion `json:"conclusion"`
	// Hosts opens with the one that failed first.
	Hosts []Host `json:"hosts,omitempty"`
	// Faults is in the order in which they first came.
	Faults []Fault `json:"faults"`
	// JobEvents is what a job's output shows, and Dumps how many Flight Recorder dumps were read.
	JobEvents []JobEvent `json:"job_events,omitempty"`
	Dumps     int        `json:"dumps,omitempty"`
	// SuspectLines is how many lines look like a fault and were not counted.
	SuspectLines    uint64        `json:"suspect_lines"`
	SuspectExamples []SuspectLine `json:"suspect_examples,omitempty"`
	// Uncounted is how many faults came past MaxFaults or MaxHosts.
	Uncounted uint64 `json:"uncounted,omitempty"`
	// OutsideWindow is how many faults the Window left out, and Undated how many it took for want of a date.
	OutsideWindow uint64   `json:"outside_window,omitempty"`
	Undated       uint64   `json:"undated,omitempty"`
	Errors        []string `json:"errors,omitempty"`

	failedAt date
	// readKernelLog is set if some file was one, and readAny if some file was read whole.
	readKernelLog, readAny bool
}

// Fault is all occurrences of one fault of one device.
type Fault struct {
	Kind kernlog.Kind `json:"kind"`
	Host string       `json:"host,omitempty"`
	// File is the first that has it.
	File    string `json:"file,omitempty"`
	Address string `json:"pci_address,omitempty"`
	// Device is the RDMA device that a job names.
	Device string        `json:"device,omitempty"`
	Code   *int          `json:"code,omitempty"`
	Count  uint64        `json:"count"`
	Name   string        `json:"name"`
	Class  xid.Class     `json:"class,omitempty"`
	Action action.Action `json:"action"`
	Advice string        `json:"advice"`
	// First and Last are spelled as the log spells them.
	First   string `json:"first,omitempty"`
	Last    string `json:"last,omitempty"`
	Example string `json:"example"`
	Follows *Cause `json:"follows,omitempty"`

	level kernlog.Level
	at    date
}

// Cause names a fault, which the log may not hold.
type Cause struct {
	Kind kernlog.Kind `json:"kind"`
	// Host is set if it is another.
	Host   string        `json:"host,omitempty"`
	Code   int           `json:"code,omitempty"`
	Name   string        `json:"name"`
	Action action.Action `json:"action"`
	InLog  bool          `json:"in_log"`
}

// Summary orders the faults and tells causes from consequences.
func (d *Digest) Summary() *Summary {
	entries := d.timeline()
	s := &Summary{
		Version: 1, Hosts: assignRoles(entries), Faults: []Fault{}, SuspectLines: d.suspects.count, SuspectExamples: d.suspects.examples,
		Uncounted: d.dropped, OutsideWindow: d.outside, Undated: d.unplaced, Errors: d.errors,
	}
	for _, e := range entries {
		s.Faults = append(s.Faults, e.fault())
	}
	signs := d.output.weighed()
	s.JobEvents, s.readKernelLog, s.readAny = eventsOf(signs), d.readKernelLog, d.readAny
	byDumps := d.explainByDumps(s)
	s.conclude(explainByKernel(entries, signs), d.output.explain(signs), byDumps)
	s.alignRoles()
	return s
}

func (e *entry) fault() Fault {
	f := Fault{
		Kind: e.Kind, Host: e.host, File: text.Printable(e.origin.file), Address: e.Address, Device: e.device, Count: e.count, Name: e.Name(),
		Action: e.action, Advice: e.advice, First: e.first.String(), Last: e.last.String(), Example: e.example, level: e.level, at: e.first.date,
	}
	if e.Kind.HasCode() {
		f.Code = &e.Code
	}
	if e.Kind == kernlog.Xid {
		f.Class = xid.Lookup(e.Code).Class
	}
	if c := e.cause; c != nil {
		f.Follows = &Cause{Kind: c.Kind, Code: c.Code, Name: c.Name(), Action: c.action, InLog: c.count > 0}
		if c.host != e.host {
			f.Follows.Host = c.host
		}
	}
	return f
}

// FoundNothing reports whether there is neither a fault nor a line like one.
func (s *Summary) FoundNothing() bool {
	return len(s.Faults) == 0 && len(s.JobEvents) == 0 && s.SuspectLines == 0 && s.Uncounted == 0
}

// ReadNothing reports whether no file could be read, so that there is nothing to say but the errors.
func (s *Summary) ReadNothing() bool { return !s.readAny && s.FoundNothing() }
