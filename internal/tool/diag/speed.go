package diag

import (
	"fmt"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
)

// The shares under which a speed warns and fails. Like GPUs differ by some percent at their power limit,
// and packet headers and the host keep a sound link well under its line rate.
const (
	warnOfLike, failOfLike         = 0.85, 0.70
	warnOfCapacity, failOfCapacity = 0.50, 0.25
)

// outcome is how a test went on one part, or from one to another.
type outcome struct {
	status model.TestStatus
	reason string
	hung   bool
	// value is zero if nothing was measured, and capacity and minimum if there are none.
	value, capacity, minimum float64
	// like is the same for the outcomes that should be as fast, and empty for one that is compared with none.
	like string
	// doubt is why a low speed may not be the part's fault, which makes it a warning at most.
	doubt string
	// slow is set if the speed is what is wrong, and expected if like parts showed that.
	slow     bool
	expected *float64
}

func skipped(reason string) outcome { return outcome{status: model.TestSkipped, reason: reason} }

func (o outcome) bad() bool { return o.status == model.TestFailed || o.status == model.TestWarned }

// with adds a reason, first if it is the gravest so far.
func (o outcome) with(status model.TestStatus, reason string) outcome {
	reasons := []string{o.reason, reason}
	if status.Rank() < o.status.Rank() && status != model.TestSkipped {
		o.status, reasons = status, []string{reason, o.reason}
	}
	o.reason = strings.Trim(strings.Join(reasons, "; "), "; ")
	return o
}

// below judges the value by a reference, which has the given name.
func (o outcome) below(t test, reference, warn, fail float64, name string) outcome {
	if o.value == 0 || o.value >= warn*reference {
		return o
	}
	status, reason := model.TestWarned, fmt.Sprintf("%.0f %% of %s, %s", 100*o.value/reference, name, t.format(reference))
	if o.doubt != "" {
		reason += ", but " + o.doubt
	} else if o.value < fail*reference {
		status = model.TestFailed
	}
	o.slow = true
	return o.with(status, reason)
}

func (o outcome) belowLike(t test, reference float64, name string) outcome {
	if o.value > 0 && o.value < warnOfLike*reference {
		o.expected = &reference
	}
	return o.below(t, reference, warnOfLike, failOfLike, name)
}

// againstEarlier keeps a part that failed beside its like from passing by being tested alone.
func (o outcome) againstEarlier(t test, expected *float64) outcome {
	if expected == nil || o.expected != nil {
		return o
	}
	if o = o.belowLike(t, *expected, "the speed of like parts when it last failed"); o.status == model.TestFailed {
		o.expected = expected
	}
	return o
}

// judgeSpeeds compares each with the upper quartile of its like, which is a sound one even if half are slow.
func judgeSpeeds(t test, measured []outcome) (judged []outcome) {
	if t.unit == unitBytes {
		return measured
	}
	byLike := map[string][]float64{}
	for _, o := range measured {
		if o.value > 0 && o.like != "" {
			byLike[o.like] = append(byLike[o.like], o.value)
		}
	}
	for _, o := range measured {
		o = o.below(t, o.minimum, 1, 1, "the configured minimum")
		if values := byLike[o.like]; len(values) > 1 {
			slices.Sort(values)
			o = o.belowLike(t, values[len(values)*3/4], "the speed of like parts")
		}
		judged = append(judged, o.below(t, o.capacity, warnOfCapacity, failOfCapacity, "the link's capacity"))
	}
	return judged
}
