// Package kubernetes sets a node's own conditions, and posts an event for each of its incidents.
//
// It runs beside the scrapes and shares nothing with them but the latest evaluation, so the API server can delay none.
package kubernetes

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/go-kit/log"
	"github.com/prometheus/client_golang/prometheus"

	"gpu_node_exporter/internal/health/verdict"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/monitor/faultlog"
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

	// known is the node as the server last showed it.
	known  node
	sent   []conditionState
	sentAt time.Time
	// posted is the id of the last incident that needs no event any more.
	posted uint64
}

// Start returns the metric that says how it fares, which has no series until it has tried.
func (r *Reporter) Start(ctx context.Context) prometheus.Collector {
	success := prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "gpunode_kubernetes_sync_successful", Help: "0 while the API server lacks the node's latest conditions or events.",
	}, nil)
	go r.run(ctx, success)
	return success
}

func (r *Reporter) run(ctx context.Context, success *prometheus.GaugeVec) {
	faults, started, hasVerdict := faultlog.New(r.Logger), time.Now(), false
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
		err := r.setConditions(ctx, conditionsOf(verdict.Of(&e.Evaluation), r.Policy, time.Now()))
		if r.known.Metadata.Name != "" {
			err = errors.Join(err, r.postEvents(ctx, e.Health.History))
		}
		if ctx.Err() != nil {
			return
		}
		faults.Set("kubernetes", r.Node, err)
		if err != nil {
			success.WithLabelValues().Set(0)
			wait = min(2*wait, maxRetryInterval)
		} else {
			success.WithLabelValues().Set(1)
			wait = pollInterval
		}
	}
}

func (r *Reporter) setConditions(ctx context.Context, states []conditionState) error {
	if slices.Equal(states, r.sent) && time.Since(r.sentAt) < heartbeatInterval {
		return nil
	}
	// A condition's time of transition is the server's to keep, across our restarts too.
	current, err := r.Client.patchConditions(ctx, r.Node, nil)
	if err != nil {
		return err
	}
	r.known = current
	now := time.Now().UTC().Truncate(time.Second)
	conditions := make([]condition, len(states))
	for i, state := range states {
		conditions[i] = condition{state, now, now}
		for _, before := range current.Status.Conditions {
			if before.Type == state.Type && before.Status == state.Status && !before.Transition.IsZero() {
				conditions[i].Transition = before.Transition
			}
		}
	}
	r.sent = nil // which may or may not be so, if the answer is lost
	if _, err := r.Client.patchConditions(ctx, r.Node, conditions); err != nil {
		return err
	}
	r.sent, r.sentAt = states, time.Now()
	return nil
}

func (r *Reporter) postEvents(ctx context.Context, history model.History) error {
	r.posted = min(r.posted, history.LastID) // another exporter's history may have taken the place of ours
	for _, incident := range history.Incidents {
		if incident.ID > r.posted && (incident.Open() || time.Since(*incident.End) < eventLife) {
			if err := r.Client.post(ctx, eventOf(incident, r.known.Metadata)); err != nil {
				return err
			}
		}
		r.posted = max(r.posted, incident.ID)
	}
	return nil
}
