package collector

import (
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"gpu_node_exporter/internal/sys/text"
)

// series takes the samples of one row for one item.
type series struct {
	desc      *prometheus.Desc
	isCounter bool
	// shared are the item's labels, and own the names of the row's.
	shared  []*dto.LabelPair
	own     []string
	metrics chan<- prometheus.Metric
}

func (s series) add(value float64, labels ...string) {
	s.metrics <- &sample{desc: s.desc, labels: labelPairs(s.shared, s.own, labels), isCounter: s.isCounter, value: value}
}

func (s series) addHistogram(f *model.Flow) {
	histogram := &dto.Histogram{SampleCount: &f.Windows, SampleSum: &f.RateSum}
	for i := range model.RateBounds {
		histogram.Bucket = append(histogram.Bucket, &dto.Bucket{UpperBound: &model.RateBounds[i], CumulativeCount: &f.Buckets[i]})
	}
	s.metrics <- &sample{desc: s.desc, labels: s.shared, histogram: histogram}
}

// labelPairs is the one way into a label, so whatever a device or a user called an item stays text.
func labelPairs(shared []*dto.LabelPair, names, values []string) []*dto.LabelPair {
	if len(names) == 0 {
		return shared
	}
	pairs := append(make([]*dto.LabelPair, 0, len(shared)+len(names)), shared...)
	for i, name := range names {
		at, _ := slices.BinarySearchFunc(pairs, name, func(pair *dto.LabelPair, name string) int { return strings.Compare(pair.GetName(), name) })
		pairs = slices.Insert(pairs, at, &dto.LabelPair{Name: &names[i], Value: new(text.Printable(values[i]))})
	}
	return pairs
}

// sample is a constant metric that shares its labels with the others of its item.
// The library's own would copy them for each, which is a tenth of a scrape's cost.
type sample struct {
	desc      *prometheus.Desc
	labels    []*dto.LabelPair
	isCounter bool
	value     float64
	histogram *dto.Histogram
}

func (s *sample) Desc() *prometheus.Desc { return s.desc }

func (s *sample) Write(out *dto.Metric) error {
	switch out.Label = s.labels; {
	case s.histogram != nil:
		out.Histogram = s.histogram
	case s.isCounter:
		out.Counter = &dto.Counter{Value: &s.value}
	default:
		out.Gauge = &dto.Gauge{Value: &s.value}
	}
	return nil
}
