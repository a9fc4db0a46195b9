package gpu

import (
	"sync"
	"time"
)

const (
	// pauseAfter is how much longer than it meant to the supervisor must sleep for that to count as a pause of the process or the VM.
	pauseAfter = 2 * time.Second
	// slowUntil is the silence up to which a GPU that misses a reading is only slow. It is under inflight.ReadTimeout.
	slowUntil = 1500 * time.Millisecond
)

// liveness tells a GPU that is silent from one that is slow, or that we were in no state to hear. It outlives a child,
// so that replacing one restarts no clock.
type liveness struct {
	mu sync.Mutex
	// aliveAt and askedAt are by PCI address. askedAt holds the first question since the last sign of life that went unanswered.
	aliveAt, askedAt   map[string]time.Time
	wakeAt, awakeSince time.Time
}

// alive notes a sign of life.
func (l *liveness) alive(address string, at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.aliveAt[address] = latest(l.aliveAt[address], at)
	if at.After(l.askedAt[address]) {
		delete(l.askedAt, address)
	}
}

// silentSince takes the start of a question that is unanswered, or zero if none is under way. It is zero for a GPU that owes no answer.
func (l *liveness) silentSince(address string, asked, now time.Time) time.Time {
	awake := l.awake(now)
	l.mu.Lock()
	defer l.mu.Unlock()
	asked = earliest(l.askedAt[address], asked)
	if asked.IsZero() {
		return asked
	}
	if address != "" {
		l.askedAt[address] = asked
	}
	return latest(asked, latest(l.aliveAt[address], awake))
}

// forget is called when NVML is left on purpose, so no answer is expected.
func (l *liveness) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.askedAt)
}

// sleepUntil says when the supervisor will wake, or with zero that it has.
func (l *liveness) sleepUntil(wakeAt time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wakeAt = wakeAt
}

// awake returns the end of the last pause. Whoever runs first after one finds the supervisor overslept.
func (l *liveness) awake(now time.Time) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.wakeAt.IsZero() && now.Sub(l.wakeAt) > pauseAfter {
		l.awakeSince, l.wakeAt = now, time.Time{}
	}
	return l.awakeSince
}
