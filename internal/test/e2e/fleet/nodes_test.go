//go:build fleet

package fleet

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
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
	return &original{node: node, exporter: harness.Serve(t, node, "--collector.owners.job-map-dir="+node.Path("jobs"))}
}

const nodesPerJob = 8

func runJob(node *simnode.Node) {
	for _, gpu := range node.GPUs {
		node.Write(fmt.Sprint("jobs/", gpu.Index), "JOB")
	}
}

var jobSeries = regexp.MustCompile(`gpunode_gpu_job_info\{.*(pci_address="[^"]+").*\}`)

// asNode gives a scrape UUIDs of its own, and a job that it shares with its neighbors. Every other job is made of pods.
func asNode(text string, number int) string {
	job := number / nodesPerJob
	text = strings.ReplaceAll(text, "GPU-00000000", fmt.Sprintf("GPU-%08x", number))
	if job%2 == 0 {
		return strings.ReplaceAll(text, `"JOB"`, fmt.Sprintf(`"%d"`, job))
	}
	pod := fmt.Sprintf(`pod_name="run%d-worker-%d",pod_namespace="ml"`, job, number%nodesPerJob)
	return strings.ReplaceAll(jobSeries.ReplaceAllString(text, "gpunode_gpu_pod_info{$1,"+pod+"}"), `"JOB"`, `""`)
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

// serveCopies serves node N's metrics at /N.
func serveCopies(t *testing.T, originalOf func(int) *original) (address string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		number, _ := strconv.Atoi(r.URL.Path[1:])
		text, err := originalOf(number).scrape()
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		_, _ = io.WriteString(w, asNode(text, number))
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}
