// Package netdev reads the ethtool statistics and the temperatures of the RDMA ports' cards.
//
// Both cost firmware commands, and the statistics hold the kernel's network lock, so a reading is kept for a while.
package netdev

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/sys/sysfs"
)

const (
	// DefaultInterval makes every scrape at 30 s a new reading, and every second one at 15 s.
	DefaultInterval = 25 * time.Second
	// readTimeout is how long a scrape waits for all interfaces together.
	readTimeout = time.Second
	// headStart is how long an interface is read alone. The kernel serves one at a time anyway, and each takes a buffer of 1.3 MiB.
	headStart = 50 * time.Millisecond
)

// Source is safe for concurrent use.
type Source struct {
	sysfs    string
	interval time.Duration
	reads    inflight.Group[*result]

	mu     sync.Mutex
	latest map[target]*result
}

// New returns a Source that reads each interface at most once in an interval.
func New(sysfs string, interval time.Duration) *Source {
	return &Source{sysfs: sysfs, interval: interval, latest: map[target]*result{}}
}

// target is one cable of a port.
type target struct {
	device, port, netdev string
	linkLayer            string
	// visible is false for an interface that our sysfs does not have.
	visible bool
}

func (t target) String() string { return filepath.Join(t.device, t.port, t.netdev) }

// result is one reading of a target.
type result struct {
	model.Netdev
	at       time.Time
	problems sysfs.Problems
	// err is a failure, as opposed to statistics that are unavailable here.
	err error
}

// targetsOf leaves out a device that did not answer, which must not be given a second read to block.
func targetsOf(r *model.RDMAReading) (targets []target) {
	for _, d := range r.Devices {
		if d.HostVF || d.ManagesNVSwitch {
			continue
		}
		for _, p := range d.Ports {
			if len(p.Interfaces) == 0 {
				targets = append(targets, target{d.Name, p.Number, p.Netdev, p.LinkLayer, false})
			}
			for _, i := range p.Interfaces {
				targets = append(targets, target{d.Name, p.Number, i.Name, p.LinkLayer, true})
			}
		}
	}
	return targets
}

func (s *Source) Read(ctx context.Context, ports *model.RDMAReading) *model.NetdevReading {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	targets := targetsOf(ports)
	results := s.recent(targets)
	var wg sync.WaitGroup
	for i, t := range targets {
		if results[i] != nil {
			continue
		}
		done := make(chan struct{})
		wg.Go(func() {
			defer close(done)
			results[i] = s.refresh(ctx, t)
		})
		select {
		case <-done:
		case <-time.After(headStart):
		}
	}
	wg.Wait()

	reading := &model.NetdevReading{}
	for i, r := range results {
		netdev := r.Netdev
		netdev.Device, netdev.Port, netdev.Name, netdev.Age = targets[i].device, targets[i].port, targets[i].netdev, time.Since(r.at)
		reading.Interfaces = append(reading.Interfaces, netdev)
		reading.NoteAll(r.problems)
		if r.err != nil {
			reading.Fail(targets[i].String(), r.err)
		}
	}
	return reading
}

// recent returns the results that are still good, with nil for each other target, and forgets the rest.
func (s *Source) recent(targets []target) []*result {
	results, names := make([]*result, len(targets)), make([]string, len(targets))
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.latest, func(_ target, r *result) bool { return time.Since(r.at) >= s.interval })
	for i, t := range targets {
		results[i], names[i] = s.latest[t], t.String()
	}
	slices.Sort(names)
	s.reads.Retain(names)
	return results
}

// refresh keeps an answer that comes too late for this scrape, for the next.
func (s *Source) refresh(ctx context.Context, t target) *result {
	r, err := s.reads.Do(ctx, t.String(), func() (*result, error) {
		s.mu.Lock()
		r := s.latest[t] // an overlapping scrape may have just read it
		s.mu.Unlock()
		if r != nil && time.Since(r.at) < s.interval {
			return r, nil
		}
		r = s.read(t)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.latest[t] = r
		return r, nil
	})
	if err == nil {
		return r
	}
	r = &result{at: time.Now(), err: err}
	if errors.As(err, new(*inflight.StuckError)) {
		r.missAll(model.NoAnswer)
	} else {
		r.missAll(model.Unreadable)
	}
	return r
}

func (r *result) missAll(reason model.Reason) {
	r.Missing = map[model.StatisticKind]model.Reason{model.AllStatistics: reason}
}

func (s *Source) read(t target) *result {
	r := &result{at: time.Now(), problems: sysfs.Problems{}}
	function := filepath.Join(s.sysfs, "class/infiniband", t.device, "device")
	if t.visible {
		function = filepath.Join(s.sysfs, "class/net", t.netdev, "device")
	}
	r.Temperatures = readTemperatures(function, r.problems)
	switch {
	case t.linkLayer != model.LinkLayerEthernet && t.linkLayer != model.LinkLayerInfiniBand: // EFA has no interface
	case t.netdev == "":
		r.missAll(model.NoInterface)
	case !t.visible:
		r.noteUnavailable(t, errNotVisible)
	default:
		if err := r.readStatistics(t, function); err != nil {
			r.noteUnavailable(t, err)
		}
	}
	return r
}
