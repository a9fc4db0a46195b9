package monitor

import (
	"slices"

	"gpu_node_exporter/internal/model"
)

// maxPendingTransitions bounds what waits for a subscriber that does not read. It is more than the history has incidents.
const maxPendingTransitions = 2000

// Update is the latest evaluation, and the transitions since the subscriber's previous update.
type Update struct {
	*Evaluation
	Transitions []model.Transition
}

// Subscribe returns a channel that has an update after each evaluation, and is closed when the monitor stops.
//
// The first update starts from nothing: each active finding has started, and each incident has been recorded.
// A slow subscriber delays nobody. It misses evaluations, and gets their transitions with the next update.
func (m *Monitor) Subscribe() <-chan Update {
	s := &subscription{updates: make(chan Update, 1)}
	select {
	case m.subscriptions <- s:
	case <-m.stopped:
		close(s.updates)
	}
	return s.updates
}

type subscription struct {
	updates chan Update
	// count is the number of its last transition.
	count uint64
	// pending wait for the first evaluation that has read every source.
	pending []model.Transition
}

// send replaces an update that has not been read. Only one goroutine sends, so there is room afterwards.
func (s *subscription) send(latest *Evaluation, transitions []model.Transition) {
	select {
	case unread := <-s.updates:
		s.pending = unread.Transitions
	default:
	}
	for _, t := range transitions {
		s.count++
		t.Number = s.count
		s.pending = append(s.pending, t)
	}
	s.pending = s.pending[max(0, len(s.pending)-maxPendingTransitions):]
	if latest != nil {
		s.updates <- Update{latest, s.pending}
		s.pending = nil
	}
}

// publisher belongs to the goroutine that owns the memory.
type publisher struct {
	subscriptions []*subscription
	// last is the previous evaluation, which may have read only some sources.
	last *Evaluation
}

func (p *publisher) add(s *subscription, latest *Evaluation) {
	p.subscriptions = append(p.subscriptions, s)
	if p.last != nil {
		s.send(latest, slices.Concat(started(p.last.Health.Findings, p.last), recorded(p.last, 0)))
	}
}

func (p *publisher) publish(e, latest *Evaluation) {
	var inherited []model.Transition
	var lastIncident uint64
	if p.last == nil {
		inherited = started(e.MemoryBefore.Boot.Shown(), e)
	} else {
		// Another exporter's history may have replaced ours since the last evaluation.
		lastIncident = min(p.last.Health.History.LastID, e.MemoryBefore.History.LastID)
	}
	p.last = e
	transitions := slices.Concat(inherited, e.Health.Transitions, recorded(e, lastIncident))
	for _, s := range p.subscriptions {
		s.send(latest, transitions)
	}
}

func (p *publisher) close() {
	for _, s := range p.subscriptions {
		close(s.updates)
	}
}

// started describes each finding as e does, if e has it, since a finding from the state file lacks its part.
func started(findings []model.Finding, e *Evaluation) (transitions []model.Transition) {
	for _, f := range findings {
		if i := slices.IndexFunc(e.Health.Findings, f.SameSubject); i >= 0 {
			f.Part, f.Where, f.Summary = e.Health.Findings[i].Part, e.Health.Findings[i].Where, e.Health.Findings[i].Summary
		}
		transitions = append(transitions, model.Transition{Change: model.Started, Time: e.Time, Finding: f})
	}
	return transitions
}

func recorded(e *Evaluation, afterID uint64) (transitions []model.Transition) {
	for _, incident := range e.Health.History.Incidents {
		if incident.ID > afterID {
			transitions = append(transitions, model.Transition{Change: model.Recorded, Time: e.Time, Incident: incident})
		}
	}
	return transitions
}
