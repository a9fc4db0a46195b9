package monitor

import (
	"context"
	"errors"
	"reflect"
	"time"

	"gpu_node_exporter/internal/monitor/faultlog"
	"gpu_node_exporter/internal/monitor/state"
)

const (
	// saveInterval bounds both the writes, and what a crash can lose.
	saveInterval = time.Second
	// cursorInterval is for a state in which only our place in the kernel log has moved.
	cursorInterval = time.Minute
)

// saver writes the state from a goroutine of its own, so that a slow disk delays no scrape.
type saver struct {
	monitor          *Monitor
	lock             *state.Lock
	wake, quit, done chan struct{}

	saved   state.State
	savedAt time.Time
	// cleared is the last request to forget whose file has been removed.
	cleared state.ForgetRequest
}

func (m *Monitor) startSaver(lock *state.Lock) *saver {
	s := &saver{monitor: m, lock: lock, wake: make(chan struct{}, 1), quit: make(chan struct{}), done: make(chan struct{})}
	go s.run()
	return s
}

func (s *saver) run() {
	defer close(s.done)
	defer s.lock.Release()
	faults := faultlog.New(s.monitor.logger)
	ticker := time.NewTicker(saveInterval)
	defer ticker.Stop()
	for last := false; !last; {
		select {
		case <-s.quit:
			last = true
		case <-ticker.C:
		case <-s.wake:
			// A part that was just learned is worth a write at once.
			if time.Since(s.savedAt) < saveInterval && reflect.DeepEqual(s.monitor.remembered.Load().memory.Inventory, s.saved.Inventory) {
				continue
			}
		}
		faults.Set("state", s.monitor.config.StateDir, s.save(last))
	}
}

// acquire gives false unless the directory is ours to write.
func (s *saver) acquire() (bool, error) {
	m := s.monitor
	if err := s.lock.TryAcquire(); err != nil {
		if errors.Is(err, state.ErrLocked) {
			m.lockedOut.Store(true)
		}
		return false, err
	}
	if !m.lockedOut.Load() {
		return true, nil
	}
	// Our own inventory would bring back the parts that the other exporter was told to forget.
	stored, err := state.Load(m.config.StateDir)
	if err != nil {
		return false, err
	}
	if stored.Version != 0 {
		t := takeover{stored.Inventory, make(chan struct{})}
		select {
		case m.takeovers <- t:
			<-t.done
		case <-m.stopped:
			return false, nil
		}
	}
	s.saved = stored
	m.lockedOut.Store(false)
	return true, nil
}

func (s *saver) save(last bool) error {
	if ours, err := s.acquire(); !ours {
		return err
	}
	dir, current := s.monitor.config.StateDir, s.monitor.remembered.Load()
	now := state.State{Inventory: current.memory.Inventory, Boot: state.Boot{ID: current.bootID, Events: s.monitor.node.Counts(), Health: current.memory.Boot}}
	if stored := current.memory.StoredInventory; stored != nil {
		now.Inventory = *stored
	}
	before := s.saved
	if !last && time.Since(s.savedAt) < cursorInterval {
		before.Boot.Events.NextRecord = now.Boot.Events.NextRecord
	}
	if !reflect.DeepEqual(now, before) {
		if err := state.Save(dir, now); err != nil {
			return err
		}
		s.saved, s.savedAt = now, time.Now()
	}
	// The request goes only once what it changed is on disk.
	if !current.forgotten.Equal(s.cleared) {
		if err := state.ClearForget(dir, current.forgotten); err != nil {
			return err
		}
		s.cleared = current.forgotten
	}
	return nil
}

func (s *saver) wakeUp() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *saver) stop(ctx context.Context) {
	close(s.quit)
	select {
	case <-s.done:
	case <-ctx.Done():
	}
}
