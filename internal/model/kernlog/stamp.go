package kernlog

import "time"

// Stamp is when a line was written, by either clock, both or none.
type Stamp struct {
	Uptime    time.Duration
	HasUptime bool
	// Wall is zero if unknown. It is the log's own local time, and its year may be made up.
	Wall time.Time
}

// Apart is the time between two stamps, if they share a clock. Stamps from two
// boots can be close in uptime, so the greater distance counts.
func (s Stamp) Apart(other Stamp) (distance time.Duration, known bool) {
	if s.HasUptime && other.HasUptime {
		distance, known = (s.Uptime - other.Uptime).Abs(), true
	}
	if !s.Wall.IsZero() && !other.Wall.IsZero() {
		// Less a second, which is all the precision that syslog has.
		distance, known = max(distance, s.Wall.Sub(other.Wall).Abs()-time.Second), true
	}
	return distance, known
}
