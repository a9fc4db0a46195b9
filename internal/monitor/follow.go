package monitor

import (
	"gpu_node_exporter/internal/health/history"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/state"
)

// adoption asks the owner of the memory to go on from files that somebody else has written: another exporter, or a user with a backup.
type adoption struct {
	// state and history are nil for a file that has not changed or cannot be read, and empty for one that is gone.
	state   *state.State
	history *model.History
	// merge is set if the incidents in memory are in no other exporter's history.
	merge bool
	done  chan struct{}
}

func (a adoption) apply(r remembered) remembered {
	if a.state != nil {
		r.memory.Failure = nil
		if a.state.Version != 0 {
			r.memory = r.memory.Adopt(a.state.Inventory, a.state.Of(r.bootID).Health)
		}
	}
	switch {
	case a.history == nil:
	case a.merge:
		r.memory.History = history.Merge(*a.history, r.memory.History)
	default:
		r.memory.History = *a.history
	}
	r.carriedOut = nil // the files may lack their effect
	return r
}

// follow reads the files that have changed since this process last read or wrote them.
func (s *saver) follow(merge bool) {
	m, a := s.monitor, adoption{merge: merge, done: make(chan struct{})}
	if state.StampState(m.config.StateDir) != s.onDisk.stateStamp {
		s.onDisk.readState(m.config)
		if m.logUnusable(s.onDisk.stateFailure, nil); s.onDisk.stateFailure == nil {
			a.state = new(s.onDisk.state)
		}
	}
	if state.StampHistory(m.config.StateDir) != s.onDisk.historyStamp {
		s.onDisk.readHistory(m.config)
		if m.logUnusable(nil, s.onDisk.history.Failure); s.onDisk.history.Failure == nil {
			a.history = new(s.onDisk.history)
		}
	}
	if a.state == nil && a.history == nil {
		return
	}
	select {
	case m.adoptions <- a:
		<-a.done
	case <-m.stopped:
		// Nobody owns the memory any more, and it must still be saved.
		m.remembered.Store(new(a.apply(*m.remembered.Load())))
	}
}

// followKey makes a new key if there is none to use and the directory is ours to write.
func (s *saver) followKey(writable bool) error {
	dir := s.monitor.config.StateDir
	stamp := state.StampKey(dir)
	if stamp == s.keyStamp {
		return nil
	}
	key, err := state.LoadKey(dir)
	s.monitor.key.Store(&key)
	if err != nil && writable {
		return state.RenewKey(dir)
	}
	if err == nil {
		s.keyStamp = stamp
	}
	return nil
}
