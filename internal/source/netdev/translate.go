package netdev

import (
	"fmt"
	"slices"
	"strconv"

	"gpu_node_exporter/internal/model"
)

const priorities = 8

// translate picks the exported statistics from all that a driver has, and says which kinds it lacks.
func (d driver) translate(values map[string]uint64, infiniBand bool) ([]model.Statistic, map[model.StatisticKind]model.Reason) {
	missing := map[model.StatisticKind]model.Reason{}
	for _, kind := range model.StatisticKinds {
		missing[kind] = model.NotReported
	}
	if d.discards != nil {
		delete(missing, model.LosslessDiscards) // until a lossless priority turns out to have none
	}
	pick := func(counters ...counter) (picked []model.Statistic) {
		for _, c := range counters {
			if value, listed := values[c.name]; listed {
				picked = append(picked, c.statistic(value))
				delete(missing, c.kind)
			}
		}
		return picked
	}
	statistics, lacksDiscards := pick(d.port...), false
	for priority := range priorities {
		pauses := pick(d.countersOf(priority)...)
		if len(pauses) == 0 || d.listsEveryPriority && !slices.ContainsFunc(pauses, aboveZero) {
			continue
		}
		statistics = append(statistics, pauses...)
		if d.discards != nil {
			discards := pick(counter{d.discards(values, priority), model.LosslessDiscards, []string{strconv.Itoa(priority)}})
			statistics, lacksDiscards = append(statistics, discards...), lacksDiscards || len(discards) == 0
		}
	}
	if lacksDiscards {
		missing[model.LosslessDiscards] = model.NotReported
	}

	// A driver also lists what the card does not count: on a VF, and Ethernet's counters on InfiniBand. There a zero proves nothing.
	if !infiniBand && slices.ContainsFunc(statistics, func(s model.Statistic) bool { return s.Kind == model.WireBytes && aboveZero(s) }) {
		return statistics, missing
	}
	if statistics = slices.DeleteFunc(statistics, func(s model.Statistic) bool { return !aboveZero(s) }); len(statistics) == 0 {
		return nil, map[model.StatisticKind]model.Reason{model.AllStatistics: model.NotReported}
	}
	return statistics, nil
}

func aboveZero(s model.Statistic) bool { return s.Value > 0 }

func (d driver) countersOf(priority int) (counters []counter) {
	for _, c := range d.priority {
		counters = append(counters, counter{fmt.Sprintf(c.name, priority), c.kind, slices.Concat(c.labels, []string{strconv.Itoa(priority)})})
	}
	return counters
}

func (c counter) statistic(value uint64) model.Statistic {
	s := model.Statistic{Kind: c.kind, Labels: c.labels, Value: float64(value)}
	if c.kind == model.PauseSeconds { // which every driver counts in microseconds
		s.Value /= 1e6
	}
	return s
}
