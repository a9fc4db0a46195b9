package events

import (
	"errors"
	"slices"
	"time"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/model/xid"
)

// Reading is the ledger at one moment.
type Reading struct {
	Counts
	// LogErr is set when the kernel log cannot be read. NVML's events are counted still.
	LogErr error
	// Recent holds the latest faults, oldest first.
	Recent []Occurrence
}

// Replaying reports whether the counts are not whole yet.
func (r *Reading) Replaying() bool { return errors.Is(r.LogErr, errReplaying) }

// Counts is all that has been counted in this boot. It is part of the state file's format.
type Counts struct {
	Totals
	// Entries is ordered by key.
	Entries  []Entry    `json:"faults,omitempty"`
	Unpaired []Unpaired `json:"unpaired,omitempty"`
}

// Totals is the part of Counts that is not about one device.
type Totals struct {
	// Serial numbers the events, which orders them whatever the clock does.
	Serial      uint64 `json:"serial"`
	NextRecord  uint64 `json:"next_record"`
	LostRecords uint64 `json:"lost_records"`
	// Dropped counts the faults that found no room in Entries.
	Dropped     uint64               `json:"dropped"`
	XidsByClass map[xid.Class]uint64 `json:"xids_by_class,omitempty"`
}

// Entry counts one fault of one device.
type Entry struct {
	kernlog.Key
	Count uint64 `json:"count"`
	// Last is zero if the time is unknown.
	Last time.Time `json:"last,omitzero"`
	// Standing is the last serious occurrence, until the log tells of a recovery. It is replaced, never changed.
	Standing *Standing `json:"standing,omitempty"`
}

// Standing is an occurrence that calls for action.
type Standing struct {
	Serial  uint64        `json:"serial"`
	At      time.Time     `json:"at,omitzero"`
	Action  action.Action `json:"action"`
	AtProbe bool          `json:"at_probe,omitempty"`
	// Text is the kernel's message, made safe to show. NVML's events have none.
	Text string `json:"text,omitempty"`
}

// Occurrence is one fault at one time.
type Occurrence struct {
	kernlog.Key
	At     time.Time
	Action action.Action
}

// Standing returns the entries of a kind that call for action, oldest first.
func (c *Counts) Standing(kind kernlog.Kind) []Entry {
	var standing []Entry
	for _, entry := range c.Entries {
		if entry.Kind == kind && entry.Standing != nil {
			standing = append(standing, entry)
		}
	}
	slices.SortFunc(standing, func(a, b Entry) int { return int(int64(a.Standing.Serial - b.Standing.Serial)) })
	return standing
}
