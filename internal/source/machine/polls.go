package machine

import (
	"context"

	"gpu_node_exporter/internal/sys/inflight"
)

// polls holds those of one kind by a key, for as long as they are asked for. The zero value is ready to use.
type polls[T any] struct{ running map[string]*poll[T] }

type poll[T any] struct {
	*inflight.Poll[T]
	end  context.CancelFunc
	used bool
}

// latest starts the poll if there is none, and then sets started.
func (p *polls[T]) latest(key string, started *bool, start func(context.Context) *inflight.Poll[T]) T {
	if p.running == nil {
		p.running = map[string]*poll[T]{}
	}
	if p.running[key] == nil {
		ctx, end := context.WithCancel(context.Background())
		p.running[key], *started = &poll[T]{Poll: start(ctx), end: end}, true
	}
	p.running[key].used = true
	return p.running[key].Latest()
}

// endUnused ends those that nobody has asked for since its last call.
func (p *polls[T]) endUnused() {
	for key, one := range p.running {
		if !one.used {
			one.end()
			delete(p.running, key)
		}
		one.used = false
	}
}

// endAll returns for each a channel that closes once it has ended.
func (p *polls[T]) endAll() (ended []chan struct{}) {
	for _, one := range p.running {
		one.end()
		ended = append(ended, one.Done)
	}
	return ended
}
