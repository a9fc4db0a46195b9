package web

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/sys/usertime"
	"gpu_node_exporter/internal/verdict"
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
		limit, err := usertime.ParseDuration(wait)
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
	var answer bytes.Buffer
	_ = json.NewEncoder(&answer).Encode(verdict.Of(&e.Evaluation)) // which has nothing that JSON cannot hold
	if challenge, key := r.Header.Get(verdict.ChallengeHeader), s.Monitor.Key(); challenge != "" && key != nil {
		w.Header().Set(verdict.SignatureHeader, verdict.Sign(key, challenge, answer.Bytes()))
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeLimit))
	_, _ = answer.WriteTo(w) // a client may leave at any time
}
