package report

import (
	"fmt"
	"slices"
	"strings"

	"gpu_node_exporter/internal/tool/recording"
)

// idleBelow is the mean activity under which a GPU took no part in the run.
const idleBelow = 0.05

// activityMeasures tell whether a GPU is idle. The first that is known decides.
var activityMeasures = []recording.Measure{recording.Utilization, recording.GraphicsActive, recording.SMActive}

// Lag is a mean that is well under that of the GPU's peers.
type Lag struct {
	Metric string  `json:"metric"`
	Mean   float64 `json:"mean"`
	// Others is the median of the means of the other busy GPUs of the same model.
	Others float64 `json:"others"`

	measure recording.Measure
}

// lagRules leave room for the differences between healthy GPUs of one model.
var lagRules = []struct {
	measure recording.Measure
	// share is how far under the others a mean must be, and gap the least difference that counts.
	share, gap float64
}{
	{recording.SMClock, 0.05, 0},
	{recording.Utilization, 0.10, 0.05},
	{recording.GraphicsActive, 0.10, 0.05},
	{recording.SMActive, 0.10, 0.05},
	{recording.TensorActive, 0.10, 0.05},
	{recording.Power, 0.20, 30},
}

func findLags(gpus []*GPU, duration float64) {
	// The means of a GPU that dropped out cover another part of the run.
	leastUnread := duration
	for _, g := range gpus {
		leastUnread = min(leastUnread, g.Unread)
	}
	gpus = slices.DeleteFunc(slices.Clone(gpus), func(g *GPU) bool { return g.Unread-leastUnread > 0.1*duration })
	for _, g := range gpus {
		alike := slices.DeleteFunc(slices.Clone(gpus), func(other *GPU) bool { return other.Model != g.Model })
		peers := slices.DeleteFunc(slices.Clone(alike), func(other *GPU) bool { return other == g || other.idle() })
		// A job may use only some GPUs, so an idle one stands out only if most are busy.
		if g.idle() && 2*len(peers) <= len(alike) {
			continue
		}
		for _, rule := range lagRules {
			own, known := g.summary(rule.measure)
			others, compared := medianOfMeans(peers, rule.measure)
			if known && compared && others-own.Mean > max(rule.share*others, rule.gap) {
				g.Lags = append(g.Lags, Lag{rule.measure.String(), own.Mean, tidy(others), rule.measure})
			}
		}
	}
}

func (g *GPU) idle() bool {
	for _, m := range activityMeasures {
		if s, known := g.summary(m); known {
			return s.Mean < idleBelow
		}
	}
	return false
}

func medianOfMeans(gpus []*GPU, m recording.Measure) (float64, bool) {
	var means distribution
	for _, g := range gpus {
		if s, known := g.summary(m); known {
			means.add(s.Mean, 1)
		}
	}
	if means.samples == 0 {
		return 0, false
	}
	return means.summary().Median, true
}

// Lagging has a sentence for each GPU that lags.
func (r *Run) Lagging() (sentences []string) {
	for _, g := range r.GPUs {
		var evidence []string
		for _, lag := range g.Lags {
			m := metricOf(lag.measure)
			evidence = append(evidence, fmt.Sprintf("%s %s against %s", m.label, m.unit.format(lag.Mean), m.unit.format(lag.Others)))
		}
		if evidence == nil {
			continue
		}
		sentence := fmt.Sprintf("%s lags the others: %s.", g.name(), strings.Join(evidence, "; "))
		if g.idle() {
			sentence += " It was idle."
		} else if reasons := g.throttleReasons(); reasons != "" {
			sentence += fmt.Sprintf(" It was throttled for %s (%s).", seconds(*g.Throttled), reasons)
		}
		sentences = append(sentences, sentence)
	}
	return sentences
}
