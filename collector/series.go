package collector

import (
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"

	dto "github.com/prometheus/client_model/go"

	"gpu_node_exporter/internal/sys/text"
)

// series takes the samples of one row for one item.
type series struct {
	family *dto.MetricFamily
	// shared are the item's labels, and own the names of the row's.
	shared []*dto.LabelPair
	own    []string
}

func (s series) add(value float64, labels ...string) {
	metric := &dto.Metric{Label: labelPairs(s.shared, s.own, labels)}
	if s.family.GetType() == dto.MetricType_COUNTER {
		metric.Counter = &dto.Counter{Value: &value}
	} else {
		metric.Gauge = &dto.Gauge{Value: &value}
	}
	s.family.Metric = append(s.family.Metric, metric)
}

func (s series) addHistogram(f *model.Flow) {
	histogram := &dto.Histogram{SampleCount: &f.Windows, SampleSum: &f.RateSum}
	for i := range model.RateBounds {
		histogram.Bucket = append(histogram.Bucket, &dto.Bucket{UpperBound: &model.RateBounds[i], CumulativeCount: &f.Buckets[i]})
	}
	s.family.Metric = append(s.family.Metric, &dto.Metric{Label: s.shared, Histogram: histogram})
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

// normalize sorts a family's series. Of two with the same labels, which only devices with absurd names can give, the first stays.
func normalize(family *dto.MetricFamily) {
	compare := func(a, b *dto.Metric) int {
		return slices.CompareFunc(a.Label, b.Label, func(a, b *dto.LabelPair) int { return strings.Compare(a.GetValue(), b.GetValue()) })
	}
	slices.SortStableFunc(family.Metric, compare)
	family.Metric = slices.CompactFunc(family.Metric, func(a, b *dto.Metric) bool { return compare(a, b) == 0 })
}
