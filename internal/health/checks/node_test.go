package checks

import (
	"fmt"
	"slices"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
)

const nodeSize = 4

var bootTime = time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)

// node is a snapshot to be changed by a test. Its addresses are short, so that expectations stay readable:
// GPU 1 is "g1.0", below "r1" (a root port), "u1" (a switch) and "dg1" (its port); NIC 1 is "n1.0", below "dn1".
type node struct {
	*model.Snapshot
	options health.Options
	// memory is what the steps before have left.
	memory health.Memory
}

func gpuAddress(i int) string { return fmt.Sprintf("g%d.0", i) }
func nicAddress(i int) string { return fmt.Sprintf("n%d.0", i) }

// healthyNode has idle GPUs on an NVSwitch, each with an InfiniBand card on its PCIe switch.
func healthyNode(now time.Time) *node {
	n := &node{options: health.Options{UnresponsiveAfter: health.DefaultUnresponsiveAfter}, Snapshot: &model.Snapshot{
		Time: now,
		Host: &model.HostReading{Boot: model.Boot{BootID: "boot"}, Peermem: true, DMABUF: new(false), Modules: map[string]bool{model.ModuleMLX5IB: true}},
		PCI:  &model.PCIReading{Devices: map[string]*model.PCIDevice{}},
		GPU:  &model.GPUReading{State: model.NVMLAttached, WatchingXids: true},
		RDMA: &model.RDMAReading{}, Events: &model.EventsReading{},
	}}
	for i := range nodeSize {
		n.addEndpoint(model.Endpoint{Address: gpuAddress(i), Kind: model.KindGPU, ID: "10de:2330"}, "nvidia", i, fmt.Sprint("dg", i))
		n.GPU.Devices = append(n.GPU.Devices, healthyGPU(i))
		n.addNIC(nicAddress(i), fmt.Sprint("mlx5_", i), i)
	}
	return n
}

func healthyGPU(i int) *model.GPU {
	return &model.GPU{
		GPUIdentity: model.GPUIdentity{Index: i, Address: gpuAddress(i), UUID: fmt.Sprint("GPU-", i), Model: "Test GPU", VBIOS: "96.1"},
		Status:      model.GPUAnswering,
		Values: model.GPUValues{
			Utilization: new(0.0), RecoveryAction: new(0), Persistence: new(true), Fabric: &model.Fabric{State: model.FabricCompleted},
			ECCMode: &model.Mode{Current: true, Pending: true}, MIGMode: &model.Mode{}, VolatileECC: map[string]float64{model.Uncorrected: 0},
			ThrottledSeconds: map[string]float64{model.ReasonHardwareThermal: 5, model.ReasonPowerBrake: 5},
			NVLink:           model.NVLinks{Links: []model.NVLink{{Number: 0, Up: true}, {Number: 1, Up: true}}},
		},
	}
}

func (n *node) addEndpoint(e model.Endpoint, driver string, group int, port string) {
	e.Path = []string{fmt.Sprint("r", group), fmt.Sprint("u", group), port, e.Address}
	for _, address := range e.Path {
		on := model.Capability{Support: model.CapabilityPresent}
		n.PCI.Devices[address] = &model.PCIDevice{
			Address: address, Speed: new(32e9), MaxSpeed: new(32e9), Width: new(16.0), MaxWidth: new(16.0), NUMANode: new(0), ACS: on,
			ATS: model.Capability{Support: model.CapabilityPresent, Control: 0x8000}, Errors: model.AER{NonFatal: new(uint64(0)), Fatal: new(uint64(0))},
		}
	}
	n.PCI.Devices[e.Address].Kind, n.PCI.Devices[e.Address].Driver = e.Kind, driver
	n.PCI.Endpoints = append(n.PCI.Endpoints, e)
	n.PCI.Listed = slices.Compact(slices.Sorted(slices.Values(slices.Concat(n.PCI.Listed, e.Path))))
}

func (n *node) addNIC(address, name string, group int) *model.RDMADevice {
	n.addEndpoint(model.Endpoint{Address: address, Kind: model.KindNIC, ID: "15b3:1021", InfiniBand: true, RDMANames: []string{name}},
		"mlx5_core", group, "d"+model.PCISlot(address))
	card := &model.RDMADevice{
		Name: name, PCIAddress: address, NodeGUID: "guid-" + address, BoardID: "CX7", Firmware: "28.1", Verbs: model.VerbsPresent,
		Ports: []model.Port{{
			Number: "1", State: model.PortActive, PhysicalState: model.PhysicalStateLinkUp, LinkLayer: model.LinkLayerInfiniBand,
			Rate: new(50e9), Counters: map[string]float64{inventory.LinkDowned: 0},
		}},
	}
	n.RDMA.Devices = append(n.RDMA.Devices, card)
	return card
}

