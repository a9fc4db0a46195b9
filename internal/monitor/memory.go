package monitor

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/go-kit/log/level"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/sys/text"
)

// request asks the owner of the memory to check a snapshot.
type request struct {
	snapshot *model.Snapshot
	options  health.Options
	// complete is set if the snapshot has every source that the checks can have. Only then are users' requests read.
	complete bool
	asked    userRequests
	files    model.FileStatus
	reply    chan *Evaluation
}

// remembered is the memory as of one evaluation. It is replaced, never changed.
type remembered struct {
	bootID string
	memory health.Memory
	// carriedOut holds the requests whose files may still be there.
	carriedOut state.Requests
	// waiting are those that have been read, and not carried out yet.
	waiting state.Requests
	// work is as it was last read, for the evaluations that do not read it.
	work model.Work
}

// takeRequests moves those that are new into the options.
func (next *remembered) takeRequests(r *request) {
	if r.asked.work != nil {
		next.work = *r.asked.work
	}
	r.options.RequestsFailure, r.options.Work = r.asked.failure, next.work
	// A request refers to the Xids before it, so all of those must have been read.
	if r.asked.waiting == nil || r.snapshot.Host.Failure != nil || r.snapshot.Events != nil && r.snapshot.Events.Replaying() {
		return
	}
	all := maps.Clone(r.asked.waiting)
	maps.Copy(all, next.waiting)
	fresh := maps.Clone(all)
	maps.DeleteFunc(fresh, func(name string, _ model.Request) bool { _, done := next.carriedOut[name]; return done })
	r.options.Requests, next.carriedOut, next.waiting = fresh.List(), all, nil
}

// ownMemory is the one goroutine that advances the memory. It does no I/O but through the logger, which must not block.
func (m *Monitor) ownMemory() {
	newest, readings, started := newestReadings{}, lastReadings{}, time.Now()
	var lineRates LineRates
	var subscribers publisher
	defer subscribers.close()
	for {
		select {
		case <-m.stopped:
			return
		case s := <-m.subscriptions:
			subscribers.add(s, m.Latest())
		case a := <-m.adoptions:
			m.remembered.Store(new(a.apply(*m.remembered.Load())))
			close(a.done)
		case r := <-m.requests:
			next := *m.remembered.Load()
			next.takeRequests(&r)
			var e *Evaluation
			e, next.memory = r.evaluate(newest.merge(r.snapshot), next.memory)
			lineRates = lineRates.after(r.snapshot)
			e.LineRates = lineRates
			next.bootID = cmp.Or(next.bootID, r.snapshot.Host.BootID)
			m.remembered.Store(&next)
			if m.saver != nil && !m.lockedOut.Load() {
				readings.add(r.snapshot)
				m.saver.queue(m.lastMinutes(next.memory.History, e.MemoryBefore.History.LastID, readings, started))
			}
			if latest := m.Latest(); r.complete && (latest == nil || !latest.Time.After(e.Time)) {
				m.latest.Store(e)
			}
			if r.complete && !m.config.Node.OneShot {
				m.jobs.observe(&e.Evaluation)
			}
			if m.saver != nil {
				m.saver.wakeUp()
			}
			if !m.config.Node.OneShot {
				m.logRequests(e.Options.Requests)
			}
			subscribers.publish(e, m.Latest())
			r.reply <- e
		}
	}
}

// evaluate checks the given readings. The caller still gets its own to show, which a slower scrape may have more of.
func (r request) evaluate(readings *model.Snapshot, before health.Memory) (*Evaluation, health.Memory) {
	result, memory := health.Evaluate(checks.All, readings, before, r.options)
	e := model.Evaluation{Snapshot: r.snapshot, Health: result, Files: r.files}
	return &Evaluation{Evaluation: e, MemoryBefore: before, Options: r.options, Inventory: memory.Inventory}, memory
}

// newestReadings holds by source the snapshot with its newest reading so far.
type newestReadings map[model.Source]*model.Snapshot

// merge puts newer readings in place of a snapshot's own, since scrapes that overlap can end in any order.
func (n newestReadings) merge(s *model.Snapshot) *model.Snapshot {
	merged := *s
	for source := range s.Durations {
		newest := n[source]
		if newest == nil || !newest.Time.After(s.Time) {
			n[source] = s
			continue
		}
		merged.CopySource(source, newest)
		if newest.Time.After(merged.Time) {
			merged.Time = newest.Time
		}
	}
	return &merged
}

func (m *Monitor) logRequests(requests []model.Request) {
	for _, request := range requests {
		_ = level.Info(m.logger).Log("msg", "Carrying out a request", "command", text.Printable(request.Command), "parts", text.Printable(fmt.Sprint(request.Targets)))
	}
}
