// Package collector turns readings into Prometheus metrics, one file for each collector.
//
// It is not a public API: its Go names may change in any release. The metrics' names do not.
package collector

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"gpu_node_exporter/internal/model"
)

// Collector is a set of metrics that can be switched off together.
type Collector struct {
	Name string
	Help string
	// Needs are the sources that it is made from.
	Needs model.Sources

	// want asks the NVML child for what only this collector uses.
	want   func(*model.Wants)
	tables []table
	// failed is set when a whole source or device could not be read, not for one odd file.
	failed func(*model.Evaluation) bool
}

var All = []*Collector{
	healthCollector, gpuCollector, throughputCollector, profilingCollector, nvlinkCollector, migCollector, vgpuCollector,
	kernlogCollector, rdmaCollector, netdevCollector, pcieCollector, topologyCollector, ownersCollector,
}

// Needs is what must be read for the collectors.
func Needs(collectors []*Collector) (sources model.Sources, wants model.Wants) {
	for _, c := range collectors {
		sources = sources.Union(c.Needs)
		if c.want != nil {
			c.want(&wants)
		}
	}
	return sources, wants
}

// Metrics lists everything that the collector can export.
func (c *Collector) Metrics() (metrics []Metric) {
	for _, t := range c.tables {
		metrics = append(metrics, t.metrics()...)
	}
	return metrics
}

// ScrapeMetrics are exported about every collector.
var ScrapeMetrics = []Metric{scrapeSuccess, scrapeDuration}

var (
	scrapeSuccess = Metric{
		Name: prefix + "scrape_collector_success", Help: "1 if the collector's sources and all their devices answered.", Type: typeGauge, Labels: []string{"collector"},
	}
	scrapeDuration = Metric{
		Name: prefix + "scrape_collector_duration_seconds", Help: "Time until the slowest of the collector's sources had answered.", Type: typeGauge, Labels: []string{"collector"},
	}
)

// For returns the collector for one scrape, to register on that scrape's registry.
func (c *Collector) For(evaluation *model.Evaluation) prometheus.Collector {
	own := prometheus.Labels{"collector": c.Name}
	return &scrape{
		collector: c, evaluation: evaluation,
		success:  prometheus.NewDesc(scrapeSuccess.Name, scrapeSuccess.Help, nil, own),
		duration: prometheus.NewDesc(scrapeDuration.Name, scrapeDuration.Help, nil, own),
	}
}

type scrape struct {
	collector         *Collector
	evaluation        *model.Evaluation
	success, duration *prometheus.Desc
}

func (s *scrape) Describe(out chan<- *prometheus.Desc) {
	out <- s.success
	out <- s.duration
	for _, m := range s.collector.Metrics() {
		out <- m.desc
	}
}

func (s *scrape) Collect(out chan<- prometheus.Metric) {
	for _, t := range s.collector.tables {
		t.collect(s.evaluation, out)
	}
	var slowest time.Duration
	for _, source := range s.collector.Needs {
		slowest = max(slowest, s.evaluation.Durations[source])
	}
	out <- prometheus.MustNewConstMetric(s.success, prometheus.GaugeValue, oneIf(!s.collector.failed(s.evaluation)))
	out <- prometheus.MustNewConstMetric(s.duration, prometheus.GaugeValue, slowest.Seconds())
}
