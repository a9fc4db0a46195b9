package monitor

import (
	"context"
	"errors"
	"os"

	"github.com/go-kit/log/level"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/sys/inflight"
)

// stored is the content of a state directory. A file that could not be read must not be written, and costs the other nothing.
type stored struct {
	state        state.State
	stateFailure *model.Problem
	history      model.History
	// The stamps are taken before the files are read, so that a change in between is noticed later.
	stateStamp, historyStamp state.Stamp
	// requests are read first, and only by a one-shot command: serve may carry one out and remove it while the others are read.
	requests state.Requests
}

func (s *stored) readState(c Config) {
	s.stateStamp = state.StampState(c.StateDir)
	loaded, err := state.Load(c.StateDir)
	s.state, s.stateFailure = loaded, c.failureToRead(err)
}

func (s *stored) readHistory(c Config) {
	s.historyStamp = state.StampHistory(c.StateDir)
	loaded, err := state.LoadHistory(c.StateDir)
	s.history = loaded
	s.history.Failure = c.failureToRead(err)
}

// failureToRead does not take a directory that was named and is missing for an empty one.
func (c Config) failureToRead(err error) *model.Problem {
	if err == nil && c.StateDirNamed {
		_, err = os.Stat(c.StateDir)
	}
	return model.ProblemOf(err)
}

// loadStored gives up on a disk that hangs. The channel closes once the lock is free for the saver's use.
func (m *Monitor) loadStored(ctx context.Context, lock *state.Lock) (stored, <-chan struct{}) {
	done := make(chan struct{})
	if m.config.StateDir == "" {
		return stored{}, done
	}
	s, err := new(inflight.Slot[stored]).Do(ctx, func() (s stored, _ error) {
		defer close(done)
		if m.config.Node.OneShot {
			s.requests, _ = state.ReadRequests(m.config.StateDir) // the inbox reports a failure
		} else {
			m.claim(lock)
		}
		s.readState(m.config)
		s.readHistory(m.config)
		return s, nil
	})
	if err != nil {
		s = stored{stateFailure: model.ProblemOf(err), history: model.History{Failure: model.ProblemOf(err)}}
	}
	m.logUnusable(s.stateFailure, s.history.Failure)
	return s, done
}

// claim comes before the files are read, so that they are the last that another exporter wrote. The saver logs a failure.
func (m *Monitor) claim(lock *state.Lock) {
	_, missing := os.Stat(m.config.StateDir)
	err := lock.TryAcquire()
	m.lockedOut.Store(errors.Is(err, state.ErrLocked))
	if err == nil {
		_ = state.RenewKey(m.config.StateDir)
	}
	if err == nil && missing != nil {
		_ = level.Info(m.logger).Log("msg", "Created the state directory, so nothing is known of this node's past", "dir", m.config.StateDir)
	}
	key, _ := state.LoadKey(m.config.StateDir)
	m.key.Store(&key)
}

func (m *Monitor) logUnusable(ofState, ofHistory *model.Problem) {
	const remedy = ", so the checks that need it are unknown. Restore it, or move it away to start with an empty one"
	if ofState != nil {
		_ = level.Warn(m.logger).Log("msg", "Cannot read the state file"+remedy, "err", ofState.Text)
	}
	if ofHistory != nil {
		_ = level.Warn(m.logger).Log("msg", "Cannot read the history file"+remedy, "err", ofHistory.Text)
	}
}
