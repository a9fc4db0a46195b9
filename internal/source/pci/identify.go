package pci

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/sysfs"
	"gpu_node_exporter/internal/sys/text"
)

const (
	vendorNVIDIA   = 0x10de
	vendorMellanox = 0x15b3

	// deviceConnectXDMA is the function through which a ConnectX-8 on Grace reaches a GPU's memory.
	deviceConnectXDMA = 0x2100

	baseClassNetwork = 0x02
	baseClassDisplay = 0x03

	classInfiniBand       = 0x0207
	classOtherBridge      = 0x0680
	classInfiniBandSerial = 0x0c06 // cards before ConnectX-3
)

// identity is what cannot change while a function stays listed.
type identity struct {
	kind            model.Kind // empty for a function that is never watched
	pciID           string
	infiniBand      bool
	nvswitch        bool
	managesNVSwitch bool
	dmaFunction     bool
	path            []string
	rootBus         string
}

// found has at most one field set, and none for a function that is of no interest now.
type found struct {
	endpoint *model.Endpoint
	plainNIC *model.PlainNIC
}

func (s *Source) identify(address string) found {
	dir := filepath.Join(s.dir, address)
	s.mu.Lock()
	id, known := s.identities[address]
	s.mu.Unlock()

	var rdmaNames []string
	if id.kind != model.KindGPU {
		rdmaNames, _ = sysfs.Names(filepath.Join(dir, "infiniband"))
	}
	if len(rdmaNames) > 0 && !slices.ContainsFunc(rdmaNames, s.options.RDMAFilter.Allows) {
		return found{}
	}
	if !known {
		var settled bool
		if id, settled = readIdentity(dir, address); settled {
			s.mu.Lock()
			s.identities[address] = id
			s.mu.Unlock()
		}
	}
	endpoint := model.Endpoint{
		Address: address, Kind: id.kind, ID: id.pciID, InfiniBand: id.infiniBand, ManagesNVSwitch: id.managesNVSwitch,
		Path: id.path, RootBus: id.rootBus,
	}
	for _, name := range rdmaNames {
		endpoint.RDMANames = append(endpoint.RDMANames, text.Printable(name))
	}
	switch {
	case id.kind == "", id.managesNVSwitch && !s.options.NVSwitchManagement:
		return found{}
	case id.kind == model.KindNIC && !id.infiniBand && len(rdmaNames) == 0:
		return found{plainNIC: &model.PlainNIC{Endpoint: endpoint, Driver: sysfs.LinkName(filepath.Join(dir, "driver"))}}
	default:
		return found{endpoint: &endpoint}
	}
}

// readIdentity also says whether the answer is safe to keep.
func readIdentity(dir, address string) (id identity, settled bool) {
	if sysfs.IsHostVF(dir) {
		return identity{}, true // a VF has no link or error counts of its own
	}
	files := sysfs.Open(dir, sysfs.Problems{})
	defer files.Close()
	vendor := model.OrZero(sysfs.Optional(files, "vendor", sysfs.Hex))
	classFile := sysfs.Optional(files, "class", sysfs.Hex)
	class := model.OrZero(classFile) >> 8
	settled = vendor != 0 && classFile != nil
	id.infiniBand = class == classInfiniBand || class == classInfiniBandSerial

	switch {
	case class>>8 == baseClassDisplay && vendor == vendorNVIDIA,
		!settled && sysfs.LinkName(filepath.Join(dir, "driver")) == "nvidia":
		id.kind = model.KindGPU
	case vendor == vendorNVIDIA && class == classOtherBridge:
		return identity{nvswitch: true}, settled
	case vendor == vendorMellanox && model.OrZero(sysfs.Optional(files, "device", sysfs.Hex)) == deviceConnectXDMA:
		id.dmaFunction = true
	case class>>8 == baseClassNetwork, id.infiniBand, sysfs.Exists(filepath.Join(dir, "infiniband")):
		id.kind = model.KindNIC
		if vendor == vendorMellanox {
			id.managesNVSwitch, _ = sysfs.ManagesNVSwitch(dir)
		}
	default:
		// Another maker's display card is looked at again: a GPU may take its slot between two scrapes.
		return id, settled && class>>8 != baseClassDisplay
	}
	if device := sysfs.Optional(files, "device", sysfs.Hex); device != nil && vendor != 0 {
		id.pciID = fmt.Sprintf("%04x:%04x", vendor, *device)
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
