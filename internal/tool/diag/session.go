package diag

import (
	"context"
	"errors"
	"path/filepath"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/tool/load"
)

// session is a child that is started when it is needed, and again after it has failed.
type session struct {
	child *load.Child[Order, Message]
	// stuck is set once a child could not be ended.
	stuck error
}

func (s *session) stop() {
	if s.child != nil {
		s.stuck, s.child = errors.Join(s.stuck, s.child.StopAndWait()), nil
	}
}

// stopGPUs ends the GPUs' own children, since a GPU in exclusive mode takes one process at a time.
func (r *run) stopGPUs() {
	inflight.Map(r.gpus, func(g *target) error { g.session.stop(); return nil })
	for _, g := range r.gpus {
		r.result.AddError(g.session.stuck)
	}
}

// blasLibraries lists the newest version first, in each place.
func (r *run) blasLibraries() (files []string) {
	if r.BLAS != "" {
		return []string{load.AsPath(r.BLAS)}
	}
	for _, directory := range []string{"", filepath.Dir(r.Library), "/usr/local/cuda/lib64"} {
		for _, version := range []string{"13", "12", "11"} {
			files = append(files, filepath.Join(directory, "libcublas.so."+version))
		}
	}
	return files
}

// ask has a child carry out an order on a GPU. A child that crashes or is killed says nothing of the GPU.
func (r *run) ask(s *session, g *target, order Order) (outcome, Measurement) {
	if r.ctx.Err() != nil {
		return skipped(load.ErrInterrupted.Error()), Measurement{}
	}
	if s.child == nil {
		var err error
		if s.child, err = load.StartChild(Child, Setup{Library: r.Library, Sysfs: r.Sysfs, BLAS: r.blasLibraries()}, r.Timeout); err != nil {
			return skipped(err.Error()), Measurement{}
		}
	}
	defer context.AfterFunc(r.ctx, s.child.Stop)()
	order.Address, order.NUMANode = g.Address, model.OrZero(r.first.PCI.Devices[g.Address]).NUMANode
	s.child.Send(order)
	// A child that has yet to say anything may not have been given the CPU.
	heard := false
	last, err := s.child.Await(r.abandon, func(m Message) bool { heard = true; return m.Measurement != nil })
	m := model.OrZero(last.Measurement)
	if err != nil || m.ContextLost {
		s.stop()
	}
	switch {
	case m.Fault != "":
		return outcome{status: model.TestFailed, reason: m.Fault}, m
	case err != nil && r.ctx.Err() != nil:
		return skipped(load.ErrInterrupted.Error()), m
	case errors.Is(err, load.ErrSilent) && heard && !last.Preparing:
		return outcome{status: model.TestFailed, reason: "it hung: " + err.Error(), hung: true}, m
	case err != nil:
		return outcome{status: model.TestSkipped, reason: err.Error(), hung: errors.Is(err, load.ErrSilent)}, m
	case m.Obstacle != "":
		return skipped(m.Obstacle), m
	case g.inUse:
		m.Doubt = g.Name() + " may be in use"
	}
	return outcome{status: model.TestPassed, reason: m.Note, value: m.Value, doubt: m.Doubt}, m
}
