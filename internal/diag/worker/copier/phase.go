package copier

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"gpu_node_exporter/internal/diag/load"
)

const (
	probePause = 2 * time.Millisecond
	// A long run probes less often, to save memory, but not so seldom as to seem hung.
	maxProbePause = 250 * time.Millisecond
	maxProbes     = 100_000
	heartbeat     = 100 * time.Millisecond
)

// worker is a thread that calls the library during one request.
type worker struct {
	work func(context.Context, *worker) error
	// moved is set whenever a copy has ended.
	moved atomic.Bool
	// A loader sets these.
	bytes int64
	ended time.Time
}

// Run copies for the duration, or until ctx ends. It calls alive for as long as every stream moves.
func (r *Copier) Run(ctx context.Context, streams int, duration time.Duration, alive func()) ([]load.Copies, error) {
	latencies := make([][]time.Duration, len(r.lanes))
	prober := &worker{work: func(ctx context.Context, w *worker) error {
		return r.probe(ctx, w, min(max(probePause, duration/maxProbes), maxProbePause), latencies)
	}}
	loaders := make([][]*worker, len(r.lanes))
	for i := range r.lanes {
		for _, l := range r.lanes[i].loaders[:streams] {
			loaders[i] = append(loaders[i], &worker{work: func(ctx context.Context, w *worker) error { return r.fill(ctx, w, &r.lanes[i], l) }})
		}
	}

	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, duration)
	defer cancel()
	if err := r.supervise(ctx, append(slices.Concat(loaders...), prober), alive); err != nil {
		return nil, err
	}
	copies := make([]load.Copies, len(r.lanes))
	for i := range copies {
		copies[i].Latency = summarize(latencies[i])
		for _, w := range loaders[i] {
			copies[i].Bytes += w.bytes
			copies[i].Took = max(copies[i].Took, w.ended.Sub(start))
		}
	}
	return copies, nil
}

// supervise returns at the first error, since the other workers may then never return.
func (r *Copier) supervise(ctx context.Context, workers []*worker, alive func()) error {
	ended := make(chan error, len(workers))
	for _, w := range workers {
		go func() {
			err := r.gpu.Enter()
			if err == nil {
				err = w.work(ctx, w)
			}
			ended <- err
		}()
	}
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	for left := len(workers); left > 0; {
		select {
		case err := <-ended:
			if left--; err != nil {
				return err
			}
		case <-beat.C:
			if !slices.ContainsFunc(workers, func(w *worker) bool { return !w.moved.Load() }) {
				for _, w := range workers {
					w.moved.Store(false)
				}
				alive()
			}
		}
	}
	return nil
}

func (r *Copier) fill(ctx context.Context, w *worker, lane *lane, l loader) error {
	turn := 0
	for ; turn == 0 || ctx.Err() == nil; turn++ {
		for range r.batch {
			if err := lane.queue(l.stream, lane.large); err != nil {
				return err
			}
		}
		if err := l.stream.Mark(l.marks[turn%2]); err != nil {
			return err
		}
		if err := l.marks[(turn+1)%2].Wait(); err != nil {
			return err
		}
		w.moved.Store(true)
	}
	err := l.marks[(turn-1)%2].Wait()
	w.bytes, w.ended = int64(turn)*r.batch*r.size, time.Now()
	return err
}

// probe times small copies, one at a time, from the call to the end of the wait.
func (r *Copier) probe(ctx context.Context, w *worker, pause time.Duration, latencies [][]time.Duration) error {
	for turn := 0; ; turn++ {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		i, start := turn%len(r.lanes), time.Now()
		if err := r.lanes[i].copySmall(); err != nil {
			return err
		}
		latencies[i] = append(latencies[i], time.Since(start))
		w.moved.Store(true)
	}
}

// summarize takes percentiles by nearest rank, so that each is a time that was measured.
func summarize(latencies []time.Duration) *load.Latency {
	if len(latencies) == 0 {
		return nil
	}
	slices.Sort(latencies)
	percentile := func(p int) float64 { return latencies[(len(latencies)*p+99)/100-1].Seconds() }
	return &load.Latency{Copies: len(latencies), Median: percentile(50), P99: percentile(99), Max: percentile(100)}
}
