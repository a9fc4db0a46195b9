// Package inflight puts a deadline on reads that cannot be cancelled.
//
// A read of a sick device can block indefinitely, and holds a thread while it does.
// A Slot allows one such read at a time, so the cost stays bounded.
package inflight

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// ReadTimeout is how long callers wait for a read, counted from its start.
const ReadTimeout = 2 * time.Second

// StuckError says that a read has not returned in time.
type StuckError struct {
	// Since is the start of the read.
	Since time.Time
}

func (*StuckError) Error() string { return "no answer in time" }

// Slot runs the reads of one device. The zero value is ready to use.
type Slot[T any] struct {
	mu      sync.Mutex
	running *call[T]
}

type call[T any] struct {
	start time.Time
	done  chan struct{}
	value T
	err   error
}

// Do runs read, or shares the result of the one already under way. Callers
// must not change the value. A result that comes too late is dropped as stale.
func (s *Slot[T]) Do(ctx context.Context, read func() (T, error)) (T, error) {
	c := s.join(read)
	if wait := ReadTimeout - time.Since(c.start); wait > 0 {
		timer := time.NewTimer(wait)
		defer timer.Stop()
		select {
		case <-c.done:
			return c.value, c.err
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return *new(T), &StuckError{Since: c.start}
}

// StuckFor is how long a read has been under way, or zero.
func (s *Slot[T]) StuckFor() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil {
		return 0
	}
	return time.Since(s.running.start)
}

func (s *Slot[T]) join(read func() (T, error)) *call[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil {
		s.running = &call[T]{start: time.Now(), done: make(chan struct{})}
		go s.run(s.running, read)
	}
	return s.running
}

func (s *Slot[T]) run(c *call[T], read func() (T, error)) {
	defer func() {
		if cause := recover(); cause != nil {
			c.err = fmt.Errorf("read panicked: %v", cause)
		}
		s.mu.Lock()
		s.running = nil
		s.mu.Unlock()
		close(c.done)
	}()
	c.value, c.err = read()
}
