package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-kit/log"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/verdict"
)

// cluster is an API server with one node, and the monitor of that node. The tests run on synctest's clock.
type cluster struct {
	mu            sync.Mutex
	node          node
	events        []string
	writes        int
	down, refuses bool
	subscriptions []chan monitor.Update
	history       model.History
	booted        time.Time
	success       prometheus.Collector
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{node: node{Metadata: metadata{Name: "n"}}, booted: time.Now().Add(-time.Hour)}
	policy := verdict.Policy{UnhealthyOn: model.Critical, BootWait: model.BootWait}
	c.success = (&Reporter{API: c, Node: "n", Policy: policy, Subscribe: c.subscribe, Logger: log.NewNopLogger()}).Start(t.Context())
	synctest.Wait()
	t.Cleanup(func() {
		for _, updates := range c.subscriptions {
			close(updates)
		}
	})
	return c
}

func (c *cluster) subscribe() <-chan monitor.Update {
	updates := make(chan monitor.Update, 1)
	c.with(func() { c.subscriptions = append(c.subscriptions, updates) })
	return updates
}

func (c *cluster) with(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

func (c *cluster) patchConditions(_ context.Context, _ string, conditions []condition) (node, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down {
		return node{}, errors.New("the server is down")
	}
	if conditions != nil {
		c.node.Status.Conditions, c.writes = conditions, c.writes+1
	}
	return c.node, nil
}

func (c *cluster) post(ctx context.Context, e event) error {
	var refused bool
	if c.with(func() { refused = c.down || c.refuses }); refused {
		select {
		case <-time.After(requestTimeout / 2):
		case <-ctx.Done():
		}
		return errors.New("the event is refused")
	}
	c.with(func() { c.events = append(c.events, e.Reason) })
	return nil
}

// evaluate publishes a result and some new incidents, as the monitor does, and lets time pass.
func (c *cluster) evaluate(result model.Result, wait time.Duration, incidents ...model.Incident) {
	var transitions []model.Transition
	for _, incident := range incidents {
		c.history.LastID++
		incident.ID = c.history.LastID
		c.history.Incidents = append(slices.Clip(c.history.Incidents), incident)
		transitions = append(transitions, model.Transition{Change: model.Recorded, Incident: incident})
	}
	result.History = c.history
	snapshot := &model.Snapshot{Time: time.Now(), Host: &model.HostReading{Boot: model.Boot{BootTime: c.booted}}}
	for _, updates := range c.subscriptions {
		update := monitor.Update{Evaluation: &monitor.Evaluation{Evaluation: model.Evaluation{Snapshot: snapshot, Health: &result}}}
		select {
		case unread := <-updates:
			update.Transitions = unread.Transitions
		default:
		}
		update.Transitions = slices.Concat(update.Transitions, transitions)
		updates <- update
	}
	time.Sleep(wait)
	synctest.Wait()
}

func (c *cluster) overall() (overall condition) {
	c.with(func() {
		if i := slices.IndexFunc(c.node.Status.Conditions, func(c condition) bool { return c.Type == overallCondition }); i >= 0 {
			overall = c.node.Status.Conditions[i]
		}
	})
	return overall
}

var (
	healthy   = model.Result{Status: model.StatusOK}
	warned    = model.Result{Status: model.StatusWarning, Findings: []model.Finding{{Check: "rdma_port_slow", Severity: model.Warning}}}
	lost      = model.Result{Status: model.StatusCritical, Findings: []model.Finding{{Check: "gpu_off_bus", Severity: model.Critical}}}
	unchecked = model.Result{Status: model.StatusUnknown, Unknown: []model.Unknown{{Check: "xid", Reason: model.Unreadable}}}
	starting  = model.Result{Status: model.StatusUnknown, Unknown: []model.Unknown{{Check: "xid", Reason: model.Starting}}}
)

func TestTheOverallConditionFollowsTheVerdicts(t *testing.T) {
	for name, c := range map[string]struct {
		results []model.Result
		// want has the status after each result, and writes counts the changes that the server stored.
		want   string
		writes int
	}{
		"a healthy node is written once":        {[]model.Result{healthy, healthy, warned}, "[False False False]", 1},
		"a fault starts and ends":               {[]model.Result{healthy, lost, lost, healthy}, "[False True True False]", 3},
		"an unknown verdict ends no fault":      {[]model.Result{lost, unchecked, healthy}, "[True True False]", 3},
		"an unknown verdict is not healthy":     {[]model.Result{healthy, unchecked}, "[False Unknown]", 2},
		"a short start is not reported":         {[]model.Result{starting, healthy}, "[ False]", 1},
		"a start that takes too long is, later": {[]model.Result{starting, starting, starting}, "[  Unknown]", 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := newCluster(t)
				var got []string
				for _, result := range c.results {
					server.evaluate(result, 14*time.Second)
					got = append(got, server.overall().Status)
				}
				if fmt.Sprint(got) != c.want || server.writes != c.writes {
					t.Errorf("got %v in %d writes", got, server.writes)
				}
			})
		})
	}
}

func TestAConditionHasAHeartbeatAndKeepsItsTimeOfTransition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newCluster(t)
		server.evaluate(lost, heartbeatInterval)
		first := server.overall()
		server.evaluate(unchecked, heartbeatInterval)
		server.evaluate(unchecked, time.Second)
		if last := server.overall(); last.conditionState != first.conditionState || !last.Transition.Equal(first.Transition) || last.Heartbeat.Sub(first.Heartbeat) != 2*heartbeatInterval {
			t.Errorf("it was %+v, and is %+v", first, last)
		}
	})
}

func TestRefusedEventsDelayNoCondition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newCluster(t)
		server.with(func() { server.refuses = true })
		server.evaluate(healthy, 4*time.Minute, model.Incident{Check: "rdma_port_slow"})
		server.evaluate(lost, 0)
		if got := server.overall(); got.Status != "True" || testutil.ToFloat64(server.success) != 0 {
			t.Errorf("the condition is %+v, and the metric %g", got, testutil.ToFloat64(server.success))
		}
	})
}

func TestEachRecentIncidentGetsOneEventAlsoAfterAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newCluster(t)
		old := model.Incident{Check: "nic_health", End: new(time.Now().Add(-2 * eventLife))}
		server.evaluate(warned, 15*time.Second, old, model.Incident{Check: "rdma_port_slow"})
		server.with(func() { server.down = true })
		server.evaluate(healthy, 15*time.Second, model.Incident{Check: "xid", End: new(time.Now())})
		server.evaluate(lost, 10*time.Minute, model.Incident{Check: "gpu_off_bus"})
		server.with(func() { server.down = false })
		time.Sleep(2 * maxRetryInterval)
		synctest.Wait()
		if fmt.Sprint(server.events) != "[RDMAPortSlow Xid GPUOffBus]" || server.overall().Status != "True" || testutil.ToFloat64(server.success) != 1 {
			t.Errorf("the events are %v, and the condition is %+v", server.events, server.overall())
		}
	})
}
