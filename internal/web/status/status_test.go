package status

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/source/gpu"
)

// countingMonitor takes its time over each reading, as with a GPU that hangs.
type countingMonitor struct {
	takes         time.Duration
	latest        atomic.Pointer[monitor.Report]
	looks, traces atomic.Int64
}

func reportOf(evidence string) *monitor.Report {
	return &monitor.Report{Snapshot: &node.Snapshot{Time: time.Now()}, Health: &health.Result{
		Findings: []health.Finding{{Check: health.Xid, Severity: health.Critical, Evidence: evidence}},
	}}
}

func (m *countingMonitor) Latest() *monitor.Report { return m.latest.Load() }

func (m *countingMonitor) Look(context.Context, node.Sources) *monitor.Report {
	m.looks.Add(1)
	report := reportOf("read for a viewer")
	time.Sleep(m.takes)
	m.latest.Store(report)
	return report
}

func (m *countingMonitor) Traces(time.Time) map[string]gpu.Trace {
	m.traces.Add(1)
	return nil
}

func viewer(m Monitor) func(path string) string {
	routes := http.NewServeMux()
	Mount(routes, m, "/metrics")
	return func(path string) string {
		response := httptest.NewRecorder()
		routes.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
		return response.Body.String()
	}
}

func TestViewersShareReadings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &countingMonitor{}
		get := viewer(m)
		var viewers sync.WaitGroup
		for range 10 {
			viewers.Go(func() {
				for range 120 {
					for _, path := range []string{ReportPath, TrafficPath, TrafficPath + "?new"} {
						get(path)
					}
					time.Sleep(250 * time.Millisecond)
				}
			})
		}
		viewers.Wait()
		if looks, traces := m.looks.Load(), m.traces.Load(); looks != 10 || traces != 120 {
			t.Errorf("30 s of viewing made %d readings and %d copies of the traces", looks, traces)
		}
	})
}

func TestASlowReadingIsFollowedByAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &countingMonitor{takes: 2 * time.Second}
		get := viewer(m)
		// No request may coincide with the release timer: the fake clock stands still while that waits for the lock.
		for end := time.Now().Add(50 * time.Second); time.Now().Before(end); time.Sleep(400 * time.Millisecond) {
			get(ReportPath)
		}
		if looks := m.looks.Load(); looks != 10 {
			t.Errorf("50 s of viewing made %d readings", looks)
		}
	})
}

func TestAScrapesReadingServesOnlyWhileItIsNew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for age, want := range map[time.Duration]string{time.Second: "read for a scrape", 3 * time.Second: "read for a viewer"} {
			m := &countingMonitor{}
			m.latest.Store(reportOf("read for a scrape"))
			time.Sleep(age)
			if page := viewer(m)("/"); !strings.Contains(page, want) {
				t.Errorf("%s after a scrape, the page lacks %q", age, want)
			}
		}
	})
}
