package monitor

import (
	"context"
	"errors"

	"github.com/go-kit/log/level"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/sys/text"
)

// stored is the content of a state directory. A file that could not be read must not be written, and costs the other nothing.
type stored struct {
	state    state.State
	stateErr error
	history  model.History
	// requests are read first, and only by a one-shot command: serve may carry one out and remove it while the others are read.
	requests state.Requests
}

func (m *Monitor) readStored() (s stored) {
	dir := m.config.StateDir
	if m.config.Node.OneShot {
		s.requests, _ = state.ReadRequests(dir) // the inbox logs a failure
	}
	s.state, s.stateErr = state.Load(dir)
	var err error
	if s.history, err = state.LoadHistory(dir); err != nil {
		s.history.Failure = model.ProblemOf(err)
	}
	return s
}

func (m *Monitor) loadStored(ctx context.Context, lock *state.Lock) stored {
	if m.config.StateDir == "" {
		return stored{}
	}
	s, err := new(inflight.Slot[stored]).Do(ctx, func() (stored, error) {
		// The lock comes first, so that what is loaded is the last that another exporter wrote. The saver logs a failure.
		if !m.config.Node.OneShot {
			m.lockedOut.Store(errors.Is(lock.TryAcquire(), state.ErrLocked))
		}
		return m.readStored(), nil
	})
	if err != nil {
		s = stored{stateErr: err, history: model.History{Failure: model.ProblemOf(err)}}
	}
	m.logUnusable(s)
	return s
}

func (m *Monitor) logUnusable(s stored) {
	if s.stateErr != nil {
		_ = level.Warn(m.logger).Log("msg", "Going without the state file; move it away to start afresh", "err", text.Printable(s.stateErr.Error()))
	}
	if s.history.Failure != nil {
		_ = level.Warn(m.logger).Log("msg", "Going without the history file; move it away to start afresh", "err", s.history.Failure.Text)
	}
}

func (s stored) stateUsable() bool { return s.stateErr == nil }

// writable reports whether either file is.
func (s stored) writable() bool { return s.stateUsable() || s.history.Failure == nil }
