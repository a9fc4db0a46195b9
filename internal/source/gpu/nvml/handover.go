package nvml

import (
	"context"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/source/gpu/nvml/poller"
)

// After each round that it samples itself, the scheduler hands up to a second of rounds to the poller's loop in C.
// On a busy simulated node the exporter takes 0.8 % of a core with that loop, and 2.3 % without it.
//
//  1. plan chooses the GPUs whose next readings are routine, and counts the rounds until any other GPU is due.
//  2. Each chosen GPU gets a buffer, which the loop fills and which a scrape may read at any time.
//  3. The loop runs until its rounds are done, a reading is unusual, a call gets stuck, or a GPU joins.
//  4. The scheduler closes the buffers, so that the loop starts no further call, and samples the next round itself.
//
// Every decision is therefore made in Go. A call that is stuck keeps its thread, and only its own GPU waits for it.

// pollable is a sampler whose readings the poller can make.
type pollable interface {
	// pollRequest returns false unless the next reading is routine.
	pollRequest() (poller.Request, bool)
	// useBuffer says where the poller will put the readings. The buffer is closed before the next call of sample.
	useBuffer(*poller.Buffer)
}

// handover is the work that the poller can do before the scheduler is needed again.
type handover struct {
	gpus     []pollable
	requests []poller.Request
	rounds   int
}

// handOver returns when the scheduler must sample a round itself, which is at next or later.
func (s *scheduler) handOver(ctx context.Context, next time.Time) {
	h := s.plan(next)
	if len(h.gpus) > 0 && h.rounds > 0 {
		s.poll(ctx, next, h)
		return
	}
	select {
	case <-ctx.Done():
	case <-s.joined:
	case <-time.After(time.Until(next) + time.Duration(h.rounds)*model.SampleInterval):
	}
}

func (s *scheduler) plan(next time.Time) handover {
	h, maxCost := handover{rounds: poller.MaxRounds}, s.budget.steadyCost()
	for _, m := range s.currentMembers() {
		account := s.budget.outlook(m.account)
		if account.calling {
			// A call that has only just started may return before the next round. An older one is stuck, and can wait.
			if next.Sub(account.dueAt) < failurePause {
				h.rounds = 0
			}
			continue
		}
		if gpu, ok := m.sampler.(pollable); ok && s.poller != nil && !account.interrupted && account.usualCost <= maxCost {
			if request, ok := gpu.pollRequest(); ok {
				request.MaxCost = maxCost
				h.gpus, h.requests = append(h.gpus, gpu), append(h.requests, request)
				continue
			}
		}
		h.rounds = min(h.rounds, roundsIn(account.dueAt.Sub(next)))
	}
	return h
}

// roundsIn rounds up, and returns 0 for a time that has passed.
func roundsIn(wait time.Duration) int {
	return max(0, int((wait+model.SampleInterval-1)/model.SampleInterval))
}

func (s *scheduler) poll(ctx context.Context, first time.Time, h handover) {
	buffers, loop := s.poller.Prepare(first, h.rounds, h.requests)
	defer s.poller.Disarm()
	for i, buffer := range buffers {
		h.gpus[i].useBuffer(buffer)
		defer buffer.Close()
	}
	ended := make(chan struct{})
	s.calls.Go(func() {
		defer close(ended)
		loop()
	})
	select {
	case <-ended:
	case <-s.poller.Stuck:
	case <-s.joined:
	case <-ctx.Done():
	}
}
