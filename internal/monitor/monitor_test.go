package monitor

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-kit/log"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/monitor/state"
)

// fakeNode has one RDMA port. It reads that at once, and NVML as slowly as it is told to.
type fakeNode struct {
	mu        sync.Mutex
	portState string
	nvmlTakes time.Duration
	reads     int
	events    model.EventCounts
	log       bytes.Buffer
}

func (f *fakeNode) set(portState string, nvmlTakes time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.portState, f.nvmlTakes = portState, nvmlTakes
}

func (f *fakeNode) Read(_ context.Context, wanted model.Sources) *model.Snapshot {
	f.mu.Lock()
	f.reads++
	port, delay := model.Port{Number: "1", State: f.portState}, f.nvmlTakes
	f.mu.Unlock()
	all := &model.Snapshot{
		Host: &model.HostReading{Boot: model.Boot{BootID: "boot"}}, PCI: &model.PCIReading{}, GPU: &model.GPUReading{State: model.NVMLNoDriver},
		RDMA: &model.RDMAReading{Devices: []*model.RDMADevice{{Name: "rxe0", NodeGUID: "1", Ports: []model.Port{port}}}}, Events: &model.EventsReading{EventCounts: f.Counts()},
	}
	s := &model.Snapshot{Time: time.Now(), Durations: map[model.Source]time.Duration{}}
	for _, source := range wanted {
		s.CopySource(source, all)
		s.Durations[source] = 0
	}
	if wanted.Has(model.SourceGPU) {
		time.Sleep(delay)
	}
	return s
}

func (f *fakeNode) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(line)
}

// seen returns the number of reads so far, and the log.
func (f *fakeNode) seen() (int, string) {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.reads, f.log.String()
}

func (f *fakeNode) Configure(model.SiteChecks) {}

func (f *fakeNode) Counts() model.EventCounts {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.events
}

func (*fakeNode) Traces(time.Time) map[string]model.Trace { return nil }
func (*fakeNode) LastTrace(string) model.Trace            { return model.Trace{} }
func (*fakeNode) Stop(context.Context)                    {}

// watch returns once the monitor has had its first evaluation. The clock has then moved on a little.
func watch(t *testing.T, stateDir, portState string) (m *Monitor, f *fakeNode, stop func()) {
	f = &fakeNode{portState: portState}
	config := Config{StateDir: stateDir, Node: node.Config{Sources: model.HealthSources}, Health: health.Options{UnresponsiveAfter: time.Minute}}
	m = start(t.Context(), config, log.NewLogfmtLogger(f), func(counted func(string) model.EventCounts) sources {
		counted("boot")
		return f
	})
	stop = sync.OnceFunc(func() { m.Stop(context.Background()) })
	t.Cleanup(stop)
	time.Sleep(time.Millisecond)
	return m, f, stop
}

func findings(e *Evaluation) (checks string) {
	for _, f := range e.Health.Findings {
		checks += f.Check
	}
	return checks
}

func TestAnOlderReadingNeverUndoesANewer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, f, _ := watch(t, "", model.PortActive)
		f.set(model.PortActive, 2*time.Second)
		slow := make(chan *Evaluation)
		go func() { slow <- m.Evaluate(t.Context(), model.HealthSources) }()
		time.Sleep(time.Second)
		f.set(model.PortDown, 0)
		quick := m.Evaluate(t.Context(), model.Sources{model.SourceRDMA})
		late := <-slow
		f.set("", 0) // unreadable, which disproves nothing
		for name, e := range map[string]*Evaluation{"quick": quick, "late": late, "next": m.Evaluate(t.Context(), model.HealthSources)} {
			if findings(e) != "rdma_port_down" {
				t.Errorf("the %s evaluation has %+v", name, e.Health)
			}
		}
		if _, logged := f.seen(); strings.Count(logged, "Fault started") != 1 || strings.Contains(logged, "Fault ended") {
			t.Errorf("the log has\n%s", logged)
		}
	})
}

