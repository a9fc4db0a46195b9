package gpu

import (
	"errors"
	"slices"
	"time"

	"gpu_node_exporter/internal/model"
)

const (
	// hangLimit is how long NVML may answer for no GPU at all before a new child
	// is tried. With StopGrace, it brings GPUs back within 15 s of a recovery.
	hangLimit = 8 * time.Second
	// steadyAfter is how long a child must serve before its predecessor's fault counts as over.
	steadyAfter = 5 * time.Second

	minRetryDelay, maxRetryDelay   = 500 * time.Millisecond, 5 * time.Second
	minRescanDelay, maxRescanDelay = 5 * time.Second, 5 * time.Minute
	lockRetryDelay                 = 200 * time.Millisecond

	// maxChildren counts those that will not die, too.
	maxChildren = 2
)

var errHung = errors.New("NVML answers for no GPU")

// supervisor decides which children run. It does no I/O and reads no clock: Source.Run does both for it.
type supervisor struct {
	state model.NVMLState
	// failure explains the state. lastFailure outlasts it until a child has proved steady, so that a crash loop is one fault.
	failure, lastFailure error
	// troubledSince is when NVML began to hang or crash; zero once a child is steady.
	troubledSince time.Time
	startingSince time.Time
	restarts      uint64

	// children holds those that have not exited, oldest first.
	children []child
	lastID   int

	retryAt                 time.Time
	retryDelay, rescanDelay time.Duration
}

type phase uint8

const (
	starting phase = iota
	serving
	stopping
)

type child struct {
	id    int
	phase phase
	// since is when it entered its phase.
	since time.Time
}

// observation is all that a step goes by.
type observation struct {
	now                    time.Time
	released, driverLoaded bool
	// unlistedGPU says whether the bus has a working GPU that NVML does not list. It is nil if nobody has looked since the last step.
	unlistedGPU *bool
	children    map[int]childStatus
}

type childStatus struct {
	// hello is nil until the child has greeted, and exit until it is gone or could not be started.
	hello *Hello
	exit  error
	gpus  []gpuSilence
}

// gpuSilence is zero for a GPU that answers.
type gpuSilence struct{ stuckFor, lostFor time.Duration }

// commands are what a step asks for, by the id of a child. Zero is none.
type commands struct {
	stop         []int
	start, adopt int
}

func newSupervisor(now time.Time) supervisor {
	return supervisor{state: model.NVMLStarting, startingSince: now}
}

// stepper is one step in progress.
type stepper struct {
	supervisor
	seen observation
	commands
}

// step returns the next state, and leaves s as it was.
func (s supervisor) step(seen observation) (supervisor, commands) {
	s.children = slices.Clone(s.children)
	st := &stepper{supervisor: s, seen: seen}
	switch {
	case seen.released:
		st.standDown(model.NVMLReleasing)
	case !seen.driverLoaded:
		st.standDown(model.NVMLNoDriver)
	default:
		if st.state == model.NVMLReleasing || st.state == model.NVMLReleased || st.state == model.NVMLNoDriver {
			st.setState(model.NVMLStarting, nil)
		}
		st.watchServing()
		st.watchStarting()
		st.reap()
		st.startIfNeeded()
	}
	return st.supervisor, st.commands
}

// in returns the children in a phase, oldest first.
func (s supervisor) in(p phase) []child {
	return slices.DeleteFunc(slices.Clone(s.children), func(c child) bool { return c.phase != p })
}

func (s *stepper) standDown(state model.NVMLState) {
	s.stopAll()
	s.reap()
	if state == model.NVMLReleasing && len(s.children) == 0 {
		state = model.NVMLReleased
	}
	s.setState(state, nil)
	s.recovered()
}

func (s *stepper) recovered() {
	s.lastFailure, s.troubledSince, s.retryDelay, s.retryAt = nil, time.Time{}, 0, time.Time{}
}

func (s *stepper) reap() {
	s.children = slices.DeleteFunc(s.children, func(c child) bool { return s.seen.children[c.id].exit != nil })
}

