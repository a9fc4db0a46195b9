// Package gpu reads NVIDIA GPUs through NVML, which it keeps in a child process.
//
// NVML's calls can hang indefinitely, a fault in the library kills its process, only
// a new process picks up an upgraded library, and an attached process blocks a
// GPU reset. This package is the parent's side; package nvml is the child's.
package gpu

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
)

// Options says where the driver is and what to do with it.
type Options struct {
	Sysfs, Procfs, Devfs string
	// Library is the file to load. If it is empty, the usual directories under Rootfs are searched.
	Library, Rootfs string
	// While ReleaseFile exists, no child runs.
	ReleaseFile string
	Wants       model.Wants
	// Exclusive starts no child while that of another exclusive Source lives, in any process.
	Exclusive bool
	// OnXid is called for each of NVML's Xid events.
	OnXid func(XidEvent)
	// OnFailure is called with what is wrong with NVML as a whole, or nil, whenever that may have changed.
	OnFailure func(error)
}

// Source reads GPUs while Run keeps a child alive. It is safe for concurrent use.
type Source struct {
	options Options
	current atomic.Pointer[published]
	// unlistedGPU is for the next step; wake brings that forward.
	unlistedGPU atomic.Pointer[bool]
	wake        chan struct{}
	// mismatches counts the kernel's complaints of a library that does not fit the driver.
	mismatches atomic.Uint64
	liveness   liveness

	// These outlive a child, so that replacing one loses no total.
	mu         sync.Mutex
	identities map[string]model.GPUIdentity
	meters     map[string]*meter
}

// New returns a Source that has no child until Run is called.
func New(options Options) *Source {
	s := &Source{
		options:    options,
		liveness:   liveness{aliveAt: map[string]time.Time{}, askedAt: map[string]time.Time{}},
		wake:       make(chan struct{}, 1),
		identities: map[string]model.GPUIdentity{},
		meters:     map[string]*meter{},
	}
	s.current.Store(&published{supervisor: newSupervisor(time.Now(), options.Exclusive), replaced: make(chan struct{})})
	return s
}

// Read asks all GPUs at once. It waits a little for a child that is just starting.
func (s *Source) Read(ctx context.Context) *model.GPUReading {
	p := s.awaitStart(ctx).serving
	if p == nil {
		return s.assemble(nil, nil)
	}
	var asking sync.WaitGroup
	var fabricManager model.FabricManagerState
	if !s.options.Wants.LoadOnly {
		asking.Go(func() { fabricManager = p.askFabricManager(ctx) })
	}
	answers := p.askAll(ctx)
	asking.Wait()
	reading := s.assemble(p, answers)
	reading.FabricManager = fabricManager
	return reading
}

func (s *Source) awaitStart(ctx context.Context) *published {
	// Half the timeout, which leaves time for the reads themselves.
	const startTimeout = inflight.ReadTimeout / 2
	for {
		current := s.current.Load()
		left := startTimeout - time.Since(current.startingSince)
		if current.state != model.NVMLStarting || left <= 0 {
			return current
		}
		select {
		case <-current.replaced:
		case <-time.After(left):
		case <-ctx.Done():
			return current
		}
	}
}

func (s *Source) assemble(p *process, answers []answer) *model.GPUReading {
	s.mu.Lock()
	defer s.mu.Unlock()
	current := s.current.Load()
	reading := &model.GPUReading{State: current.state, Restarts: current.restarts, SilentSince: current.failingSince, DriverUnloadedAt: current.driverUnloadedAt}
	if current.failure != nil {
		reading.Failure = model.NewProblem(current.state.Reason(), current.failure.Error())
	}
	switch {
	case p != nil && (p == current.serving || current.state == model.NVMLFailed):
		s.addAnswers(reading, p, answers, current.failingSince)
	case current.state == model.NVMLStarting:
		reading.SilentSince = current.startingSince
	case current.state == model.NVMLAttached: // it attached too late to be asked
		reading.State, reading.SilentSince = model.NVMLStarting, time.Now()
	}
	now := time.Now()
	reading.SilentSince = s.liveness.silentSince("", reading.SilentSince, now)
	reading.Slow = reading.State == model.NVMLAttached && !reading.SilentSince.IsZero() && now.Sub(reading.SilentSince) < slowUntil
	for address, identity := range s.identities {
		if reading.Device(address) == nil {
			reading.Devices = append(reading.Devices, &model.GPU{
				GPUIdentity: identity, Status: model.GPUUnlisted, SilentSince: s.liveness.silentSince(address, time.Time{}, now),
				Failure: model.NewProblem(model.NoAnswer, "NVML no longer lists it"),
			})
		}
	}
	slices.SortFunc(reading.Devices, func(a, b *model.GPU) int { return cmp.Compare(a.Address, b.Address) })
	return reading
}

