// Package machine reads the host's own parts: its BMC, drives, mounts, memory and CPUs, and runs a site's scripts.
// Only sysfs is read at a scrape. All else is polled in the background.
package machine

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
)

const pollInterval = time.Minute

var (
	notYetRun = model.NewProblem(model.Starting, "its first run has not ended")
	noAnswer  = model.NewProblem(model.Unreadable, "no answer in time")
)

type Options struct{ Sysfs, Procfs, Devfs, Rootfs string }

// Source is safe for concurrent use. It starts to poll at its first Read.
type Source struct {
	Options
	sysfs inflight.Slot[model.MachineReading]
	// Only the read in that slot uses these two. The size takes a file for each CPU, and so is read rarely.
	size   model.Size
	sizeAt time.Time

	mu      sync.Mutex
	site    model.SiteChecks
	stopped bool
	// There is one poll each of the first two.
	bmc      polls[*model.BMCReading]
	lastBoot polls[model.LastBoot]
	smart    polls[smartResult]
	mounts   polls[model.Mount]
	scripts  polls[model.ScriptRun]
}

// Configure takes effect at the next Read. A script that has not changed keeps its result.
func (s *Source) Configure(site model.SiteChecks) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.site = site
}

// Read waits for no poll, but for a moment after one has started.
func (s *Source) Read(ctx context.Context) *model.MachineReading {
	r, err := s.sysfs.Do(ctx, func() (r model.MachineReading, err error) {
		if time.Since(s.sizeAt) > 10*pollInterval {
			s.size, s.sizeAt = s.readSize(), time.Now()
		}
		r.Size, r.MemoryErrors, r.TakenDrives = s.size, s.readMemoryErrors(), s.takenDrives()
		r.Drives, err = s.listDrives()
		return r, err
	})
	r.Failure, r.Drives = model.ProblemOf(err), slices.Clone(r.Drives)
	// That is enough for a node with no BMC, whose first verdict is then complete.
	const moment = 20 * time.Millisecond
	if s.addPolls(&r) {
		time.Sleep(moment)
		s.addPolls(&r)
	}
	return &r
}

// addPolls reports whether it has started any.
func (s *Source) addPolls(r *model.MachineReading) (started bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return false
	}
	r.BMC, r.LastBoot = s.bmc.latest("", &started, s.pollBMC), s.lastBoot.latest("", &started, s.pollLastBoot)
	for i, d := range r.Drives {
		if d.State == "live" {
			result := s.smart.latest(d.Name+" "+d.Serial, &started, func(ctx context.Context) *inflight.Poll[smartResult] { return s.pollSMART(ctx, d.Name) })
			r.Drives[i].Warnings, r.Drives[i].WarningsFailure = result.warnings, result.failure
		}
	}
	r.Mounts, r.Scripts = nil, nil
	for _, path := range s.site.Mounts {
		r.Mounts = append(r.Mounts, s.mounts.latest(path, &started, func(ctx context.Context) *inflight.Poll[model.Mount] { return s.pollMount(ctx, path) }))
	}
	run := func(script model.Script) model.ScriptRun {
		return s.scripts.latest(fmt.Sprintf("%#v", script), &started,
			func(ctx context.Context) *inflight.Poll[model.ScriptRun] { return pollScript(ctx, script) })
	}
	for _, script := range s.site.Scripts {
		r.Scripts = append(r.Scripts, run(script))
	}
	if s.site.IMEX {
		r.IMEX = &model.IMEX{ScriptRun: run(imexQuery)}
		r.IMEX.State = imexState.FindString(r.IMEX.Output)
	}
	s.smart.endUnused()
	s.mounts.endUnused()
	s.scripts.endUnused()
	return started
}

// Stop kills the scripts that are running, and waits a moment for them to end.
func (s *Source) Stop() {
	s.mu.Lock()
	s.stopped = true
	children := slices.Concat(s.mounts.endAll(), s.scripts.endAll())
	_, _, _ = s.bmc.endAll(), s.lastBoot.endAll(), s.smart.endAll()
	s.mu.Unlock()
	patience := time.After(100 * time.Millisecond)
	for _, done := range children {
		select {
		case <-done:
		case <-patience:
			return
		}
	}
}
