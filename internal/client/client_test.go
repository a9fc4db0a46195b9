package client

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/verdict"
	"gpu_node_exporter/internal/web"
)

// server answers each request with its next handler, and keeps using the last. The tests run on synctest's clock.
type server []http.HandlerFunc

func (s *server) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	answer.Header().Set("Date", time.Now().UTC().Format(http.TimeFormat))
	(*s)[0](answer, r)
	if len(*s) > 1 {
		*s = (*s)[1:]
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return answer.Result(), nil
}

func says(v verdict.Verdict, age time.Duration, key string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v.Version, v.Findings, v.Time = 1, []verdict.Finding{}, time.Now().Add(-age)
		content, _ := json.Marshal(v)
		w.Header().Set(verdict.SignatureHeader, verdict.Sign([]byte(key), r.Header.Get(verdict.ChallengeHeader), content))
		_, _ = w.Write(content)
	}
}

func writes(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, code) }
}

func hangs(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestOnlyAFreshVerdictOfTheRightExporterIsAccepted(t *testing.T) {
	const timeout = 10 * time.Second
	ok, critical := verdict.Verdict{Status: model.StatusOK}, verdict.Verdict{Status: model.StatusCritical}
	starting := says(verdict.Verdict{Status: model.StatusUnknown, Unknown: []verdict.Unchecked{{Unknown: model.Unknown{Reason: model.Starting}}}}, 0, "")
	settling := says(verdict.Verdict{Status: model.StatusOK, Settling: true}, 0, "")
	for name, c := range map[string]struct {
		answers server
		key     string
		// want is empty for an error.
		want  model.Status
		takes time.Duration
	}{
		"a verdict":                    {server{says(critical, 0, "")}, "", model.StatusCritical, 0},
		"a signed verdict":             {server{says(ok, 0, "ours")}, "ours", model.StatusOK, 0},
		"another key":                  {server{says(ok, 0, "theirs")}, "ours", "", 0},
		"a stale verdict":              {server{says(ok, 2*maxAge, "")}, "", "", 0},
		"another server's JSON":        {server{writes(http.StatusOK, `{"status":"ok"}`)}, "", "", 0},
		"a later version":              {server{writes(http.StatusOK, `{"version":2,"status":"ok","findings":[]}`)}, "", "", 0},
		"a status that does not exist": {server{writes(http.StatusOK, `{"version":1,"status":"fine","findings":[]}`)}, "", "", 0},
		"an answer that is too long":   {server{writes(http.StatusOK, strings.Repeat(" ", maxMebibytes<<20+1))}, "", "", 0},
		"an error page":                {server{writes(http.StatusServiceUnavailable, "busy")}, "", "", 0},
		"no answer":                    {server{hangs}, "", "", timeout},
		"a start is waited for":        {server{starting, starting, says(ok, 0, "")}, "", model.StatusOK, 2 * retryInterval},
		"so is a check that settles":   {server{settling, says(critical, 0, "")}, "", model.StatusCritical, retryInterval},
		"a start that does not end":    {server{starting}, "", model.StatusUnknown, timeout - 2*retryInterval},
		"a hang after the first":       {server{starting, hangs}, "", model.StatusUnknown, timeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				exporter, err := New("node", "")
				if err != nil {
					t.Fatal(err)
				}
				if exporter.client = (&http.Client{Transport: &c.answers}); c.key != "" {
					exporter.key = []byte(c.key)
				}
				start := time.Now()
				got, err := exporter.Verdict(t.Context(), timeout)
				if (err != nil) != (c.want == "") || err == nil && got.Status != c.want || time.Since(start) != c.takes {
					t.Errorf("got %q and the error %v after %s", got.Status, err, time.Since(start))
				}
			})
		})
	}
}

func TestAnAddressMayBeTypedInSeveralWays(t *testing.T) {
	for typed, want := range map[string]string{
		"node:10940":                    "http://node:10940" + web.VerdictPath,
		"https://node/metrics":          "https://node" + web.VerdictPath,
		"http://node/proxy/":            "http://node/proxy" + web.VerdictPath,
		"http://node" + web.VerdictPath: "http://node" + web.VerdictPath,
		"ftp://node":                    "",
		"":                              "",
	} {
		exporter, err := New(typed, "")
		if (err != nil) != (want == "") || err == nil && exporter.url.String()+web.VerdictPath != want {
			t.Errorf("%q gives %+v and the error %v", typed, exporter, err)
		}
	}
}
