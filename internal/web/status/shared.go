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
	if !time.Now().Before(s.expires) {
		s.body = s.write()
		s.expires = time.Now().Add(s.life)
	}
	return s.body
}
