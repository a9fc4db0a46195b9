package status

import (
	"sync"
	"time"
)

// shared is a response that is written once for all who ask during its life.
type shared struct {
	life  time.Duration
	write func() string

	mu      sync.Mutex
	body    string
	expires time.Time
}

func (s *shared) get() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.expired() {
		s.body = s.write()
		s.expires = time.Now().Add(s.life)
		time.AfterFunc(s.life, s.release)
	}
	return s.body
}

func (s *shared) expired() bool { return !time.Now().Before(s.expires) }

// release leaves nothing in memory once the last viewer has gone.
func (s *shared) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.expired() {
		s.body = ""
	}
}
