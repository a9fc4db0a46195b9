package web

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"gpu_node_exporter/internal/health/jobs"
)

// JobPath serves what the node knows of a job. Its parameters are "id", "since" and "until" of a jobs.Query, and "wait" as for the verdict.
const JobPath = "/-/job"

func (s *server) serveJob(w http.ResponseWriter, r *http.Request) {
	values := r.URL.Query()
	since, sinceErr := optionalTime(values.Get("since"))
	until, untilErr := optionalTime(values.Get("until"))
	q := jobs.Query{ID: values.Get("id"), Since: since, Until: until}
	if q.Name() == "" || len(q.ID) > jobs.MaxIDBytes || cmp.Or(sinceErr, untilErr) != nil {
		http.Error(w, fmt.Sprintf("id takes a job of up to %d bytes, and since and until a time such as 2027-03-04T02:11:00Z", jobs.MaxIDBytes), http.StatusBadRequest)
		return
	}
	if e := s.freshEvaluation(w, r); e != nil {
		sendJSON(w, encode(s.Monitor.Job(r.Context(), e, q)))
	}
}

func optionalTime(value string) (time.Time, error) {
	if value == "" {
		return time.Time{}, nil
	}
	t, err := time.Parse(time.RFC3339, value)
	return t.UTC(), err
}
