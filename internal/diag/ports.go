package diag

import (
	"context"
	"fmt"
	"path/filepath"

	"gpu_node_exporter/internal/diag/perftest"
	"gpu_node_exporter/internal/model"
)

// portInfo is what a node tells its peer of an active RDMA port.
type portInfo struct {
	Name      string `json:"name"`
	LinkLayer string `json:"link_layer"`
	// Model is empty for a software device, whose speed is the CPU's.
	Model string `json:"model,omitempty"`
	// Capacity is the lower of its own rate and its PCIe path's, or zero if unknown.
	Capacity float64 `json:"capacity_bytes_per_second,omitempty"`
	// DataDirectCapacity is set if writes of GPU memory pass the card's own PCIe link by. It is the port's rate.
	DataDirectCapacity float64 `json:"data_direct_capacity_bytes_per_second,omitempty"`
	// Caveat is why it may be slow through no fault of its own.
	Caveat string `json:"doubt,omitempty"`
}

type port struct {
	portInfo
	// The rest is zero for a peer's port.
	end    perftest.End
	card   *model.RDMADevice
	before model.Port
	// untestedPath is set if the node has a path from the port to a GPU that perftest cannot take.
	untestedPath string
}

// openPerftest also returns the ports that it can test.
func (r *run) openPerftest() (*perftest.Program, []port, error) {
	program := &perftest.Program{Path: r.Perftest, Sysfs: r.Sysfs, GIDIndex: r.GIDIndex}
	if filepath.IsAbs(r.Library) {
		program.LibraryDirectory = filepath.Dir(r.Library)
	}
	ctx, cancel := context.WithTimeout(r.ctx, r.Timeout)
	defer cancel()
	probeErr := program.Probe(ctx)
	var ports []port
	for _, card := range r.readPorts().Devices {
		for _, p := range card.Ports {
			// Other link layers, such as EFA's, have no reliable connections.
			if p.Active() && !card.HostVF && !card.ManagesNVSwitch && (p.LinkLayer == model.LinkLayerInfiniBand || p.LinkLayer == model.LinkLayerEthernet) {
				ports = append(ports, r.newPort(program, card, p))
			}
		}
	}
	if len(ports) == 0 {
		return nil, nil, errNoPort
	}
	return program, ports, probeErr
}

func (r *run) readPorts() *model.RDMAReading {
	return r.node.Read(context.Background(), model.Sources{model.SourceRDMA}).RDMA
}

func (r *run) newPort(program *perftest.Program, card *model.RDMADevice, reading model.Port) port {
	p := port{
		portInfo: portInfo{Name: card.Name + "/" + reading.Number, LinkLayer: reading.LinkLayer}, card: card, before: reading,
		end: perftest.End{Device: card.Name, Port: reading.Number, DMABUF: !r.first.Host.Peermem},
	}
	nic := r.first.PCI.Endpoint(card.PCIAddress)
	if nic.Kind == "" {
		return p
	}
	p.Model, p.Capacity = nic.ID+" "+card.BoardID, model.OrZero(reading.Rate)
	if bus := r.pcieCapacity(nic.Address); bus > 0 {
		p.Capacity = min(p.Capacity, bus)
	}
	p.end.NUMANode = r.first.PCI.Devices[nic.Address].NUMANode
	if err := program.CanBind(p.end.NUMANode); err != nil {
		p.Caveat = err.Error()
	}
	for _, g := range r.fitGPUs() {
		if g.inUse {
			p.Caveat = g.Name() + " may be in use"
		}
	}
	path, found := r.gpuDirectPath(nic)
	p.end.DataDirect = path.DMAFunction != ""
	switch {
	case !found:
	case program.UsesGPUs(p.end):
		p.end.GPU = path.GPU
		if p.end.DataDirect {
			p.DataDirectCapacity = model.OrZero(reading.Rate)
		}
	case p.end.DataDirect:
		p.untestedPath = "the Data Direct path was not tested, since this perftest lacks --use_data_direct"
	default:
		p.untestedPath = "GPUDirect RDMA was not tested, since this perftest cannot use a GPU's memory"
	}
	return p
}

// gpuDirectPath leads to a GPU that shares a switch with the card, since through the CPU GPUDirect is slow on a healthy node.
// Like NCCL, it takes the Data Direct path where there is one.
func (r *run) gpuDirectPath(nic model.Endpoint) (best model.Path, found bool) {
	if !r.first.Host.Peermem && !model.OrZero(r.first.Host.DMABUF) {
		return best, false
	}
	for _, g := range r.fitGPUs() {
		gpu := r.first.PCI.Endpoint(g.Address)
		if gpu.Kind == "" {
			continue
		}
		for _, path := range r.first.PCI.Paths(gpu) {
			if path.NIC.Address == nic.Address && path.Class <= model.PXB && (!found || best.DMAFunction == "" && path.DMAFunction != "") {
				best, found = path, true
			}
		}
	}
	return best, found
}

// capacity is zero if unknown.
func (p portInfo) capacity(inGPU bool) float64 {
	if inGPU && p.DataDirectCapacity > 0 {
		return p.DataDirectCapacity
	}
	return p.Capacity
}

// inMemory gives the port's end with or without its GPU.
func (p port) inMemory(ofGPU bool) perftest.End {
	if !ofGPU {
		p.end.GPU = ""
	}
	return p.end
}

// linkChange is empty unless a later reading shows one.
func (p port) linkChange(after *model.RDMAReading) string {
	const downed = "link_downed"
	for _, card := range after.Devices {
		for _, now := range card.Ports {
			before, counted := p.before.Counters[downed]
			switch {
			case card.Name != p.card.Name || now.Number != p.before.Number:
			case now.State != "" && !now.Active() && !now.SetDown, counted && now.Counters[downed] > before:
				return "it lost its link"
			case now.Active() && now.Rate != nil && p.before.Rate != nil && *now.Rate != *p.before.Rate:
				return fmt.Sprintf("its rate went from %g to %g Gb/s", *p.before.Rate*8/1e9, *now.Rate*8/1e9)
			}
		}
	}
	return ""
}

func (r *run) portRow(p port, o outcome) row {
	result := row{device: p.Name, address: p.card.PCIAddress, outcome: o}
	for _, part := range r.before.Health.Parts {
		if part.Address == p.card.PCIAddress && part.Kind == model.KindNIC {
			result.uuid = part.UUID
		}
	}
	return result
}
