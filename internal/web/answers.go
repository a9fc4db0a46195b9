package web

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"gpu_node_exporter/internal/health/history"
	"gpu_node_exporter/internal/health/jobs"
	"gpu_node_exporter/internal/health/profile"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/sys/usertime"
	"gpu_node_exporter/internal/verdict"
)

// freshEvaluation waits for a new reading for as long as the parameter "wait" says, and then takes the last one.
// If it returns nil, it has sent an error.
func (s *server) freshEvaluation(w http.ResponseWriter, r *http.Request) *monitor.Evaluation {
	// Without its sources, every check would pass.
	if !s.Monitor.ReadsAll(model.HealthSources) {
		http.Error(w, "there is no verdict, since the health collector is switched off", http.StatusServiceUnavailable)
		return nil
	}
	ctx := r.Context()
	if wait := r.URL.Query().Get("wait"); wait != "" {
		limit, err := usertime.ParseDuration(wait)
		if err != nil {
			http.Error(w, "wait takes a duration such as 500ms", http.StatusBadRequest)
			return nil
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
	}
	return e
}

func encode[T verdict.Verdict | jobs.Answer | history.Excerpt | profile.Profile](answer T) []byte {
	content, _ := json.Marshal(answer) // which has nothing that JSON cannot hold
	return append(content, '\n')
}

func sendJSON(w http.ResponseWriter, answer []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeLimit))
	_, _ = w.Write(answer) // a client may leave at any time
}
