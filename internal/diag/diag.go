// Package diag tests a node's hardware under load, and gives a verdict.
//
// libcuda, cuBLAS and NCCL can hang or crash, so only children load them, which are package worker.
// The parent meanwhile reads the node as the exporter does.
package diag

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/sys/text"
)

// MaxLevel has every test.
const MaxLevel = 3

// underMIG is why such a GPU is not loaded even by force: a pass of one instance would stand for the whole GPU.
const underMIG = "it is in MIG mode, where CUDA reaches only one instance; turn MIG off to test it"

// Wants is what the tests need of NVML.
var Wants = model.Wants{Processes: true}

// Options says what to test, and how.
type Options struct {
	Level int
	// Tests are those under load. GPUs holds indexes, UUIDs and PCI addresses, or load.All.
	Tests, GPUs []string
	// Duration is that of burn, or of the only test. Zero is the usual.
	Duration time.Duration
	// Timeout is how long a library or a program may be silent.
	Timeout time.Duration
	Force   bool
	// TestsNamed is set if the user chose the tests, and not only a level.
	TestsNamed bool
	// Library, BLAS and NCCL are empty to search for them.
	Library, BLAS, NCCL string
	// Team is zero unless the all-reduce runs across nodes.
	Team               Team
	Perftest, GIDIndex string
	Sysfs              string
	// Peer is the address of a second node's diag. Secret is what the two nodes share.
	Peer   string
	Secret Secret
	// Progress is told what is being done, twice a second.
	Progress func(string)
}

type run struct {
	Options
	// ctx ends at a signal, and abandon when the children have had their time after that.
	ctx     context.Context
	abandon chan struct{}
	node    *node.Node
	// before is the checks' result from before any load, and first the reading that the GPUs were chosen by.
	before *monitor.Evaluation
	first  *model.Snapshot
	gpus   []*target
	result *Result
	// gaps tell what was asked for and gave no result.
	gaps []error
	// leftProcess is set once a child could not be ended.
	leftProcess bool
}

// target is a chosen GPU.
type target struct {
	load.GPU
	session session
	// skipReason is why it is not loaded, or not any more.
	skipReason string
	// inUse is set for one that is loaded only by force.
	inUse bool
	// partitioned is set under MIG.
	partitioned bool
	// ownPIDs are the children that have had it open during the test under way.
	ownPIDs []uint32
}

func newRun(ctx context.Context, n *node.Node, first *model.Snapshot, before *monitor.Evaluation, options Options) (*run, error) {
	r := &run{Options: options, ctx: ctx, abandon: make(chan struct{}), node: n, first: first, before: before}
	r.Library = load.CUDALibrary(r.Library, n)
	chosen, err := load.Choose(first, r.GPUs)
	if err != nil && !errors.Is(err, load.ErrNoGPU) {
		return nil, err
	}
	for _, g := range chosen {
		t := &target{GPU: g, skipReason: r.reasonNotToLoad(g), inUse: load.RefuseBusy(first, []load.GPU{g}) != nil}
		if t.partitioned = model.OrZero(model.OrZero(first.GPU.Device(g.Address)).Values.MIGMode).Current; t.partitioned {
			t.skipReason = underMIG
		}
		r.gpus = append(r.gpus, t)
	}
	return r, nil
}

// reasonNotToLoad keeps load off a GPU that is broken now. A GPU that has only failed in the past is tested, since that is diag's purpose.
func (r *run) reasonNotToLoad(g load.GPU) string {
	for _, f := range r.before.Health.Findings {
		if f.Device.Address() == g.Address && f.Severity == model.Critical && !checks.All.Lookup(f.Check).UsesHistory() && !r.Force {
			return fmt.Sprintf("not loaded without --force, since it has the finding %s", f.Check)
		}
	}
	return ""
}

// refusal is for the whole run, since a job on one GPU shares links and ports with the others.
func (r *run) refusal() error {
	if r.Force {
		return nil
	}
	var gpus []load.GPU
	for _, g := range r.gpus {
		if g.skipReason == "" || g.partitioned {
			gpus = append(gpus, g.GPU)
		}
	}
	return load.RefuseBusy(r.first, gpus)
}

func (r *run) fitGPUs() []*target {
	return filter(r.gpus, func(g *target) bool { return g.skipReason == "" })
}

// RunUnderLoad adds the chosen tests to a result. Its only error is for a GPU that the node does not have.
func RunUnderLoad(ctx context.Context, n *node.Node, first *model.Snapshot, before *monitor.Evaluation, options Options, result *Result) error {
	r, err := newRun(ctx, n, first, before, options)
	if err != nil {
		return err
	}
	r.result = result
	for _, g := range r.gpus {
		result.GPUs = append(result.GPUs, g.GPU)
	}
	r.noteLeftOut()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(load.FinishTimeout, func() { close(r.abandon) }) })()
	refusal := r.refusal()
	for _, t := range tests {
		switch {
		case !slices.Contains(r.Tests, t.name):
		case refusal != nil:
			r.declineTeam(refusal)
			r.record(t, forNode(skipped("a GPU is in use, or may be")))
		case ctx.Err() != nil:
			r.record(t, forNode(skipped(load.ErrInterrupted.Error())))
		default:
			r.record(t, r.watched(t))
		}
	}
	r.stopGPUs()
	for _, g := range r.gpus {
		if g.partitioned && r.testsGPUs() {
			r.result.AddError(fmt.Errorf("%s was not tested: %s", g.Name(), underMIG))
		}
	}
	r.result.AddError(refusal)
	if ctx.Err() != nil {
		r.result.AddError(load.ErrInterrupted)
	} else if refusal == nil {
		for _, gap := range append(r.gaps, r.untested()) {
			r.result.AddError(gap)
		}
	}
	return nil
}

func (r *run) testsGPUs() bool { return !slices.Equal(r.Tests, []string{model.TestRDMA}) }

// duration is zero for a test's usual amount of work.
func (r *run) duration(t test) time.Duration {
	switch {
	case t.name == model.TestBurn && r.Duration == 0:
		return burnDuration
	case t.name == model.TestBurn || len(r.Tests) == 1:
		return r.Duration
	default:
		return 0
	}
}

// row is an outcome, and whose it is.
type row struct {
	device, address, uuid string
	// path is that of an all-reduce.
	path string
	// fault is what a port showed during the test, which fails it whatever the outcome.
	fault string
	outcome
}

func forNode(o outcome) []row { return []row{{outcome: o}} }

func (g *target) row(o outcome) row {
	return row{device: g.Address, address: g.Address, uuid: g.UUID, outcome: o}
}

func (r *run) record(t test, rows []row) {
	r.noteCoverage(t, rows)
	for _, row := range rows {
		entry := model.DiagTest{Test: t.name, Level: t.level, Device: model.ParseDevice(row.device), PCIAddress: row.address, UUID: row.uuid, Seconds: r.duration(t).Seconds()}
		entry.Path, entry.Nodes, entry.BlamesNoPart = row.path, r.Team.Size, row.blamesNoPart && row.status == model.TestFailed
		o := row.outcome
		for _, earlier := range r.before.Health.History.DiagFailures {
			if entry.Repeats(earlier.DiagTest) {
				o = o.againstEarlier(t, earlier.Expected)
			}
		}
		entry.Status, entry.Reason, entry.Expected, entry.Loopback = o.status, text.Printable(o.reason), o.expected, o.loopback
		if o.value > 0 {
			entry.Value, entry.Unit = &o.value, t.unit
		}
		r.result.Tests = append(r.result.Tests, entry)
	}
}
