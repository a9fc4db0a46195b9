// Package remote asks a running exporter for its verdict.
package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/config"

	"gpu_node_exporter/internal/health/verdict"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/jsonfile"
	"gpu_node_exporter/internal/web"
)

const (
	maxMebibytes = 4
	// maxAge is four times as long as a working exporter goes without a reading.
	maxAge        = time.Minute
	retryInterval = 500 * time.Millisecond
)

// Exporter is one that may be running.
type Exporter struct {
	url    *url.URL
	client *http.Client
}

// New takes the exporter's address, with or without the verdict's path, and a file in the format of Prometheus's http_config, or "".
func New(address, httpConfigFile string) (*Exporter, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("--url takes one such as http://localhost:10940")
	}
	u.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), web.VerdictPath), "/metrics") + web.VerdictPath
	settings := &config.DefaultHTTPClientConfig
	if httpConfigFile != "" {
		if settings, _, err = config.LoadHTTPConfigFile(httpConfigFile); err != nil {
			return nil, fmt.Errorf("--http.config.file: %w", err)
		}
	}
	client, err := config.NewClientFromConfig(*settings, "verdict")
	if err != nil {
		return nil, fmt.Errorf("--http.config.file: %w", err)
	}
	return &Exporter{u, client}, nil
}

// Verdict returns within a time. Until that runs out it waits for an exporter that is starting, or for a check that is settling.
func (e *Exporter) Verdict(ctx context.Context, timeout time.Duration) (verdict.Verdict, error) {
	end := time.Now().Add(timeout)
	v, err := e.ask(ctx, timeout)
	starting := func(u model.Unknown) bool { return u.Reason == model.Starting }
	for err == nil && (v.Settling || v.Status == model.StatusUnknown && slices.ContainsFunc(v.Unknown, starting)) && time.Until(end) > 2*retryInterval {
		time.Sleep(retryInterval)
		later, failure := e.ask(ctx, time.Until(end))
		if failure != nil {
			break
		}
		v = later
	}
	return v, err
}

func (e *Exporter) ask(ctx context.Context, timeout time.Duration) (v verdict.Verdict, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	u := *e.url
	u.RawQuery = url.Values{"wait": {(timeout / 2).Round(time.Millisecond).String()}}.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return v, err
	}
	response, err := e.client.Do(request)
	if err != nil {
		return v, err
	}
	defer func() { _ = response.Body.Close() }()
	if v, err = decode(response); err != nil {
		return v, fmt.Errorf("the answer of %s %w", e.url.Redacted(), err)
	}
	return v, nil
}

// decode holds an answer to being a verdict, so that another server's JSON does not pass for a healthy node.
func decode(response *http.Response) (v verdict.Verdict, err error) {
	if response.StatusCode != http.StatusOK {
		words, _ := io.ReadAll(io.LimitReader(response.Body, 200))
		return v, fmt.Errorf("is %s: %s", response.Status, strings.TrimSpace(string(words)))
	}
	content, err := jsonfile.ReadAtMost(response.Body, maxMebibytes)
	if err != nil {
		return v, err
	}
	statuses := []model.Status{model.StatusOK, model.StatusWarning, model.StatusCritical, model.StatusUnknown}
	if json.Unmarshal(content, &v) != nil || v.Version != 1 || !slices.Contains(statuses, v.Status) || v.Findings == nil {
		return v, errors.New("is no verdict of version 1")
	}
	// The server's own clock says how old it is.
	if now, err := http.ParseTime(response.Header.Get("Date")); err == nil && !v.Time.IsZero() && now.Sub(v.Time) > maxAge {
		return v, fmt.Errorf("is from %s ago", now.Sub(v.Time).Round(time.Second))
	}
	return v, nil
}
