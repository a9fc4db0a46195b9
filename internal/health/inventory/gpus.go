package inventory

import (
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
)

// GPU is one GPU as the PCI bus and NVML show it. Either Bus or NVML may be nil.
type GPU struct {
	Address, RootPort string
	Bus               *model.PCIDevice
	NVML              *model.GPU
}

func gpusOf(s *model.Snapshot) []*GPU {
	var gpus []*GPU
	for _, endpoint := range s.PCI.Of(model.KindGPU) {
		gpus = append(gpus, &GPU{Address: endpoint.Address, RootPort: endpoint.Path[0], Bus: s.PCI.Devices[endpoint.Address]})
	}
	if s.GPU == nil {
		return gpus
	}
	for _, device := range s.GPU.Devices {
		if i := slices.IndexFunc(gpus, func(g *GPU) bool { return g.Address == device.Address }); i >= 0 {
			gpus[i].NVML = device
		} else if device.Status == model.GPUAnswering || len(s.PCI.Listed) == 0 || slices.Contains(s.PCI.Unidentified, device.Address) ||
			device.Status != model.GPUUnlisted && len(gpus) == 0 {
			// WSL and some sandboxes show no GPU on the bus.
			gpus = append(gpus, &GPU{Address: device.Address, NVML: device})
		}
	}
	slices.SortFunc(gpus, func(a, b *GPU) int { return strings.Compare(a.Address, b.Address) })
	return gpus
}

// Device returns the GPU as findings name it.
func (g *GPU) Device() model.Device { return model.PCIDeviceAt(g.Address) }

// Answering reports whether NVML has given the GPU's values in this reading.
func (g *GPU) Answering() bool { return g.NVML != nil && g.NVML.Status == model.GPUAnswering }

func (g *GPU) Lost() bool { return g.NVML != nil && g.NVML.Status == model.GPULost }

// PassedThrough reports whether a virtual machine has the GPU.
func (g *GPU) PassedThrough() bool { return g.Bus != nil && g.Bus.PassedThrough() }

func (g *GPU) UnderMIG() bool { return g.NVML != nil && model.OrZero(g.NVML.Values.MIGMode).Current }

// A GPU is under load from this utilization on, unless it is in a power-saving state, as a desktop's can be.
const loadedUtilization, slowestLoadedState = 0.5, 2

// UnderLoad reports whether the GPU is busy enough to keep its PCIe link at full speed.
func (g *GPU) UnderLoad() bool {
	if !g.Answering() {
		return false
	}
	v := &g.NVML.Values
	return max(model.OrZero(v.Utilization), model.OrZero(v.Activity.SM)) >= loadedUtilization && model.OrZero(v.PerformanceState) <= slowestLoadedState
}

// UUID is empty unless NVML lists the GPU now, because another GPU may have taken its address.
func (g *GPU) UUID() string {
	if g.NVML == nil || g.NVML.Status == model.GPUUnlisted {
		return ""
	}
	return g.NVML.UUID
}

// NVLinksUp returns the numbers of the links that are up. NVML must not be nil.
func (g *GPU) NVLinksUp() (up []int) {
	for _, link := range g.NVML.Values.NVLink.Links {
		if link.Up {
			up = append(up, link.Number)
		}
	}
	return up
}

// ManagedGPUs leaves out the GPUs that a virtual machine has.
func (n *Node) ManagedGPUs() []*GPU {
	return slices.DeleteFunc(slices.Clone(n.GPUs), (*GPU).PassedThrough)
}

// GPUAt returns nil if there is no GPU at the address.
func (n *Node) GPUAt(address string) *GPU {
	return model.OrZero(find(n.GPUs, func(g *GPU) bool { return g.Address == address }))
}

// GPUsOfModel returns the GPUs that have the same model as d, including d.
func (n *Node) GPUsOfModel(d *model.GPU) []*GPU {
	return slices.DeleteFunc(slices.Clone(n.GPUs), func(g *GPU) bool { return g.NVML == nil || g.NVML.Model != d.Model })
}

