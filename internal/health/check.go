package health

import (
	"cmp"
	"slices"
	"strings"

	"gpu_node_exporter/internal/health/history"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/cause"
)

// Check is one thing that can be wrong, and what to do about it.
type Check struct {
	// Name is a label value, so it never changes.
	Name     string
	Category Category
	// Severity is that of its findings, unless its function gives another.
	Severity model.Severity
	Needs    []Need
	HiddenBy []Cause
	// Forgettable is set if a finding ends when its part is forgotten.
	Forgettable bool
	// IsHardwareFault is set if its findings count against a GPU or a port itself, and not its driver, its settings or the room.
	IsHardwareFault bool
	// CanRecur is set for a fault of a driver or of firmware that needs a reset or a reboot, and that may then come back.
	CanRecur bool
	// PersistsAcrossReboot is set if a reboot alone is not expected to end it.
	PersistsAcrossReboot bool
	// MakesGPUUnusable is set if the GPU of a finding cannot be used at all.
	MakesGPUUnusable bool
	// These two say what a warning does to a job on its part: Slows it, or stops it with this Cause. A critical finding stops it anyway.
	Slows bool
	Cause cause.Cause

	// Summary says in a few plain words what happened, for a finding that has no better ones.
	Summary string
	// Meaning and Confirm are Markdown for the runbook.
	Meaning, Confirm string
	// Remedies has one for each action that a finding may have. The first is the usual one.
	Remedies []Remedy

	// Run reports what it finds. A device that it does not mention has passed.
	Run func(*View, *Report)
}

// Remedy is what to do. Advice is plain text with `commands` in it, where AddressPlaceholder stands for the finding's PCI address.
type Remedy struct {
	Action action.Action
	Advice string
	// InRack replaces Advice on a tray of a rack, which has no fabric manager of its own.
	InRack string
}

// AddressPlaceholder stands for a finding's PCI address in Check.Confirm and Remedy.Advice.
const AddressPlaceholder = "ADDRESS"

// Category groups the checks that share an alert.
type Category string

const (
	GPULost  Category = "gpu_lost"
	Driver   Category = "driver"
	Fabric   Category = "fabric"
	Port     Category = "port"
	Hardware Category = "hardware"
)

var Categories = []Category{GPULost, Driver, Fabric, Port, Hardware}

// ComesUpLate reports whether findings of this kind are normal for some minutes after a boot.
func (c Category) ComesUpLate() bool { return c == Driver || c == Fabric || c == Port }

// Need is an input without which a check cannot run.
type Need string

const (
	Host        Need = "host"
	PCIBus      Need = "pci_bus"
	ConfigSpace Need = "config_space"
	NVML        Need = "nvml"
	KernelLog   Need = "kernel_log"
	RDMA        Need = "rdma"
	Machine     Need = "machine"
	// State is the state file. A check runs without it too, but then cannot pass.
	State Need = "state"
	// History makes a check run last, when the history has recorded what the others found.
	History Need = "history"
)

// UsesHistory reports whether the check is about a part's past, and not about what the node shows now.
func (c *Check) UsesHistory() bool { return slices.Contains(c.Needs, History) }

// LaterActions returns the actions that can replace the check's own remedies once those have failed.
func (c *Check) LaterActions() (later []action.Action) {
	canFail := false
	for _, step := range history.Escalation {
		own := slices.ContainsFunc(c.Remedies, func(r Remedy) bool { return r.Action == step })
		if canFail && !own {
			later = append(later, step)
		}
		canFail = canFail || own && (c.IsHardwareFault || c.CanRecur)
	}
	return later
}

// Catalogue is a list of checks, in the order in which their findings are shown.
type Catalogue []*Check

// Lookup returns the check of that name, or an empty one if there is none.
func (c Catalogue) Lookup(name string) *Check {
	if i := c.rank(name); i >= 0 {
		return c[i]
	}
	return &Check{}
}

func (c Catalogue) Has(name string) bool { return c.rank(name) >= 0 }

func (c Catalogue) rank(name string) int {
	return slices.IndexFunc(c, func(check *Check) bool { return check.Name == name })
}

// Advise says what to do about a finding, in the words of its check.
func (c Catalogue) Advise(f model.Finding) string {
	for _, remedy := range c.Lookup(f.Check).Remedies {
		if remedy.Action == f.Action {
			if f.RackRole != "" {
				remedy.Advice = cmp.Or(remedy.InRack, remedy.Advice)
			}
			return strings.ReplaceAll(remedy.Advice, AddressPlaceholder, cmp.Or(f.PCIAddress, AddressPlaceholder))
		}
	}
	// A stronger remedy has replaced the usual one, or an earlier release has left the finding in the state file.
	return f.Action.Sentence()
}
