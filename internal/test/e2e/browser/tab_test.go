//go:build browser

package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
)

// The other tests rely on a tab to notice these.
func TestTabNoticesErrorsAndForeignRequests(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(elsewhere.Close)
	home := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", "style-src 'none'")
		fmt.Fprintf(w, `<!doctype html><img src="%s/pixel"><style>p{}</style><script>console.error("logged"); throw Error("thrown")</script>`, elsewhere.URL)
	}))
	t.Cleanup(home.Close)

	b := open(t, home.URL)
	for _, want := range []string{"a request went to " + elsewhere.URL, "logged", "thrown", "Content Security Policy"} {
		b.tolerate(want)
		harness.Eventually(t, func() error {
			b.mu.Lock()
			defer b.mu.Unlock()
			if !strings.Contains(strings.Join(b.complaints, "\n"), want) {
				return fmt.Errorf("no complaint holds %q: %q", want, b.complaints)
			}
			return nil
		})
	}
}
