package gpu

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/sys/sysfs"
)

// steadyInterval bounds how long the release file goes unnoticed; failingInterval is for while NVML fails.
const steadyInterval, failingInterval = time.Second, 250 * time.Millisecond

// published is what a step leaves for readers. It is replaced, never changed, so no reader waits for Run's I/O.
type published struct {
	supervisor
	// serving is nil unless NVML is attached.
	serving *process
	all     []*process
	// replaced closes when there is a newer one.
	replaced chan struct{}
}

// Run keeps a child serving until ctx ends, and then stops it.
func (s *Source) Run(ctx context.Context) {
	current, processes := s.current.Load().supervisor, map[int]*process{}
	timer := time.NewTimer(steadyInterval)
	defer timer.Stop()
	for ctx.Err() == nil {
		var todo commands
		current, todo = current.step(s.observe(processes))
		for _, id := range todo.stop {
			processes[id].stop()
		}
		maps.DeleteFunc(processes, func(id int, _ *process) bool {
			return !slices.ContainsFunc(current.children, func(c child) bool { return c.id == id })
		})
		if p := processes[todo.adopt]; p != nil {
			p.hasNodesOnlyForListed, p.inContainer = s.options.deviceNodes() == len(p.devices), sysfs.IsPrivateDev(s.options.Devfs)
			if filepath.IsAbs(p.hello.Library) {
				p.library, _ = os.Stat(p.hello.Library)
			}
		}
		s.publish(current, processes)
		if todo.adopt != 0 {
			go s.Read(ctx) // which identifies each GPU, and starts its sampler and events
		}
		if todo.start != 0 {
			processes[todo.start] = s.start()
			s.publish(current, processes)
		}
		s.options.OnFailure(current.lastFailure)

		interval := steadyInterval
		if current.lastFailure != nil {
			interval = failingInterval
		}
		timer.Reset(interval)
		s.liveness.sleepUntil(time.Now().Add(interval))
		select {
		case <-ctx.Done():
		case <-timer.C:
		case <-s.wake:
		}
	}
	stopAndWait(slices.Collect(maps.Values(processes)))
}

func (s *Source) observe(processes map[int]*process) observation {
	awakeSince := s.liveness.awake(time.Now())
	s.liveness.sleepUntil(time.Time{})
	seen := observation{
		awakeSince: awakeSince, keepAway: s.options.Exclusive && s.options.mayLeaveGPUsUnusable(),
		released: s.options.released(), driverLoaded: s.options.driverLoaded(),
		unlistedGPU: s.unlistedGPU.Swap(nil), children: map[int]childStatus{},
	}
	for id, p := range processes {
		status := p.status()
		status.outdated = p.libraryChanged() || p.mismatches < s.mismatches.Load() && !s.options.Exclusive
		seen.children[id] = status
	}
	seen.kept = seen.released && s.options.kept()
	seen.now = time.Now()
	return seen
}

func (s *Source) publish(current supervisor, processes map[int]*process) {
	next := &published{supervisor: current, all: slices.Collect(maps.Values(processes)), replaced: make(chan struct{})}
	for _, c := range current.in(serving) {
		next.serving = processes[c.id]
	}
	if reason := current.state.Reason(); reason == model.Released || reason == model.NoDriver {
		s.liveness.forget()
	}
	close(s.current.Swap(next).replaced)
}

// start returns a process that has already exited if there can be none.
func (s *Source) start() *process {
	p := &process{greeted: make(chan struct{}), deliver: s.deliver, changed: s.wakeUp, liveness: &s.liveness, mismatches: s.mismatches.Load()}
	var lock *os.File
	if s.options.Exclusive {
		if lock, p.startErr = s.options.lock(); p.startErr == nil {
			defer func() { _ = lock.Close() }()
		}
	}
	if p.startErr == nil {
		p.child, p.startErr = Child.Start(Config{Libraries: s.options.libraries(), Devfs: s.options.nvidiaDevfs(), Wants: s.options.Wants}, lock, p.receive)
	}
	go func() {
		if p.child != nil {
			<-p.child.Exited()
		}
		s.wakeUp()
	}()
	return p
}

func stopAndWait(processes []*process) {
	for _, p := range processes {
		p.stop()
	}
	// A child stuck in the kernel survives SIGKILL, and must not keep us from exiting.
	giveUp := time.After(StopGrace + time.Second/2)
	for _, p := range processes {
		if p.child == nil {
			continue
		}
		select {
		case <-p.child.Exited():
		case <-giveUp:
			return
		}
	}
}

// Kill ends every child at once, for a caller that cannot wait for Run.
func (s *Source) Kill() {
	for _, p := range s.current.Load().all {
		if p.child != nil {
			p.child.Kill()
		}
	}
}

// Rescan says whether the bus has a working GPU that NVML does not list.
func (s *Source) Rescan(needed bool) {
	s.unlistedGPU.Store(&needed)
	if needed {
		s.wakeUp()
	}
}

// NoteMismatches takes the kernel's count of programs whose library did not fit the driver.
// Ours goes on working after an upgrade, so only a new child can tell whether it is the node's library or a container's.
func (s *Source) NoteMismatches(count uint64) {
	if s.mismatches.Swap(count) < count {
		s.wakeUp()
	}
}

func (s *Source) wakeUp() { inflight.Wake(s.wake) }
