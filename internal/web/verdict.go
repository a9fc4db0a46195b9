package web

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"gpu_node_exporter/internal/health/verdict"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"
)

// VerdictPath serves the JSON of check. Its parameter "wait" is how long a new reading may take before the last one is served.
const VerdictPath = "/-/verdict"

func (s *server) serveVerdict(w http.ResponseWriter, r *http.Request) {
	// Without its sources, every check would pass.
	if !s.Monitor.ReadsAll(model.HealthSources) {
		http.Error(w, "there is no verdict, since the health collector is switched off", http.StatusServiceUnavailable)
		return
	}
	ctx := r.Context()
	if wait := r.URL.Query().Get("wait"); wait != "" {
		limit, err := time.ParseDuration(wait)
		if err != nil {
			http.Error(w, "wait takes a duration such as 500ms", http.StatusBadRequest)
			return
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	// The reading is shared by all who ask meanwhile, and keeps its own deadline: a short one would blame slow devices.
	e, err := s.verdicts.Do(ctx, func() (*monitor.Evaluation, error) {
		return s.Monitor.Evaluate(context.WithoutCancel(ctx), model.HealthSources), nil
	})
	if err != nil {
		e = s.Monitor.Latest()
	}
	if e == nil {
		http.Error(w, "there is no verdict yet", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeLimit))
	_ = json.NewEncoder(w).Encode(verdict.Of(&e.Evaluation)) // a client may leave at any time
}
