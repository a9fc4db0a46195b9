package model

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gpu_node_exporter/internal/model/action"
)

// LinkLost is the check of an incident in which a port lost its link and had it back before the next reading.
const LinkLost = "rdma_link_lost"

// History is what has broken on a node, across reboots. It is replaced, never changed.
type History struct {
	// Incidents are in the order in which they were noticed.
	Incidents []Incident `json:"incidents"`
	// LastID is that of the latest incident, which may be gone.
	LastID uint64 `json:"last_id,omitempty"`
	// Totals also count the incidents that are gone, for as long as one of their kind is left.
	Totals []IncidentTotal `json:"totals,omitempty"`
	Seen   SeenCounts      `json:"seen,omitzero"`
	// Observed holds the times in which the node was being checked, in the order in which they were recorded.
	Observed []Observation `json:"observed,omitempty"`
	// Boots holds the latest that the exporter has run in, oldest first. Each but the first ever is a reboot.
	Boots []BootRecord `json:"boots,omitempty"`
	// LastDiag is nil until diag has run. DiagFailures may also be of earlier runs.
	LastDiag     *DiagRun      `json:"last_diag,omitempty"`
	DiagFailures []DiagFailure `json:"diag_failures,omitempty"`
	// SettledRepair is the id of the latest failed repair after which diag has passed or the node was cleared.
	SettledRepair uint64 `json:"settled_repair,omitempty"`
	// Requests holds the ids of the latest that it has recorded, since one is read again until its file is gone.
	Requests []string `json:"requests,omitempty"`
	// Failure is set when the stored history could not be read, so that this is only a part of it.
	Failure *Problem `json:"failure,omitempty"`
}

// BootRecord is one boot of the node.
type BootRecord struct {
	ID   string    `json:"boot_id" redact:"uuid"`
	Time time.Time `json:"time,omitzero"`
	// First is set if no earlier boot was known.
	First bool `json:"first,omitempty"`
	// Orderly and Unclean say how the boot before ended. Unclean is the evidence of a crash, which was found at FoundAt.
	Orderly bool      `json:"orderly,omitempty"`
	Unclean string    `json:"unclean,omitempty"`
	FoundAt time.Time `json:"found_at,omitzero"`
	// Owners were using the GPUs at the latest reading.
	Owners []Owner `json:"owners,omitempty"`
	// Panics and BMCEvents hold the signs of a crash that were there in this boot, so that the next can tell the new ones. Nil is unread.
	Panics    []string `json:"panics"`
	BMCEvents []string `json:"bmc_events"`
}

// Cause says why the node rebooted, in words that follow a colon.
func (b BootRecord) Cause() string {
	switch {
	case b.Unclean != "":
		return b.Unclean
	case b.Orderly:
		return "it was shut down in order"
	default:
		return "its cause is unknown"
	}
}

// Reboots returns those since a time.
func (h History) Reboots(since time.Time) []BootRecord {
	return slices.DeleteFunc(slices.Clone(h.Boots), func(b BootRecord) bool { return b.First || b.Time.Before(since) })
}

// Observation is a time in which a node with some number of GPUs was being checked.
type Observation struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	GPUs  int       `json:"gpus"`
}

func (h History) Incident(id uint64) (Incident, bool) {
	if at := slices.IndexFunc(h.Incidents, func(i Incident) bool { return i.ID == id }); at >= 0 {
		return h.Incidents[at], true
	}
	return Incident{}, false
}

// maxStoredIncidents is far above what is kept, and bounds the work that a file can cause.
const maxStoredIncidents = 4096

// Validate holds a history that was read from a file to what one that was recorded guarantees.
func (h History) Validate() error {
	if max(len(h.Incidents), len(h.Totals), len(h.DiagFailures), len(h.Observed), len(h.Boots)) > maxStoredIncidents {
		return fmt.Errorf("it has more than %d incidents", maxStoredIncidents)
	}
	var last uint64
	for at, i := range h.Incidents {
		if i.ID <= last || i.ID > h.LastID || i.Check == "" || i.Severity.Rank() < 0 || i.Start.IsZero() {
			return fmt.Errorf("incident %d in its list lacks a valid id, check, severity or start", at+1)
		}
		last = i.ID
	}
	counted := map[Subject]bool{}
	for _, t := range h.Totals {
		if counted[t.Subject()] {
			return fmt.Errorf("it has two totals for %s", t.Subject())
		}
		counted[t.Subject()] = true
	}
	return nil
}

