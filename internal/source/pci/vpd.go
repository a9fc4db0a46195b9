package pci

import (
	"context"
	"encoding/binary"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/sysfs"
	"gpu_node_exporter/internal/sys/text"
)

// The tags are those of the kernel's include/linux/pci.h.
const (
	vpdLargeResource = 0x80
	vpdIdentifier    = 0x82
	vpdReadOnly      = 0x90
	// vpdHeaderBytes is the size of a large resource's header, and of a keyword's.
	vpdHeaderBytes = 3
	maxVPDBytes    = 4096
	maxNameBytes   = 128
)

type cardData struct {
	model.VPD
	// id is the V3 keyword.
	id string
}

// readVPDs asks each function once, even if that fails: VPD is slow, and only root may read it.
// The result leaves out a function that is still being read.
func (s *Source) readVPDs(ctx context.Context, addresses []string) map[string]cardData {
	var wg sync.WaitGroup
	s.mu.Lock()
	for _, address := range slices.DeleteFunc(addresses, func(address string) bool { _, asked := s.cards[address]; return asked }) {
		wg.Go(func() {
			_, _ = s.vpdReads.Do(ctx, address, func() (struct{}, error) {
				vpd, _ := sysfs.Bytes(filepath.Join(s.dir, address, "vpd"), maxVPDBytes)
				s.mu.Lock()
				defer s.mu.Unlock()
				s.cards[address] = parseVPD(vpd)
				return struct{}{}, nil
			})
		})
	}
	s.mu.Unlock()
	wg.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.cards)
}

func parseVPD(vpd []byte) cardData {
	return cardData{
		VPD: model.VPD{Product: firmwareText(string(vpdResource(vpd, vpdIdentifier))), PartNumber: firmwareText(vpdKeyword(vpd, "PN")), Serial: firmwareText(vpdKeyword(vpd, "SN"))},
		id:  vpdKeyword(vpd, "V3"),
	}
}

// firmwareText takes the padding off a name, and makes it safe to show.
func firmwareText(name string) string {
	return text.Printable(text.Shorten(strings.Trim(name, " \x00"), maxNameBytes))
}

// vpdKeyword returns a keyword of the read-only section, or "" if it is not there whole.
func vpdKeyword(vpd []byte, keyword string) string {
	for fields := vpdResource(vpd, vpdReadOnly); len(fields) >= vpdHeaderBytes; {
		end := vpdHeaderBytes + int(fields[2])
		if end > len(fields) {
			break
		}
		if string(fields[:2]) == keyword {
			return string(fields[vpdHeaderBytes:end])
		}
		fields = fields[end:]
	}
	return ""
}

// vpdResource stops at the first small resource, since the only one in VPD is its end.
func vpdResource(vpd []byte, tag byte) []byte {
	for len(vpd) >= vpdHeaderBytes && vpd[0]&vpdLargeResource != 0 {
		end := min(vpdHeaderBytes+int(binary.LittleEndian.Uint16(vpd[1:])), len(vpd))
		if vpd[0] == tag {
			return vpd[vpdHeaderBytes:end]
		}
		vpd = vpd[end:]
	}
	return nil
}
