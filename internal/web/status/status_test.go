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

	"gpu_node_exporter/internal/model"

	"gpu_node_exporter/internal/monitor"
)

// countingMonitor takes its time over each reading, as with a GPU that hangs.
type countingMonitor struct {
	takes                        time.Duration
	latest                       atomic.Pointer[monitor.Evaluation]
	evaluations, traces, minutes atomic.Int64
}

func reportOf(evidence string) *monitor.Evaluation {
	return &monitor.Evaluation{Evaluation: model.Evaluation{Snapshot: &model.Snapshot{Time: time.Now()}, Health: &model.Result{
		Findings: []model.Finding{{Check: "xid", Severity: model.Critical, Evidence: evidence}},
		History:  model.History{Incidents: []model.Incident{{ID: 1, Check: "xid", Part: model.Part{Kind: model.KindGPU}}}},
	}}}
}

func (m *countingMonitor) RecentJobs() (running, ended []model.JobRecord) { return nil, nil }

func (m *countingMonitor) Latest() *monitor.Evaluation { return m.latest.Load() }

func (m *countingMonitor) Evaluate(context.Context, model.Sources) *monitor.Evaluation {
	m.evaluations.Add(1)
	report := reportOf("read for a viewer")
	time.Sleep(m.takes)
	m.latest.Store(report)
	return report
}

func (m *countingMonitor) Traces(time.Time) map[string]model.Trace {
	m.traces.Add(1)
	return nil
}

func (m *countingMonitor) SavedMinute(context.Context, uint64) (model.LastMinute, error) {
	m.minutes.Add(1)
	return model.LastMinute{}, nil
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
					for _, path := range []string{ReportPath, "/?history", "/?diag", TrafficPath, TrafficPath + "?new"} {
						get(path)
					}
					time.Sleep(250 * time.Millisecond)
				}
			})
		}
		viewers.Wait()
		if evaluations, traces := m.evaluations.Load(), m.traces.Load(); evaluations != 10 || traces != 120 {
			t.Errorf("30 s of viewing made %d readings and %d copies of the traces", evaluations, traces)
		}
	})
}

func TestASlowReadingIsFollowedByAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &countingMonitor{takes: 2 * time.Second}
		get := viewer(m)
		for end := time.Now().Add(50 * time.Second); time.Now().Before(end); time.Sleep(400 * time.Millisecond) {
			get(ReportPath)
		}
		if evaluations := m.evaluations.Load(); evaluations != 10 {
			t.Errorf("50 s of viewing made %d readings", evaluations)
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

func TestAHiddenTabCausesNoReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &countingMonitor{}
		m.latest.Store(reportOf("read for a scrape"))
		time.Sleep(10 * time.Second)
		if page := viewer(m)(ReportPath + "?last"); !strings.Contains(page, "read for a scrape") || m.evaluations.Load() != 0 {
			t.Errorf("it made %d readings, and got %s", m.evaluations.Load(), page)
		}
	})
}

func TestOnlyAnIncidentsOwnPageReadsTheDisk(t *testing.T) {
	m := &countingMonitor{}
	get := viewer(m)
	for _, path := range []string{"/", ReportPath, "/?history", "/?incident=2", "/?incident=1"} {
		before := m.minutes.Load()
		if get(path); (m.minutes.Load() > before) != (path == "/?incident=1") {
			t.Errorf("%s made %d reads", path, m.minutes.Load()-before)
		}
	}
}