func (s *Source) addAnswers(reading *model.GPUReading, p *process, answers []answer, failingSince time.Time) {
	reading.DriverVersion, reading.CUDAVersion = p.hello.DriverVersion, p.hello.CUDAVersion
	reading.Confidential = p.hello.Confidential
	denied, nameless := false, false
	if reading.State == model.NVMLAttached {
		reading.SilentSince = time.Time{}
	}
	for index, a := range answers {
		var stuck *inflight.StuckError
		switch {
		case errors.As(a.err, &stuck):
			identity := p.devices[index].knownIdentity()
			address := identity.Address
			if address == "" {
				nameless = true
				reading.SilentSince = earliest(reading.SilentSince, earliest(stuck.Since, failingSince))
				continue
			}
			if known, ok := s.identities[address]; ok {
				identity = known
			}
			since := s.liveness.silentSince(address, stuck.Since, time.Now())
			reading.Devices = append(reading.Devices, &model.GPU{
				GPUIdentity: identity, Status: model.GPUStuck, SilentSince: since, Slow: time.Since(since) < slowUntil,
				Failure: model.NewProblem(model.NoAnswer, a.err.Error()),
			})
		case a.err != nil:
			// The child died under us, and the supervisor may not have seen it yet.
			reading.State, reading.Failure = model.NVMLFailed, model.NewProblem(model.NoAnswer, a.err.Error())
			reading.SilentSince = earliest(failingSince, time.Now())
		default:
			address := a.response.Identity.Address
			denied = denied || a.response.Denied
			nameless = nameless || !a.response.Denied && address == ""
			reading.WatchingXids = reading.WatchingXids || a.response.WatchingXids
			if address != "" && reading.Device(address) == nil {
				reading.Devices = append(reading.Devices, s.accept(a.response))
			}
		}
	}
	// A GPU too sick to give its address must not pass for one that we were not given.
	reading.Restricted = (denied || p.hasNodesOnlyForListed && p.inContainer) && !nameless
	reading.LacksDeviceNodes = p.hasNodesOnlyForListed && !nameless
}

func (s *Source) accept(response *Response) *model.GPU {
	address := response.Identity.Address
	if _, known := s.identities[address]; !known || response.Failure == "" {
		s.identities[address] = response.Identity
	}

	device := &model.GPU{GPUIdentity: s.identities[address], Status: model.GPUAnswering, ResetRequired: response.ResetRequired}
	if response.Failure != "" {
		device.Status, device.Failure = model.GPULost, model.NewProblem(model.NoAnswer, "NVML has lost it: "+response.Failure)
		return device
	}
	device.Values, device.Problems, device.FailedTopics = response.Values, response.Problems, response.FailedTopics
	if m := s.meters[address]; m != nil {
		device.Traffic = m.snapshot(time.Now())
	}
	return device
}

// deliver takes the messages that a child sends unasked.
func (s *Source) deliver(message Message) {
	if message.Xid != nil {
		s.options.OnXid(*message.Xid)
	}
	if samples := message.Samples; samples != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.meters[samples.Address] == nil {
			s.meters[samples.Address] = &meter{}
		}
		if last := s.meters[samples.Address].add(samples, time.Now()); !last.IsZero() {
			s.liveness.alive(samples.Address, last)
		}
	}
}

// Traces returns the windows of the last minute that ended after since, by PCI address.
func (s *Source) Traces(since time.Time) map[string]model.Trace {
	s.mu.Lock()
	defer s.mu.Unlock()
	traces := make(map[string]model.Trace, len(s.meters))
	for address, m := range s.meters {
		traces[address] = m.trace(since, time.Now())
	}
	return traces
}

// LastTrace returns a GPU's last minute of windows, however long ago that ended.
func (s *Source) LastTrace(address string) (trace model.Trace) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for direction, flow := range model.OrZero(s.meters[address]).flows {
		trace[direction] = slices.Clone(flow.recent)
	}
	return trace
}