func TestTheNodeIsCheckedWhenNobodyScrapesAndOnlyThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, f, _ := watch(t, "", model.PortActive)
		f.set(model.PortDown, 0)
		time.Sleep(16 * time.Second)
		f.set(model.PortActive, 0)
		time.Sleep(16 * time.Second)
		reads, logged := f.seen()
		if reads != 3 || !strings.Contains(logged, `"Fault started" source=health subject="rdma_port_down rxe0/1"`) || !strings.Contains(logged, "Fault ended") {
			t.Errorf("%d reads, and the log has\n%s", reads, logged)
		}
		for range 10 {
			m.Evaluate(t.Context(), model.HealthSources)
			time.Sleep(15*time.Second + 100*time.Millisecond)
		}
		if more, _ := f.seen(); more != reads+10 {
			t.Errorf("10 scrapes made %d reads", more-reads)
		}
	})
}

func TestScrapesOfOneCollectorDoNotStandInForTheChecks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _, _ := watch(t, "", model.PortActive)
		for range 20 {
			m.Evaluate(t.Context(), model.Sources{model.SourceRDMA})
			time.Sleep(time.Second)
		}
		if latest := m.Latest(); latest.Events == nil || time.Since(latest.Time) > idleInterval {
			t.Errorf("the latest evaluation is of %+v", latest.Snapshot)
		}
	})
}

func TestAFindingKeepsItsStartAcrossARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		m, f, stop := watch(t, dir, model.PortActive)
		f.set(model.PortDown, 0)
		start := m.Evaluate(t.Context(), model.HealthSources).Time
		stop()
		time.Sleep(time.Hour)

		m, f, _ = watch(t, dir, model.PortDown)
		result := m.Latest().Health
		if len(result.Findings) != 1 || !result.Findings[0].Start.Equal(start) || len(result.Transitions) > 0 {
			t.Errorf("want one finding since %s and no transition, got %+v", start, result)
		}
		if _, logged := f.seen(); strings.Count(logged, "Fault started") != 1 {
			t.Errorf("the log has\n%s", logged)
		}
	})
}

func TestARequestToForgetGoesOnlyOnceItIsSavedAndActsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		m, f, _ := watch(t, dir, model.PortActive)
		obstacle := filepath.Join(dir, "state.json.new")
		if os.MkdirAll(obstacle+"/x", 0o755) != nil || state.WriteRequest(dir, model.Request{Command: model.Forget, All: true, Seen: &model.Seen{}}) != nil {
			t.Fatal("cannot write to", dir)
		}
		for _, step := range []struct{ portState, want string }{{model.PortDown, ""}, {model.PortActive, ""}, {model.PortDown, "rdma_port_down"}} {
			f.set(step.portState, 0)
			if got := findings(m.Evaluate(t.Context(), model.HealthSources)); got != step.want {
				t.Errorf("with the port %s: %q", step.portState, got)
			}
			time.Sleep(2 * saveInterval)
		}
		if waiting, _ := state.ReadRequests(dir); len(waiting) == 0 {
			t.Error("the request went while the state could not be saved")
		}
		_ = os.RemoveAll(obstacle)
		time.Sleep(2 * saveInterval)
		if waiting, _ := state.ReadRequests(dir); len(waiting) > 0 {
			t.Error("the request is still there")
		}
	})
}

func TestAFaultInTheKernelLogIsInTheHistoryBeforeTheNextScrape(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		_, f, _ := watch(t, dir, model.PortActive)
		before, _ := f.seen()
		for serial := range uint64(8) {
			fault := model.LoggedFault{Key: kernlog.Key{Kind: kernlog.SXid, Address: "0000:05:00.0", Code: 20034}, Active: &model.ActiveFault{Serial: serial + 1}}
			f.mu.Lock()
			f.events = model.EventCounts{EventTotals: model.EventTotals{Serial: serial + 1}, Entries: []model.LoggedFault{fault}}
			f.mu.Unlock()
			time.Sleep(saveInterval)
			synctest.Wait()
			if history, err := state.LoadHistory(dir); len(history.Incidents) != 1 {
				t.Fatalf("%+v, %v", history, err)
			}
		}
		if reads, _ := f.seen(); reads != before+2 {
			t.Errorf("a storm of 8 s made %d reads", reads-before)
		}
	})
}
