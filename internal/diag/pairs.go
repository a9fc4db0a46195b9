package diag

import (
	"cmp"
	"fmt"
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
)

// pair is a measurement from one device to another.
type pair struct {
	from, to string
	outcome
}

func (p pair) has(device string) bool { return p.from == device || p.to == device }

// partner returns the end that is not the device.
func (p pair) partner(device string) string {
	if p.from == device {
		return p.to
	}
	return p.from
}

func outcomesOf(pairs []pair) (outcomes []outcome) {
	for _, p := range pairs {
		outcomes = append(outcomes, p.outcome)
	}
	return outcomes
}

func withOutcomes(pairs []pair, outcomes []outcome) []pair {
	pairs = slices.Clone(pairs)
	for i := range pairs {
		pairs[i].outcome = outcomes[i]
	}
	return pairs
}

func ratePairs(t test, measured []pair) []pair {
	return withOutcomes(measured, rateSpeeds(t, outcomesOf(measured)))
}

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !keep(one) })
}

// directions returns what a device was seen to send, and to receive.
func directions(pairs []pair, device string) [2][]pair {
	return [2][]pair{
		filter(pairs, func(p pair) bool { return p.from == device && p.status != model.TestSkipped }),
		filter(pairs, func(p pair) bool { return p.to == device && p.status != model.TestSkipped }),
	}
}

// isCulprit is for a device that goes wrong with several partners: with all in one direction, or as the only one that does.
func isCulprit(pairs []pair, device string) bool {
	for _, way := range directions(pairs, device) {
		if len(way) > 1 && len(filter(way, pair.bad)) == len(way) {
			return true
		}
	}
	bad := filter(pairs, pair.bad)
	return !slices.ContainsFunc(bad, func(p pair) bool { return !p.has(device) }) &&
		slices.ContainsFunc(bad, func(p pair) bool { return p.partner(device) != bad[0].partner(device) })
}

// resultOf summarizes a device's pairs, without those that its partner's fault explains.
func resultOf(pairs []pair, device string) outcome {
	own, culprit := filter(pairs, func(p pair) bool { return p.has(device) }), isCulprit(pairs, device)
	counted := filter(own, func(p pair) bool {
		return p.status != model.TestSkipped && (!p.bad() || culprit || !isCulprit(pairs, p.partner(device)))
	})
	if len(own) == 0 {
		return skipped("it has no partner")
	} else if len(counted) == 0 && slices.ContainsFunc(own, pair.bad) {
		return skipped("its only partners are at fault")
	} else if len(counted) == 0 {
		o := notApplicable(own[0].reason)
		o.untested = slices.ContainsFunc(own, func(p pair) bool { return p.untested })
		return o
	}
	worst := slices.MinFunc(counted, func(a, b pair) int { return cmp.Or(a.status.Rank()-b.status.Rank(), cmp.Compare(a.value, b.value)) })
	o, bad := worst.outcome, filter(counted, pair.bad)
	o.value = bestSpeed(counted, device)
	if len(bad) == 0 {
		o.reason = text.Count(len(counted), "pair")
		return o.with(model.TestPassed, worst.reason)
	}
	o.reason = fmt.Sprintf("%d of %s, such as %s to %s: %s", len(bad), text.Count(len(counted), "pair"), worst.from, worst.to, worst.reason)
	// An error that follows neither end may be the software's.
	if !culprit && o.aborted {
		return o.inconclusive()
	}
	// What is slow with one partner and not with another may be the way between them.
	if !culprit && o.slow && slices.ContainsFunc(counted, func(p pair) bool { return !p.bad() && p.partner(device) != worst.partner(device) }) {
		o.status = model.TestWarned
	}
	return o
}

// bestSpeed is what a device reached with its best partner, in its slower direction.
func bestSpeed(pairs []pair, device string) (speed float64) {
	for _, way := range directions(pairs, device) {
		if len(way) == 0 {
			continue
		}
		if best := slices.MaxFunc(way, func(a, b pair) int { return cmp.Compare(a.value, b.value) }).value; speed == 0 || best > 0 && best < speed {
			speed = best
		}
	}
	return speed
}