func (s *stepper) watchStarting() {
	candidates := s.in(starting)
	for _, c := range candidates {
		switch status := s.seen.children[c.id]; {
		case errors.Is(status.exit, errEarlierChild):
			s.setState(s.state, status.exit)
			s.retryAt = s.seen.now.Add(lockRetryDelay)
		case status.hello != nil && status.hello.State != model.NVMLAttached:
			s.fail(status.hello.State, errors.New(status.hello.Reason), s.seen.now)
		case status.exit != nil:
			s.fail(model.NVMLFailed, status.exit, s.seen.now)
		case status.hello != nil:
			s.enter(c.id, serving)
			s.stopIn(starting)
			s.setState(model.NVMLAttached, nil)
			s.adopt = c.id
		default:
			continue
		}
		return
	}
	// Starting can be slow as well as hung: without persistence mode the driver
	// boots each GPU in turn. So the oldest child is left to finish, while younger
	// ones take turns beside it in case it never will.
	if n := len(candidates); n > 0 && s.age(candidates[n-1]) > hangLimit {
		s.troubledSince = earliest(s.troubledSince, candidates[0].since)
		if n > 1 {
			s.stopChild(candidates[n-1].id)
			s.setState(model.NVMLHung, errHung)
		}
	}
}

func (s *stepper) watchServing() {
	for _, c := range s.in(serving) {
		status := s.seen.children[c.id]
		// silent is how long no GPU has answered.
		silent, stuck := s.age(c), false
		for _, gpu := range status.gpus {
			silent, stuck = min(silent, max(gpu.stuckFor, gpu.lostFor)), stuck || gpu.stuckFor > hangLimit
		}
		switch {
		case status.exit != nil:
			s.fail(model.NVMLFailed, status.exit, s.seen.now)
		case silent > hangLimit && stuck:
			s.fail(model.NVMLHung, errHung, s.seen.now.Add(-silent))
		case silent > hangLimit: // every GPU is lost, and a new child may find them again
			s.restart()
		default:
			if silent == 0 && s.age(c) > steadyAfter {
				s.recovered()
			}
			s.rescanIfNeeded(c)
		}
	}
}

// rescanIfNeeded knows that only a new child can find another GPU. While that fails, it is tried ever more rarely.
func (s *stepper) rescanIfNeeded(c child) {
	switch delay := max(s.rescanDelay, minRescanDelay); {
	case s.seen.unlistedGPU == nil:
	case !*s.seen.unlistedGPU:
		s.rescanDelay = 0
	case s.age(c) >= delay:
		s.rescanDelay = min(2*delay, maxRescanDelay)
		s.restart()
	}
}

func (s *stepper) startIfNeeded() {
	candidates := s.in(starting)
	waitingForYoung := len(candidates) > 0 && s.age(candidates[len(candidates)-1]) <= hangLimit
	// A child that is being stopped gets its time alone.
	waitingForStop := len(candidates) == 0 && slices.ContainsFunc(s.in(stopping), func(c child) bool { return s.age(c) < StopGrace+troubledInterval })
	if len(s.in(serving)) > 0 || waitingForYoung || waitingForStop || len(s.children) >= maxChildren || s.seen.now.Before(s.retryAt) {
		return
	}
	s.lastID++
	s.children, s.start = append(s.children, child{id: s.lastID, phase: starting, since: s.seen.now}), s.lastID
}

func (s *stepper) restart() {
	s.restarts++
	s.stopAll()
	s.setState(model.NVMLStarting, nil)
}

func (s *stepper) fail(state model.NVMLState, err error, since time.Time) {
	if len(s.in(serving)) > 0 {
		s.restarts++
	}
	s.stopAll()
	s.setState(state, err)
	s.troubledSince = earliest(s.troubledSince, since)
	s.retryDelay = min(max(2*s.retryDelay, minRetryDelay), maxRetryDelay)
	s.retryAt = s.seen.now
	if state != model.NVMLHung { // which has cost enough time already
		s.retryAt = s.retryAt.Add(s.retryDelay)
	}
}

func (s *stepper) stopAll() {
	s.stopIn(starting)
	s.stopIn(serving)
}

func (s *stepper) stopIn(p phase) {
	for _, c := range s.in(p) {
		s.stopChild(c.id)
	}
}

func (s *stepper) stopChild(id int) {
	s.enter(id, stopping)
	s.stop = append(s.stop, id)
}

func (s *stepper) enter(id int, p phase) {
	s.children[slices.IndexFunc(s.children, func(c child) bool { return c.id == id })] = child{id: id, phase: p, since: s.seen.now}
}

func (s *stepper) age(c child) time.Duration { return s.seen.now.Sub(c.since) }

func (s *stepper) setState(state model.NVMLState, failure error) {
	if state == model.NVMLStarting && s.state != state {
		s.startingSince = s.seen.now
	}
	s.state, s.failure = state, failure
	if failure != nil {
		s.lastFailure = failure
	}
}

// earliest ignores a zero time.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
