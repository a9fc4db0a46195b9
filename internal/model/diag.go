package model

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// The tests of diag that load the hardware.
const (
	TestMemory          = "memory"
	TestMemoryBandwidth = "memory_bandwidth"
	TestHostCopy        = "host_copy"
	TestFP32            = "fp32"
	TestTensor          = "tensor"
	TestPeerCopy        = "peer_copy"
	TestRDMA            = "rdma"
	TestAllReduce       = "all_reduce"
	TestBurn            = "burn"
)

// The paths of an all-reduce. NCCL is forced to take PathNICs, and chooses the others.
const (
	PathNVLink = "nvlink"
	PathPCIe   = "pcie"
	PathNodes  = "nodes"
	PathNICs   = "nics"
)

// TestStatus is how one test went on one device.
type TestStatus string

const (
	TestFailed  TestStatus = "fail"
	TestWarned  TestStatus = "warn"
	TestSkipped TestStatus = "skip"
	TestPassed  TestStatus = "pass"
)

// Rank is lower for a more severe status.
func (s TestStatus) Rank() int {
	return slices.Index([]TestStatus{TestFailed, TestWarned, TestSkipped, TestPassed}, s)
}

// DiagTest is the outcome of a check, or of a test under load, on one device.
type DiagTest struct {
	Test string `json:"test"`
	// Level is the lowest that has the test, which is 1 for a check.
	Level  int        `json:"level"`
	Device Device     `json:"device"`
	Status TestStatus `json:"status"`
	Reason string     `json:"reason" redact:"text"`
	Value  *float64   `json:"value,omitempty"`
	Unit   string     `json:"unit,omitempty"`
	// Expected is what comparable parts reached, if Value fell short of that.
	Expected *float64 `json:"expected,omitempty"`
	// Seconds is how long the test was set to run, if that was chosen or it is the burn.
	Seconds float64 `json:"seconds,omitempty"`
	// Loopback is set if a port wrote to itself, which does not test its cable.
	Loopback bool `json:"loopback,omitempty"`
	// Path is set for an all-reduce, whose Device is the whole node. It is one of the Path constants.
	Path string `json:"path,omitempty"`
	// Nodes is how many took part, if there were several.
	Nodes int `json:"nodes,omitempty"`
	// BlamesNoPart is set for a failure that a setting or another node may have caused, and that therefore leaves no finding.
	BlamesNoPart bool `json:"blames_no_part,omitempty"`
	// PCIAddress and UUID say which part was loaded.
	PCIAddress string `json:"pci_address,omitempty"`
	UUID       string `json:"uuid,omitempty" redact:"uuid"`
}

// UnderLoad is false for a check.
func (t DiagTest) UnderLoad() bool { return t.Level > 1 }

// Where returns the device, or the path of an all-reduce.
func (t DiagTest) Where() string { return cmp.Or(t.Path, t.Device.String()) }

// Quantity gives the value in its usual unit, such as "53.6 GB/s", or "" if none was measured.
func (t DiagTest) Quantity() string {
	switch {
	case t.Value == nil:
		return ""
	case t.Test == TestRDMA:
		return fmt.Sprintf("%.4g Gb/s", *t.Value*8/1e9)
	case t.Unit == "bytes_per_second":
		return fmt.Sprintf("%.1f GB/s", *t.Value/1e9)
	case t.Unit == "flops":
		return fmt.Sprintf("%.1f TFLOPS", *t.Value/1e12)
	default:
		return fmt.Sprintf("%.4g GiB", *t.Value/(1<<30))
	}
}

// IsOf reports whether the test loaded a target, or one of its ports.
func (t DiagTest) IsOf(target Target) bool {
	return t.UnderLoad() && target.Has(Incident{Device: t.Device, Part: t.part()})
}

// Repeats reports whether two are the same test of the same part.
func (t DiagTest) Repeats(other DiagTest) bool {
	return t.Test == other.Test && t.Path == other.Path && t.IsOf(Target{Part: other.part(), Port: other.Device.Port})
}

func (t DiagTest) part() Part {
	if t.Device.IsNode() {
		return Part{}
	}
	return Part{Address: t.PCIAddress, UUID: t.UUID, RDMANames: []string{t.Device.Name}}
}

type DiagRun struct {
	Host   string     `json:"host,omitempty" redact:"host"`
	Level  int        `json:"level"`
	Status Status     `json:"status"`
	Start  time.Time  `json:"start"`
	End    time.Time  `json:"end"`
	BootID string     `json:"boot_id,omitempty" redact:"uuid"`
	Tests  []DiagTest `json:"tests"`
	// LeftOut says what a whole run of its level would also have tested.
	LeftOut []string `json:"left_out,omitempty"`
	// Errors tells why the run does not prove the node fit, whatever its tests say.
	Errors []string `json:"errors,omitzero" redact:"text"`
	// NotChecked tells what the tests that ran could not show.
	NotChecked []string `json:"not_judged,omitempty" redact:"text"`
}

func (r DiagRun) Count(status TestStatus) int {
	return len(slices.DeleteFunc(slices.Clone(r.Tests), func(t DiagTest) bool { return t.Status != status }))
}

// Gaps has a line for each thing that the run does not prove.
func (r DiagRun) Gaps() (lines []string) {
	if r.Level == 1 {
		lines = append(lines, "Left out: every test under load, which level 1 does not have")
	}
	for _, what := range r.LeftOut {
		lines = append(lines, "Left out: "+what)
	}
	for _, why := range r.Errors {
		lines = append(lines, "Incomplete: "+why)
	}
	for _, what := range r.NotChecked {
		lines = append(lines, "Not checked: "+what)
	}
	return lines
}

func (r DiagRun) Counts() string {
	return fmt.Sprintf("%d passed, %d failed, %d warned, %d skipped", r.Count(TestPassed), r.Count(TestFailed), r.Count(TestWarned), r.Count(TestSkipped))
}

// DiagTests returns the tests under load of the last diag, without those of a part that has since been replaced.
func (r *Result) DiagTests() []DiagTest {
	return slices.DeleteFunc(slices.Clone(OrZero(r.History.LastDiag).Tests), func(t DiagTest) bool {
		return !t.UnderLoad() || t.UUID != "" && !slices.ContainsFunc(r.Parts, func(p Part) bool { return p.UUID == t.UUID })
	})
}

// CompareTests puts the most severe first. A test under load says more than a check, which may only result from it.
func CompareTests(a, b DiagTest) int {
	return cmp.Or(a.Status.Rank()-b.Status.Rank(), min(b.Level, 2)-min(a.Level, 2))
}

// DiagFailure is a test under load that has not passed since, on a part that has not been cleared.
type DiagFailure struct {
	DiagTest
	At time.Time `json:"at"`
}
