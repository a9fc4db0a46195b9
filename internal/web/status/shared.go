package status

import (
	"sync"
	"time"
)

// shared is a response that is written once for all who ask during its life.
type shared[T string | report] struct {
	life  time.Duration
	write func() T

	mu      sync.Mutex
	body    T
	expires time.Time
}

func (s *shared[T]) get() T {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.expired() {
		s.body = s.write()
		s.expires = time.Now().Add(s.life)
		time.AfterFunc(s.life, s.release)
	}
	return s.body
}

func (s *shared[T]) expired() bool { return !time.Now().Before(s.expires) }

// release leaves nothing in memory once the last viewer has gone.
func (s *shared[T]) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.expired() {
		s.body = *new(T)
	}
}
