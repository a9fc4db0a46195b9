// Package pci reads the PCIe path from each GPU and RDMA NIC to its root port.
//
// The files are described in the kernel's Documentation/ABI/testing/sysfs-bus-pci
// and sysfs-bus-pci-devices-aer_stats.
package pci

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/sys/sysfs"
)

// Options says where the tree is and which NICs to watch.
type Options struct {
	Sysfs string
	// RDMAFilter leaves out the NICs whose RDMA devices it leaves out.
	RDMAFilter model.NameFilter
	// NVSwitchManagement also watches the NICs that manage NVSwitches.
	NVSwitchManagement bool
}

// Source reads the PCI tree. It is safe for concurrent use.
type Source struct {
	options   Options
	dir       string
	listing   inflight.Slot[[]string]
	endpoints inflight.Group[found]
	devices   inflight.Group[deviceRead]
	vpdReads  inflight.Group[struct{}]
	slotsRead inflight.Slot[struct{}]

	mu         sync.Mutex
	identities map[string]identity
	functions  map[string]*function
	// cards holds each function whose VPD has been asked for.
	cards map[string]cardData
	// slots were read when the bus listed slotsFor, since a hot-plugged switch brings its own.
	slots    *slotNames
	slotsFor []string
}

// New returns a Source; it reads nothing yet.
func New(options Options) *Source {
	return &Source{
		options:    options,
		dir:        filepath.Join(options.Sysfs, "bus/pci/devices"),
		identities: map[string]identity{},
		functions:  map[string]*function{},
		slots:      &slotNames{},
		cards:      map[string]cardData{},
	}
}

// Read finds the endpoints and reads each device on their paths once.
func (s *Source) Read(ctx context.Context) *model.PCIReading {
	reading := &model.PCIReading{Devices: map[string]*model.PCIDevice{}}
	listed, err := s.listing.Do(ctx, s.list)
	if err != nil {
		reading.Fail(s.dir, err)
		return reading
	}
	reading.Listed = listed

	var mu sync.Mutex
	var wg sync.WaitGroup
	readDevice := func(address string, r role) {
		read, err := s.devices.Do(ctx, address, func() (deviceRead, error) { return s.function(address, r).read(), nil })
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			read.device = &model.PCIDevice{Address: address, Kind: r.kind, Failure: model.ProblemOf(err), LinkUnreadable: true, ErrorsUnreadable: true}
			reading.Fail(address, err)
		}
		reading.Devices[address] = read.device
		reading.NoteAll(read.problems)
	}
	for _, address := range s.candidates(listed) {
		wg.Go(func() {
			card, err := s.endpoints.Do(ctx, address, func() (found, error) { return s.identify(address), nil })
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				reading.Fail(address, err)
				reading.Unidentified = append(reading.Unidentified, address)
			}
			if card.plainNIC != nil {
				reading.PlainNICs = append(reading.PlainNICs, *card.plainNIC)
			}
			endpoint := card.endpoint
			if endpoint == nil {
				return
			}
			reading.Endpoints = append(reading.Endpoints, *endpoint)
			for depth, hop := range endpoint.Path {
				if _, started := reading.Devices[hop]; !started {
					reading.Devices[hop] = nil
					r := role{port: depth%2 == 0, root: depth == 0}
					if hop == address {
						r = role{kind: endpoint.Kind}
					}
					wg.Go(func() { readDevice(hop, r) })
				}
			}
		})
	}
	wg.Wait()
	s.describe(ctx, reading)
	slices.SortFunc(reading.Endpoints, func(a, b model.Endpoint) int { return cmp.Compare(a.Address, b.Address) })
	slices.SortFunc(reading.PlainNICs, func(a, b model.PlainNIC) int { return cmp.Compare(a.Address, b.Address) })
	slices.Sort(reading.Unidentified)
	return reading
}

// describe adds what the firmware and the cards' VPD say of the endpoints.
func (s *Source) describe(ctx context.Context, reading *model.PCIReading) {
	dmaPaths := s.dmaFunctions()
	withVPD := slices.Collect(maps.Keys(dmaPaths))
	for _, nic := range reading.Of(model.KindNIC) {
		if card := reading.Devices[nic.Address]; card.Failure == nil && !card.Dead {
			withVPD = append(withVPD, nic.Address)
		}
	}
	cards, slots := s.readVPDs(ctx, withVPD), s.slotNames(ctx, reading.Listed)
	pairDMAFunctions(reading.Endpoints, dmaPaths, cards)
	for i, e := range reading.Endpoints {
		reading.Endpoints[i].VPD, reading.Endpoints[i].Slot = cards[e.Address].VPD, slots.of(e.Path)
		reading.Endpoints[i].SlotLanes = slots.printedAt(e.Path, len(e.Path)-1).lanes
	}
	reading.NVSwitches = s.nvswitches()
}

func (s *Source) nvswitches() (addresses []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for address, id := range s.identities {
		if id.nvswitch || id.managesNVSwitch {
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses)
	return addresses
}

func (s *Source) slotNames(ctx context.Context, listed []string) *slotNames {
	s.mu.Lock()
	current := slices.Equal(s.slotsFor, listed)
	s.mu.Unlock()
	if !current {
		_, _ = s.slotsRead.Do(ctx, func() (struct{}, error) {
			slots := readSlots(s.options.Sysfs)
			s.mu.Lock()
			defer s.mu.Unlock()
			s.slots, s.slotsFor = slots, listed
			return struct{}{}, nil
		})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.slots
}

func (s *Source) function(address string, r role) *function {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.functions[address]; f == nil || f.role != r {
		s.functions[address] = &function{dir: filepath.Join(s.dir, address), address: address, role: r}
	}
	return s.functions[address]
}

// Lists reports whether a function is on the bus now.
func (s *Source) Lists(address string) bool {
	return sysfs.Exists(filepath.Join(s.dir, address))
}

func (s *Source) list() ([]string, error) {
	names, err := sysfs.Names(s.dir)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return strings.Count(name, ":") != 2 })
	s.endpoints.Retain(names)
	s.devices.Retain(names)
	s.vpdReads.Retain(names)
	s.mu.Lock()
	defer s.mu.Unlock()
	keepListed(s.identities, names)
	keepListed(s.functions, names)
	keepListed(s.cards, names)
	return names, nil
}

func keepListed[T identity | *function | cardData](byAddress map[string]T, listed []string) {
	maps.DeleteFunc(byAddress, func(address string, _ T) bool {
		_, found := slices.BinarySearch(listed, address)
		return !found
	})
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
