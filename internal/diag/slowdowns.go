package diag

import (
	"slices"
	"time"

	"gpu_node_exporter/internal/model"
)

// slowdownShare of a test's time is the least that costs any speed worth a warning.
const slowdownShare = 0.01

// slowdowns names the reasons that are not part of a GPU's usual work at its power limit.
var slowdowns = []struct {
	reason, name string
	// least is how long it must last in even the shortest test.
	least time.Duration
}{
	{reason: model.ReasonHardwareThermal, name: "heat"}, {reason: "sw_thermal", name: "heat"}, {reason: "thermal", name: "heat"},
	{reason: model.ReasonPowerBrake, name: "the power brake"},
	// A healthy GPU can show this one at any change of its clocks, as when a test starts.
	{reason: model.ReasonHardware, name: "its hardware", least: 1500 * time.Millisecond},
}

// slowdownWatch adds up how long a GPU was slowed down during one test.
type slowdownWatch struct {
	start, end  time.Time
	first, last *model.GPUValues
	// held is by reason the time between readings that both show it, which is all that older drivers tell.
	held map[string]time.Duration
}

func (w *slowdownWatch) add(at time.Time, v *model.GPUValues) {
	if w.first == nil {
		w.start, w.end, w.first, w.last, w.held = at, at, v, v, map[string]time.Duration{}
	}
	for _, reason := range v.ThrottledNow {
		if slices.Contains(w.last.ThrottledNow, reason) {
			w.held[reason] += at.Sub(w.end)
		}
	}
	w.end, w.last = at, v
}

// causes names those that lasted long enough to matter.
func (w *slowdownWatch) causes() (names []string) {
	if w.first == nil {
		return nil
	}
	for _, s := range slowdowns {
		seconds := w.held[s.reason].Seconds()
		if before, read := w.first.ThrottledSeconds[s.reason]; read {
			seconds = max(seconds, w.last.ThrottledSeconds[s.reason]-before)
		}
		if seconds > max(slowdownShare*w.end.Sub(w.start).Seconds(), s.least.Seconds()) && !slices.Contains(names, s.name) {
			names = append(names, s.name)
		}
	}
	return names
}
