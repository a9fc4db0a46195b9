package gpu

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"gpu_node_exporter/internal/sys/sysfs"
)

const (
	// steadyInterval bounds how long the release file goes unnoticed; superviseInterval is for when NVML is in trouble.
	steadyInterval    = time.Second
	superviseInterval = 250 * time.Millisecond
	// hangLimit is how long NVML may answer for no GPU at all before a new child
	// is tried. With StopGrace, it brings GPUs back within 15 s of a recovery.
	hangLimit = 8 * time.Second
	// steadyAfter is how long a child must serve before its predecessor's fault counts as over.
	steadyAfter = 5 * time.Second

	minRetryDelay, maxRetryDelay   = 500 * time.Millisecond, 5 * time.Second
	minRescanDelay, maxRescanDelay = 5 * time.Second, 5 * time.Minute

	// maxChildren counts those that will not die, too.
	maxChildren = 2
)

var errHung = errors.New("NVML answers for no GPU")

// supervision is the part of Source that decides which children run.
type supervision struct {
	state        State
	stateChanged chan struct{}
	fault        error
	// lingering is the last fault, kept until a child has proved steady, so that a crash loop is one fault.
	lingering error
	// troubledSince is when NVML last began to hang or crash; zero once a child is steady.
	troubledSince time.Time
	startingSince time.Time

	// children holds every child not yet reaped; starting those that may yet serve, oldest first.
	children, starting []*process
	serving            *process
	servingSince       time.Time
	restricted         bool
	restarts           uint64

	stoppedAt   time.Time
	retryAt     time.Time
	retryDelay  time.Duration
	rescanDelay time.Duration
}

// Run keeps a child serving until ctx ends, and then stops it.
func (s *Source) Run(ctx context.Context) {
	ticker := time.NewTicker(superviseInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		fault := s.supervise(ctx, s.options.released(), s.options.driverLoaded())
		if s.options.OnFault(fault); fault == nil {
			ticker.Reset(steadyInterval)
		} else {
			ticker.Reset(superviseInterval)
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-s.wake:
		}
	}

	s.mu.Lock()
	s.stopAll()
	children := s.children
	s.mu.Unlock()
	// A child stuck in the kernel survives SIGKILL, and must not keep us from exiting.
	giveUp, cancel := context.WithTimeout(context.WithoutCancel(ctx), StopGrace+time.Second/2)
	defer cancel()
	for _, p := range children {
		select {
		case <-p.exited:
		case <-giveUp.Done():
		}
	}
}

// Kill ends every child at once, for a caller that cannot wait for Run.
func (s *Source) Kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.children {
		_ = p.cmd.Process.Kill()
	}
}

// Rescan says whether the bus has a working GPU that NVML does not list. Only
// a new child can find one; while that fails, it is tried ever more rarely.
func (s *Source) Rescan(needed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.serving == nil {
		return
	}
	if !needed {
		s.rescanDelay = 0
	} else if delay := max(s.rescanDelay, minRescanDelay); time.Since(s.servingSince) >= delay {
		s.rescanDelay = min(2*delay, maxRescanDelay)
		s.restarts++
		s.stopAll()
		s.setState(Starting, nil)
		s.poke()
	}
}

func (s *Source) poke() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// supervise takes one step, and returns the fault to report.
func (s *Source) supervise(ctx context.Context, released, driverLoaded bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.children = slices.DeleteFunc(s.children, func(p *process) bool { return closed(p.exited) })
	switch {
	case released && len(s.children) > 0:
		s.standDown(Releasing)
	case released:
		s.standDown(Released)
	case !driverLoaded:
		s.standDown(NoDriver)
	default:
		if s.state == Releasing || s.state == Released || s.state == NoDriver {
			s.setState(Starting, nil)
		}
		s.watchStarting(ctx)
		s.watchServing()
		s.startIfNeeded()
	}
	return s.lingering
}

func (s *Source) standDown(state State) {
	s.stopAll()
	s.setState(state, nil)
	s.recovered()
	clear(s.silentSince)
}

func (s *Source) recovered() {
	s.lingering, s.troubledSince, s.retryDelay, s.retryAt = nil, time.Time{}, 0, time.Time{}
}

