package collector

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/text"
)

const prefix = "gpunode_"

// Metric describes a metric for the reference.
type Metric struct {
	Name, Help string
	// Type is "gauge", "counter" or "histogram".
	Type   string
	Labels []string
}

// table is a list of metrics about one kind of thing, such as a GPU or a port.
type table interface {
	collect(*monitor.Report, chan<- prometheus.Metric)
	metrics() []Metric
}

// row is one metric of a thing of type T. read adds its series, if there are any.
type row[T any] struct {
	Metric
	read func(T, series)
	desc *prometheus.Desc
}

type tableOf[T any] struct {
	things func(*monitor.Report) []T
	labels func(T) []string
	rows   []row[T]
}

// over makes a table. Each of its series carries the labels of its thing, and then its row's own.
func over[T any](names []string, things func(*monitor.Report) []T, labels func(T) []string, rows ...row[T]) *tableOf[T] {
	for i := range rows {
		r := &rows[i]
		r.Name, r.Labels = prefix+r.Name, slices.Concat(names, r.Labels)
		r.desc = prometheus.NewDesc(r.Name, r.Help, r.Labels, nil)
	}
	return &tableOf[T]{things, labels, rows}
}

// once makes a table about the node as a whole.
func once(rows ...row[*monitor.Report]) table {
	return over(nil, func(r *monitor.Report) []*monitor.Report { return []*monitor.Report{r} }, func(*monitor.Report) []string { return nil }, rows...)
}

func (t *tableOf[T]) collect(report *monitor.Report, metrics chan<- prometheus.Metric) {
	for _, thing := range t.things(report) {
		t.emit(thing, metrics)
	}
}

func (t *tableOf[T]) emit(thing T, metrics chan<- prometheus.Metric) {
	labels := t.labels(thing)
	for i := range t.rows {
		r := &t.rows[i]
		r.read(thing, series{r.desc, r.Type, labels, metrics})
	}
}

func (t *tableOf[T]) metrics() []Metric {
	metrics := make([]Metric, len(t.rows))
	for i, r := range t.rows {
		metrics[i] = r.Metric
	}
	return metrics
}

// series takes the samples of one row for one thing.
type series struct {
	desc    *prometheus.Desc
	kind    string
	labels  []string
	metrics chan<- prometheus.Metric
}

func (s series) add(value float64, labels ...string) {
	kind := prometheus.GaugeValue
	if s.kind == typeCounter {
		kind = prometheus.CounterValue
	}
	s.metrics <- prometheus.MustNewConstMetric(s.desc, kind, value, s.values(labels)...)
}

func (s series) addHistogram(count uint64, sum float64, buckets map[float64]uint64) {
	s.metrics <- prometheus.MustNewConstHistogram(s.desc, count, sum, buckets, s.values(nil)...)
}

// values is the one way into a label, so whatever a device or a user called a thing stays text.
func (s series) values(own []string) []string {
	values := slices.Concat(s.labels, own)
	for i, value := range values {
		values[i] = text.Printable(value)
	}
	return values
}

const (
	typeGauge     = "gauge"
	typeCounter   = "counter"
	typeHistogram = "histogram"
)

func custom[T any](kind, name, help string, labels []string, read func(T, series)) row[T] {
	return row[T]{Metric: Metric{Name: name, Help: help, Type: kind, Labels: labels}, read: read}
}

type number interface{ float64 | uint64 | int }

func single[T any, N number](kind, name, help string, get func(T) *N) row[T] {
	return custom(kind, name, help, nil, func(thing T, s series) {
		if value := get(thing); value != nil {
			s.add(float64(*value))
		}
	})
}

// gauge and counter leave a nil value out.
func gauge[T any, N number](name, help string, get func(T) *N) row[T] {
	return single(typeGauge, name, help, get)
}

func counter[T any, N number](name, help string, get func(T) *N) row[T] {
	return single(typeCounter, name, help, get)
}

func flag[T any](name, help string, get func(T) *bool) row[T] {
	return custom(typeGauge, name, help, nil, func(thing T, s series) {
		if value := get(thing); value != nil {
			s.add(oneIf(*value))
		}
	})
}

// by has a series for each key of a map.
func by[T any](kind, label, name, help string, get func(T) map[string]float64) row[T] {
	return custom(kind, name, help, []string{label}, func(thing T, s series) {
		for key, value := range get(thing) {
			s.add(value, key)
		}
	})
}

// info is 1 and tells through its labels. get returns nil for none.
func info[T any](name, help string, labels []string, get func(T) []string) row[T] {
	return custom(typeGauge, name, help, labels, func(thing T, s series) {
		if values := get(thing); values != nil {
			s.add(1, values...)
		}
	})
}

// stateSet has a series for each state, of which one is 1. get returns "" if that is unknown.
func stateSet[T any, S ~string](name, help string, states []S, get func(T) S) row[T] {
	return custom(typeGauge, name, help, []string{"state"}, func(thing T, s series) {
		if current := get(thing); current != "" {
			for _, state := range states {
				s.add(oneIf(state == current), string(state))
			}
		}
	})
}

// known is for an info row with one label, which may be unknown.
func known(value string) []string {
	if value == "" {
		return nil
	}
	return []string{value}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
