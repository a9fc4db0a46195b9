// Package inflight puts a deadline on reads that cannot be cancelled.
//
// A read of a sick device can block for good, and holds a thread while it does.
// A Slot allows one such read at a time, so the cost stays bounded.
package inflight

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// ReadTimeout is how long callers wait for a read, counted from its start.
	ReadTimeout = 2 * time.Second
	// probation replaces ReadTimeout after a read overran, so that a device that
	// answers once a minute does not hold up a scrape once a minute.
	probation = 500 * time.Millisecond
)

// StuckError says that a read has not returned in time.
type StuckError struct {
	// Since is the start of the first read that was not answered in time.
	Since time.Time
}

func (*StuckError) Error() string { return "no answer in time" }

// Slot runs the reads of one device. The zero value is ready to use.
type Slot[T any] struct {
	mu          sync.Mutex
	running     *call[T]
	silentSince time.Time // zero if the last read was answered in time
}

type call[T any] struct {
	silentSince time.Time
	giveUp      time.Time
	done        chan struct{}
	value       T
	err         error
}

// Do runs read, or shares the result of the one already under way. Callers
// must not change the value. A result that comes too late is dropped as stale.
func (s *Slot[T]) Do(ctx context.Context, read func() (T, error)) (T, error) {
	c := s.join(read)
	if wait := time.Until(c.giveUp); wait > 0 {
		timer := time.NewTimer(wait)
		defer timer.Stop()
		select {
		case <-c.done:
			return c.value, c.err
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return *new(T), &StuckError{Since: c.silentSince}
}

// StuckFor is how long the device has been silent with a read under way, or zero.
func (s *Slot[T]) StuckFor() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil {
		return 0
	}
	return time.Since(s.running.silentSince)
}

func (s *Slot[T]) join(read func() (T, error)) *call[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil {
		now := time.Now()
		s.running = &call[T]{silentSince: now, giveUp: now.Add(ReadTimeout), done: make(chan struct{})}
		if !s.silentSince.IsZero() {
			s.running.silentSince, s.running.giveUp = s.silentSince, now.Add(probation)
		}
		go s.run(s.running, now, read)
	}
	return s.running
}

func (s *Slot[T]) run(c *call[T], start time.Time, read func() (T, error)) {
	defer func() {
		if cause := recover(); cause != nil {
			c.err = fmt.Errorf("read panicked: %v", cause)
		}
		s.mu.Lock()
		s.running, s.silentSince = nil, time.Time{}
		if time.Since(start) > ReadTimeout {
			s.silentSince = c.silentSince
		}
		s.mu.Unlock()
		close(c.done)
	}()
	c.value, c.err = read()
}
