// Package collector turns readings into Prometheus metrics, one file for each collector.
//
// It is no public API: its Go names may change in any release. The metrics' names do not.
package collector

import (
	dto "github.com/prometheus/client_model/go"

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

// All lists every collector.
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

// Gather returns the metrics of one evaluation, in no order of names.
//
// It uses no registry, which would check each series anew at a tenth of a scrape's cost: a row fixes its name, type and labels.
func Gather(collectors []*Collector, evaluation *model.Evaluation) (families []*dto.MetricFamily) {
	var scraped []bound
	for _, c := range collectors {
		scraped = append(scraped, bound{c, evaluation})
		for _, t := range c.tables {
			families = append(families, t.collect(evaluation)...)
		}
	}
	return append(families, scrapeTable.families(scraped)...)
}

type bound struct {
	collector  *Collector
	evaluation *model.Evaluation
}

var scrapeTable = newTable([]string{"collector"}, nil, func(b bound) []string { return []string{b.collector.Name} },
	flag("scrape_collector_success", "1 if the collector's sources and all their devices answered.",
		func(b bound) *bool { return new(!b.collector.failed(b.evaluation)) }),
	gauge("scrape_collector_duration_seconds", "Time until the slowest of the collector's sources had answered.",
		func(b bound) *float64 {
			var slowest float64
			for source, took := range b.evaluation.Durations {
				if b.collector.Needs.Has(source) {
					slowest = max(slowest, took.Seconds())
				}
			}
			return &slowest
		}),
)
