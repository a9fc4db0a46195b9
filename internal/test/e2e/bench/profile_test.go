//go:build bench

package bench

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/go-kit/log"

	"gpu_node_exporter/collector"
	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/source/gpu"
	"gpu_node_exporter/internal/source/gpu/nvml"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/web"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == gpu.Child.Command {
		_ = nvml.Main()
		return
	}
	m.Run()
}

// BenchmarkInProcess is the parent's part of a scrape, for -cpuprofile.
func BenchmarkInProcess(b *testing.B) {
	n := harness.NewHGX(b)
	sources, wants := collector.Needs(collector.All)
	m := monitor.Start(b.Context(), monitor.Config{
		Node:   node.Config{Sysfs: n.Path("sys"), Procfs: n.Path("proc"), Devfs: n.Path("dev"), Kmsg: n.Path("dev/kmsg"), Library: n.Library(), Sources: sources, Wants: wants},
		Health: health.Options{UnresponsiveAfter: health.DefaultUnresponsiveAfter},
	}, log.NewNopLogger())
	defer m.Stop(b.Context())
	m.WaitUntilStable(b.Context(), harness.WaitTimeout)
	routes := web.New(web.Options{Monitor: m, Collectors: collector.All, MetricsPath: "/metrics", Logger: log.NewNopLogger()})
	request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
	request.Header.Set("Accept-Encoding", "gzip")
	b.ReportAllocs()
	for b.Loop() {
		routes.ServeHTTP(httptest.NewRecorder(), request)
	}
}
