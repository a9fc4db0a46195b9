package recording

import (
	"strconv"
	"strings"
	"time"

	"gpu_node_exporter/internal/sys/text"
)

type Kind string

const (
	GPU   Kind = "gpu"
	RDMA  Kind = "rdma"
	Fault Kind = "fault"
	// Finding rows give a health check's finding when it starts or changes, with its severity as the status, and when it has Ended.
	Finding Kind = "finding"
	// Source rows give the state of NVML, KernelLog or Inventory, at the start and when it changes, and of Checks each time they are made.
	Source Kind = "source"
	// MIG rows, of an instance, are only in other tools' logs.
	MIG Kind = "mig"
)

var Kinds = []Kind{GPU, RDMA, Fault, Finding, Source}

// The devices of Source rows.
const (
	NVML      = "nvml"
	KernelLog = "kernel_log"
	// Checks has the node's verdict as its status, and as its evidence which checks could not run.
	Checks = "checks"
	// Inventory is OK if the checks know which parts the node should have, and otherwise Unknown. Its evidence is the host's name.
	Inventory = "inventory"
	// Command is Running or has Ended. Its summary is the program's name, and its FaultCode the exit status.
	Command = "command"
)

// The statuses that others test for. NVML's and a port's states are statuses too.
const (
	OK         = "ok"
	NoAnswer   = "no_answer"
	Lost       = "lost"
	Unreadable = "unreadable"
	Running    = "running"
	Ended      = "ended"
	Unknown    = "unknown"
)

// The faults that are not the kernel log's.
const (
	GPUUnresponsive = "gpu_unresponsive"
	RDMAPortDown    = "rdma_port_down"
)

// Row is one device at one time, or one fault.
type Row struct {
	Time time.Time
	// Elapsed is the seconds since the first row, on a clock that is never set.
	Elapsed float64
	Kind    Kind
	// Device is a PCIDevice, a port such as mlx5_0/1, or a source.
	Device string
	// GPU is NVML's index.
	GPU, UUID, Model string
	Status, Fault    string
	// Polled marks a row of another tool's log, whose rates cover one interval rather than the time since the last value.
	Polled bool
	Values
	Detail
}

// Detail is what a finding says. A fault has only the first two.
type Detail struct {
	// PCIDevice is the card, where the row's device is a port.
	PCIDevice string
	// Part tells people how to find the device.
	Part, Summary, Evidence, Action string
}

// Values holds a row's numbers. The zero value has none.
type Values struct {
	numbers [Measures]float64
	known   [Measures]bool
}

func (v *Values) Set(m Measure, number float64) { v.numbers[m], v.known[m] = number, true }

// Put stores a number if there is one.
func (v *Values) Put(m Measure, number *float64) {
	if number != nil {
		v.Set(m, *number)
	}
}

// Get reports whether the number was read.
func (v *Values) Get(m Measure) (float64, bool) { return v.numbers[m], v.known[m] }

// Empty reports whether no number was read.
func (v *Values) Empty() bool { return v.known == [Measures]bool{} }

// pciPrefix is udev's. Without it, a spreadsheet takes 0000:18:00.0 for a time of day.
const pciPrefix = "pci-"

// PCIDevice is the Device of a PCI address.
func PCIDevice(address string) string {
	if address == "" {
		return ""
	}
	return pciPrefix + address
}

// Address undoes PCIDevice, and reports whether the device is one.
func Address(device string) (string, bool) { return strings.CutPrefix(device, pciPrefix) }

// Cells returns the row in the order of Header.
func (r *Row) Cells() []string {
	cells := append(make([]string, 0, 15+Columns),
		strconv.Itoa(Version), r.Time.UTC().Format("2006-01-02T15:04:05.000Z"), formatNumber(r.Elapsed, 3), string(r.Kind),
		guard(r.Device), r.GPU, guard(r.UUID), guard(r.Model), guard(r.Status), guard(r.Fault))
	for m := range Columns {
		cell := ""
		if number, ok := r.Get(m); ok {
			cell = formatNumber(number, 6)
		}
		cells = append(cells, cell)
	}
	return append(cells, guard(r.PCIDevice), guard(r.Part), guard(r.Summary), guard(r.Evidence), guard(r.Action))
}

func formatNumber(number float64, decimals int) string {
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(number, 'f', decimals, 64), "0"), ".")
}

// guard keeps a spreadsheet from taking text for a formula, a number or a date.
func guard(s string) string {
	// Where the semicolon is the separator, what follows one would start a cell.
	s = strings.ReplaceAll(text.Printable(s), ";", `\x3b`)
	if s == "" || 'a' <= s[0] && s[0] <= 'z' || 'A' <= s[0] && s[0] <= 'Z' {
		return s
	}
	return "'" + s
}

func Unguard(cell string) string { return text.Printable(strings.TrimPrefix(cell, "'")) }
