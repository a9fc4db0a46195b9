// Package kernlog finds faults in the kernel's log, and in what jobs and Fabric Manager print.
//
// One Parser serves the live log and saved ones. The table in kinds.go says what it finds.
package kernlog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/cause"
	"gpu_node_exporter/internal/model/xid"
)

// row is empty for a kind that another release has left in a file.
func (k Kind) row() *row {
	if r := rows[k]; r != nil {
		return r
	}
	return &row{}
}

// IsFault reports whether events of this kind are counted.
func (k Kind) IsFault() bool { return k.row().level != 0 }

// HasCode reports whether Key.Code means anything.
func (k Kind) HasCode() bool { return k == Xid || k == SXid || k == NCCLCompletionError }

// FromJob reports whether a job prints it, whose output mixes the lines of many hosts.
func (k Kind) FromJob() bool { return strings.HasPrefix(string(k), "nccl_") }

// Holds is how long a fault stands after its last line. Zero is until something ends it.
func (k Kind) Holds() time.Duration { return k.row().holds }

// CanFollow reports whether a fault of this kind can be caused by one of the other.
func (k Kind) CanFollow(cause Kind) bool { return slices.Contains(k.row().follows, cause) }

// Level is that of the kind as a whole.
func (k Kind) Level() Level { return k.row().level }

// Key is what faults are counted by.
type Key struct {
	Kind Kind `json:"kind"`
	// Address is empty if the log names no device.
	Address string `json:"pci_address,omitempty"`
	Code    int    `json:"code,omitempty"`
}

// Compare orders keys by kind, address and code.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Kind, other.Kind), strings.Compare(k.Address, other.Address), k.Code-other.Code)
}

// These are values of ibv_wc_status. Only the first is a fault of the host that reports it.
const (
	CompletionProtectionError = 4
	CompletionRetriesExceeded = 12
)

// completionStatuses names the usual values of ibv_wc_status.
var completionStatuses = map[int]string{
	CompletionProtectionError: ", a local protection error", 5: ", flushed after an earlier error", 10: ", a remote access error",
	11: ", a remote operation error", CompletionRetriesExceeded: ", transport retries exceeded", 13: ", the receiver was not ready",
}

// Name says in a few words what happened: "Xid 119 (GSP RPC timeout)".
func (k Key) Name() string { return k.describe("%s %d (%s)") }

// Summary is Name without the parentheses: "Xid 119, GSP RPC timeout".
func (k Key) Summary() string { return k.describe("%s %d, %s") }

func (k Key) describe(codeFormat string) string {
	switch k.Kind {
	case Xid:
		return fmt.Sprintf(codeFormat, "Xid", k.Code, xid.Lookup(k.Code).Name)
	case SXid:
		entry, _ := xid.LookupSwitch(k.Code)
		return fmt.Sprintf(codeFormat, "SXid", k.Code, entry.Name)
	case NCCLCompletionError:
		return fmt.Sprintf("%s with status %d%s", k.Kind.row().name, k.Code, completionStatuses[k.Code])
	default:
		return k.Kind.row().name
	}
}

// Severity is what an Xid or SXid line says of itself.
type Severity uint8

const (
	Unstated Severity = iota
	NonFatal
	Fatal
)

// Event is something that the log reports.
type Event struct {
	Key
	// Device is the RDMA device that a job names, a drive or a file server.
	Device   string
	Severity Severity
	// Subcode is that of an Xid 149.
	Subcode int
	// StillDown is set if a drive or a file server is back while another is not. It is the other's message.
	StillDown string
	// GPUInstance is the MIG instance that an Xid names.
	GPUInstance string
	// JobsCanFinish is set where the driver asks for a reset only once running work has ended.
	JobsCanFinish bool
	// CausedBy is the earlier Xid that an Xid 45 names, or zero.
	CausedBy int
	// Recovery is the new recovery action that an Xid 154 states, and EarlierRecovery the one before it.
	Recovery        *int
	EarlierRecovery int
	// AtProbe is set for what the driver reports before it says that it has loaded.
	AtProbe bool
	// Repeat is set for a further line of a fault that has been counted. It shows that the fault goes on.
	Repeat bool
	// Text is the message as it came, on one line.
	Text string

	// remedy is set where the log has named the cause.
	remedy Remedy
	// stated is set where an Xid's own words call for another action than its code.
	stated action.Action
	// unconfirmed is set where the line alone does not show that the node is broken now.
	unconfirmed bool
	// count is the number of errors that the line reports.
	count int
}

