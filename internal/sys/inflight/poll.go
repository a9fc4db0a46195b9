package inflight

import (
	"context"
	"sync/atomic"
	"time"
)

// Poll holds the latest result of a read that is too slow for a scrape to wait for.
type Poll[T any] struct {
	latest atomic.Pointer[T]
	// Done is closed once the polling has ended.
	Done chan struct{}
}

// Every reads now, and then at an interval until ctx ends. The value is first until read publishes another.
// A read that is stuck should publish that, and go on waiting, so that there is never more than one.
func Every[T any](ctx context.Context, interval time.Duration, first T, read func(publish func(T))) *Poll[T] {
	p := &Poll[T]{Done: make(chan struct{})}
	p.latest.Store(&first)
	go func() {
		defer close(p.Done)
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for ctx.Err() == nil {
			read(func(value T) { p.latest.Store(&value) })
			select {
			case <-ticker.C:
			case <-ctx.Done():
			}
		}
	}()
	return p
}

// Latest returns a value that the caller must not change.
func (p *Poll[T]) Latest() T { return *p.latest.Load() }

// Patiently returns what read does. If that takes longer than a limit, it first calls overdue.
func Patiently[T any](limit time.Duration, read func() T, overdue func()) T {
	result, timer := make(chan T, 1), time.NewTimer(limit)
	defer timer.Stop()
	go func() { result <- read() }()
	select {
	case value := <-result:
		return value
	case <-timer.C:
		overdue()
		return <-result
	}
}
