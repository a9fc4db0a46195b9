package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"gpu_node_exporter/internal/health/jobs"
	"gpu_node_exporter/internal/sys/jsonfile"
	"gpu_node_exporter/internal/web"
)

// Job asks what the node knows of a job.
func (e *Exporter) Job(ctx context.Context, timeout time.Duration, q jobs.Query) (answer jobs.Answer, err error) {
	query := url.Values{"id": {q.ID}}
	for name, t := range map[string]time.Time{"since": q.Since, "until": q.Until} {
		if !t.IsZero() {
			query.Set(name, t.UTC().Format(time.RFC3339Nano))
		}
	}
	err = e.get(ctx, timeout, web.JobPath, query, http.Header{}, func(_ http.Header, content []byte) error {
		if err := jsonfile.CheckSize(content); err != nil {
			return err
		}
		// Another server's JSON must not pass for a node that has nothing to report.
		if json.Unmarshal(content, &answer) != nil || answer.Version != jobs.AnswerVersion || answer.Records == nil || answer.Incidents == nil {
			return fmt.Errorf("is not one about a job of version %d", jobs.AnswerVersion)
		}
		return nil
	})
	switch failure, isRequest := errors.AsType[*url.Error](err); {
	case err == nil:
		return answer, nil
	case errors.Is(err, errNoRoute):
		err = errors.New("its exporter is too old to keep records of jobs, or it is another server")
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("it did not answer within %s", timeout)
	case isRequest:
		err = failure.Err
	}
	return jobs.Answer{}, err
}