// Action is what to do about this very event. What the line says takes priority over the catalogue.
func (e Event) Action() action.Action {
	switch {
	case e.Kind == SXid:
		entry, _ := xid.LookupSwitch(e.Code)
		if e.Severity == Fatal {
			return action.RebootNode
		}
		return entry.Action
	case e.Kind != Xid:
		return cmp.Or(e.remedy, e.Kind.row().remedy).Action
	case e.stated != "":
		return e.stated
	case e.Recovery != nil:
		_, todo := xid.Recovery(*e.Recovery)
		return todo
	case xid.StatesSeverity(e.Code) && e.Severity != Fatal:
		return action.Ignore
	default:
		return xid.Lookup(e.Code).Action
	}
}

// Advice spells the action out.
func (e Event) Advice() string {
	return cmp.Or(cmp.Or(e.remedy, e.Kind.row().remedy).Advice, e.Action().Sentence())
}

// Explained reports whether the action comes from a cause that the log has named.
func (e Event) Explained() bool { return e.remedy.Action != "" }

// Serious reports whether the event leaves its device unfit for work, or may.
func (e Event) Serious() bool {
	switch e.Kind {
	case Xid:
		// An Xid that is only to be looked into gives a warning, and so does one that is not listed.
		return e.Action().TakesOutOfService() || e.Recovery == nil && e.Action() == action.Investigate
	case SXid:
		entry, _ := xid.LookupSwitch(e.Code)
		return e.Severity == Fatal || e.Severity == Unstated && entry.Fatal
	default:
		return e.Level() >= Error && !e.unconfirmed
	}
}

// Level is that of the event's kind, unless its code says more.
func (e Event) Level() Level {
	switch {
	case e.Kind == Xid && (e.Code == xid.ChannelCleanup || e.Code == xid.ChannelStopped), e.Kind == NCCLCompletionError && e.Code != CompletionProtectionError:
		return Consequence
	case e.Kind == HostMemoryCorrected && e.Explained():
		return Error
	case e.Kind == Xid && e.Action().TakesOutOfService(), e.Kind == SXid && e.Serious():
		return Failure
	case e.Action() == action.Ignore:
		return Notice
	default:
		return e.Kind.row().level
	}
}

// Cause is the kind of fault that the event shows.
func (e Event) Cause() cause.Cause {
	if e.Kind == Xid {
		return XidCause(e.Code, e.Action())
	}
	return cmp.Or(e.Kind.row().cause, cause.OfAction(e.Action()))
}

// XidCause counts an Xid against the hardware if its GPU is unfit for work, even if the driver's firmware may be why.
func XidCause(code int, todo action.Action) cause.Cause {
	switch class := xid.Lookup(code).Class; {
	case class == xid.Hardware, todo.TakesOutOfService():
		return cause.Hardware
	case class == xid.Application:
		return cause.Application
	default:
		return cause.Unknown
	}
}

// recovery is the kind under which the table's endedBy knows the event.
func (e Event) recovery() Kind {
	if e.Recovery != nil && *e.Recovery == 0 && xid.EndsOnlyByReset(e.EarlierRecovery) {
		return gpuReset
	}
	return e.Kind
}

// IsRecovery reports whether the event can end a fault.
func (e Event) IsRecovery() bool { return !e.recovery().IsFault() }

// Ends reports whether the event shows that a fault is over. Where either names no device, it is about all.
func (e Event) Ends(fault Key) bool {
	return e.Restores(fault.Kind) && e.StillDown == "" && (e.Address == fault.Address || e.Address == "" || fault.Address == "")
}

// Restores reports whether the event ends the faults of a kind, on its own device.
func (e Event) Restores(kind Kind) bool { return slices.Contains(kind.row().endedBy, e.recovery()) }
