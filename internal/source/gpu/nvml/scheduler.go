package nvml

import (
	"context"
	"slices"
	"sync"
	"time"

	"gpu_node_exporter/internal/model"
)

const (
	// stuckAfter is soon enough for the other GPUs' counters not to wrap meanwhile.
	stuckAfter = 30 * time.Millisecond
	// A GPU whose sample takes slowSample so many times running leaves the scheduler, and after enough quick ones returns.
	slowSample    = 2 * time.Millisecond
	slowToLeave   = 5
	quickToReturn = 250
)

type sampler interface{ sample(now time.Time) }

// scheduler samples all GPUs in turn from one goroutine, since each thread that wakes costs more than
// the calls do. A GPU that is slow or stuck gets a goroutine to itself, and so costs only its own samples.
type scheduler struct {
	calls *sync.WaitGroup

	mu      sync.Mutex
	members []*member
	// current is the member being sampled, or nil.
	current *member
	started bool
}

type member struct {
	sampler
	slow int
}

func (s *scheduler) join(ctx context.Context, gpu sampler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.members = append(slices.Clone(s.members), &member{sampler: gpu})
	if !s.started {
		s.started = true
		s.calls.Go(func() { s.run(ctx) })
	}
}

// leave must be called with the lock held. The slice is replaced, because a round may be ranging over it.
func (s *scheduler) leave(m *member) {
	s.members = slices.DeleteFunc(slices.Clone(s.members), func(other *member) bool { return other == m })
}

func (s *scheduler) run(ctx context.Context) {
	ticker := time.NewTicker(model.SampleInterval)
	defer ticker.Stop()
	watchdog := time.AfterFunc(stuckAfter, func() { s.evictStuck(ctx) })
	defer watchdog.Stop()
	for ; ctx.Err() == nil; <-ticker.C {
		watchdog.Reset(stuckAfter)
		if stuck := s.round(ctx); stuck != nil {
			s.calls.Go(func() { s.runDedicated(ctx, stuck) })
			return
		}
	}
}

// round returns the member that it was stuck on, if another goroutine has taken over meanwhile.
func (s *scheduler) round(ctx context.Context) *member {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.members {
		s.current = m
		s.mu.Unlock()
		slow := takeSample(m)
		s.mu.Lock()
		if s.current != m {
			return m
		}
		s.current = nil
		m.slow++
		if !slow {
			m.slow = 0
		} else if m.slow == slowToLeave {
			s.leave(m)
			s.calls.Go(func() { s.runDedicated(ctx, m) })
		}
	}
	return nil
}

func takeSample(gpu sampler) (slow bool) {
	start := time.Now()
	gpu.sample(start)
	return time.Since(start) > slowSample
}

// evictStuck carries on without the member that a round is stuck on.
func (s *scheduler) evictStuck(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil {
		s.leave(s.current)
		s.current = nil
		s.calls.Go(func() { s.run(ctx) })
	}
}

func (s *scheduler) runDedicated(ctx context.Context, m *member) {
	ticker := time.NewTicker(model.SampleInterval)
	defer ticker.Stop()
	for quick := 0; quick < quickToReturn; quick++ {
		<-ticker.C
		if ctx.Err() != nil {
			return
		}
		if takeSample(m) {
			quick = 0
		}
	}
	s.join(ctx, m.sampler)
}
