package monitor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/health/jobs"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/sys/inflight"
)

// compactAfter is how many lines are appended to the file of jobs before those that are outdated go.
const compactAfter = 2000

const maxRecentJobs = 16

// jobBook holds the records that are not on disk yet. Its lock is never held across I/O.
type jobBook struct {
	mu     sync.Mutex
	ledger jobs.Ledger
	// unsaved is oldest first, and has each stay once. Without a state directory it is all that is remembered.
	unsaved []model.JobRecord

	// recent holds the last jobs that have ended, oldest first. recall adds those from before the start.
	recent []model.JobRecord
	recall sync.Once

	reads inflight.Slot[savedJobs]
}

func (b *jobBook) observe(e *model.Evaluation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	changed := b.ledger.Observe(e)
	b.queue(changed)
	b.recent = appendRecords(b.recent, maxRecentJobs, slices.DeleteFunc(changed, func(r model.JobRecord) bool { return r.End.IsZero() })...)
}

// appendRecords keeps only the latest record of each stay, and drops the oldest beyond the limit.
func appendRecords(list []model.JobRecord, limit int, records ...model.JobRecord) []model.JobRecord {
	for _, r := range records {
		list = append(slices.DeleteFunc(list, func(old model.JobRecord) bool { return old.Stay() == r.Stay() }), r)
	}
	return slices.Delete(list, 0, max(0, len(list)-limit))
}

func hasStay(records []model.JobRecord, r model.JobRecord) bool {
	return slices.ContainsFunc(records, func(other model.JobRecord) bool { return other.Stay() == r.Stay() })
}

// RecentJobs returns those that run and the last that have ended, newest first. It waits for no disk, so its first answer may lack the stored ones.
func (m *Monitor) RecentJobs() (running, ended []model.JobRecord) {
	b := &m.jobs
	b.recall.Do(func() {
		if m.config.StateDir != "" {
			go b.recallFrom(m.config.StateDir)
		}
	})
	b.mu.Lock()
	defer b.mu.Unlock()
	running = b.ledger.Running()
	ended = slices.DeleteFunc(slices.Clone(b.recent), func(r model.JobRecord) bool { return hasStay(running, r) })
	slices.Reverse(ended)
	return running, ended
}

func (b *jobBook) recallFrom(dir string) {
	var stored []model.JobRecord
	// job reports a file that is damaged.
	_, _ = state.LoadJobs(dir, "", func(r model.JobRecord) bool { stored = appendRecords(stored, maxRecentJobs, r); return false })
	b.mu.Lock()
	defer b.mu.Unlock()
	b.recent = appendRecords(stored, maxRecentJobs, b.recent...)
}

func (b *jobBook) queue(records []model.JobRecord) {
	b.unsaved = appendRecords(b.unsaved, state.MaxJobs, records...)
}

// inMemory returns copies.
func (b *jobBook) inMemory() (unsaved, running []model.JobRecord) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.unsaved), b.ledger.Running()
}

// saveJobs keeps a record in memory until it is on disk. The last time, it also saves how far the running jobs have come.
func (s *saver) saveJobs(last bool) error {
	b, dir := &s.monitor.jobs, s.monitor.config.StateDir
	b.mu.Lock()
	if last {
		b.queue(b.ledger.Running())
	}
	records := slices.Clone(b.unsaved)
	b.mu.Unlock()
	if len(records) == 0 {
		return nil
	}
	if err := state.AppendJobs(dir, records); err != nil {
		return err
	}
	saved := map[model.Stay]model.JobRecord{}
	for _, r := range records {
		saved[r.Stay()] = r
	}
	b.mu.Lock()
	b.unsaved = slices.DeleteFunc(b.unsaved, func(r model.JobRecord) bool {
		own, found := saved[r.Stay()]
		return found && own.Last.Equal(r.Last) && own.End.Equal(r.End)
	})
	b.mu.Unlock()
	// The count starts at zero, so the first save of each run compacts too.
	if s.jobsUntilCompaction -= len(records); s.jobsUntilCompaction > 0 || last {
		return nil
	}
	s.jobsUntilCompaction = compactAfter
	return state.CompactJobs(dir)
}

type savedJobs struct {
	query   jobs.Query
	records []model.JobRecord
	err     error
}

// Job says what the node knows of a job, as of an evaluation. A disk that hangs holds one thread, however many ask.
func (m *Monitor) Job(ctx context.Context, e *Evaluation, q jobs.Query) jobs.Answer {
	// A record leaves the memory only once it is in the file, so the memory is read first.
	unsaved, running := m.jobs.inMemory()
	records, err := m.savedJobs(ctx, q)
	records = append(records, slices.DeleteFunc(slices.Concat(unsaved, running), func(r model.JobRecord) bool { return !q.Matches(r) })...)
	answer := jobs.Node{
		Catalogue: checks.All, Now: e.Time, Host: e.Host.Name, BootID: e.Host.BootID, Parts: e.Health.Parts, History: e.Health.History,
		IsRunning: func(r model.JobRecord) bool { return hasStay(running, r) },
	}.Answer(q, records)
	if !m.ReadsAll(model.Sources{model.SourceOwners}) {
		err = errors.Join(err, errors.New("it keeps no record of jobs, since its owners collector is switched off"))
	}
	if err != nil {
		answer.Errors = append(answer.Errors, model.ProblemOf(err).Text)
	}
	return answer
}

func (m *Monitor) savedJobs(ctx context.Context, q jobs.Query) ([]model.JobRecord, error) {
	for m.config.StateDir != "" {
		saved, err := m.jobs.reads.Do(ctx, func() (savedJobs, error) {
			records, err := state.LoadJobs(m.config.StateDir, q.Name(), q.Matches)
			return savedJobs{q, records, err}, nil
		})
		if err != nil {
			return nil, fmt.Errorf("its records of jobs could not be read: %w", err)
		}
		// The read under way may have been for another job.
		if saved.query == q {
			return slices.Clone(saved.records), saved.err
		}
	}
	return nil, nil
}

// StoredJob is Job from the files of a state directory alone.
func StoredJob(dir string, q jobs.Query) (jobs.Answer, error) {
	records, jobsErr := state.LoadJobs(dir, q.Name(), q.Matches)
	stored, stateErr := state.Load(dir)
	history, historyErr := state.LoadHistory(dir)
	now := time.Now()
	answer := jobs.Node{
		Catalogue: checks.All, Now: now, Host: stored.Inventory.Host, BootID: stored.Boot.ID, Parts: stored.Inventory.Parts, History: history,
		IsRunning: func(r model.JobRecord) bool { return now.Sub(r.Last) < 2*jobs.Checkpoint },
	}.Answer(q, records)
	return answer, errors.Join(jobsErr, stateErr, historyErr)
}
