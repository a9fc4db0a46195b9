package collector

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"gpu_node_exporter/internal/model"
)

const prefix = "gpunode_"

type Metric struct {
	Name, Help string
	// Type is "gauge", "counter" or "histogram".
	Type   string
	Labels []string

	desc *prometheus.Desc
}

// table is a list of metrics about one kind of item, such as a GPU or a port.
type table interface {
	collect(*model.Evaluation, chan<- prometheus.Metric)
	metrics() []Metric
}

// row is one metric of an item of type T. read adds its series, if there are any.
type row[T any] struct {
	Metric
	read func(T, series)
}

type tableOf[T any] struct {
	items  func(*model.Evaluation) []T
	labels func(T) []string
	rows   []row[T]
}

// newTable makes a table. Each of its series carries the labels of its item, and then its row's own.
func newTable[T any](names []string, items func(*model.Evaluation) []T, labels func(T) []string, rows ...row[T]) *tableOf[T] {
	for i := range rows {
		r := &rows[i]
		r.Name, r.Labels = prefix+r.Name, slices.Concat(names, r.Labels)
		r.desc = prometheus.NewDesc(r.Name, r.Help, r.Labels, nil)
	}
	return &tableOf[T]{items, labels, rows}
}

// nodeTable makes a table about the node as a whole.
func nodeTable(rows ...row[*model.Evaluation]) table {
	return newTable(nil, func(r *model.Evaluation) []*model.Evaluation { return []*model.Evaluation{r} }, func(*model.Evaluation) []string { return nil }, rows...)
}

func (t *tableOf[T]) collect(evaluation *model.Evaluation, out chan<- prometheus.Metric) {
	for _, item := range t.items(evaluation) {
		labels := t.labels(item)
		for _, r := range t.rows {
			valueType := prometheus.GaugeValue
			if r.Type == typeCounter {
				valueType = prometheus.CounterValue
			}
			r.read(item, series{out, r.desc, valueType, labels})
		}
	}
}

func (t *tableOf[T]) metrics() []Metric {
	metrics := make([]Metric, len(t.rows))
	for i, r := range t.rows {
		metrics[i] = r.Metric
	}
	return metrics
}
