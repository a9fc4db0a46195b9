package nvml

import (
	"context"
	"slices"
	"sync"
	"time"

	"gpu_node_exporter/internal/source/gpu"
)

const (
	// stuckAfter is soon enough for the other GPUs' counters not to wrap meanwhile.
	stuckAfter = 30 * time.Millisecond
	// A GPU whose sample takes slowSample so many times running leaves the rota, and after enough quick ones returns.
	slowSample    = 2 * time.Millisecond
	slowToLeave   = 5
	quickToReturn = 250
)

type sampler interface{ sample(now time.Time) }

// rota samples all GPUs in turn from one goroutine, since each thread that wakes costs more than
// the calls do. A GPU that is slow or stuck gets a goroutine to itself, and so costs only its own samples.
type rota struct {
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

func (r *rota) join(ctx context.Context, s sampler) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members = append(slices.Clone(r.members), &member{sampler: s})
	if !r.started {
		r.started = true
		r.calls.Go(func() { r.run(ctx) })
	}
}

// leave must be called with the lock held. The slice is replaced, because a round may be ranging over it.
func (r *rota) leave(m *member) {
	r.members = slices.DeleteFunc(slices.Clone(r.members), func(other *member) bool { return other == m })
}

func (r *rota) run(ctx context.Context) {
	ticker := time.NewTicker(gpu.SampleInterval)
	defer ticker.Stop()
	watchdog := time.AfterFunc(stuckAfter, func() { r.relieve(ctx) })
	defer watchdog.Stop()
	for ; ctx.Err() == nil; <-ticker.C {
		watchdog.Reset(stuckAfter)
		if stuck := r.round(ctx); stuck != nil {
			r.calls.Go(func() { r.runAlone(ctx, stuck) })
			return
		}
	}
}

// round returns the member that it was stuck on, if another goroutine has taken over meanwhile.
func (r *rota) round(ctx context.Context) *member {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.members {
		r.current = m
		r.mu.Unlock()
		slow := takeSample(m)
		r.mu.Lock()
		if r.current != m {
			return m
		}
		r.current = nil
		if m.slow++; !slow {
			m.slow = 0
		} else if m.slow == slowToLeave {
			r.leave(m)
			r.calls.Go(func() { r.runAlone(ctx, m) })
		}
	}
	return nil
}

func takeSample(s sampler) (slow bool) {
	start := time.Now()
	s.sample(start)
	return time.Since(start) > slowSample
}

// relieve carries on without the member that a round is stuck on.
func (r *rota) relieve(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current != nil {
		r.leave(r.current)
		r.current = nil
		r.calls.Go(func() { r.run(ctx) })
	}
}

func (r *rota) runAlone(ctx context.Context, m *member) {
	ticker := time.NewTicker(gpu.SampleInterval)
	defer ticker.Stop()
	for quick := 0; quick < quickToReturn; quick++ {
		if <-ticker.C; ctx.Err() != nil {
			return
		}
		if takeSample(m) {
			quick = 0
		}
	}
	r.join(ctx, m.sampler)
}
