package monitor

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	"gpu_node_exporter/internal/monitor/faultlog"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/sys/inflight"
)

const (
	// saveInterval bounds both the writes, and what a crash can lose.
	saveInterval = time.Second
	// cursorInterval is for a state in which only our place in the kernel log has moved.
	cursorInterval = time.Minute
)

// saver writes the state and the history from a goroutine of its own, so that a slow disk delays no scrape.
type saver struct {
	monitor          *Monitor
	lock             *state.Lock
	wake, quit, done chan struct{}

	// minutes wait here until the history that has their incidents is saved.
	minutes       chan unsavedMinute
	historyFailed atomic.Bool

	// onDisk is what the files hold, and saved the memory that was last saved whole.
	onDisk  stored
	saved   *remembered
	savedAt time.Time
	unsaved []unsavedMinute
	// historyWritten is false until the first write, which also sets space aside.
	historyWritten      bool
	keyStamp            state.Stamp
	jobsUntilCompaction int
}

// startSaver waits with the lock until it is free for its use.
func (m *Monitor) startSaver(lock *state.Lock, free <-chan struct{}, loaded stored) *saver {
	s := &saver{
		monitor: m, lock: lock, onDisk: loaded,
		wake: make(chan struct{}, 1), quit: make(chan struct{}), done: make(chan struct{}), minutes: make(chan unsavedMinute, maxUnsaved),
	}
	s.onDisk.state = state.State{} // so that the first save writes, and sets space aside
	s.historyFailed.Store(loaded.history.Failure != nil || m.lockedOut.Load())
	go s.run(free)
	return s
}

func (s *saver) run(free <-chan struct{}) {
	defer close(s.done)
	<-free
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
			if time.Since(s.savedAt) < saveInterval && !s.urgent() {
				continue
			}
		}
		faults.Set("state", s.monitor.config.StateDir, s.save(last))
	}
}

// urgent reports whether there is a new part or incident, which is worth a write at once.
func (s *saver) urgent() bool {
	memory := s.monitor.remembered.Load().memory
	return memory.History.LastID != s.onDisk.history.LastID || !reflect.DeepEqual(memory.Inventory, s.onDisk.state.Inventory)
}

// save never writes over a file that this process has not read. While the directory is not ours to write, it only reads.
func (s *saver) save(last bool) error {
	lockErr := s.lock.TryAcquire()
	lockedOut := errors.Is(lockErr, state.ErrLocked)
	s.follow(lockErr == nil && !s.monitor.lockedOut.Load())
	s.monitor.lockedOut.Store(lockedOut)
	keyErr := s.followKey(lockErr == nil)
	if lockErr != nil {
		s.historyFailed.Store(true)
		if lockedOut {
			return lockErr
		}
		return fmt.Errorf("nothing will be remembered after a restart; to change that, give --path.state a directory that this user may write to: %w", lockErr)
	}
	// A last minute is queued after its incident is remembered, so the history below has it.
	for len(s.minutes) > 0 {
		s.unsaved = append(s.unsaved[max(0, len(s.unsaved)+1-maxUnsaved):], <-s.minutes)
	}
	current := s.monitor.remembered.Load()
	historyErr := s.saveHistory(current)
	s.historyFailed.Store(historyErr != nil || s.onDisk.history.Failure != nil)
	if err := errors.Join(historyErr, s.saveState(current, last)); err != nil {
		return err
	}
	if err := s.removeRequests(current); err != nil {
		return err
	}
	s.saved = current
	return errors.Join(s.saveMinutes(), s.saveJobs(last), keyErr)
}

func (s *saver) saveHistory(current *remembered) error {
	history := current.memory.History
	if current == s.saved || s.onDisk.history.Failure != nil || s.historyWritten && reflect.DeepEqual(history, s.onDisk.history) {
		return nil
	}
	if err := state.SaveHistory(s.monitor.config.StateDir, history); err != nil {
		return err
	}
	s.onDisk.history, s.historyWritten, s.savedAt = history, true, time.Now()
	s.onDisk.historyStamp = state.StampHistory(s.monitor.config.StateDir)
	return nil
}

func (s *saver) saveState(current *remembered, last bool) error {
	now := state.State{Inventory: current.memory.Inventory, Boot: state.Boot{ID: current.bootID, Events: s.monitor.node.Counts(), Health: current.memory.Boot}}
	s.monitor.noteFaults(now.Boot.Events)
	if stored := current.memory.StoredInventory; stored != nil {
		now.Inventory = *stored
	}
	before := s.onDisk.state
	if !last && time.Since(s.savedAt) < cursorInterval {
		before.Boot.Events.NextRecord = now.Boot.Events.NextRecord
	}
	if s.onDisk.stateFailure != nil || reflect.DeepEqual(now, before) {
		return nil
	}
	if err := state.Save(s.monitor.config.StateDir, now); err != nil {
		return err
	}
	s.onDisk.state, s.onDisk.stateStamp, s.savedAt = now, state.StampState(s.monitor.config.StateDir), time.Now()
	return nil
}

// removeRequests lets a request go only once what it changed is on disk. The oldest goes first, so that a crash leaves none out of order.
func (s *saver) removeRequests(current *remembered) error {
	if s.onDisk.stateFailure != nil || s.onDisk.history.Failure != nil {
		return nil
	}
	for _, request := range current.carriedOut.List() {
		if err := state.RemoveRequest(s.monitor.config.StateDir, request.ID); err != nil {
			return err
		}
	}
	return nil
}

func (s *saver) saveMinutes() error {
	for ; len(s.unsaved) > 0 && s.onDisk.history.Failure == nil; s.unsaved = s.unsaved[1:] {
		if err := state.SaveLastMinute(s.monitor.config.StateDir, s.unsaved[0].id, s.unsaved[0].LastMinute); err != nil {
			return err
		}
	}
	s.unsaved = nil
	return nil
}

// queue drops what finds no room, as when the disk hangs.
func (s *saver) queue(minutes []unsavedMinute) {
	for _, minute := range minutes {
		select {
		case s.minutes <- minute:
		default:
		}
	}
}

func (s *saver) wakeUp() { inflight.Wake(s.wake) }

func (s *saver) stop(ctx context.Context) {
	close(s.quit)
	select {
	case <-s.done:
	case <-ctx.Done():
	}
}
