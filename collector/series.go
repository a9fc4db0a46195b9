package collector

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
)

// series takes the samples of one row for one item.
type series struct {
	out       chan<- prometheus.Metric
	desc      *prometheus.Desc
	valueType prometheus.ValueType
	// itemLabels are the values of the item's labels, which come before the row's own.
	itemLabels []string
}

func (s series) add(value float64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(s.desc, s.valueType, value, s.labelValues(labels)...)
}

func (s series) addHistogram(f *model.Flow) {
	buckets := map[float64]uint64{}
	for i, bound := range model.RateBounds {
		buckets[bound] = f.Buckets[i]
	}
	s.out <- prometheus.MustNewConstHistogram(s.desc, f.Windows, f.RateSum, buckets, s.labelValues(nil)...)
}

// labelValues escapes every value, so that any name from a device or a user is a valid label.
func (s series) labelValues(rowLabels []string) []string {
	values := slices.Concat(s.itemLabels, rowLabels)
	for i, value := range values {
		values[i] = text.Printable(value)
	}
	return values
}
