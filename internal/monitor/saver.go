package monitor

import (
	"context"
	"reflect"
	"time"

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
	wake, quit, done chan struct{}
}

func startSaver(dir string, current func() state.State, report func(error)) *saver {
	s := &saver{wake: make(chan struct{}, 1), quit: make(chan struct{}), done: make(chan struct{})}
	go func() {
		defer close(s.done)
		writer := state.Writer{Dir: dir}
		ticker := time.NewTicker(saveInterval)
		defer ticker.Stop()
		var saved state.State
		var savedAt time.Time
		for last := false; !last; {
			select {
			case <-s.quit:
				last = true
			case <-ticker.C:
			case <-s.wake:
				if time.Since(savedAt) < saveInterval && reflect.DeepEqual(current().Inventory, saved.Inventory) {
					continue
				}
			}
			now := current()
			if !last && time.Since(savedAt) < cursorInterval {
				saved.Boot.Events.NextRecord = now.Boot.Events.NextRecord
				if reflect.DeepEqual(now, saved) {
					continue
				}
			}
			err := writer.Save(now)
			if report(err); err == nil {
				saved, savedAt = now, time.Now()
			}
		}
	}()
	return s
}

func (s *saver) requestSave() {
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
