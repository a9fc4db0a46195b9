// Package status serves the page that shows people how a node stands.
//
// The server writes all of the page but the plots, so it can be read without
// scripts. What it writes is shared by all viewers, so their number costs nothing.
package status

import (
	"context"
	"io"
	"net/http"
	"os"
	"time"

	"gpu_node_exporter/internal/model"

	"gpu_node_exporter/internal/monitor"
)

// The routes that the page's script asks. What they answer is for that script alone.
const (
	ReportPath  = "/-/status"
	TrafficPath = "/-/traffic"
)

const (
	// readingLife is the least time between two readings for viewers.
	readingLife = 3 * time.Second
	// trafficLife is half the time between two of the sampler's deliveries.
	trafficLife = 500 * time.Millisecond
	writeLimit  = 30 * time.Second
)

// Monitor is what the page needs of a monitor.Monitor.
type Monitor interface {
	Latest() *monitor.Evaluation
	Evaluate(context.Context, model.Sources) *monitor.Evaluation
	Traces(since time.Time) map[string]model.Trace
}

type page struct {
	monitor     Monitor
	metricsPath string
	started     time.Time

	sections, wholeTraffic, newTraffic *shared
}

// Mount adds the page at / and its routes under /-/.
func Mount(routes *http.ServeMux, m Monitor, metricsPath string) {
	p := &page{monitor: m, metricsPath: metricsPath, started: time.Now()}
	p.sections = &shared{life: readingLife, write: func() string { return renderSections(&p.currentEvaluation().Evaluation) }}
	p.wholeTraffic = &shared{life: trafficLife, write: func() string { return p.encodeTraffic(wholeSpan) }}
	p.newTraffic = &shared{life: trafficLife, write: func() string { return p.encodeTraffic(newSpan) }}

	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		host, _ := os.Hostname() // the page does without
		send(w, "text/html", renderDocument(host, p.metricsPath, p.sections.get()))
	})
	routes.HandleFunc("GET "+ReportPath, func(w http.ResponseWriter, _ *http.Request) { send(w, "text/html", p.sections.get()) })
	routes.HandleFunc("GET "+TrafficPath, func(w http.ResponseWriter, r *http.Request) {
		traffic := p.wholeTraffic
		if r.URL.Query().Has("new") {
			traffic = p.newTraffic
		}
		send(w, "application/json", traffic.get())
	})
}

// currentEvaluation spares the devices a reading if a scrape has just made one.
func (p *page) currentEvaluation() *monitor.Evaluation {
	if latest := p.monitor.Latest(); latest != nil && time.Since(latest.Time) < readingLife {
		return latest
	}
	// The reading is for all viewers, so it does not end with the request of one.
	return p.monitor.Evaluate(context.Background(), model.HealthSources)
}

func send(w http.ResponseWriter, mediaType, body string) {
	header := w.Header()
	header.Set("Content-Type", mediaType+"; charset=utf-8")
	header.Set("Content-Security-Policy", securityPolicy())
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeLimit))
	_, _ = io.WriteString(w, body) // a viewer may leave at any time
}
