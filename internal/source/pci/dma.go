package pci

import (
	"maps"
	"slices"

	"gpu_node_exporter/internal/model"
)

// pairDMAFunctions gives each ConnectX-8 the path of its DMA function, which has the same V3 keyword in its VPD.
// See kernel-boot/rdma_topo in https://github.com/linux-rdma/rdma-core.
func pairDMAFunctions(endpoints []model.Endpoint, paths map[string][]string, cards map[string]cardData) {
	functions := slices.Sorted(maps.Keys(paths))
	for i := range endpoints {
		id := cards[endpoints[i].Address].id
		if at := slices.IndexFunc(functions, func(address string) bool { return id != "" && cards[address].id == id }); at >= 0 {
			endpoints[i].DMAPath = paths[functions[at]]
		}
	}
}

func (s *Source) dmaFunctions() map[string][]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	paths := map[string][]string{}
	for address, id := range s.identities {
		if id.dmaFunction {
			paths[address] = id.path
		}
	}
	return paths
}
