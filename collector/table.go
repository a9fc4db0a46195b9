package collector

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"gpu_node_exporter/internal/monitor"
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
	names  []string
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
	return &tableOf[T]{names, things, labels, rows}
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
	labels := labelPairs(nil, t.names, t.labels(thing))
	for i := range t.rows {
		r := &t.rows[i]
		r.read(thing, series{r.desc, r.Type == typeCounter, labels, r.Labels[len(t.names):], metrics})
	}
}

func (t *tableOf[T]) metrics() []Metric {
	metrics := make([]Metric, len(t.rows))
	for i, r := range t.rows {
		metrics[i] = r.Metric
	}
	return metrics
}
