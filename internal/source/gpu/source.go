package gpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"gpu_node_exporter/internal/sys/inflight"
)

// Options says where the driver is and what to do with it.
type Options struct {
	Sysfs, Procfs, Devfs string
	// Library is the file to load. If it is empty, the usual folders under Rootfs are searched.
	Library, Rootfs string
	// While ReleaseFile exists, no child runs.
	ReleaseFile string
	Wants       Wants
	// Exclusive starts no child while that of another exclusive Source lives, in any process.
	Exclusive bool
	// OnXid is called for each of NVML's Xid events.
	OnXid func(XidEvent)
	// OnFault is called with what is wrong with NVML as a whole, or nil, whenever that may have changed.
	OnFault func(error)
}

// Source reads GPUs while Run keeps a child alive. It is safe for concurrent use.
type Source struct {
	options Options
	// wake makes the supervisor look again before its next tick.
	wake chan struct{}

	mu sync.Mutex
	supervision
	identities map[string]Identity
	meters     map[string]*meter
	// silentSince outlives a child, so that replacing one does not restart the clock.
	silentSince map[string]time.Time
}

// New returns a Source that has no child until Run is called.
func New(options Options) *Source {
	s := &Source{
		options:     options,
		wake:        make(chan struct{}, 1),
		identities:  map[string]Identity{},
		meters:      map[string]*meter{},
		silentSince: map[string]time.Time{},
	}
	s.state, s.stateChanged, s.startingSince = Starting, make(chan struct{}), time.Now()
	return s
}

// Read asks all GPUs at once. It waits a little for a child that is just starting.
func (s *Source) Read(ctx context.Context) *Reading {
	s.awaitStart(ctx)
	s.mu.Lock()
	p := s.serving
	s.mu.Unlock()
	if p == nil {
		return s.assemble(nil, nil)
	}
	return s.assemble(p, p.askAll(ctx))
}

func (s *Source) awaitStart(ctx context.Context) {
	// Half the patience, which leaves time for the reads themselves.
	const startPatience = inflight.Patience / 2
	for {
		s.mu.Lock()
		state, changed, left := s.state, s.stateChanged, startPatience-time.Since(s.startingSince)
		s.mu.Unlock()
		if state != Starting || left <= 0 {
			return
		}
		select {
		case <-changed:
		case <-time.After(left):
		case <-ctx.Done():
			return
		}
	}
}

type answer struct {
	report *Report
	err    error
}

func (p *process) askAll(ctx context.Context) []answer {
	return inflight.Map(p.devices, func(device *remoteDevice) answer {
		report, err := device.slot.Do(ctx, func() (*Report, error) { return p.ask(slices.Index(p.devices, device)) })
		return answer{report, err}
	})
}

func (s *Source) assemble(p *process, answers []answer) *Reading {
	s.mu.Lock()
	defer s.mu.Unlock()
	reading := &Reading{State: s.state, Err: s.fault, Restarts: s.restarts, SilentSince: s.troubledSince}
	if s.state == Starting && reading.SilentSince.IsZero() {
		reading.SilentSince = s.startingSince
	}
	if p != nil && (p == s.serving || s.state == Failed) {
		s.addAnswers(reading, p, answers)
	}
	for address, identity := range s.identities {
		if reading.Device(address) == nil {
			reading.Devices = append(reading.Devices, &Device{
				Identity: identity, Status: Unlisted, SilentSince: s.silentSince[address],
				Err: errors.New("NVML no longer lists it"),
			})
		}
	}
	slices.SortFunc(reading.Devices, func(a, b *Device) int { return cmp.Compare(a.Address, b.Address) })
	return reading
}

func (s *Source) addAnswers(reading *Reading, p *process, answers []answer) {
	reading.DriverVersion, reading.CUDAVersion = p.hello.DriverVersion, p.hello.CUDAVersion
	denied, nameless := false, false
	if reading.State == Attached {
		reading.SilentSince = time.Time{}
	}
	for index, a := range answers {
		remote := p.devices[index]
		var stuck *inflight.StuckError
		switch {
		case errors.As(a.err, &stuck):
			if remote.address == "" {
				nameless = true
				reading.SilentSince = earliest(reading.SilentSince, earliest(stuck.Since, s.troubledSince))
				continue
			}
			s.silentSince[remote.address] = earliest(s.silentSince[remote.address], stuck.Since)
			reading.Devices = append(reading.Devices, &Device{
				Identity: s.identities[remote.address], Status: Stuck, Err: a.err, SilentSince: s.silentSince[remote.address],
			})
		case a.err != nil:
			// The child died under us, and the supervisor may not have seen it yet.
			reading.State, reading.Err = Failed, a.err
			reading.SilentSince = earliest(s.troubledSince, time.Now())
		default:
			denied = denied || a.report.Denied
			nameless = nameless || !a.report.Denied && a.report.Identity.Address == ""
			reading.WatchingXids = reading.WatchingXids || a.report.WatchingXids
			if device := s.accept(remote, a.report); device != nil && reading.Device(device.Address) == nil {
				reading.Devices = append(reading.Devices, device)
			}
		}
	}
	// A GPU too sick to give its address must not pass for one that we were not given.
	reading.Restricted = (denied || s.restricted) && !nameless
}

// accept returns nil for a GPU that the child could not identify.
func (s *Source) accept(remote *remoteDevice, report *Report) *Device {
	if report.Failure == "" {
		remote.lostSince = time.Time{}
	} else {
		remote.lostSince = earliest(remote.lostSince, time.Now())
	}
	address := report.Identity.Address
	if address == "" {
		return nil
	}
	remote.address = address
	if _, known := s.identities[address]; !known || report.Failure == "" {
		s.identities[address] = report.Identity
	}
	delete(s.silentSince, address)

	device := &Device{Identity: s.identities[address], Status: Answering, ResetRequired: report.ResetRequired}
	if report.Failure != "" {
		device.Status, device.Err = Lost, fmt.Errorf("NVML has lost it: %s", report.Failure)
		return device
	}
	device.Values, device.Problems, device.FailedTopics = report.Values, report.Problems, report.FailedTopics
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
		s.meters[samples.Address].add(samples, time.Now())
	}
}

// Traces returns the windows of the last minute that ended after since, by PCI address.
func (s *Source) Traces(since time.Time) map[string]Trace {
	s.mu.Lock()
	defer s.mu.Unlock()
	traces := make(map[string]Trace, len(s.meters))
	for address, m := range s.meters {
		traces[address] = m.trace(since, time.Now())
	}
	return traces
}

// earliest ignores a zero time.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
