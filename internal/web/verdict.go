package web

import (
	"net/http"

	"gpu_node_exporter/internal/verdict"
)

// VerdictPath serves the JSON of check. Its parameter "wait" is how long a new reading may take before the last one is served.
const VerdictPath = "/-/verdict"

func (s *server) serveVerdict(w http.ResponseWriter, r *http.Request) {
	e := s.freshEvaluation(w, r)
	if e == nil {
		return
	}
	answer := encode(verdict.Of(&e.Evaluation))
	if challenge, key := r.Header.Get(verdict.ChallengeHeader), s.Monitor.Key(); challenge != "" && key != nil {
		w.Header().Set(verdict.SignatureHeader, verdict.Sign(key, challenge, answer))
	}
	sendJSON(w, answer)
}
