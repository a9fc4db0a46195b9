// Package client asks running exporters for their verdicts, their histories, their profiles and what they know of a job.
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
	"reflect"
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
	settings, err := LoadSettings(httpConfigFile)
	if err != nil {
		return nil, fmt.Errorf("--http.config.file: %w", err)
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("--url takes a URL such as http://localhost:10940")
	}
	return settings.Exporter(*u), nil
}

// Settings are the TLS and the authentication for any number of servers.
type Settings struct {
	Client *http.Client
	// UsesTLS is set if the file has any setting for TLS.
	UsesTLS    bool
	skipVerify bool
}

// LoadSettings takes a file in the format of Prometheus's http_config, or "".
func LoadSettings(file string) (s Settings, err error) {
	loaded := &config.DefaultHTTPClientConfig
	if file != "" {
		if loaded, _, err = config.LoadHTTPConfigFile(file); err != nil {
			return s, err
		}
	}
	s = Settings{UsesTLS: !reflect.DeepEqual(loaded.TLSConfig, config.TLSConfig{}), skipVerify: loaded.TLSConfig.InsecureSkipVerify}
	// An idle connection to each of thousands of nodes would use up the process's descriptors.
	s.Client, err = config.NewClientFromConfig(*loaded, "client", config.WithKeepAlivesDisabled())
	return s, err
}

// Exporter takes its address, with or without the path of the verdict or of the metrics.
func (s Settings) Exporter(u url.URL) *Exporter {
	u.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), web.VerdictPath), "/metrics")
	return &Exporter{url: &u, client: s.Client, certified: u.Scheme == "https" && !s.skipVerify}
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
	challenge := rand.Text()
	err = e.get(ctx, timeout, web.VerdictPath, url.Values{}, http.Header{verdict.ChallengeHeader: {challenge}}, func(header http.Header, content []byte) error {
		v, err = e.decode(header, content, challenge)
		return err
	})
	return v, err
}

// errNoRoute is the answer of a release that lacks the route, or of another server.
var errNoRoute = errors.New("404 Not Found")

// answerError holds words that follow "the answer of URL".
type answerError struct {
	error
	url string
}

func (e answerError) Error() string { return fmt.Sprintf("the answer of %s %s", e.url, e.error) }
func (e answerError) Unwrap() error { return e.error }

// get lets the exporter wait for a new reading for half of the time. An error of decode becomes an answerError.
func (e *Exporter) get(ctx context.Context, timeout time.Duration, path string, query url.Values, header http.Header, decode func(http.Header, []byte) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	route := *e.url
	route.Path += path
	u := route
	query.Set("wait", (timeout / 2).Round(time.Millisecond).String())
	u.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return err
	}
	request.Header = header
	response, err := e.client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	content, err := contentOf(response)
	if err == nil {
		err = decode(response.Header, content)
	}
	if err != nil {
		return answerError{err, route.Redacted()}
	}
	return nil
}

func contentOf(response *http.Response) ([]byte, error) {
	switch response.StatusCode {
	case http.StatusOK:
		return jsonfile.ReadAtMost(response.Body, maxMebibytes)
	case http.StatusNotFound:
		return nil, fmt.Errorf("is %w", errNoRoute)
	default:
		words, _ := io.ReadAll(io.LimitReader(response.Body, 200))
		return nil, fmt.Errorf("is %s: %s", response.Status, strings.TrimSpace(string(words)))
	}
}

// decode holds an answer to being a verdict, so that another server's JSON does not pass for a healthy node.
func (e *Exporter) decode(header http.Header, content []byte, challenge string) (v verdict.Verdict, err error) {
	if e.key != nil && !hmac.Equal([]byte(header.Get(verdict.SignatureHeader)), []byte(verdict.Sign(e.key, challenge, content))) {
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
	if now, err := http.ParseTime(header.Get("Date")); err == nil && !v.Time.IsZero() && now.Sub(v.Time) > maxAge {
		return v, fmt.Errorf("is from %s ago", now.Sub(v.Time).Round(time.Second))
	}
	return v, nil
}
