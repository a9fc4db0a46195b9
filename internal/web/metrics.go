package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"gpu_node_exporter/collector"
	"gpu_node_exporter/internal/model"
)

const timeoutHeader = "X-Prometheus-Scrape-Timeout-Seconds"

func (s *server) serveMetrics(w http.ResponseWriter, r *http.Request) {
	chosen, err := choose(s.Collectors, r.URL.Query())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if s.scrapes != nil {
		select {
		case s.scrapes <- struct{}{}:
		default:
			http.Error(w, fmt.Sprintf("%d scrapes are under way, which is the limit (--web.max-requests)", cap(s.scrapes)), http.StatusServiceUnavailable)
			return
		}
	}
	evaluation := s.evaluate(r, chosen)
	registry := prometheus.NewRegistry()
	registry.MustRegister(s.own...)
	for _, c := range chosen {
		registry.MustRegister(c.For(evaluation))
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeLimit))
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorLog: s.errorLog, ErrorHandling: promhttp.ContinueOnError, DisableCompression: true}).ServeHTTP(w, r)
}

// evaluate frees the scrape's slot before anything is written, so that a client that stalls does not hold one.
func (s *server) evaluate(r *http.Request, chosen []*collector.Collector) *model.Evaluation {
	if s.scrapes != nil {
		defer func() { <-s.scrapes }()
	}
	ctx := r.Context()
	if budget, ok := readBudget(r.Header.Get(timeoutHeader)); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, budget)
		defer cancel()
	}
	sources, _ := collector.Needs(chosen)
	return &s.Monitor.Evaluate(ctx, sources).Evaluation
}

// readBudget leaves half a second of the scraper's timeout for the answer, or half of a short one.
func readBudget(header string) (time.Duration, bool) {
	seconds, err := strconv.ParseFloat(header, 64)
	if err != nil || !(seconds > 0 && seconds < time.Hour.Seconds()) {
		return 0, false
	}
	return time.Duration(max(seconds-0.5, seconds/2) * float64(time.Second)), true
}

func choose(enabled []*collector.Collector, query url.Values) ([]*collector.Collector, error) {
	collect, exclude := query["collect[]"], query["exclude[]"]
	if len(collect) > 0 && len(exclude) > 0 {
		return nil, errors.New("collect[] and exclude[] cannot be used together")
	}
	for _, name := range slices.Concat(collect, exclude) {
		named := func(c *collector.Collector) bool { return c.Name == name }
		if !slices.ContainsFunc(collector.All, named) {
			return nil, fmt.Errorf("there is no collector %q", name)
		}
		if len(collect) > 0 && !slices.ContainsFunc(enabled, named) {
			return nil, fmt.Errorf("collector %q is switched off", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(enabled), func(c *collector.Collector) bool {
		return slices.Contains(exclude, c.Name) || len(collect) > 0 && !slices.Contains(collect, c.Name)
	}), nil
}
