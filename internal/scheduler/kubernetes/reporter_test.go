package kubernetes

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-kit/log"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/verdict"
)

// apiServer keeps one node's conditions, and refuses every event, slowly.
type apiServer struct {
	mu   sync.Mutex
	node node
}

func (s *apiServer) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	if r.Method == http.MethodPost {
		select {
		case <-time.After(requestTimeout / 2):
		case <-r.Context().Done():
		}
		answer.WriteHeader(http.StatusForbidden)
		return answer.Result(), nil
	}
	var patch node
	err := json.NewDecoder(r.Body).Decode(&patch)
	s.mu.Lock()
	defer s.mu.Unlock()
	if patch.Status.Conditions != nil {
		s.node.Status = patch.Status
	}
	_ = json.NewEncoder(answer).Encode(s.node)
	return answer.Result(), err
}

func (s *apiServer) overall() condition {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.node.Status.Conditions[slices.IndexFunc(s.node.Status.Conditions, func(c condition) bool { return c.Type == overallCondition })]
}

func TestConditionsFollowAtOnceWhileEventsAreRefusedAndOnlyHealthEndsAFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &apiServer{node: node{Metadata: metadata{Name: "n"}}}
		var latest atomic.Pointer[monitor.Evaluation]
		show := func(result model.Result, wait time.Duration) condition {
			result.History = model.History{LastID: 1, Incidents: []model.Incident{{ID: 1, Check: "rdma_port_slow"}}}
			latest.Store(&monitor.Evaluation{Evaluation: model.Evaluation{Snapshot: &model.Snapshot{}, Health: &result}})
			time.Sleep(wait)
			return server.overall()
		}
		reporter := &Reporter{
			Client: &Client{"https://api", &http.Client{Transport: server}}, Node: "n",
			Policy: verdict.Policy{UnhealthyOn: model.Critical}, Latest: latest.Load, Logger: log.NewNopLogger(),
		}
		reporter.Start(t.Context())
		healthy := model.Result{Status: model.StatusOK}
		show(healthy, 4*time.Minute)

		lost := show(model.Result{Status: model.StatusCritical, Findings: []model.Finding{{Check: "gpu_off_bus", Severity: model.Critical}}}, 2*time.Second)
		unchecked := show(model.Result{Status: model.StatusUnknown, Unknown: []model.Unknown{{Check: "xid", Reason: model.Unreadable}}}, time.Minute)
		if lost.Status != "True" || unchecked.conditionState != lost.conditionState || !unchecked.Transition.Equal(lost.Transition) {
			t.Errorf("with a lost GPU it is %+v, and with no verdict after that %+v", lost, unchecked)
		}
		if got := show(healthy, 2*time.Second); got.Status != "False" {
			t.Errorf("on a healthy node it is %+v", got)
		}
	})
}
