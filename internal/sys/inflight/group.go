package inflight

import (
	"context"
	"maps"
	"slices"
	"sync"
)

// Group holds one Slot for each device. The zero value is ready to use.
type Group[T any] struct {
	mu    sync.Mutex
	slots map[string]*Slot[T]
}

// Do is Slot.Do on the slot of the named device.
func (g *Group[T]) Do(ctx context.Context, device string, read func() (T, error)) (T, error) {
	g.mu.Lock()
	if g.slots == nil {
		g.slots = map[string]*Slot[T]{}
	}
	slot := g.slots[device]
	if slot == nil {
		slot = &Slot[T]{}
		g.slots[device] = slot
	}
	g.mu.Unlock()
	return slot.Do(ctx, read)
}

// Retain forgets idle slots of devices that are not in the sorted list.
func (g *Group[T]) Retain(devices []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.slots, func(device string, slot *Slot[T]) bool {
		_, listed := slices.BinarySearch(devices, device)
		return !listed && slot.StuckFor() == 0
	})
}

// Map applies f to all items at once and keeps their order.
func Map[In, Out any](items []In, f func(In) Out) []Out {
	results := make([]Out, len(items))
	var wg sync.WaitGroup
	for i, item := range items {
		wg.Go(func() { results[i] = f(item) })
	}
	wg.Wait()
	return results
}

// Wake leaves a token in a channel with room for one, unless one is waiting there already.
func Wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
