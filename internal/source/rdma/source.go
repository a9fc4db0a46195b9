package rdma

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/Mellanox/rdmamap"

	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/sys/sysfs"
)

// Filter chooses the devices to read.
type Filter struct {
	// Include and Exclude match device names; nil is no condition. Exclude wins.
	Include, Exclude *regexp.Regexp
	// HostVFs and NVSwitchManagement add devices that are skipped by default.
	HostVFs, NVSwitchManagement bool
	// TrafficOnly reads just each port's state and bytes, for reads in quick succession.
	TrafficOnly bool
}

// Allows reports whether a device of that name passes Include and Exclude.
func (f Filter) Allows(name string) bool {
	return (f.Include == nil || f.Include.MatchString(name)) && (f.Exclude == nil || !f.Exclude.MatchString(name))
}

// Options says where the kernel's files are and which devices to read.
type Options struct {
	Sysfs, Procfs, Devfs string
	Filter               Filter
}

// Source reads RDMA devices. It is safe for concurrent use.
type Source struct {
	options Options
	dir     string
	listing inflight.Slot[[]string]
	devices inflight.Group[*Device]

	mu    sync.Mutex
	cards map[string]*card
}

// New returns a Source. rdmamap keeps its paths in package variables, so a
// process can use only the Source it made last.
func New(options Options) *Source {
	dir := filepath.Join(options.Sysfs, "class/infiniband")
	rdmamap.RdmaClassDir = dir
	rdmamap.RdmaUverbsDir = filepath.Join(options.Sysfs, "class/infiniband_verbs")
	rdmamap.RdmaUmadDir = filepath.Join(options.Sysfs, "class/infiniband_mad")
	rdmamap.RdmaIbUcmDir = filepath.Join(options.Sysfs, "class/infiniband_cm")
	return &Source{options: options, dir: dir, cards: map[string]*card{}}
}

// Read reads all watched devices at once.
func (s *Source) Read(ctx context.Context) *Reading {
	reading := &Reading{Problems: sysfs.Problems{}}
	names, err := s.listing.Do(ctx, s.list)
	if err != nil {
		reading.fail(s.dir, err)
		return reading
	}
	for _, device := range inflight.Map(names, func(name string) *Device {
		device, err := s.devices.Do(ctx, name, func() (*Device, error) { return s.readDevice(name), nil })
		if err != nil {
			return &Device{Name: name, Err: err}
		}
		return device
	}) {
		if device == nil {
			continue
		}
		if device.Err != nil {
			reading.fail(device.Name, device.Err)
		}
		maps.Copy(reading.Problems, device.problems)
		reading.Devices = append(reading.Devices, device)
	}
	return reading
}

func (r *Reading) fail(subject string, err error) {
	r.Problems[subject] = err
	r.Err = errors.Join(r.Err, fmt.Errorf("%s: %w", subject, err))
}

// list applies every filter that needs no file of the device to be opened.
func (s *Source) list() ([]string, error) {
	names := rdmamap.GetRdmaDeviceList()
	if len(names) == 0 {
		// rdmamap does not tell "none" from "could not look".
		if _, err := sysfs.Names(s.dir); err != nil {
			return nil, err
		}
	}
	class := sysfs.Open(s.dir, nil)
	defer class.Close()
	names = slices.DeleteFunc(names, func(name string) bool {
		return !s.options.Filter.Allows(name) ||
			!s.options.Filter.HostVFs && class.LinkName(name+"/device/physfn") != ""
	})
	slices.Sort(names)
	s.devices.Retain(names)
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.cards, func(name string, _ *card) bool { return !slices.Contains(names, name) })
	return names, nil
}
