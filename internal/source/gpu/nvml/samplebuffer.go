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
	ends    []time.Time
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
		b.samples.Windows, b.ends = append(b.samples.Windows, w), append(b.ends, end)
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
	for i, end := range b.ends {
		b.samples.Windows[i].Age = now.Sub(end)
	}
	out.Queue(gpu.Message{Samples: &b.samples})
	b.samples.Windows, b.ends = b.samples.Windows[:0], b.ends[:0]
	b.samples.Spent = 0
}
