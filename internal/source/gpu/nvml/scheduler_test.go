package nvml

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gpu_node_exporter/internal/model"
)

// sleepingSampler takes its time by the clock of a synctest bubble.
type sleepingSampler struct {
	cost       atomic.Int64
	mu         sync.Mutex
	last       time.Time
	longestGap time.Duration
}

func (s *sleepingSampler) sample(now time.Time, _ bool) outcome {
	s.mu.Lock()
	if !s.last.IsZero() {
		s.longestGap = max(s.longestGap, now.Sub(s.last))
	}
	s.last = now
	s.mu.Unlock()
	time.Sleep(time.Duration(s.cost.Load()))
	return outcome{spent: time.Since(now), pause: model.SampleInterval * 3 / 4}
}

func TestOneGPUNeverLetsAnothersCounterWrapAtGen6(t *testing.T) {
	for name, cost := range map[string]time.Duration{"quick": ms / 5, "slow": 8 * ms, "very slow": 50 * ms, "stuck": time.Minute} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var calls sync.WaitGroup
				var gpus [8]sleepingSampler
				ctx, stop := context.WithCancel(t.Context())
				s := newScheduler(&calls, 0, nil)
				for i := range gpus {
					gpus[i].cost.Store(int64(ms / 5))
					s.join(ctx, &gpus[i])
				}
				const troubled = 3
				time.Sleep(time.Second)
				gpus[troubled].cost.Store(int64(cost))
				time.Sleep(20 * time.Second)
				gpus[troubled].cost.Store(int64(ms / 5))
				time.Sleep(time.Minute)
				end := time.Now()
				stop()
				calls.Wait()
				for i := range gpus {
					if g := &gpus[i]; i != troubled && g.longestGap >= 35*ms || end.Sub(g.last) > model.SampleInterval {
						t.Errorf("GPU %d: a gap of %s, and last sampled %s before the end", i, g.longestGap, end.Sub(g.last))
					}
				}
			})
		})
	}
}
