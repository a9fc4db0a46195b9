// Package status serves the pages that show people how a node stands, and what has happened to it.
//
// The server writes all but the plots, so the pages can be read without scripts.
// What is polled is shared by all viewers, so their number costs nothing.
package status

import (
	"context"
	"io"
	"net/http"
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
	SavedMinute(ctx context.Context, id uint64) (model.LastMinute, error)
	RecentJobs() (running, ended []model.JobRecord)
}

type page struct {
	monitor     Monitor
	metricsPath string
	started     time.Time

	current                  *shared[report]
	lastSections             *shared[string]
	wholeTraffic, newTraffic *shared[string]
}

// report is one evaluation, and the main page's sections for it.
type report struct {
	view     view
	sections string
}

func (p *page) newReport(e *monitor.Evaluation) report {
	v := view{Evaluation: &e.Evaluation}
	v.runningJobs, v.endedJobs = p.monitor.RecentJobs()
	return report{v, render("node", v)}
}

// Mount adds the pages at / and their routes under /-/.
func Mount(routes *http.ServeMux, m Monitor, metricsPath string) {
	p := &page{monitor: m, metricsPath: metricsPath, started: time.Now()}
	p.current = &shared[report]{life: readingLife, write: func() report { return p.newReport(p.currentEvaluation()) }}
	p.lastSections = &shared[string]{life: readingLife, write: func() string {
		if latest := m.Latest(); latest != nil {
			return p.newReport(latest).sections
		}
		return p.current.get().sections
	}}
	p.wholeTraffic = &shared[string]{life: trafficLife, write: func() string { return p.encodeTraffic(wholeSpan) }}
	p.newTraffic = &shared[string]{life: trafficLife, write: func() string { return p.encodeTraffic(newSpan) }}

	routes.HandleFunc("GET /{$}", p.serveDocument)
	routes.HandleFunc("GET "+ReportPath, func(w http.ResponseWriter, r *http.Request) {
		// A hidden tab needs only its title, which is not worth a reading.
		if r.URL.Query().Has("last") {
			send(w, http.StatusOK, "text/html", p.lastSections.get())
			return
		}
		send(w, http.StatusOK, "text/html", p.current.get().sections)
	})
	routes.HandleFunc("GET "+TrafficPath, func(w http.ResponseWriter, r *http.Request) {
		traffic := p.wholeTraffic
		if r.URL.Query().Has("new") {
			traffic = p.newTraffic
		}
		send(w, http.StatusOK, "application/json", traffic.get())
	})
}

// serveDocument tells the pages apart by their query, so that a link between them works under any prefix.
func (p *page) serveDocument(w http.ResponseWriter, r *http.Request) {
	current, query := p.current.get(), r.URL.Query()
	code, title, main := http.StatusOK, "", current.sections
	switch {
	case query.Has("history"):
		title, main = "History", render("history page", current.view)
	case query.Has("diag"):
		title, main = "Last diag", render("diag page", current.view)
	case query.Has("incident"):
		if incident, found := p.incident(r.Context(), current.view, query.Get("incident")); found {
			title, main = incident.Title(), render("incident page", incident)
		} else {
			code, title, main = http.StatusNotFound, "No such incident", render("no incident page", current.view)
		}
	}
	send(w, code, "text/html", renderDocument(title, p.metricsPath, main))
}

// currentEvaluation avoids reading the devices if a scrape has just made one.
func (p *page) currentEvaluation() *monitor.Evaluation {
	if latest := p.monitor.Latest(); latest != nil && time.Since(latest.Time) < readingLife {
		return latest
	}
	// The reading is for all viewers, so it does not end with the request of one.
	return p.monitor.Evaluate(context.Background(), model.HealthSources)
}

func send(w http.ResponseWriter, code int, mediaType, body string) {
	header := w.Header()
	header.Set("Content-Type", mediaType+"; charset=utf-8")
	header.Set("Content-Security-Policy", securityPolicy())
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeLimit))
	w.WriteHeader(code)
	_, _ = io.WriteString(w, body) // a viewer may leave at any time
}
