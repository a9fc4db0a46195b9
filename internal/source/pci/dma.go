package pci

import (
	"context"
	"encoding/binary"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/sysfs"
)

// The tags are those of the kernel's include/linux/pci.h.
const (
	vpdLargeResource = 0x80
	vpdReadOnly      = 0x90
	// vpdHeaderBytes is the size of a large resource's header, and of a keyword's.
	vpdHeaderBytes = 3
	maxVPDBytes    = 4096
)

// pairDMAFunctions gives each ConnectX-8 the path of its DMA function, which has the same V3 keyword in its VPD.
// See kernel-boot/rdma_topo in https://github.com/linux-rdma/rdma-core.
func (s *Source) pairDMAFunctions(ctx context.Context, endpoints []model.Endpoint) {
	paths, nics := s.dmaFunctionsAndNICs()
	if len(paths) == 0 {
		return
	}
	functions := slices.Sorted(maps.Keys(paths))
	cards := s.cardIDsOf(ctx, append(nics, functions...))
	for i := range endpoints {
		card := cards[endpoints[i].Address]
		if at := slices.IndexFunc(functions, func(address string) bool { return card != "" && cards[address] == card }); at >= 0 {
			endpoints[i].DMAPath = paths[functions[at]]
		}
	}
}

// dmaFunctionsAndNICs returns the path of each DMA function, and the NICs that could have one.
func (s *Source) dmaFunctionsAndNICs() (paths map[string][]string, nics []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	paths = map[string][]string{}
	for address, id := range s.identities {
		if id.dmaFunction {
			paths[address] = id.path
		} else if id.mellanoxNIC {
			nics = append(nics, address)
		}
	}
	return paths, nics
}

// cardIDsOf leaves out a function whose VPD is refused, lacks the keyword or is still being read.
func (s *Source) cardIDsOf(ctx context.Context, addresses []string) map[string]string {
	var wg sync.WaitGroup
	for _, address := range addresses {
		wg.Go(func() {
			_, _ = s.vpdReads.Do(ctx, address, func() (struct{}, error) {
				s.readCardID(address)
				return struct{}{}, nil
			})
		})
	}
	wg.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.cardIDs)
}

// readCardID asks once, even if that fails: VPD is slow, and only root may read it.
func (s *Source) readCardID(address string) {
	s.mu.Lock()
	_, asked := s.cardIDs[address]
	s.mu.Unlock()
	if asked {
		return
	}
	vpd, _ := sysfs.Bytes(filepath.Join(s.dir, address, "vpd"), maxVPDBytes)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cardIDs[address] = vpdKeyword(vpd, "V3")
}

// vpdKeyword returns a keyword of the read-only section, or "" if it is not there whole.
func vpdKeyword(vpd []byte, keyword string) string {
	for fields := vpdReadOnlySection(vpd); len(fields) >= vpdHeaderBytes; {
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

// vpdReadOnlySection stops at the first small resource, since the only one in VPD is its end.
func vpdReadOnlySection(vpd []byte) []byte {
	for len(vpd) >= vpdHeaderBytes && vpd[0]&vpdLargeResource != 0 {
		end := min(vpdHeaderBytes+int(binary.LittleEndian.Uint16(vpd[1:])), len(vpd))
		if vpd[0] == vpdReadOnly {
			return vpd[vpdHeaderBytes:end]
		}
		vpd = vpd[end:]
	}
	return nil
}
