package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"gpu_node_exporter/internal/health/history"
	"gpu_node_exporter/internal/health/jobs"
	"gpu_node_exporter/internal/health/profile"
	"gpu_node_exporter/internal/sys/jsonfile"
	"gpu_node_exporter/internal/sys/rewrite"
	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/verdict"
	"gpu_node_exporter/internal/web"
)

// The methods here are for a command that asks many nodes. Their results are safe to print, and their errors follow a node's name.

// maxTextBytes is more than any evidence or advice has.
const maxTextBytes = 2000

// Status is Verdict without the checks that passed.
func (e *Exporter) Status(ctx context.Context, timeout time.Duration) (verdict.Verdict, error) {
	v, err := e.Verdict(ctx, timeout)
	v.Passed = nil
	return cleaned(v, err, timeout)
}

// Job asks what the node knows of a job.
func (e *Exporter) Job(ctx context.Context, timeout time.Duration, q jobs.Query) (jobs.Answer, error) {
	query := times(map[string]time.Time{"since": q.Since, "until": q.Until})
	query.Set("id", q.ID)
	return fetch(ctx, e, timeout, web.JobPath, query, func(a jobs.Answer) bool {
		return a.Version == jobs.AnswerVersion && a.Records != nil && a.Incidents != nil
	})
}

func (e *Exporter) History(ctx context.Context, timeout time.Duration, since time.Time) (history.Excerpt, error) {
	return fetch(ctx, e, timeout, web.HistoryPath, times(map[string]time.Time{"since": since}), func(x history.Excerpt) bool {
		return x.Version == history.ExcerptVersion && x.Incidents != nil && x.Observed != nil
	})
}

func (e *Exporter) Profile(ctx context.Context, timeout time.Duration) (profile.Profile, error) {
	return fetch(ctx, e, timeout, web.ProfilePath, url.Values{}, func(p profile.Profile) bool { return p.Version == profile.Version && p.Facts != nil })
}

func times(byName map[string]time.Time) url.Values {
	query := url.Values{}
	for name, t := range byName {
		if !t.IsZero() {
			query.Set(name, t.UTC().Format(time.RFC3339Nano))
		}
	}
	return query
}

// fetch has isOurs keep another server's JSON from passing for a node that has nothing to report.
func fetch[T jobs.Answer | history.Excerpt | profile.Profile](ctx context.Context, e *Exporter, timeout time.Duration, path string, query url.Values, isOurs func(T) bool) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var answer T
	err := e.get(ctx, timeout, path, query, http.Header{}, func(_ http.Header, content []byte) error {
		if err := jsonfile.CheckSize(content); err != nil {
			return err
		}
		if json.Unmarshal(content, &answer) != nil || !isOurs(answer) {
			return errors.New("is not that of this exporter, or is of a newer version")
		}
		return nil
	})
	if errors.Is(err, errNoRoute) {
		if _, verdictErr := e.ask(ctx, timeout); verdictErr == nil {
			err = errors.New("its exporter is too old for this command, and needs an upgrade")
		}
	}
	return cleaned(answer, err, timeout)
}

// cleaned leaves the node's address out of an error, so that nodes with the same trouble can be listed together.
func cleaned[T any](answer T, err error, timeout time.Duration) (T, error) {
	clean := func(_, s string) string { return text.Printable(text.Shorten(s, maxTextBytes)) }
	if err == nil {
		rewrite.Strings(&answer, clean)
		return answer, nil
	}
	if bad, ok := errors.AsType[answerError](err); ok {
		err = fmt.Errorf("its answer %w", bad.error)
	} else if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		err = errors.New("its name could not be looked up: " + lookup.Err)
	} else if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("it did not answer within %s", timeout)
	} else if connection, ok := errors.AsType[*net.OpError](err); ok {
		err = connection.Err
	}
	var none T
	return none, errors.New(clean("", err.Error()))
}
