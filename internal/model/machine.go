package model

import (
	"slices"
	"time"
)

// These kinds of part belong to the host. A finding's device is such a part's label, or for a drive its PCI address.
const (
	KindFan         Kind = "fan"
	KindPowerSupply Kind = "power_supply"
	KindTemperature Kind = "temperature"
	KindDisk        Kind = "disk"
	KindMount       Kind = "mount"
	KindScript      Kind = "script"
)

var hostKinds = map[Kind]string{KindFan: "fan", KindPowerSupply: "power supply", KindTemperature: "sensor", KindDisk: "NVMe drive", KindMount: "mount", KindScript: "script"}

func (k Kind) OfHost() bool { return hostKinds[k] != "" }

// MachineReading is the host's own parts, and what a site has asked to have checked.
type MachineReading struct {
	Size
	// MemoryErrors is nil without an EDAC driver.
	MemoryErrors *MemoryErrors `json:"memory_errors,omitempty"`
	Drives       []Drive       `json:"drives,omitempty"`
	// TakenDrives holds the addresses of the devices that a VM or a program such as SPDK has.
	TakenDrives []string `json:"taken_drives,omitempty"`
	// Failure is set if sysfs did not answer, so that all of the above is unknown.
	Failure *Problem `json:"failure,omitempty"`

	// BMC is nil if the node has none.
	BMC      *BMCReading `json:"bmc,omitempty"`
	LastBoot LastBoot    `json:"last_boot,omitzero"`
	Mounts   []Mount     `json:"mounts,omitempty"`
	Scripts  []ScriptRun `json:"scripts,omitempty"`
	IMEX     *IMEX       `json:"imex,omitempty"`
}

// Size has zero for what is unknown. MemoryBytes leaves out the memory of GPUs.
type Size struct {
	MemoryBytes float64 `json:"memory_bytes,omitempty"`
	Cores       int     `json:"cores,omitempty"`
}

// MemoryErrors are the counts since the boot, over all memory controllers.
type MemoryErrors struct {
	Corrected   uint64 `json:"corrected"`
	Uncorrected uint64 `json:"uncorrected"`
}

// Drive is an NVMe controller on the PCI bus.
type Drive struct {
	Name    string `json:"name"`
	Address string `json:"pci_address"`
	Model   string `json:"model,omitempty"`
	Serial  string `json:"serial,omitempty" redact:"serial"`
	// State is the kernel's word, such as "live" or "dead". It is empty if unknown.
	State string `json:"state,omitempty"`
	// Warnings is the first byte of the SMART log, unless WarningsFailure says why that was not read.
	Warnings        uint8    `json:"warnings,omitempty"`
	WarningsFailure *Problem `json:"warnings_failure,omitempty"`
}

func (d Drive) Part() Part {
	return Part{Kind: KindDisk, Label: d.Name, Address: d.Address, Model: d.Model, Serial: d.Serial}
}

// LastBoot is what the files say of how the boot before this one ended.
type LastBoot struct {
	// Panics has a fingerprint for each record of a kernel panic, however old.
	Panics []string `json:"panics,omitempty"`
	// Orderly is set if a shutdown was logged.
	Orderly bool     `json:"orderly,omitempty"`
	Failure *Problem `json:"failure,omitempty"`
}

// Mount is a path that the site has named.
type Mount struct {
	Path string `json:"path" redact:"label"`
	// Type is that of its file system, and empty if nothing is mounted there.
	Type string `json:"type,omitempty"`
	// Usage is nil if Hung, Error or Failure says why, and for an automount that nobody has used.
	Usage *MountUsage `json:"usage,omitempty"`
	Hung  bool        `json:"hung,omitempty"`
	// Error is the file system's own, and Failure one of the exporter.
	Error   string   `json:"error,omitempty"`
	Failure *Problem `json:"failure,omitempty"`
}

type MountUsage struct {
	Bytes      float64 `json:"bytes"`
	FreeBytes  float64 `json:"free_bytes"`
	Inodes     float64 `json:"inodes"`
	FreeInodes float64 `json:"free_inodes"`
}

// IsLocalFileSystem is false for any type that a server may stand behind.
func IsLocalFileSystem(name string) bool {
	return slices.Contains([]string{"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs"}, name)
}

// Script is one of a site's own checks.
type Script struct {
	Name     string        `json:"name" redact:"label"`
	Command  []string      `json:"command" redact:"text"`
	Interval time.Duration `json:"interval_ns"`
	Timeout  time.Duration `json:"timeout_ns"`
	// OneIsCritical is for a script whose only failure is the exit code 1.
	OneIsCritical bool `json:"one_is_critical,omitempty"`
}

// ScriptRun is the latest run of a script.
type ScriptRun struct {
	Name     string    `json:"name" redact:"label"`
	At       time.Time `json:"at,omitzero"`
	ExitCode int       `json:"exit_code"`
	// Output is its first line, made safe to show.
	Output string `json:"output,omitempty" redact:"text"`
	// Failure is set if it gave no exit code.
	Failure *Problem `json:"failure,omitempty"`
}

// IMEX is the latest query of the local daemon. State is such as "READY", and empty if the daemon did not answer.
type IMEX struct {
	ScriptRun
	State string `json:"state,omitempty"`
}

// SiteChecks is what a site's configuration asks to have read.
type SiteChecks struct {
	Mounts  []string
	Scripts []Script
	IMEX    bool
}
