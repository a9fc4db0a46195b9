package collector

// Metrics lists all that the collector can export.
func (c *Collector) Metrics() []Metric {
	var metrics []Metric
	for _, t := range c.tables {
		metrics = append(metrics, t.metrics()...)
	}
	return metrics
}

// ScrapeMetrics lists what is exported about every collector.
func ScrapeMetrics() []Metric { return scrapeTable.metrics() }
