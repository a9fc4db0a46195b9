package pci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"gpu_node_exporter/internal/inflight"
	"gpu_node_exporter/internal/sysfs"
)

// Options says where the tree is and which NICs to watch.
type Options struct {
	Sysfs string
	// WatchRDMA says whether the NIC behind the RDMA device of that name is wanted.
	WatchRDMA func(name string) bool
	// NVSwitchManagement also watches the NICs that manage NVSwitches.
	NVSwitchManagement bool
}

// Source reads the PCI tree. It is safe for concurrent use.
type Source struct {
	options   Options
	dir       string
	listing   inflight.Slot[[]string]
	endpoints inflight.Group[*Endpoint]
	devices   inflight.Group[*Device]

	mu         sync.Mutex
	identities map[string]identity
}

// New returns a Source; it reads nothing yet.
func New(options Options) *Source {
	return &Source{
		options:    options,
		dir:        filepath.Join(options.Sysfs, "bus/pci/devices"),
		identities: map[string]identity{},
	}
}

// Read finds the endpoints and reads each device on their paths once.
func (s *Source) Read(ctx context.Context) *Reading {
	reading := &Reading{Devices: map[string]*Device{}, Problems: sysfs.Problems{}}
	listed, err := s.listing.Do(ctx, s.list)
	if err != nil {
		reading.fail(s.dir, err)
		return reading
	}
	reading.Listed = listed

	var mu sync.Mutex
	var wg sync.WaitGroup
	readDevice := func(address string) {
		device, err := s.devices.Do(ctx, address, func() (*Device, error) { return readDevice(s.dir, address), nil })
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			device = &Device{Address: address, Err: err}
			reading.fail(address, err)
		}
		reading.Devices[address] = device
		maps.Copy(reading.Problems, device.problems)
	}
	for _, address := range s.candidates(listed) {
		wg.Go(func() {
			endpoint, err := s.endpoints.Do(ctx, address, func() (*Endpoint, error) { return s.identify(address), nil })
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				reading.fail(address, err)
			}
			if endpoint == nil {
				return
			}
			reading.Endpoints = append(reading.Endpoints, *endpoint)
			for _, hop := range endpoint.Path {
				if _, started := reading.Devices[hop]; !started {
					reading.Devices[hop] = nil
					wg.Go(func() { readDevice(hop) })
				}
			}
		})
	}
	wg.Wait()
	slices.SortFunc(reading.Endpoints, func(a, b Endpoint) int { return cmp.Compare(a.Address, b.Address) })
	return reading
}

func (r *Reading) fail(subject string, err error) {
	r.Problems[subject] = err
	r.Err = errors.Join(r.Err, fmt.Errorf("%s: %w", subject, err))
}

func (s *Source) list() ([]string, error) {
	names, err := sysfs.Names(s.dir)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !sysfs.IsPCIAddress(name) })
	s.endpoints.Retain(names)
	s.devices.Retain(names)
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.identities, func(address string, _ identity) bool {
		_, listed := slices.BinarySearch(names, address)
		return !listed
	})
	return names, nil
}

// candidates drops the functions already known to be neither GPU nor NIC: most of a server's hundreds.
func (s *Source) candidates(listed []string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(listed), func(address string) bool {
		known, ok := s.identities[address]
		return ok && known.kind == ""
	})
}
