package collector

import (
	"slices"

	"gpu_node_exporter/internal/model"

	dto "github.com/prometheus/client_model/go"
)

const prefix = "gpunode_"

// Metric describes a metric for the reference.
type Metric struct {
	Name, Help string
	// Type is "gauge", "counter" or "histogram".
	Type   string
	Labels []string
}

// table is a list of metrics about one kind of item, such as a GPU or a port.
type table interface {
	collect(*model.Evaluation) []*dto.MetricFamily
	metrics() []Metric
}

// row is one metric of an item of type T. read adds its series, if there are any.
type row[T any] struct {
	Metric
	read func(T, series)
}

type tableOf[T any] struct {
	names  []string
	items  func(*model.Evaluation) []T
	labels func(T) []string
	rows   []row[T]
}

// newTable makes a table. Each of its series carries the labels of its item, and then its row's own.
func newTable[T any](names []string, items func(*model.Evaluation) []T, labels func(T) []string, rows ...row[T]) *tableOf[T] {
	for i := range rows {
		r := &rows[i]
		r.Name, r.Labels = prefix+r.Name, slices.Concat(names, r.Labels)
	}
	return &tableOf[T]{names, items, labels, rows}
}

// nodeTable makes a table about the node as a whole.
func nodeTable(rows ...row[*model.Evaluation]) table {
	return newTable(nil, func(r *model.Evaluation) []*model.Evaluation { return []*model.Evaluation{r} }, func(*model.Evaluation) []string { return nil }, rows...)
}

var metricTypes = map[string]dto.MetricType{typeGauge: dto.MetricType_GAUGE, typeCounter: dto.MetricType_COUNTER, typeHistogram: dto.MetricType_HISTOGRAM}

func (t *tableOf[T]) collect(evaluation *model.Evaluation) []*dto.MetricFamily {
	return t.families(t.items(evaluation))
}

func (t *tableOf[T]) families(items []T) (families []*dto.MetricFamily) {
	labels := make([][]*dto.LabelPair, len(items))
	for i, item := range items {
		labels[i] = labelPairs(nil, t.names, t.labels(item))
	}
	for i := range t.rows {
		r := &t.rows[i]
		family := &dto.MetricFamily{Name: &r.Name, Help: &r.Help, Type: metricTypes[r.Type].Enum()}
		for j, item := range items {
			r.read(item, series{family, labels[j], r.Labels[len(t.names):]})
		}
		if len(family.Metric) > 0 {
			normalize(family)
			families = append(families, family)
		}
	}
	return families
}

func (t *tableOf[T]) metrics() []Metric {
	metrics := make([]Metric, len(t.rows))
	for i, r := range t.rows {
		metrics[i] = r.Metric
	}
	return metrics
}