func (n *node) gpu(i int) *model.GPU                { return n.GPU.Device(gpuAddress(i)) }
func (n *node) values(i int) *model.GPUValues       { return &n.gpu(i).Values }
func (n *node) bus(address string) *model.PCIDevice { return n.PCI.Devices[address] }
func (n *node) port(i int) *model.Port              { return &n.card(i).Ports[0] }

func (n *node) card(i int) *model.RDMADevice {
	return n.RDMA.Devices[slices.IndexFunc(n.RDMA.Devices, func(d *model.RDMADevice) bool { return d.PCIAddress == nicAddress(i) })]
}

func (n *node) endpoint(address string) *model.Endpoint {
	return &n.PCI.Endpoints[slices.IndexFunc(n.PCI.Endpoints, func(e model.Endpoint) bool { return e.Address == address })]
}

// unlist takes a GPU from NVML, as if this process had never seen it.
func (n *node) unlist(i int) {
	n.GPU.Devices = slices.DeleteFunc(n.GPU.Devices, func(d *model.GPU) bool { return d.Address == gpuAddress(i) })
}

func (n *node) silence(i int, status model.GPUStatus, since time.Time) {
	*n.gpu(i) = model.GPU{GPUIdentity: n.gpu(i).GPUIdentity, Status: status, SilentSince: since, Failure: model.NewProblem(model.NoAnswer, "silent")}
}

// detach leaves NVML in a state in which it reports no GPU.
func (n *node) detach(state model.NVMLState) {
	n.GPU = &model.GPUReading{State: state, Failure: model.NewProblem(state.Reason(), string(state))}
}

// unplug takes a function off the bus.
func (n *node) unplug(address string) {
	n.PCI.Endpoints = slices.DeleteFunc(n.PCI.Endpoints, func(e model.Endpoint) bool { return e.Address == address })
	n.PCI.Listed = slices.DeleteFunc(n.PCI.Listed, func(other string) bool { return other == address })
	n.GPU.Devices = slices.DeleteFunc(n.GPU.Devices, func(d *model.GPU) bool { return d.Address == address })
	n.RDMA.Devices = slices.DeleteFunc(n.RDMA.Devices, func(d *model.RDMADevice) bool { return d.PCIAddress == address })
	delete(n.PCI.Devices, address)
}

// dropRDMA takes a card's RDMA device away, which leaves an Ethernet card no endpoint.
func (n *node) dropRDMA(address string) {
	n.RDMA.Devices = slices.DeleteFunc(n.RDMA.Devices, func(d *model.RDMADevice) bool { return d.PCIAddress == address })
	e := n.endpoint(address)
	e.RDMANames = nil
	if !e.InfiniBand {
		n.PCI.PlainNICs = append(n.PCI.PlainNICs, model.PlainNIC{Endpoint: *e, Driver: n.bus(address).Driver})
		n.PCI.Endpoints = slices.DeleteFunc(n.PCI.Endpoints, func(e model.Endpoint) bool { return e.Address == address })
		delete(n.PCI.Devices, address)
	}
}

// useRoCE makes every card an Ethernet one.
func (n *node) useRoCE() {
	for _, card := range n.RDMA.Devices {
		n.endpoint(card.PCIAddress).InfiniBand, card.Ports[0].LinkLayer = false, "Ethernet"
	}
}

// log adds a fault that the kernel logged at boot, after the others so far.
func (n *node) log(kind kernlog.Kind, address string, code int) *model.LoggedFault {
	n.Events.Serial++
	key := kernlog.Key{Kind: kind, Address: address, Code: code}
	n.Events.NextRecord++
	active := &model.ActiveFault{Serial: n.Events.Serial, Moment: model.Moment{Record: n.Events.NextRecord}, At: bootTime, Action: kernlog.Event{Key: key}.Action(), Text: "logged"}
	n.Events.Entries = append(n.Events.Entries, model.LoggedFault{Key: key, Count: 1, Last: bootTime, Active: active})
	return &n.Events.Entries[len(n.Events.Entries)-1]
}

func unreadable() *model.Problem { return model.NewProblem(model.Unreadable, "no answer in time") }
