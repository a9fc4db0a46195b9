// Package stress loads GPUs' PCIe links with copies, and tells what came of it.
//
// libcuda can hang or crash, so it is only ever loaded by children, which are
// package worker. The parent meanwhile reads the node as the exporter does.
package stress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/sys/inflight"
)

// Sources are those that Run reads.
var Sources = model.Sources{model.SourceGPU, model.SourceHost, model.SourcePCI, model.SourceEvents}

// Wants is what Run needs of NVML.
var Wants = model.Wants{Traffic: true, SampleIdleGPUs: true, Processes: true}

const (
	idleDuration = time.Second
	readPeriod   = 250 * time.Millisecond
)

// target is a chosen GPU during a run.
type target struct {
	*GPU
	child    *load.Child
	watch    *load.PathWatch
	numaNode *int
}

type run struct {
	Options
	node    *node.Node
	targets []*target

	// ctx ends at a signal or the first failure, and abandon when the children have had their time after that.
	ctx     context.Context
	fail    context.CancelCauseFunc
	abandon chan struct{}
}

// Run returns an error if no copy was made. Once any was, it returns a Result, whose Errors tell if it was cut short.
func Run(signaled context.Context, n *node.Node, options Options) (*Result, error) {
	ctx, fail := context.WithCancelCause(context.WithoutCancel(signaled))
	defer fail(nil)
	defer context.AfterFunc(signaled, func() { fail(load.ErrInterrupted) })()
	r := &run{Options: options, node: n, ctx: ctx, fail: fail, abandon: make(chan struct{})}

	first := load.AwaitNode(ctx, n, Sources, r.Timeout)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	gpus, err := r.chooseTargets(first)
	if err != nil {
		return nil, err
	}
	r.prepare()
	if ctx.Err() != nil {
		return nil, errors.Join(context.Cause(ctx), r.stopChildren())
	}
	r.runPhase(0, idleDuration)
	for _, streams := range options.Streams {
		r.runPhase(streams, options.Duration)
	}
	result := &Result{Version: 1, Host: first.Host.Name, CopyBytes: options.Size, ProbeBytes: load.ProbeBytes, GPUs: gpus, Errors: []string{}}
	for _, err := range []error{context.Cause(ctx), r.stopChildren()} {
		if err != nil {
			result.Errors = append(result.Errors, err.Error())
		}
	}
	r.read()
	for _, t := range r.targets {
		t.LinkEvents = t.watch.LinkEvents()
	}
	return result, nil
}

func (r *run) chooseTargets(first *model.Snapshot) ([]*GPU, error) {
	chosen, err := load.Choose(first, r.GPUs)
	if err == nil && !r.Force {
		err = load.RefuseBusy(first, chosen)
	}
	gpus := make([]*GPU, len(chosen))
	for i, g := range chosen {
		gpus[i] = &GPU{GPU: g}
		r.targets = append(r.targets, &target{GPU: gpus[i], watch: load.NewPathWatch(first, g.Address), numaNode: model.OrZero(first.PCI.Devices[g.Address]).NUMANode})
	}
	return gpus, err
}

// prepare has every GPU ready before any is loaded.
func (r *run) prepare() {
	setup := load.Setup{Library: load.CUDALibrary(r.Library, r.node), Sysfs: r.Sysfs}
	for _, t := range r.targets {
		var err error
		if t.child, err = load.StartChild(setup, r.Timeout); err != nil {
			r.fail(err)
			return
		}
	}
	context.AfterFunc(r.ctx, func() {
		for _, t := range r.targets {
			t.child.Stop()
		}
		time.AfterFunc(load.FinishTimeout, func() { close(r.abandon) })
	})
	r.ask(0, 0)
}

// ask has every GPU copy at once. It ends the whole run if one fails, since the others would no longer be under the same load.
func (r *run) ask(streams int, duration time.Duration) [][]load.Copies {
	stress := &load.Stress{Directions: r.Directions, Size: r.Size, Streams: streams, MaxStreams: slices.Max(r.Streams)}
	return inflight.Map(r.targets, func(t *target) []load.Copies {
		t.child.Send(load.Request{Address: t.Address, NUMANode: t.numaNode, Duration: duration, Stress: stress})
		answer, err := t.child.Await(r.abandon)
		m := model.OrZero(model.OrZero(answer).Measurement)
		if failure := cmp.Or(m.Fault, m.Error, m.SkipReason); failure != "" {
			err = errors.New(failure)
		}
		if err != nil {
			r.fail(fmt.Errorf("%s: %w", t.Name(), err))
		}
		return m.Copies
	})
}

func (r *run) runPhase(streams int, duration time.Duration) {
	if r.ctx.Err() != nil {
		return
	}
	r.Announce(streams, duration)
	start := time.Now()
	var copies [][]load.Copies
	answered, done := context.WithCancel(context.Background())
	go func() {
		defer done()
		copies = r.ask(streams, duration)
	}()
	seen := r.observe(answered, start, duration)
	for i, t := range r.targets {
		if len(copies[i]) == len(r.Directions) {
			t.Phases = append(t.Phases, seen[i].phase(t.Address, streams, r.Directions, copies[i]))
		}
	}
}

// observe reads the node until the children have answered, and keeps what it saw while they surely copied.
func (r *run) observe(answered context.Context, start time.Time, duration time.Duration) []observation {
	seen := make([]observation, len(r.targets))
	tick := time.NewTicker(readPeriod)
	defer tick.Stop()
	for {
		select {
		case <-answered.Done():
			return seen
		case <-tick.C:
		}
		s := r.read()
		traces := r.node.Traces(start.Add(model.SampleInterval))
		if r.ctx.Err() == nil && time.Since(start) < duration {
			for i, t := range r.targets {
				seen[i].add(s, t.Address, traces[t.Address])
			}
		}
	}
}

func (r *run) read() *model.Snapshot {
	s := r.node.Read(context.Background(), Sources)
	for _, t := range r.targets {
		t.watch.Add(s)
	}
	return s
}

func (r *run) stopChildren() error {
	return errors.Join(inflight.Map(r.targets, func(t *target) error {
		if t.child == nil {
			return nil
		}
		return t.child.StopAndWait()
	})...)
}
