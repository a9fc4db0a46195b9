package web

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/procfs"
)

var (
	cpuSeconds    = prometheus.NewDesc("process_cpu_seconds_total", "Total user and system CPU time spent in seconds.", nil, nil)
	residentBytes = prometheus.NewDesc("process_resident_memory_bytes", "Resident memory size in bytes.", nil, nil)
	openFDs       = prometheus.NewDesc("process_open_fds", "Number of open file descriptors.", nil, nil)
	startTime     = prometheus.NewDesc("process_start_time_seconds", "Start time of the process since unix epoch in seconds.", nil, nil)
)

// ownProcess is the core of the library's process collector. The rest of that costs a twentieth
// of a scrape, mostly for network totals that are the whole node's and not ours.
type ownProcess struct {
	once    sync.Once
	started float64
}

func (*ownProcess) Describe(chan<- *prometheus.Desc) {}

func (p *ownProcess) Collect(metrics chan<- prometheus.Metric) {
	self, err := procfs.Self()
	if err != nil {
		return
	}
	if stat, err := self.Stat(); err == nil {
		metrics <- prometheus.MustNewConstMetric(cpuSeconds, prometheus.CounterValue, stat.CPUTime())
		metrics <- prometheus.MustNewConstMetric(residentBytes, prometheus.GaugeValue, float64(stat.ResidentMemory()))
		if p.once.Do(func() { p.started, _ = stat.StartTime() }); p.started > 0 {
			metrics <- prometheus.MustNewConstMetric(startTime, prometheus.GaugeValue, p.started)
		}
	}
	if count, err := self.FileDescriptorsLen(); err == nil {
		metrics <- prometheus.MustNewConstMetric(openFDs, prometheus.GaugeValue, float64(count))
	}
}
