package web

import (
	"net/http"

	"gpu_node_exporter/internal/health/history"
	"gpu_node_exporter/internal/health/profile"
)

// Both take "wait" as the verdict does.
const (
	// HistoryPath serves the incidents, from the time in the parameter "since" on.
	HistoryPath = "/-/history"
	// ProfilePath serves how the node is built and set up.
	ProfilePath = "/-/profile"
)

func (s *server) serveHistory(w http.ResponseWriter, r *http.Request) {
	since, err := optionalTime(r.URL.Query().Get("since"))
	if err != nil {
		http.Error(w, "since takes a time such as 2027-03-04T02:11:00Z", http.StatusBadRequest)
	} else if e := s.freshEvaluation(w, r); e != nil {
		sendJSON(w, encode(history.ExcerptOf(&e.Evaluation, since)))
	}
}

func (s *server) serveProfile(w http.ResponseWriter, r *http.Request) {
	if e := s.freshEvaluation(w, r); e != nil {
		sendJSON(w, encode(profile.Of(&e.Evaluation)))
	}
}
