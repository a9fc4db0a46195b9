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
	// slowStart is when a start counts as under way, rather than as part of the fault before it.
	slowStart = 3 * time.Second
	// steadyAfter is how long a child must serve before its predecessor's fault counts as over.
	steadyAfter = 5 * time.Second

	minRetryDelay, maxRetryDelay   = 500 * time.Millisecond, 5 * time.Second
	minRescanDelay, maxRescanDelay = 5 * time.Second, 5 * time.Minute
	// A child that still serves some GPUs is replaced no more often than this, and then ever more rarely.
	minReplaceDelay = 20 * time.Second
	lockRetryDelay  = 200 * time.Millisecond
)

var errHung = errors.New("NVML answers for no GPU")

// supervisor decides which children run. It does no I/O and reads no clock: Source.Run does both for it.
type supervisor struct {
	state model.NVMLState
	// failure explains the state. lastFailure survives it until a child has proved steady, so that a crash loop is one fault.
	failure, lastFailure error
	// failingSince is when NVML began to hang or crash; zero once a child is steady.
	failingSince  time.Time
	startingSince time.Time
	restarts      uint64
	// failures counts those since a child was last steady.
	failures int
	// driverUnloadedAt is when the driver last went.
	driverUnloadedAt time.Time
	driverLoaded     bool

	// children holds those that have not exited, oldest first.
	children []child
	lastID   int
	// maxChildren counts those that will not die, too.
	maxChildren int

	retryAt, replaceAt                    time.Time
	retryDelay, rescanDelay, replaceDelay time.Duration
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

// observation is the only input of a step.
type observation struct {
	// awakeSince is when this process last came back from a pause, in which no silence counts.
	now, awakeSince        time.Time
	released, driverLoaded bool
	// kept is set while a keeper holds NVML, and keepAway while no child may attach.
	kept, keepAway bool
	// unlistedGPU says whether the bus has a working GPU that NVML does not list. It is nil if nobody has looked since the last step.
	unlistedGPU *bool
	children    map[int]childStatus
}

type childStatus struct {
	// hello is nil until the child has greeted, and exit until it is gone or could not be started.
	hello *Hello
	exit  error
	gpus  []gpuSilence
	// outdated is set once a new child might load another library.
	outdated bool
}

// gpuSilence is zero for a GPU that answers. stuckFor is the age of its call, and silentFor the part of that with no sign of life.
type gpuSilence struct{ stuckFor, silentFor, lostFor time.Duration }

// commands are what a step asks for, by the id of a child. Zero is none.
type commands struct {
	stop         []int
	start, adopt int
}

func newSupervisor(now time.Time, exclusive bool) supervisor {
	s := supervisor{state: model.NVMLStarting, startingSince: now, maxChildren: 2}
	if exclusive { // a second would find the lock held by the first
		s.maxChildren = 1
	}
	return s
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
	if s.driverLoaded && !seen.driverLoaded {
		st.driverUnloadedAt = seen.now
	}
	st.driverLoaded = seen.driverLoaded
	switch {
	case seen.released:
		st.standDown(model.NVMLReleasing)
	case !seen.driverLoaded:
		st.standDown(model.NVMLNoDriver)
	case seen.keepAway && len(s.children) == 0:
		st.standDown(model.NVMLConfidential)
	default:
		if slices.Contains([]model.Reason{model.Released, model.NoDriver, model.Confidential}, st.state.Reason()) {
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
	if state == model.NVMLReleasing && len(s.children) == 0 && !s.seen.kept {
		state = model.NVMLReleased
	}
	s.setState(state, nil)
	s.recovered()
}

func (s *stepper) recovered() {
	s.lastFailure, s.failingSince, s.retryDelay, s.retryAt = nil, time.Time{}, 0, time.Time{}
	s.failures = 0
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
		case len(s.in(serving)) > 0 && s.isNoReplacement(c):
			s.stopChild(c.id)
		case status.hello != nil && status.hello.State != model.NVMLAttached:
			s.fail(status.hello.State, errors.New(status.hello.Reason), s.seen.now)
		case status.exit != nil:
			s.fail(model.NVMLFailed, status.exit, s.seen.now)
		case status.hello != nil:
			s.restarts += uint64(len(s.in(serving)))
			s.stopIn(serving)
			s.enter(c.id, serving)
			s.stopIn(starting)
			s.setState(model.NVMLAttached, nil)
			s.adopt = c.id
		default:
			continue
		}
		return
	}
	if len(candidates) > 0 && len(s.in(serving)) == 0 {
		s.watchSlowStart(candidates[0], candidates[len(candidates)-1])
	}
}

// isNoReplacement keeps a child that serves, unless the new one shows that the library no longer fits the driver.
func (s *stepper) isNoReplacement(c child) bool {
	status := s.seen.children[c.id]
	if status.hello != nil {
		return status.hello.State != model.NVMLAttached && status.hello.State != model.NVMLMismatch
	}
	return status.exit != nil || s.age(c) > model.StartTimeout
}

// watchSlowStart knows that starting can be slow as well as hung: without persistence mode the driver boots each
// GPU in turn. So the oldest child is left to finish, while younger ones take turns beside it in case it never will.
func (s *stepper) watchSlowStart(oldest, youngest child) {
	// One crash before it is not a reason to think that this start will fail.
	hopeful := s.state != model.NVMLHung && s.failures <= 1
	switch {
	case hopeful && s.age(oldest) > model.StartTimeout, !hopeful && s.age(oldest) > hangLimit:
		s.failingSince = earliest(s.failingSince, oldest.since)
		s.setState(model.NVMLHung, errHung)
	case hopeful && s.age(oldest) > slowStart:
		s.setState(model.NVMLStarting, nil)
	}
	if youngest != oldest && s.age(youngest) > hangLimit {
		s.stopChild(youngest.id)
	}
}

func (s *stepper) watchServing() {
	for _, c := range s.in(serving) {
		status := s.seen.children[c.id]
		// silent is how long no GPU has shown a sign of life, and stuck the age of the oldest call.
		silent, stuck := s.age(c), time.Duration(0)
		for _, gpu := range status.gpus {
			silent, stuck = min(silent, max(gpu.silentFor, gpu.lostFor)), max(stuck, min(gpu.stuckFor, s.age(c)))
		}
		switch {
		case status.exit != nil:
			s.fail(model.NVMLFailed, status.exit, s.seen.now)
		case silent > hangLimit && stuck > hangLimit:
			s.fail(model.NVMLHung, errHung, s.seen.now.Add(-silent))
		case silent > hangLimit: // every GPU is lost, and a new child may find them again
			s.restart()
		case status.outdated || stuck > minReplaceDelay:
			s.replace()
		default:
			if silent == 0 && s.age(c) > steadyAfter {
				s.recovered()
			}
			if s.age(c) > maxRescanDelay {
				s.replaceDelay = 0
			}
			s.rescanIfNeeded(c)
		}
	}
}

// replace starts a child beside the one that serves, which goes only once the new one has attached.
func (s *stepper) replace() {
	if len(s.in(starting)) > 0 || s.seen.now.Before(s.replaceAt) {
		return
	}
	s.replaceDelay = min(max(2*s.replaceDelay, minReplaceDelay), maxRescanDelay)
	s.replaceAt = s.seen.now.Add(s.replaceDelay)
	s.startChild()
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
	waitingForStop := len(candidates) == 0 && slices.ContainsFunc(s.in(stopping), func(c child) bool { return s.age(c) < StopGrace+failingInterval })
	if len(s.in(serving)) > 0 || waitingForYoung || waitingForStop || s.seen.now.Before(s.retryAt) {
		return
	}
	s.startChild()
}

func (s *stepper) startChild() {
	if len(s.children) >= s.maxChildren {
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
	s.failures++
	s.stopAll()
	s.setState(state, err)
	s.failingSince = earliest(s.failingSince, since)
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

func (s *stepper) age(c child) time.Duration {
	return s.seen.now.Sub(latest(c.since, s.seen.awakeSince))
}

func (s *stepper) setState(state model.NVMLState, failure error) {
	if state == model.NVMLStarting && s.state != state {
		s.startingSince = s.seen.now
	}
	s.state, s.failure = state, failure
	if failure != nil {
		s.lastFailure = failure
	}
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// earliest ignores a zero time.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