func (s *Source) watchStarting(ctx context.Context) {
	for _, p := range slices.Clone(s.starting) {
		switch {
		case p.attached():
			s.starting = slices.DeleteFunc(s.starting, func(other *process) bool { return other == p })
			s.stopAll()
			s.serving, s.servingSince = p, time.Now()
			s.restricted = sysfs.IsPrivateDev(s.options.Devfs) && s.options.deviceNodes() == p.hello.Count
			s.setState(Attached, nil)
			// The first read identifies each GPU and starts its sampler and events.
			go func() { s.assemble(p, p.askAll(ctx)) }()
			return
		case closed(p.greeted):
			s.fail(p.hello.State, errors.New(p.hello.Reason), time.Now())
			return
		case closed(p.exited):
			s.fail(Failed, p.err, time.Now())
			return
		}
	}
	// Starting can be slow as well as hung: without persistence mode the driver
	// boots each GPU in turn. So the oldest child is left to finish, while younger
	// ones take turns beside it in case it never will.
	if n := len(s.starting); n > 0 && time.Since(s.starting[n-1].started) > hangLimit {
		s.troubledSince = earliest(s.troubledSince, s.starting[0].started)
		if n > 1 {
			s.starting[n-1].stop()
			s.starting = s.starting[:n-1]
			s.setState(Hung, errHung)
		}
	}
}

func (s *Source) watchServing() {
	p := s.serving
	if p == nil {
		return
	}
	silent, stuck := s.silence(p)
	switch {
	case closed(p.exited):
		s.fail(Failed, p.err, time.Now())
	case silent > hangLimit && stuck:
		s.fail(Hung, errHung, time.Now().Add(-silent))
	case silent > hangLimit:
		// Every GPU is lost, which is known already. A new child may find them again.
		s.restarts++
		s.stopAll()
		s.setState(Starting, nil)
	case silent == 0 && time.Since(s.servingSince) > steadyAfter:
		s.recovered()
	}
}

// silence is how long no GPU has answered, and whether any is stuck rather than lost.
func (s *Source) silence(p *process) (silent time.Duration, stuck bool) {
	silent = time.Since(s.servingSince)
	for _, device := range p.devices {
		quiet := device.slot.StuckFor()
		stuck = stuck || quiet > hangLimit
		if !device.lostSince.IsZero() {
			quiet = max(quiet, time.Since(device.lostSince))
		}
		silent = min(silent, quiet)
	}
	return silent, stuck
}

func (s *Source) startIfNeeded() {
	n := len(s.starting)
	waitingForYoung := n > 0 && time.Since(s.starting[n-1].started) <= hangLimit
	// With none starting, any child left is one that we are stopping. It gets its time alone.
	waitingForStop := n == 0 && len(s.children) > 0 && time.Since(s.stoppedAt) < StopGrace+superviseInterval
	if s.serving != nil || waitingForYoung || waitingForStop || len(s.children) >= maxChildren || time.Now().Before(s.retryAt) {
		return
	}
	var lock *os.File
	if s.options.Exclusive {
		var err error
		if lock, err = s.options.lock(); err != nil {
			s.setState(s.state, err)
			return
		}
		defer func() { _ = lock.Close() }()
	}
	p, err := startProcess(Config{Libraries: s.options.libraries(), Wants: s.options.Wants}, lock, s.deliver, s.poke)
	if err != nil {
		s.fail(Failed, err, time.Now())
		return
	}
	s.children, s.starting = append(s.children, p), append(s.starting, p)
}

func (s *Source) fail(state State, err error, since time.Time) {
	if s.serving != nil {
		s.restarts++
	}
	s.stopAll()
	s.setState(state, err)
	s.troubledSince = earliest(s.troubledSince, since)
	s.retryDelay = min(max(2*s.retryDelay, minRetryDelay), maxRetryDelay)
	s.retryAt = time.Now()
	if state != Hung { // which has cost enough time already
		s.retryAt = s.retryAt.Add(s.retryDelay)
	}
}

// stopAll stops the serving child and those that are starting.
func (s *Source) stopAll() {
	for _, p := range append(s.starting, s.serving) {
		if p != nil {
			p.stop()
			s.stoppedAt = time.Now()
		}
	}
	s.serving, s.starting = nil, nil
}

func (s *Source) setState(state State, fault error) {
	s.fault = fault
	if fault != nil {
		s.lingering = fault
	}
	if state == s.state {
		return
	}
	if state == Starting {
		s.startingSince = time.Now()
	}
	s.state = state
	close(s.stateChanged)
	s.stateChanged = make(chan struct{})
}
