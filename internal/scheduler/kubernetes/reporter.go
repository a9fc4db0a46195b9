// Package kubernetes sets a node's own conditions, and posts an event for each of its incidents.
//
// It runs beside the scrapes and shares nothing with them but the latest evaluation, so the API server can delay none.
package kubernetes

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-kit/log"
	"github.com/prometheus/client_golang/prometheus"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/monitor/faultlog"
	"gpu_node_exporter/internal/verdict"
)

const (
	pollInterval = time.Second
	// heartbeatInterval is the kubelet's own for an unchanged status.
	heartbeatInterval = 5 * time.Minute
	maxRetryInterval  = time.Minute
	// startWait keeps a restart of the exporter from showing as unknown.
	startWait = 30 * time.Second
	// eventLife is how long the API server keeps an event by default.
	eventLife = time.Hour
)

// Reporter speaks for one node.
type Reporter struct {
	Client *Client
	Node   string
	Policy verdict.Policy
	Latest func() *monitor.Evaluation
	Logger log.Logger

	// known is the node as the server last showed it, and nil until it has.
	known       atomic.Pointer[metadata]
	sent        []conditionState
	sentBooting bool
	sentAt      time.Time
	// posted is the id of the last incident that needs no event any more.
	posted uint64
}

// Start returns the metric that says how it fares, which has no series until it has tried.
func (r *Reporter) Start(ctx context.Context) prometheus.Collector {
	success := prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "gpunode_kubernetes_sync_successful", Help: "0 while the API server lacks the node's latest conditions or events.",
	}, nil)
	faults, failures := faultlog.New(r.Logger), map[string]*model.Problem{}
	var mu sync.Mutex
	note := func(subject string, err error) {
		mu.Lock()
		defer mu.Unlock()
		if failures[subject] = model.ProblemOf(err); failures["conditions"] == nil && failures["events"] == nil {
			success.WithLabelValues().Set(1)
		} else {
			success.WithLabelValues().Set(0)
		}
		faults.Update("kubernetes", maps.Clone(failures))
	}
	// Each has a loop of its own, so that events which are refused or slow never delay a condition.
	go r.repeat(ctx, "conditions", note, r.setConditions)
	go r.repeat(ctx, "events", note, r.postEvents)
	return success
}

// errNotYet is for a step that has nothing to go by so far.
var errNotYet = errors.New("not yet")

func (r *Reporter) repeat(ctx context.Context, subject string, note func(string, error), step func(context.Context, *model.Evaluation) error) {
	started, hasVerdict := time.Now(), false
	for wait := pollInterval; ; {
		// The jitter spares a server that comes back the whole fleet at once.
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait/2 + rand.N(wait)):
		}
		e := r.Latest()
		if hasVerdict = hasVerdict || e != nil && (!e.Health.Pending() || time.Since(started) > startWait); !hasVerdict {
			continue
		}
		err := step(ctx, &e.Evaluation)
		if ctx.Err() != nil || errors.Is(err, errNotYet) {
			continue
		}
		if note(subject, err); err != nil {
			wait = min(2*wait, maxRetryInterval)
		} else {
			wait = pollInterval
		}
	}
}

func (r *Reporter) setConditions(ctx context.Context, e *model.Evaluation) error {
	v := verdict.Of(e)
	states := conditionsOf(v, e.Owners, r.Policy)
	// While a driver has yet to load, the checks that need it find nothing, and that disproves no fault.
	booting := v.Booting(r.Policy) && v.Decide(r.Policy).State != verdict.Healthy
	if slices.Equal(states, r.sent) && booting == r.sentBooting && time.Since(r.sentAt) < heartbeatInterval {
		return nil
	}
	// A condition's time of transition is the server's to keep, across our restarts too.
	current, err := r.Client.patchConditions(ctx, r.Node, nil)
	if err != nil {
		return err
	}
	r.known.Store(&current.Metadata)
	now := time.Now().UTC().Truncate(time.Second)
	conditions := make([]condition, len(states))
	for i, state := range states {
		conditions[i] = condition{state, now, now}
		for _, before := range current.Status.Conditions {
			// What cannot be checked does not end a fault.
			if before.Type == state.Type && before.Status == "True" && (state.Status == "Unknown" || booting && state.Status == "False") {
				conditions[i].conditionState = before.conditionState
			}
			if before.Type == state.Type && before.Status == conditions[i].Status && !before.Transition.IsZero() {
				conditions[i].Transition = before.Transition
			}
		}
	}
	r.sent = nil // which may or may not be so, if the answer is lost
	if _, err := r.Client.patchConditions(ctx, r.Node, conditions); err != nil {
		return err
	}
	r.sent, r.sentBooting, r.sentAt = states, booting, time.Now()
	return nil
}

func (r *Reporter) postEvents(ctx context.Context, e *model.Evaluation) error {
	history, known := e.Health.History, r.known.Load()
	if known == nil {
		return errNotYet
	}
	r.posted = min(r.posted, history.LastID) // another exporter's history may have taken the place of ours
	for _, incident := range history.Incidents {
		if incident.ID > r.posted && (incident.Open() || time.Since(*incident.End) < eventLife) {
			if err := r.Client.post(ctx, eventOf(incident, *known)); err != nil {
				return err
			}
		}
		r.posted = max(r.posted, incident.ID)
	}
	return nil
}
