package pci

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gpu_node_exporter/internal/sys/sysfs"
)

const (
	vendorNVIDIA   = 0x10de
	vendorMellanox = 0x15b3

	baseClassNetwork = 0x02
	baseClassDisplay = 0x03

	classInfiniBand       = 0x0207
	classInfiniBandSerial = 0x0c06 // cards before ConnectX-3
)

// identity is what cannot change while a function stays listed.
type identity struct {
	kind            Kind // empty for a function that is never watched
	infiniBand      bool
	managesNVSwitch bool
	path            []string
	rootBus         string
}

// identify returns nil for a function that is not a watched endpoint now, and one of no Kind for Reading.PassedThrough.
func (s *Source) identify(address string) *Endpoint {
	dir := filepath.Join(s.dir, address)
	s.mu.Lock()
	id, known := s.identities[address]
	s.mu.Unlock()

	var rdmaNames []string
	if id.kind != GPU {
		rdmaNames, _ = sysfs.Names(filepath.Join(dir, "infiniband"))
	}
	if len(rdmaNames) > 0 && !slices.ContainsFunc(rdmaNames, s.options.WatchRDMA) {
		return nil
	}
	if !known {
		var settled bool
		if id, settled = readIdentity(dir, address); settled {
			s.mu.Lock()
			s.identities[address] = id
			s.mu.Unlock()
		}
	}
	switch {
	case id.kind == "", id.managesNVSwitch && !s.options.NVSwitchManagement:
		return nil
	case id.kind == NIC && !id.infiniBand && len(rdmaNames) == 0:
		if passesThrough(sysfs.LinkName(filepath.Join(dir, "driver"))) {
			return &Endpoint{Address: address}
		}
		return nil
	}
	return &Endpoint{
		Address: address, Kind: id.kind, InfiniBand: id.infiniBand, ManagesNVSwitch: id.managesNVSwitch,
		RDMANames: rdmaNames, Path: id.path, RootBus: id.rootBus,
	}
}

// readIdentity also says whether the answer is safe to keep.
func readIdentity(dir, address string) (id identity, settled bool) {
	if sysfs.IsHostVF(dir) {
		return identity{}, true // a VF has no link or error counts of its own
	}
	files := sysfs.Open(dir, sysfs.Problems{})
	defer files.Close()
	vendor := sysfs.OrZero(sysfs.Optional(files, "vendor", sysfs.Hex))
	classFile := sysfs.Optional(files, "class", sysfs.Hex)
	class := sysfs.OrZero(classFile) >> 8
	settled = vendor != 0 && classFile != nil
	id.infiniBand = class == classInfiniBand || class == classInfiniBandSerial

	switch {
	case class>>8 == baseClassDisplay && vendor == vendorNVIDIA,
		!settled && sysfs.LinkName(filepath.Join(dir, "driver")) == "nvidia":
		id.kind = GPU
	case class>>8 == baseClassNetwork, id.infiniBand, sysfs.Exists(filepath.Join(dir, "infiniband")):
		id.kind = NIC
		if vendor == vendorMellanox {
			id.managesNVSwitch, _ = sysfs.ManagesNVSwitch(dir)
		}
	default:
		// Another maker's display card is looked at again: a GPU may take its slot between two scrapes.
		return id, settled && class>>8 != baseClassDisplay
	}
	target, _ := os.Readlink(dir)
	if id.path = sysfs.PCIChain(target); len(id.path) == 0 || id.path[len(id.path)-1] != address {
		id.path = []string{address}
	}
	if above, _, ok := strings.Cut(target, "/"+id.path[0]); ok {
		id.rootBus = filepath.Base(above)
	}
	return id, settled
}
