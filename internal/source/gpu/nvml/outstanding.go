package nvml

import (
	"slices"
	"sync"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// outstanding knows which calls have not returned. The zero value is ready to use.
type outstanding struct {
	mu sync.Mutex
	// Each channel is closed when its call returns.
	calls []chan struct{}
}

func (o *outstanding) track(call func() nvml.Return) nvml.Return {
	done := make(chan struct{})
	o.mu.Lock()
	o.calls = append(o.calls, done)
	o.mu.Unlock()
	defer func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.calls = slices.DeleteFunc(o.calls, func(other chan struct{}) bool { return other == done })
		close(done)
	}()
	return call()
}

// await waits for the calls that are under way now, and for no later ones.
func (o *outstanding) await() {
	o.mu.Lock()
	calls := slices.Clone(o.calls)
	o.mu.Unlock()
	for _, done := range calls {
		<-done
	}
}
