package diag

import (
	"context"
	"errors"
	"path/filepath"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
)

// session is a child that is started when it is needed, and again after it has failed.
type session struct {
	child *load.Child
	// stuck is set once a child could not be ended.
	stuck error
}

func (s *session) stop() {
	if s.child != nil {
		s.stuck, s.child = errors.Join(s.stuck, s.child.StopAndWait()), nil
	}
}

// noteStuck keeps a run from passing if it has left a process behind.
func (r *run) noteStuck(s *session) {
	r.result.AddError(s.stuck)
	r.leftProcess = r.leftProcess || s.stuck != nil
}

// stopGPUs ends the GPUs' own children, since a GPU in exclusive mode takes one process at a time.
func (r *run) stopGPUs() {
	inflight.Map(r.gpus, func(g *target) error { g.session.stop(); return nil })
	for _, g := range r.gpus {
		r.noteStuck(&g.session)
	}
}

// libraryFiles returns the file that was named, or else the usual names in each usual place.
func (r *run) libraryFiles(named string, usual ...string) (files []string) {
	if named != "" {
		return []string{load.AsPath(named)}
	}
	for _, directory := range []string{"", filepath.Dir(r.Library), "/usr/local/cuda/lib64"} {
		for _, name := range usual {
			files = append(files, filepath.Join(directory, name))
		}
	}
	return files
}

func (r *run) childSetup() load.Setup {
	return load.Setup{
		Library: r.Library, Sysfs: r.Sysfs,
		BLAS: r.libraryFiles(r.BLAS, "libcublas.so.13", "libcublas.so.12", "libcublas.so.11"), NCCL: r.libraryFiles(r.NCCL, "libnccl.so.2"),
	}
}

// ask has a child carry out a request on the first GPU, which may involve others.
func (r *run) ask(s *session, request load.Request, gpus ...*target) (outcome, load.Measurement) {
	if r.ctx.Err() != nil {
		return skipped(load.ErrInterrupted.Error()), load.Measurement{}
	}
	if s.child == nil {
		var err error
		if s.child, err = load.StartChild(r.childSetup(), r.Timeout); err != nil {
			return skipped(err.Error()), load.Measurement{}
		}
	}
	defer context.AfterFunc(r.ctx, s.child.Stop)()
	for _, g := range gpus {
		g.noteOwnProcess(s)
	}
	request.Address, request.NUMANode = gpus[0].Address, model.OrZero(r.first.PCI.Devices[gpus[0].Address]).NUMANode
	s.child.Send(request)
	message, err := s.child.Await(r.abandon)
	// A child that has yet to say anything may not have been given the CPU.
	last, heard := model.OrZero(message), message != nil
	m, crashed := model.OrZero(last.Measurement), err != nil && s.child.Crashed()
	if err != nil || m.ContextLost || m.Error != "" {
		s.stop()
	}
	switch {
	case m.Fault != "":
		return outcome{status: model.TestFailed, reason: m.Fault}, m
	case err != nil && r.ctx.Err() != nil:
		return skipped(load.ErrInterrupted.Error()), m
	case errors.Is(err, load.ErrSilent) && heard && last.Stage == load.Working:
		return outcome{status: model.TestFailed, reason: "it hung: " + err.Error(), hung: true}, m
	case crashed && heard && last.Stage != load.Opening:
		return outcome{status: model.TestFailed, reason: err.Error(), aborted: true}, m
	case err != nil:
		o := skipped(err.Error())
		o.hung = errors.Is(err, load.ErrSilent)
		return o, m
	case m.Error != "":
		return outcome{status: model.TestFailed, reason: m.Error, aborted: true}, m
	case m.NoPeerAccess:
		return notApplicable(m.SkipReason), m
	case m.SkipReason != "":
		return skipped(m.SkipReason), m
	}
	return outcome{status: model.TestPassed, reason: m.Note, value: m.Value, caveat: m.Caveat}, m
}