// Incident is a warning or critical finding, or a fault that ended between two readings.
type Incident struct {
	ID    uint64 `json:"id"`
	Check string `json:"check"`
	// Severity is the most severe that it has had.
	Severity Severity  `json:"severity"`
	Device   Device    `json:"device"`
	Serial   string    `json:"serial" redact:"serial"`
	Start    time.Time `json:"start"`
	// End is nil while the finding holds.
	End *time.Time `json:"end"`
	// BootID is that of the boot in which it began.
	BootID   string        `json:"boot_id" redact:"uuid"`
	Summary  string        `json:"summary"`
	Evidence string        `json:"evidence" redact:"text"`
	Action   action.Action `json:"action"`
	// Code is the number of its Xid or SXid, if it has one.
	Code int `json:"code,omitempty"`
	// Jobs were using the part when it began. A pod is "NAMESPACE/NAME".
	Jobs []string `json:"jobs" redact:"job"`
	// GPUInstances is set if the fault was confined to those MIG instances.
	GPUInstances []string `json:"gpu_instances,omitempty"`
	// Where tells people how to find the part.
	Where       string       `json:"where,omitempty" redact:"text"`
	Part        Part         `json:"part,omitzero"`
	KernelLines []KernelLine `json:"kernel_lines,omitempty"`

	// Transient is set if it began and ended between two readings, so that no finding showed it.
	Transient bool `json:"healed,omitempty"`
	// Hardware is set if it counts against the part itself.
	Hardware bool `json:"hardware,omitempty"`
	// Software is set if its check is about a driver or firmware, whose faults a reset or a reboot should fix.
	Software bool `json:"software,omitempty"`
	// Cause is the id of the incident that this one followed from, if there is one.
	Cause uint64 `json:"cause,omitempty"`
	// Shared is set if it hit most comparable parts at once, or came with another GPU's loss.
	Shared bool `json:"shared,omitempty"`
	// Planned is set if it began during maintenance, and was not seen after that.
	Planned bool `json:"planned,omitempty"`
	// Reboots counts the later boots in which the fault was still there, and LastBootID is that of the latest.
	Reboots    int    `json:"reboots,omitempty"`
	LastBootID string `json:"last_boot_id,omitempty" redact:"uuid"`
	// Remedied is set if it took a reset or a reboot to end it.
	Remedied bool `json:"remedied,omitempty"`
	// Cleared is when its part was declared repaired.
	Cleared time.Time `json:"cleared,omitzero"`
}

func (i Incident) Subject() Subject { return Subject{i.Check, i.Device} }

// Target returns the part or the port that the incident is about.
func (i Incident) Target() Target { return Target{Part: i.Part, Port: i.Device.Port} }

func (i Incident) Open() bool { return i.End == nil }

// SeenIn reports whether the fault has been seen in a boot, provided that it is the latest.
func (i Incident) SeenIn(bootID string) bool { return cmp.Or(i.LastBootID, i.BootID) == bootID }

// KernelLine is one message of the kernel, made safe to show.
type KernelLine struct {
	At   time.Time `json:"at,omitzero"`
	Text string    `json:"text" redact:"text"`
}

// IncidentTotal counts the incidents of one check and device.
type IncidentTotal struct {
	Check     string    `json:"check"`
	Device    Device    `json:"device"`
	Count     uint64    `json:"count"`
	LastStart time.Time `json:"last_start"`
}

func (t IncidentTotal) Subject() Subject { return Subject{t.Check, t.Device} }

// SeenCounts are the counters whose rises the history has recorded, so that a restart neither repeats nor loses one.
type SeenCounts struct {
	BootID string `json:"boot_id,omitempty" redact:"uuid"`
	// Xids is by "ADDRESS CODE", and LinkLosses by "ADDRESS/PORT" or "ADDRESS/PORT carrier FUNCTION".
	// LinkLosses also has the MTU that the count was read at, by "ADDRESS/PORT mtu".
	Xids       map[string]uint64  `json:"xids,omitempty"`
	LinkLosses map[string]float64 `json:"link_losses,omitempty"`
}

// LastMinute is what a GPU did before an incident.
type LastMinute struct {
	// Readings are its latest, oldest first.
	Readings []GPUReadingAt `json:"readings,omitempty"`
	// Traffic is the PCIe trace by Direction.String.
	Traffic map[string]SavedTrace `json:"pcie,omitempty"`
	// GPUs takes the place of those two for a fault of the whole driver. It is by PCI address.
	GPUs map[string]LastMinute `json:"gpus,omitempty"`
}

type GPUReadingAt struct {
	At     time.Time `json:"at"`
	Values GPUValues `json:"values"`
}

// SavedTrace is the windows of one direction, oldest first. The two lists are equally long.
type SavedTrace struct {
	UnixMillis     []int64   `json:"end_unix_ms"`
	BytesPerSecond []float32 `json:"bytes_per_second"`
}
