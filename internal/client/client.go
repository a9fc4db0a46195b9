// Package client asks a running exporter for its verdict.
package client

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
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

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/sys/jsonfile"
	"gpu_node_exporter/internal/verdict"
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
	// certified is set if TLS proves who answers. key is nil unless an answer must be signed.
	certified bool
	key       []byte
}

// New takes the exporter's address, with or without the verdict's path, and a file in the format of Prometheus's http_config, or "".
func New(address, httpConfigFile string) (*Exporter, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("--url takes a URL such as http://localhost:10940")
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
	return &Exporter{url: u, client: client, certified: u.Scheme == "https" && !settings.TLSConfig.InsecureSkipVerify}, nil
}

// RequireProof refuses every answer but that of the exporter which keeps a state directory, unless a certificate vouches for it.
func (e *Exporter) RequireProof(stateDir string) (err error) {
	if e.certified {
		return nil
	}
	if stateDir == "" {
		return errors.New("without TLS or a state directory, the exporter cannot be distinguished from another program on its port")
	}
	if e.key, err = state.LoadKey(stateDir); err != nil {
		return fmt.Errorf("without its key, the exporter cannot be distinguished from another program on its port: %w", err)
	}
	return nil
}

// Verdict returns within a time. Until that runs out it waits for an exporter that is starting, or for a check that is settling.
func (e *Exporter) Verdict(ctx context.Context, timeout time.Duration) (verdict.Verdict, error) {
	end := time.Now().Add(timeout)
	v, err := e.ask(ctx, timeout)
	for err == nil && (v.Settling || v.Status == model.StatusUnknown && v.Starting()) && time.Until(end) > 2*retryInterval {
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
	challenge := rand.Text()
	request.Header.Set(verdict.ChallengeHeader, challenge)
	response, err := e.client.Do(request)
	if err != nil {
		return v, err
	}
	defer func() { _ = response.Body.Close() }()
	if v, err = e.decode(response, challenge); err != nil {
		return v, fmt.Errorf("the answer of %s %w", e.url.Redacted(), err)
	}
	return v, nil
}

// decode holds an answer to being a verdict, so that another server's JSON does not pass for a healthy node.
func (e *Exporter) decode(response *http.Response, challenge string) (v verdict.Verdict, err error) {
	if response.StatusCode != http.StatusOK {
		words, _ := io.ReadAll(io.LimitReader(response.Body, 200))
		return v, fmt.Errorf("is %s: %s", response.Status, strings.TrimSpace(string(words)))
	}
	content, err := jsonfile.ReadAtMost(response.Body, maxMebibytes)
	if err != nil {
		return v, err
	}
	if e.key != nil && !hmac.Equal([]byte(response.Header.Get(verdict.SignatureHeader)), []byte(verdict.Sign(e.key, challenge, content))) {
		return v, errors.New("is not signed with the key in the state directory")
	}
	if err := jsonfile.CheckSize(content); err != nil {
		return v, err
	}
	statuses := []model.Status{model.StatusOK, model.StatusWarning, model.StatusCritical, model.StatusUnknown}
	if json.Unmarshal(content, &v) != nil || v.Version != 1 || !slices.Contains(statuses, v.Status) || v.Findings == nil {
		return v, errors.New("is not a verdict of version 1")
	}
	// The server's own clock says how old it is.
	if now, err := http.ParseTime(response.Header.Get("Date")); err == nil && !v.Time.IsZero() && now.Sub(v.Time) > maxAge {
		return v, fmt.Errorf("is from %s ago", now.Sub(v.Time).Round(time.Second))
	}
	return v, nil
}
