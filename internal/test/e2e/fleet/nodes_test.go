//go:build fleet

package fleet

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

// original is a real exporter on a simulated node, whose scrape stands for many nodes'.
type original struct {
	node     *simnode.Node
	exporter *harness.Exporter

	mu     sync.Mutex
	text   string
	readAt time.Time
}

func newOriginal(t *testing.T, prepare func(*simnode.Node)) *original {
	node := harness.NewHGX(t)
	prepare(node)
	return &original{node: node, exporter: harness.Serve(t, node)}
}

func (o *original) scrape() (string, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if since := time.Since(o.readAt); since > time.Second {
		o.node.MoveTraffic(min(since, time.Minute).Seconds())
		_, text, err := harness.Get(o.exporter.URL("/metrics"), nil)
		if err != nil {
			return "", err
		}
		o.text, o.readAt = text, time.Now()
	}
	return o.text, nil
}

// serveCopies serves node N's metrics at /N, with UUIDs of its own.
func serveCopies(t *testing.T, originalOf func(int) *original) (address string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		number, _ := strconv.Atoi(r.URL.Path[1:])
		text, err := originalOf(number).scrape()
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		_, _ = io.WriteString(w, strings.ReplaceAll(text, "GPU-00000000", fmt.Sprintf("GPU-%08x", number)))
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}
