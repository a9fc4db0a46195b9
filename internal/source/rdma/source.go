// Package rdma reads InfiniBand, RoCE and EFA devices from sysfs.
//
// The files are described in the kernel's Documentation/ABI/stable/sysfs-class-infiniband.
package rdma

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/Mellanox/rdmamap"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/sys/sysfs"
	"gpu_node_exporter/internal/sys/text"
)

// Filter chooses the devices to read.
type Filter struct {
	model.NameFilter
	// HostVFs and NVSwitchManagement add devices that are skipped by default.
	HostVFs, NVSwitchManagement bool
	// TrafficOnly reads just each port's state and bytes, for reads in quick succession.
	TrafficOnly bool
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
	listing inflight.Slot[listing]
	devices inflight.Group[deviceRead]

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
func (s *Source) Read(ctx context.Context) *model.RDMAReading {
	reading := &model.RDMAReading{Filter: s.options.Filter.NameFilter}
	listed, err := s.listing.Do(ctx, s.list)
	if err != nil {
		reading.Fail(s.dir, err)
		return reading
	}
	reading.ExclusiveNamespaces, reading.NoneIncluded = listed.exclusiveNamespaces, listed.noneIncluded
	reads := inflight.Map(listed.names, func(name string) deviceRead {
		read, err := s.devices.Do(ctx, name, func() (deviceRead, error) {
			problems := sysfs.Problems{}
			return deviceRead{device: s.readDevice(name, problems), problems: problems}, nil
		})
		if err != nil {
			return deviceRead{device: &model.RDMADevice{Name: text.Printable(name), Failure: model.ProblemOf(err)}, err: err}
		}
		return read
	})
	for _, read := range reads {
		if read.device == nil {
			continue
		}
		if read.err != nil {
			reading.Fail(read.device.Name, read.err)
		}
		reading.NoteAll(read.problems)
		reading.Devices = append(reading.Devices, read.device)
	}
	return reading
}

// deviceRead is one reading of a device, and what went wrong in it.
type deviceRead struct {
	device   *model.RDMADevice
	problems sysfs.Problems
	err      error
}

type listing struct {
	names                             []string
	noneIncluded, exclusiveNamespaces bool
}

// isVirtualFunction includes subfunctions, which are on the auxiliary bus under names like mlx5_core.sf.2.
func isVirtualFunction(dir sysfs.Dir, link string) bool {
	return dir.LinkName(link+"/physfn") != "" || strings.Contains(dir.LinkName(link), ".sf.")
}

// list applies every filter that needs no file of the device to be opened.
func (s *Source) list() (listing, error) {
	// rdmamap's own list would skip the plain directories of a copied tree, and hide a failure.
	names, err := sysfs.Names(s.dir)
	if err != nil {
		return listing{}, err
	}
	noneIncluded := len(names) > 0 && !slices.ContainsFunc(names, model.NameFilter{Include: s.options.Filter.Include}.Allows)
	class := sysfs.Open(s.dir, nil)
	defer class.Close()
	names = slices.DeleteFunc(names, func(name string) bool {
		return !s.options.Filter.Allows(name) ||
			!s.options.Filter.HostVFs && isVirtualFunction(class, name+"/device")
	})
	s.devices.Retain(names)
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.cards, func(name string, _ *card) bool { return !slices.Contains(names, name) })
	return listing{names, noneIncluded, sysfs.Label(filepath.Join(s.options.Sysfs, "module/ib_core/parameters/netns_mode")) == "N"}, nil
}