// OnNVLinkBoard reports whether a GPU is a module on a baseboard, and not a PCIe card.
func (n *Node) OnNVLinkBoard(d *model.GPU) bool {
	return IsSXM(d) || slices.ContainsFunc(n.GPUsOfModel(d), func(g *GPU) bool { return g.NVML.Values.Fabric != nil })
}

// IsSXM recognizes an SXM module by the name of its model.
func IsSXM(d *model.GPU) bool {
	return strings.Contains(d.Model, "SXM") || strings.Contains(d.Model, "HBM")
}

// LostNVLinks returns the links of an answering GPU that have been up before, and are down now.
func (n *Node) LostNVLinks(g *GPU) []int {
	up := g.NVLinksUp()
	return slices.DeleteFunc(slices.Clone(model.OrZero(n.entryOf(g)).NVLinks), func(link int) bool { return slices.Contains(up, link) })
}

// entryOf returns the inventory's entry for exactly this card, or nil.
func (n *Node) entryOf(g *GPU) *KnownGPU {
	return find(n.state.Inventory.GPUs, func(k KnownGPU) bool { return k.Address == g.Address && k.UUID == g.UUID() })
}

func (n *Node) learnNVLinks() {
	for _, g := range n.GPUs {
		if known := n.entryOf(g); known != nil && g.Answering() {
			known.NVLinks = model.Union(known.NVLinks, g.NVLinksUp())
		}
	}
}

// learnGPUs matches the GPUs on the bus with those of the inventory, and counts them.
func (n *Node) learnGPUs() {
	for _, g := range n.GPUs {
		if g.Bus != nil || g.Answering() {
			n.PresentGPUs++
		}
	}
	if n.PCI.Unlistable() {
		return
	}
	here, gone, unidentified := matchGPUs(n.GPUs, n.state.Inventory.GPUs)
	for i := range here {
		here[i].RootPort = n.GPUAt(here[i].Address).RootPort
	}
	n.state.Inventory.GPUs = slices.SortedStableFunc(slices.Values(slices.Concat(here, gone)), func(a, b KnownGPU) int {
		return strings.Compare(a.Address, b.Address)
	})
	n.GoneGPUs = slices.DeleteFunc(gone, func(k KnownGPU) bool { return slices.Contains(n.PCI.Unidentified, k.Address) })
	n.UnidentifiedGPUs = unidentified
}

// matchGPUs matches by UUID first, and then by address. A GPU that fits neither is not learned while it may be one of those that are gone.
func matchGPUs(gpus []*GPU, inventory []KnownGPU) (here, gone []KnownGPU, unidentified int) {
	gone = slices.Clone(inventory)
	take := func(matches func(KnownGPU) bool) (KnownGPU, bool) {
		i := slices.IndexFunc(gone, matches)
		if i < 0 {
			return KnownGPU{}, false
		}
		known := gone[i]
		gone = slices.Delete(gone, i, i+1)
		return known, true
	}
	var unmatched []*GPU
	for _, g := range gpus {
		if g.Bus == nil {
			continue
		}
		if known, ok := take(func(k KnownGPU) bool { return k.UUID != "" && k.UUID == g.UUID() }); ok {
			known.Address = g.Address
			here = append(here, known)
		} else {
			unmatched = append(unmatched, g)
		}
	}
	var withoutUUID []KnownGPU
	for _, g := range unmatched {
		known, ok := take(func(k KnownGPU) bool { return k.Address == g.Address })
		if !ok && g.UUID() != "" { // a new card replaces one whose slot a moved card has taken
			take(func(k KnownGPU) bool {
				return slices.ContainsFunc(here, func(moved KnownGPU) bool { return moved.Address == k.Address })
			})
		}
		switch {
		case ok && g.UUID() == "":
			here = append(here, known)
		case ok || g.UUID() != "":
			here = append(here, KnownGPU{Address: g.Address, UUID: g.UUID()})
		default:
			withoutUUID = append(withoutUUID, KnownGPU{Address: g.Address})
			if g.PassedThrough() { // which will never report its UUID
				take(func(KnownGPU) bool { return true })
			}
		}
	}
	if len(gone) == 0 {
		return append(here, withoutUUID...), nil, 0
	}
	return here, gone, len(withoutUUID)
}
