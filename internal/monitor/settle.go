package monitor

import (
	"context"
	"time"
)

const (
	// lookAgainAfter is also the time over which a first look and a second show a counter growing.
	lookAgainAfter = 250 * time.Millisecond
	// lastLook is the time kept for a look that takes silence for an answer.
	lastLook = 600 * time.Millisecond
)

// Settle looks at least twice, and on until nothing is still starting or silent, or limit has passed.
func (m *Monitor) Settle(ctx context.Context, limit time.Duration) *Report {
	end := time.Now().Add(limit)
	ctx, cancel := context.WithDeadline(ctx, end)
	defer cancel()
	patient, cancel := context.WithDeadline(ctx, end.Add(-min(lastLook, limit/3)))
	defer cancel()
	for looks := 1; patient.Err() == nil; looks++ {
		report := m.LookWith(patient, Health, max(limit, m.config.Health.Patience))
		if !report.Health.Pending() && (looks > 1 || !report.HasGPU()) && patient.Err() == nil {
			return report
		}
		select {
		case <-patient.Done():
		case <-time.After(lookAgainAfter):
		}
	}
	if m.config.Node.OneShot {
		// Not any silence at all: this look is short, and a healthy GPU may be slow.
		return m.LookWith(ctx, Health, limit/2)
	}
	return m.Latest()
}
