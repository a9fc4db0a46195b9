package nvml

import (
	"sync"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/source/gpu"
)

// sampleBuffer holds windows until they are sent.
type sampleBuffer struct {
	mu      sync.Mutex
	samples gpu.Samples
	waiting []endedWindow
}

type endedWindow struct {
	gpu.Window
	end time.Time
}

func (b *sampleBuffer) open(address string, source model.TrafficSource) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.samples.Address, b.samples.Source = address, source
}

func (b *sampleBuffer) add(end time.Time, windows ...gpu.Window) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, w := range windows {
		b.waiting = append(b.waiting, endedWindow{w, end})
	}
}

func (b *sampleBuffer) account(spent time.Duration, idle bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.samples.Spent += spent
	b.samples.Idle = idle
}

// flush queues under the lock: windows stay in order, and a parent that has
// stopped reading stops the sampler instead of filling memory.
func (b *sampleBuffer) flush(out *parent) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.samples.Source == "" {
		return
	}
	now := time.Now()
	for _, w := range b.waiting {
		w.Age = now.Sub(w.end)
		b.samples.Windows = b.samples.Windows.Append(w.Window)
	}
	out.Queue(gpu.Message{Samples: &b.samples})
	b.samples.Windows, b.waiting = b.samples.Windows[:0], b.waiting[:0]
	b.samples.Spent = 0
}
