// Package topo draws how GPUs and NICs reach each other over PCIe.
package topo

import (
	"cmp"
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/pcie"
)

// Map is the JSON of topo.
type Map struct {
	Version int    `json:"version"`
	Host    string `json:"host,omitempty"`
	Virtual bool   `json:"virtual_machine"`
	// GPUs is the matrix, a row for each.
	GPUs []Row `json:"gpus"`
	// Tree holds the links that leave a root port, and the devices that sit on a root bus.
	Tree []*Branch `json:"tree"`
}

// Row holds the paths from one GPU.
type Row struct {
	Index    *int   `json:"gpu,omitempty"`
	Address  string `json:"pci_address"`
	NUMANode *int   `json:"numa_node,omitempty"`
	NICs     []Cell `json:"nics"`
}

// Cell is the path to one NIC.
type Cell struct {
	Device  string `json:"device,omitempty"`
	Address string `json:"pci_address"`
	Path    string `json:"path"`
	Nearest bool   `json:"nearest"`
	// DMAFunction is set if the path is that of the NIC's separate DMA function.
	DMAFunction string `json:"dma_function,omitempty"`
}

// Branch is a link, the device at its lower end, and the links below that.
type Branch struct {
	Address string `json:"pci_address"`
	// Kind is "gpu", "nic" or "switch".
	Kind    string   `json:"kind"`
	Index   *int     `json:"gpu,omitempty"`
	Devices []string `json:"devices,omitempty"`
	// Port is the link's upper end.
	Port    string `json:"port,omitempty"`
	RootBus string `json:"root_bus,omitempty"`
	// State is "dead", "asleep", "unreadable" or empty.
	State string `json:"state,omitempty"`
	// The speeds are in transfers per second. The best is what both ends support.
	Speed     *float64 `json:"speed,omitempty"`
	Width     *float64 `json:"width,omitempty"`
	BestSpeed *float64 `json:"best_speed,omitempty"`
	BestWidth *float64 `json:"best_width,omitempty"`
	// Bottleneck marks the slowest link of an endpoint's path, if it is slower than the endpoint could be.
	Bottleneck  bool `json:"bottleneck"`
	ACSRedirect bool `json:"acs_redirect,omitempty"`
	// C2C marks a GPU whose traffic to its CPU does not use this link.
	C2C   bool      `json:"c2c,omitempty"`
	Below []*Branch `json:"below,omitempty"`
}

// MapOf draws the watched part of the tree. It goes without NVML, which may hang on the node where it is needed.
func MapOf(readings *model.Snapshot) *Map {
	r := readings.PCI
	s := &model.Snapshot{Host: readings.Host, PCI: r}
	m := &Map{Version: 1, Host: model.OrZero(s.Host).Name, Virtual: s.Virtual(), GPUs: []Row{}, Tree: []*Branch{}}
	indexes := gpuIndexes(r, readings.Events)
	for _, gpu := range r.Of(model.KindGPU) {
		m.GPUs = append(m.GPUs, rowOf(r, gpu, indexes[gpu.Address]))
	}
	for _, endpoint := range r.Endpoints {
		level := &m.Tree
		var path []*Branch
		for _, link := range r.Links(endpoint) {
			i := slices.IndexFunc(*level, func(b *Branch) bool { return b.Address == link.Lower.Address })
			if i < 0 {
				i, *level = len(*level), append(*level, branchOf(link))
			}
			path = append(path, (*level)[i])
			level = &(*level)[i].Below
		}
		leaf := path[len(path)-1]
		path[0].RootBus, leaf.Devices = endpoint.RootBus, append(leaf.Devices, endpoint.RDMANames...)
		leaf.Index, leaf.C2C = indexes[endpoint.Address], s.AttachedByC2C(endpoint)
		if len(s.DataLinks(endpoint)) == len(path) {
			markBottleneck(path, r.Devices[endpoint.Address])
		}
	}
	return m
}

func rowOf(r *model.PCIReading, gpu model.Endpoint, index *int) Row {
	row := Row{Index: index, Address: gpu.Address, NICs: []Cell{}}
	if numa := r.Devices[gpu.Address].NUMANode; numa != nil && *numa >= 0 {
		row.NUMANode = numa
	}
	nearest := r.Nearest(gpu)
	for _, path := range r.Paths(gpu) {
		cell := Cell{Address: path.NIC.Address, Path: path.Class.String(), Nearest: path.Class == nearest[0].Class, DMAFunction: path.DMAFunction}
		if len(path.NIC.RDMANames) > 0 {
			cell.Device = path.NIC.RDMANames[0]
		}
		row.NICs = append(row.NICs, cell)
	}
	return row
}

func branchOf(link model.PCIeLink) *Branch {
	lower := link.Lower
	b := &Branch{Address: lower.Address, Kind: string(cmp.Or(lower.Kind, "switch")), Speed: lower.Speed, Width: lower.Width}
	b.BestSpeed, b.BestWidth = link.Best()
	if link.Upper != nil {
		b.Port, b.ACSRedirect = link.Upper.Address, link.Upper.ACS.Redirects()
	}
	switch {
	case lower.Dead:
		b.State = "dead"
	case lower.Asleep:
		b.State = "asleep"
	case lower.Failure != nil:
		b.State = "unreadable"
	}
	return b
}

func capacity(speed, width *float64) float64 {
	return pcie.Capacity(pcie.Generation(model.OrZero(speed)), int(model.OrZero(width)))
}

func markBottleneck(path []*Branch, endpoint *model.PCIDevice) {
	var slowest *Branch
	least := capacity(endpoint.MaxSpeed, endpoint.MaxWidth)
	for _, b := range path {
		speed := b.Speed
		// Without the driver we cannot tell an idle GPU, which lowers its speed, from a bad link.
		if b.Kind == string(model.KindGPU) && b.BestSpeed != nil {
			speed = b.BestSpeed
		}
		if c := capacity(speed, b.Width); c > 0 && c < least {
			slowest, least = b, c
		}
	}
	if slowest != nil {
		slowest.Bottleneck = true
	}
}
