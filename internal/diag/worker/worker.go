// Package worker is the process that holds libcuda, cuBLAS and NCCL, and runs diag's tests and stress's copies on GPUs.
package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/diag/load/cuda"
	"gpu_node_exporter/internal/diag/worker/copier"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/subproc"
)

const heartbeat = 100 * time.Millisecond

var errWrongData = errors.New("wrong data")

var tests = map[string]func(*job) error{
	model.TestMemory:          (*job).testMemory,
	model.TestMemoryBandwidth: (*job).copyWithin,
	model.TestHostCopy:        (*job).copyWithHost,
	model.TestPeerCopy:        (*job).copyToPeer,
	model.TestAllReduce:       (*job).allReduce,
	model.TestFP32:            func(j *job) error { return j.multiply(cuda.FP32) },
	model.TestTensor:          func(j *job) error { return j.multiply(cuda.FP16) },
	model.TestBurn:            func(j *job) error { return j.multiply(cuda.FP16) },
}

// worker holds what survives a request. One goroutine uses it.
type worker struct {
	setup    load.Setup
	ctx      context.Context
	send     func(...load.Message)
	lastBeat time.Time

	loadDriver func() error
	rigs       map[string]*session
	blas       *cuda.BLAS
	// host is as large as a block of the first GPU, and on its NUMA node unless bindErr is set.
	host    cuda.Pinned
	bindErr error
	// copier is nil until the first request of stress.
	copier *copier.Copier
	// ncclLog is nil until the first request of an all-reduce.
	ncclLog *os.File
}

// job is one request under way.
type job struct {
	*worker
	load.Request
	gpu    *session
	result load.Measurement
}

// Main serves the parent's requests until told to stop, which makes it answer the request under way early.
func Main() error {
	return load.Program.Serve(func(ctx context.Context, setup load.Setup, parent *subproc.Parent[load.Request, load.Message]) {
		w := &worker{setup: setup, ctx: ctx, send: parent.Send, rigs: map[string]*session{}}
		w.loadDriver = sync.OnceValue(func() error { return cuda.Load(setup.Library) })
		for {
			select {
			case request := <-parent.Requests:
				parent.Send(load.Message{Measurement: w.handle(request)})
			case <-ctx.Done():
				for _, r := range w.rigs {
					_ = r.Close() // the end of the process would do as well
				}
				return
			}
		}
	})
}

func (w *worker) handle(request load.Request) *load.Measurement {
	j := &job{worker: w, Request: request}
	err := j.run()
	for _, r := range w.rigs {
		if lost := r.freeAll(); lost != nil {
			j.result.ContextLost = true
			if err == nil {
				err = lost
			}
		}
	}
	_, isSetup := errors.AsType[cuda.SetupError](err)
	j.result.NoPeerAccess = errors.Is(err, cuda.ErrNoPeerAccess)
	switch {
	case err == nil:
	case errors.Is(err, errWrongData) || errors.Is(err, cuda.ErrHardware):
		j.result.Fault = err.Error()
	case isSetup || j.result.NoPeerAccess || errors.Is(err, load.ErrInterrupted):
		j.result.SkipReason = err.Error()
	default:
		j.result.Error = err.Error()
	}
	return &j.result
}

func (j *job) run() (err error) {
	if j.Stress != nil {
		return j.stress()
	}
	if j.AllReduce != nil && j.AllReduce.Ranks == 0 {
		return j.prepareAllReduce()
	}
	test := tests[j.Test]
	if test == nil {
		return cuda.SetupError{Err: fmt.Errorf("%q is not a test", j.Test)}
	}
	if j.host == nil {
		j.bindErr = load.BindThread(j.setup.Sysfs, j.NUMANode)
	}
	if j.gpu, err = j.enter(j.Address); err != nil {
		return err
	}
	if j.host == nil {
		if err := j.open(func() (err error) { j.host, err = cuda.NewPinned(j.gpu.blockBytes); return err }); err != nil {
			return err
		}
	}
	return test(j)
}

func (j *job) stress() (err error) {
	if j.copier == nil {
		if !load.HasMemoryPolicy() {
			_ = load.BindThread(j.setup.Sysfs, j.NUMANode) // a container may allow no other node, and its jobs then copy from as far
		}
		if j.gpu, err = j.enter(j.Address); err != nil {
			return err
		}
		j.copier, err = copier.New(j.gpu.GPU, *j.Stress)
	}
	if err == nil && j.Duration > 0 {
		j.result.Copies, err = j.copier.Run(j.ctx, j.Stress.Streams, j.Duration, func() { j.send(load.Message{}) })
	}
	return err
}

// enter makes a GPU the current one, and opens it if need be.
func (w *worker) enter(address string) (r *session, err error) {
	if r = w.rigs[address]; r != nil {
		return r, r.Enter()
	}
	err = w.open(func() (err error) {
		if err = w.loadDriver(); err == nil {
			r, err = openSession(address)
		}
		return err
	})
	if err == nil {
		w.rigs[address] = r
	}
	return r, err
}

// open is for a call that gives the GPU no work, and may wait for a disk or the host's memory.
func (w *worker) open(call func() error) error {
	if err := w.during(load.Opening, call); err != nil {
		return cuda.SetupError{Err: err}
	}
	return nil
}

func (w *worker) during(stage load.Stage, call func() error) error {
	w.send(load.Message{Stage: stage})
	defer w.send(load.Message{})
	return call()
}

// beat tells the parent that the test moves on. It fails once the parent has asked for the end.
func (w *worker) beat() error {
	if w.ctx.Err() != nil {
		return load.ErrInterrupted
	}
	if time.Since(w.lastBeat) >= heartbeat {
		w.lastBeat = time.Now()
		w.send(load.Message{})
	}
	return nil
}
