package model

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/model/action"
)

// The checks that follow from the repair file.
const (
	CheckRepairUnfinished = "repair_unfinished"
	CheckRepairFailed     = "repair_failed"
)

// IsRepairCheck reports whether a check only says how a repair stands.
func IsRepairCheck(check string) bool {
	return check == CheckRepairUnfinished || check == CheckRepairFailed
}

// Work is what the commands repair and maintenance have recorded. The exporter only reads it.
type Work struct {
	Repairs
	Maintenance Maintenance `json:"maintenance,omitzero"`
	// Failure is set if either file could not be read.
	Failure *Problem `json:"failure,omitempty"`
}

// Maintenance is the latest planned work, which may be over.
type Maintenance struct {
	Start  time.Time `json:"start"`
	Until  time.Time `json:"until"`
	Reason string    `json:"reason,omitempty" redact:"text"`
}

// Covers is false before the start too, so a clock that is set back cannot silence a node for longer than was asked.
func (m Maintenance) Covers(t time.Time) bool { return !t.Before(m.Start) && t.Before(m.Until) }

func (m Maintenance) String() string {
	return strings.TrimSuffix("in maintenance until "+m.Until.UTC().Format(time.DateTime)+" UTC: "+m.Reason, ": ")
}

// Repairs holds the latest attempts, oldest first.
type Repairs struct {
	Attempts []Attempt `json:"attempts,omitempty"`
	// Totals also count the attempts that have been dropped.
	Totals map[RepairResult]uint64 `json:"totals,omitempty"`
}

// Last is zero if there has been no attempt.
func (r Repairs) Last() Attempt {
	if len(r.Attempts) == 0 {
		return Attempt{}
	}
	return r.Attempts[len(r.Attempts)-1]
}

// Since returns the attempts that had not ended by some time.
func (r Repairs) Since(t time.Time) []Attempt {
	return slices.DeleteFunc(slices.Clone(r.Attempts), func(a Attempt) bool { return a.Result != RepairUnfinished && a.End.Before(t) })
}

type RepairResult string

const (
	RepairUnfinished RepairResult = "unfinished"
	Repaired         RepairResult = "repaired"
	RepairGaveUp     RepairResult = "gave_up"
)

// Attempt is one repair, from its plan to its end. It may span several runs of the command, and a reboot.
type Attempt struct {
	ID     uint64       `json:"id"`
	Start  time.Time    `json:"start"`
	End    time.Time    `json:"end,omitzero"`
	Result RepairResult `json:"result"`
	// Reason says why it gave up.
	Reason string `json:"reason,omitempty" redact:"text"`
	// Faults are the findings that it was made for.
	Faults []RepairFault `json:"faults,omitempty"`
	Steps  []RepairStep  `json:"steps"`
	// BootID is that of the boot in which its latest step was started.
	BootID string `json:"boot_id,omitempty" redact:"uuid"`
	// Changes are what is still to be undone.
	Changes Changes `json:"changes,omitzero"`
}

type RepairFault struct {
	Check  string `json:"check"`
	Device Device `json:"device"`
	UUID   string `json:"uuid,omitempty" redact:"uuid"`
}

// Changes are each recorded before they are made.
type Changes struct {
	ReleasedNVML bool `json:"released_nvml,omitempty"`
	// PersistenceOff holds the UUIDs of the GPUs on which it was on.
	PersistenceOff []string `json:"persistence_off,omitempty" redact:"uuid"`
	PausedClients  []string `json:"paused_clients,omitempty" redact:"text"`
}

// Tried returns the remedies that were started: a reset, a reboot, both or neither.
func (a Attempt) Tried() (remedies []string) {
	for _, s := range a.Steps {
		if (s.Name == StepReset || s.Name == StepReboot) && s.Tries > 0 && s.Status != StepRefused && !slices.Contains(remedies, string(s.Name)) {
			remedies = append(remedies, string(s.Name))
		}
	}
	return remedies
}

// Summary says what it was for and what was done, such as "xid 0000:5d:00.0: reset_gpu, then reboot_node".
func (a Attempt) Summary() string {
	var faults []string
	for _, f := range a.Faults {
		faults = append(faults, Subject{f.Check, f.Device}.String())
	}
	summary := cmp.Or(strings.Join(faults, ", "), "a new test") + ": " + cmp.Or(strings.Join(a.Tried(), ", then "), "no reset or reboot")
	return strings.TrimSuffix(summary+"; "+a.Reason, "; ")
}

// StepName is that of an action, or one of the constants.
type StepName string

const (
	StepPauseClients   StepName = "pause_clients"
	StepReleaseNVML    StepName = "release_nvml"
	StepPersistenceOff StepName = "persistence_off"
	StepReset                   = StepName(action.ResetGPU)
	StepRestore        StepName = "restore"
	StepReboot                  = StepName(action.RebootNode)
	StepWaitForFabric  StepName = "wait_for_fabric"
	StepCheck          StepName = "check"
	StepDiag           StepName = "diag"
	StepReturn         StepName = "return_node"
)

type StepStatus string

const (
	// StepPlanned is also the status of a step that has been started and has not ended.
	StepPlanned StepStatus = "planned"
	StepDone    StepStatus = "done"
	StepFailed  StepStatus = "failed"
	StepRefused StepStatus = "refused"
)

type RepairStep struct {
	Name   StepName   `json:"step"`
	Device Device     `json:"device"`
	Status StepStatus `json:"status"`
	Reason string     `json:"reason" redact:"text"`
	// GPUs are those that it acts on.
	GPUs []RepairGPU `json:"gpus,omitempty"`
	// Tries counts its starts, and Start is the first.
	Tries int       `json:"tries,omitempty"`
	Start time.Time `json:"start,omitzero"`
}

type RepairGPU struct {
	Address string `json:"pci_address"`
	UUID    string `json:"uuid" redact:"uuid"`
}

// GaveUp returns the last attempt if it failed, and if neither a diag nor a person has vouched for the node since.
func (w Work) GaveUp(h History) (Attempt, bool) {
	last := w.Last()
	return last, last.Result == RepairGaveUp && last.ID != h.SettledRepair
}

// InMaintenance returns the maintenance that is under way, or nil.
func (e *Evaluation) InMaintenance() *Maintenance {
	if m := e.Health.Work.Maintenance; m.Covers(e.Time) {
		return &m
	}
	return nil
}
