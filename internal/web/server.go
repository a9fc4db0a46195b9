// Package web holds the exporter's HTTP routes. None of them changes anything.
package web

import (
	"fmt"
	"io"
	stdlog "log"
	"net/http"
	"strings"
	"time"

	"github.com/go-kit/log"
	"github.com/go-kit/log/level"
	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/collectors/version"

	"gpu_node_exporter/collector"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/web/status"
)

const (
	healthyPath = "/-/healthy"
	writeLimit  = 30 * time.Second
)

type Options struct {
	Monitor     *monitor.Monitor
	Collectors  []*collector.Collector
	MetricsPath string
	// MaxScrapes bounds those under way at once; zero does not.
	MaxScrapes int
	// GoMetrics adds the Go runtime's to the exporter's own.
	GoMetrics bool
	// More are further metrics of the exporter itself.
	More   []prometheus.Collector
	Logger log.Logger
}

type server struct {
	Options
	// own are the collectors about the exporter itself.
	own      []prometheus.Collector
	scrapes  chan struct{}
	verdicts inflight.Slot[*monitor.Evaluation]
	errorLog *stdlog.Logger
}

// CheckMetricsPath refuses a path that could not be routed.
func CheckMetricsPath(path string) error {
	if !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "/-/") || strings.Contains(path, "//") || strings.ContainsAny(path, "{}?# \t") {
		return fmt.Errorf("%q is not a plain path such as /metrics", path)
	}
	return nil
}

func New(options Options) http.Handler {
	s := &server{
		Options:  options,
		own:      append([]prometheus.Collector{version.NewCollector("gpunode"), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})}, options.More...),
		errorLog: stdlog.New(log.NewStdlibAdapter(level.Error(options.Logger)), "", 0),
	}
	if options.GoMetrics {
		s.own = append(s.own, collectors.NewGoCollector())
	}
	if options.MaxScrapes > 0 {
		s.scrapes = make(chan struct{}, options.MaxScrapes)
	}
	// promhttp cannot choose gzip's level, and its default would take a scrape past the benchmark's limit. These options are valid.
	compressed, _ := gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed), gzhttp.EnableZstd(false), gzhttp.MinSize(0))
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+options.MetricsPath, compressed(http.HandlerFunc(s.serveMetrics)))
	routes.HandleFunc("GET "+VerdictPath, s.serveVerdict)
	routes.HandleFunc("GET "+JobPath, s.serveJob)
	routes.HandleFunc("GET "+HistoryPath, s.serveHistory)
	routes.HandleFunc("GET "+ProfilePath, s.serveProfile)
	// Liveness asks no device: restarting us would not fix one.
	routes.HandleFunc("GET "+healthyPath, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	if options.MetricsPath != "/" {
		status.Mount(routes, options.Monitor, options.MetricsPath)
	}
	return routes
}
