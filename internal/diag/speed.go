package diag

import (
	"fmt"
	"slices"

	"gpu_node_exporter/internal/model"
)

// The shares under which a speed warns and fails. GPUs of one model differ by some percent at their power limit,
// and packet headers and the host keep a healthy link well under its line rate.
const (
	warnBelowPeers, failBelowPeers = 0.85, 0.70
	warnOfCapacity, failOfCapacity = 0.50, 0.25
)

// below rates the value by a reference, which has the given name.
func (o outcome) below(t test, reference, warn, fail float64, name string) outcome {
	if o.value == 0 || o.value >= warn*reference {
		return o
	}
	status, reason := model.TestWarned, fmt.Sprintf("%.0f %% of %s, %s", 100*o.value/reference, name, t.format(reference))
	if o.caveat != "" {
		reason += ", but " + o.caveat
	} else if o.value < fail*reference {
		status = model.TestFailed
	}
	o.slow = true
	return o.with(status, reason)
}

func (o outcome) belowPeers(t test, reference float64, name string) outcome {
	if o.value > 0 && o.value < warnBelowPeers*reference {
		o.expected = &reference
	}
	return o.below(t, reference, warnBelowPeers, failBelowPeers, name)
}

// againstEarlier keeps a part that was slower than comparable parts from passing by being tested alone.
func (o outcome) againstEarlier(t test, expected *float64) outcome {
	if expected == nil || o.expected != nil {
		return o
	}
	if o = o.belowPeers(t, *expected, "the speed of comparable parts when it last failed"); o.status == model.TestFailed {
		o.expected = expected
	}
	return o
}

// rateSpeeds compares each with the upper quartile of the comparable parts, which is a healthy part's speed even if half are slow.
func rateSpeeds(t test, measured []outcome) (rated []outcome) {
	if t.unit == unitBytes {
		return measured
	}
	byGroup := map[string][]float64{}
	for _, o := range measured {
		if o.value > 0 && o.peerGroup != "" {
			byGroup[o.peerGroup] = append(byGroup[o.peerGroup], o.value)
		}
	}
	for _, o := range measured {
		o = o.below(t, o.minimum, 1, 1, "the configured minimum")
		if values := byGroup[o.peerGroup]; len(values) > 1 {
			slices.Sort(values)
			o = o.belowPeers(t, values[len(values)*3/4], "the speed of comparable parts")
		}
		if o.minimum == 0 {
			// Locked clocks or an old cuBLAS slow a healthy GPU, so its data sheet alone never fails it.
			o = o.below(t, o.rating, warnBelowRating[t.unit], 0, "its rated speed")
		}
		rated = append(rated, o.below(t, o.capacity, warnOfCapacity, failOfCapacity, "the link's capacity"))
	}
	return rated
}
