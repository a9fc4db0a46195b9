package model

import (
	"cmp"
	"slices"
	"time"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/model/xid"
)

// EventsReading holds the faults of this boot, from the kernel log and from NVML.
type EventsReading struct {
	EventCounts
	// LogFailure is set when the kernel log cannot be read. NVML's events are counted still.
	LogFailure *Problem `json:"log_failure,omitempty"`
	// Recent holds the latest faults, oldest first.
	Recent []Occurrence `json:"recent,omitempty"`
}

// Replaying reports whether the counts are not whole yet.
func (r *EventsReading) Replaying() bool {
	return r.LogFailure != nil && r.LogFailure.Reason == Starting
}

// EventCounts is all that has been counted in this boot.
type EventCounts struct {
	EventTotals
	// Entries is ordered by key.
	Entries  []LoggedFault `json:"faults,omitempty"`
	Unpaired []UnpairedXid `json:"unpaired,omitempty"`
}

// EventTotals is the part of EventCounts that is not about one device.
type EventTotals struct {
	// Serial numbers the events, which orders them whatever the clock does.
	Serial      uint64 `json:"serial"`
	NextRecord  uint64 `json:"next_record"`
	LostRecords uint64 `json:"lost_records"`
	// Dropped counts the faults that found no room in Entries.
	Dropped     uint64               `json:"dropped"`
	XidsByClass map[xid.Class]uint64 `json:"xids_by_class,omitempty"`
}

// LoggedFault counts one fault of one device.
type LoggedFault struct {
	kernlog.Key
	Count uint64 `json:"count"`
	// Last is zero if the time is unknown.
	Last time.Time `json:"last,omitzero"`
	// Action and Line are those of the last occurrence. NVML's events have no line.
	Action action.Action `json:"action,omitempty"`
	Line   string        `json:"line,omitempty" redact:"text"`
	// Active is the last serious occurrence, until the log reports a recovery. It is replaced, never changed.
	Active *ActiveFault `json:"standing,omitempty"`
	// Minor is the same for an Xid that calls for no action by default. A site may rate it higher.
	Minor *ActiveFault `json:"minor,omitempty"`
}

// ActiveFault is an occurrence that calls for action.
type ActiveFault struct {
	Serial uint64 `json:"serial"`
	Moment
	At            time.Time     `json:"at,omitzero"`
	Action        action.Action `json:"action"`
	AtProbe       bool          `json:"at_probe,omitempty"`
	JobsCanFinish bool          `json:"jobs_can_finish,omitempty"`
	// CausedBy is the earlier Xid that an Xid 45 names.
	CausedBy int `json:"caused_by,omitempty"`
	// Subcode is that of an Xid 149.
	Subcode int `json:"subcode,omitempty"`
	// Text is the kernel's message, made safe to show. NVML's events have none.
	Text string `json:"text,omitempty" redact:"text"`
}

// Moment is a point in one boot. Unlike a serial it means the same to every process, and unlike a time it survives a step of the clock.
type Moment struct {
	// Record counts the kernel's records up to that point. It is zero for a fault that only NVML reported.
	Record uint64        `json:"record,omitempty"`
	Uptime time.Duration `json:"uptime_ns,omitempty"`
}

// Covers reports whether a fault had happened by this moment. The kernel's stamps drift from the uptime, so its records are compared by number.
func (m Moment) Covers(fault Moment) bool {
	if fault.Record > 0 {
		return fault.Record <= m.Record
	}
	return m.Uptime > 0 && fault.Uptime <= m.Uptime
}

// Max returns a moment that covers all that either does.
func (m Moment) Max(other Moment) Moment {
	return Moment{max(m.Record, other.Record), max(m.Uptime, other.Uptime)}
}

// Occurrence is one fault at one time.
type Occurrence struct {
	kernlog.Key
	At     time.Time     `json:"at,omitzero"`
	Action action.Action `json:"action"`
	// GPUInstance is the MIG instance that an Xid names.
	GPUInstance string `json:"gpu_instance,omitempty"`
}

// UnpairedXid is an Xid that only one of the kernel log and NVML has reported so far.
type UnpairedXid struct {
	kernlog.Key
	// From is "log" or "nvml".
	From string    `json:"from"`
	At   time.Time `json:"at"`
}

// ActiveFaults returns the entries of a kind that call for action, oldest first.
func (c *EventCounts) ActiveFaults(kind kernlog.Kind) []LoggedFault {
	var active []LoggedFault
	for _, entry := range c.Entries {
		if entry.Kind == kind && entry.Active != nil {
			active = append(active, entry)
		}
	}
	slices.SortFunc(active, func(a, b LoggedFault) int { return cmp.Compare(a.Active.Serial, b.Active.Serial) })
	return active
}

// ComesFromRack reports whether an Xid is one that a GPU in a rack gets for a fault of another tray or of a switch.
func (f LoggedFault) ComesFromRack() bool {
	_, atOtherEnd := xid.LinkFault(OrZero(f.Active).Subcode)
	return f.Kind == kernlog.Xid && (f.Code == xid.NVLinkRLWError || atOtherEnd)
}
