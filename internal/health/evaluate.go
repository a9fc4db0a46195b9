// Package health judges a node from its readings. It reads nothing itself, not even the clock.
package health

import (
	"cmp"
	"slices"
	"time"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/sys/text"
)

// DefaultPatience is how long NVML may be silent before a GPU is unresponsive.
const DefaultPatience = 20 * time.Second

// Options holds what the user has said of the node.
type Options struct {
	// These three override what was learnt, unless they are zero. The rate is in bytes per second.
	ExpectGPUs, ExpectRDMAPorts int
	ExpectRDMARate              float64
	// WatchesRDMA tells a device that is filtered out from one that is gone.
	WatchesRDMA func(name string) bool
	// Forget names parts that were removed on purpose: PCI addresses, ports, or ForgetAll.
	Forget   []string
	Patience time.Duration
}

// evaluation is the work in progress on one snapshot.
type evaluation struct {
	*node.Snapshot
	options Options
	memory  *Memory
	gpus    []*gpuView

	findings []Finding
	blind    []blindSpot
	// symptoms are findings that the fault of another device explains.
	symptoms     map[subject]bool
	expectedGPUs int
}

type subject struct {
	check  Check
	device string
}

type blindSpot struct {
	subject
	reason Reason
}

// anyDevice makes a blind spot cover a whole check.
const anyDevice = "*"

// Evaluate judges a snapshot. It returns what to remember for the next, and leaves before as it was.
func Evaluate(s *node.Snapshot, before Memory, options Options) (*Result, Memory) {
	memory := before.clone()
	e := &evaluation{Snapshot: s, options: options, memory: &memory, gpus: viewGPUs(s), symptoms: map[subject]bool{}}
	e.recognise()
	e.forget()
	for _, judge := range judges {
		judge(e)
	}
	e.keepUndisproved()
	slices.SortStableFunc(e.findings, func(a, b Finding) int {
		return cmp.Or(severityRank[a.Severity]-severityRank[b.Severity], a.Check.rank()-b.Check.rank(), cmp.Compare(a.Device, b.Device))
	})
	memory.Boot.Held = e.findings

	result := &Result{Unknown: e.unknown(), Up: e.up(), ExpectedGPUs: e.expectedGPUs, OnBusGPUs: e.countPresentGPUs()}
	for _, f := range e.findings {
		if !e.hidden(subject{f.Check, f.Device}) {
			result.Findings = append(result.Findings, f)
		}
	}
	return result, memory
}

var severityRank = map[Severity]int{Critical: 0, Warning: 1, Advice: 2}

var checkRanks = func() map[Check]int {
	ranks := map[Check]int{}
	for i, definition := range Checks {
		ranks[definition.Check] = i
	}
	return ranks
}()

func (c Check) rank() int          { return checkRanks[c] }
func (c Check) define() Definition { return Checks[c.rank()] }

// find reports a fault of a PCI device. The first report for a check and device stands.
func (e *evaluation) find(check Check, address string, todo action.Action, evidence string) {
	e.add(Finding{Check: check, Device: address, PCIAddress: address, Action: todo, Evidence: evidence})
}

func (e *evaluation) add(f Finding) {
	if !e.holds(f.Check, f.Device) {
		f.Severity, f.Evidence = cmp.Or(f.Severity, f.Check.define().Severity), text.Printable(f.Evidence)
		e.findings = append(e.findings, f)
	}
}

func (e *evaluation) holds(check Check, device string) bool {
	return slices.ContainsFunc(e.findings, func(f Finding) bool { return f.Check == check && f.Device == device })
}

// cannot says that checks could not be made for a device, so that their earlier findings stand.
func (e *evaluation) cannot(device string, reason Reason, checks ...Check) {
	for _, check := range checks {
		e.blind = append(e.blind, blindSpot{subject{check, device}, reason})
	}
}

func (e *evaluation) keepUndisproved() {
	for _, f := range e.memory.Boot.Held {
		if slices.ContainsFunc(e.blind, func(b blindSpot) bool {
			return b.check == f.Check && (b.device == anyDevice || b.device == f.Device || b.device != "" && b.device == f.PCIAddress) &&
				b.reason != Released // a GPU is released to be mended
		}) {
			e.add(f)
		}
	}
}

func (e *evaluation) unknown() []Unknown {
	var list []Unknown
	for _, b := range e.blind {
		u := Unknown{b.check, b.reason}
		if b.reason != notLooked && !slices.Contains(list, u) && !e.holds(b.check, b.device) && !e.hidden(b.subject) && !e.isOut(b.device) {
			list = append(list, u)
		}
	}
	slices.SortFunc(list, func(a, b Unknown) int { return cmp.Or(a.Check.rank()-b.Check.rank(), cmp.Compare(a.Reason, b.Reason)) })
	return list
}
