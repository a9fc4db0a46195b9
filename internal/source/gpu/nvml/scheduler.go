package nvml

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/source/gpu/nvml/poller"
	"gpu_node_exporter/internal/sys/inflight"
)

const (
	// stuckAfter delays the other GPUs' readings by less than the 15 ms that would let a counter wrap at Gen6 x16.
	stuckAfter = 10 * time.Millisecond
	// A sample that usually costs more than slowSample is taken beside the round.
	slowSample = 5 * time.Millisecond
	// minSpacing keeps a short window, after a late one, from overstating the 20 ms peak.
	minSpacing = model.SampleInterval * 3 / 4
)

// untilMultiple is the time until the wall clock next shows a multiple of the interval.
func untilMultiple(now time.Time, interval time.Duration) time.Duration {
	return interval - now.Sub(now.Truncate(interval))
}

type sampler interface {
	sample(now time.Time, afterBreak bool) outcome
}

// scheduler samples all GPUs in turn from one goroutine, since each thread that wakes costs more than
// the calls do. A GPU that is slow or stuck gets a goroutine to itself, and so costs only its own samples.
// While every GPU that is due answers quickly, it hands the rounds over to the poller (see handover.go).
type scheduler struct {
	calls  *sync.WaitGroup
	budget *budget
	// poller may be nil.
	poller             *poller.Poller
	joined, roundEnded chan struct{}

	mu sync.Mutex
	// members is only ever appended to.
	members []member
}

type member struct {
	sampler
	account *account
}

func newScheduler(calls *sync.WaitGroup, share float64, p *poller.Poller) *scheduler {
	return &scheduler{
		calls: calls, budget: newBudget(cmp.Or(share, model.DefaultSamplerBudget)), poller: p,
		joined: make(chan struct{}, 1), roundEnded: make(chan struct{}, 1),
	}
}

// join adds a GPU to the rounds.
func (s *scheduler) join(ctx context.Context, gpu sampler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.members = append(s.members, member{gpu, s.budget.open()})
	if len(s.members) == 1 {
		s.calls.Go(func() { s.run(ctx) })
	}
	inflight.Wake(s.joined)
}

// run takes rounds until a sample gets stuck. Another goroutine then carries on.
func (s *scheduler) run(ctx context.Context) {
	// sampling is cleared by the sample's end or by the watchdog, whichever comes first.
	var sampling atomic.Bool
	watchdog := time.AfterFunc(stuckAfter, func() {
		if sampling.Swap(false) {
			s.calls.Go(func() { s.run(ctx) })
		}
	})
	defer watchdog.Stop()
	for ctx.Err() == nil {
		start := time.Now()
		for _, m := range s.currentMembers() {
			now := time.Now()
			p, admitted := s.budget.admit(m.account, now)
			if !admitted {
				continue
			}
			if p.usualCost > slowSample {
				s.calls.Go(func() { s.take(m, time.Now(), p) })
				continue
			}
			sampling.Store(true)
			watchdog.Reset(stuckAfter)
			s.take(m, now, p)
			if !sampling.Swap(false) {
				return
			}
		}
		watchdog.Stop()
		inflight.Wake(s.roundEnded)
		s.handOver(ctx, start.Add(untilMultiple(start, model.SampleInterval)))
	}
}

func (s *scheduler) currentMembers() []member {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.members
}

func (s *scheduler) take(m member, now time.Time, p permit) outcome {
	result := m.sample(now, p.afterBreak)
	s.budget.charge(m.account, now, result)
	return result
}

// runAlone is for a GPU whose samples take a whole interval, and so follow each other back to back.
func (s *scheduler) runAlone(ctx context.Context, gpu sampler) {
	m := member{gpu, s.budget.open()}
	s.calls.Go(func() {
		timer := time.NewTimer(0)
		defer timer.Stop()
		for ctx.Err() == nil {
			now, pause := time.Now(), model.SampleInterval
			if p, admitted := s.budget.admit(m.account, now); admitted {
				result := s.take(m, now, p)
				if result.unsupported {
					return
				}
				pause = result.pause
			}
			left := pause - time.Since(now)
			if left > 0 && !sleep(ctx, timer, left) {
				return
			}
		}
	})
}
