// Package kubernetes sets a node's own conditions, and posts an event for each of its incidents.
//
// It runs beside the scrapes and only subscribes to the monitor, so a slow API server cannot delay them.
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
	// minInterval is the usual pause between two attempts. It doubles after each failure.
	minInterval = time.Second
	// heartbeatInterval is the kubelet's own for an unchanged status.
	heartbeatInterval = 5 * time.Minute
	maxRetryInterval  = time.Minute
	// startWait keeps a restart of the exporter from showing as unknown.
	startWait = 30 * time.Second
	// eventLife is how long the API server keeps an event by default.
	eventLife = time.Hour
)

// API is the part of the API server that a Reporter uses.
type API interface {
	patchConditions(ctx context.Context, node string, conditions []condition) (node, error)
	post(context.Context, event) error
}

type Reporter struct {
	API       API
	Node      string
	Policy    verdict.Policy
	Subscribe func() <-chan monitor.Update
	Logger    log.Logger

	// known is the node as the server last showed it, and nil until it has.
	known       atomic.Pointer[metadata]
	sent        []conditionState
	sentBooting bool
	sentAt      time.Time
}

// Start returns a metric that says whether reporting works. It has no series until the first attempt.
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

// errNotYet is returned by a step that must wait for another one.
var errNotYet = errors.New("not yet")

// repeat calls step for each update, and again until it succeeds. The step removes the transitions that it has dealt with.
func (r *Reporter) repeat(ctx context.Context, subject string, note func(string, error), step func(context.Context, *monitor.Update) error) {
	updates, started, hasVerdict := r.Subscribe(), time.Now(), false
	var current monitor.Update
	var retry <-chan time.Time
	for wait := minInterval; ; {
		// While a retry is due, updates accumulate in the subscription.
		if retry != nil {
			select {
			case <-ctx.Done():
				return
			case <-retry:
			}
		}
		if retry == nil || len(updates) > 0 {
			update, open := <-updates
			if !open || ctx.Err() != nil {
				return
			}
			current = monitor.Update{Evaluation: update.Evaluation, Transitions: append(current.Transitions, update.Transitions...)}
		}
		err := errNotYet
		if hasVerdict = hasVerdict || !current.Health.Pending() || time.Since(started) > startWait; hasVerdict {
			err = step(ctx, &current)
		}
		if ctx.Err() == nil && !errors.Is(err, errNotYet) {
			note(subject, err)
			wait = min(2*wait, maxRetryInterval)
		}
		// The jitter keeps the whole fleet from reaching a server that comes back at the same moment.
		if retry = time.After(wait/2 + rand.N(wait)); err == nil {
			retry, wait = nil, minInterval
		}
	}
}

func (r *Reporter) setConditions(ctx context.Context, update *monitor.Update) error {
	update.Transitions = nil
	v := verdict.Of(&update.Evaluation.Evaluation)
	states := conditionsOf(v, update.Owners, r.Policy)
	// While a driver has yet to load, the checks that need it find nothing, and that disproves no fault.
	booting := v.Booting(r.Policy) && v.Decide(r.Policy).State != verdict.Healthy
	if slices.Equal(states, r.sent) && booting == r.sentBooting && time.Since(r.sentAt) < heartbeatInterval {
		return nil
	}
	// A condition's time of transition is the server's to keep, across our restarts too.
	current, err := r.API.patchConditions(ctx, r.Node, nil)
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
	if _, err := r.API.patchConditions(ctx, r.Node, conditions); err != nil {
		return err
	}
	r.sent, r.sentBooting, r.sentAt = states, booting, time.Now()
	return nil
}

func (r *Reporter) postEvents(ctx context.Context, update *monitor.Update) error {
	// An incident that has ended long ago needs no event, which also bounds the list while the server is down.
	update.Transitions = slices.DeleteFunc(update.Transitions, func(t model.Transition) bool {
		if t.Change != model.Recorded {
			return true
		}
		incident, exists := update.Health.History.Incident(t.Incident.ID)
		return !exists || !incident.Open() && time.Since(*incident.End) >= eventLife
	})
	known := r.known.Load()
	if known == nil {
		return errNotYet
	}
	for ; len(update.Transitions) > 0; update.Transitions = update.Transitions[1:] {
		// The history may have learned the incident's jobs since it was recorded.
		incident, _ := update.Health.History.Incident(update.Transitions[0].Incident.ID)
		if err := r.API.post(ctx, eventOf(incident, *known)); err != nil {
			return err
		}
	}
	return nil
}
