package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/model"
)

// learnParts describes each GPU and NIC. A part that cannot be read keeps its last description for as long as the inventory expects it.
func (n *Node) learnParts() {
	inventory := &n.state.Inventory
	earlier := inventory.Parts
	if stored := n.state.StoredInventory; stored != nil && stored.lastSeenOn(n.Host) {
		earlier = slices.Concat(stored.Parts, earlier)
	}
	here := slices.Concat(n.gpuParts(), n.nicParts())
	elsewhere := func(p model.Part) bool {
		return p.UUID != "" && slices.ContainsFunc(here, func(now model.Part) bool { return now.UUID == p.UUID })
	}
	parts := slices.Clone(here)
	for i, now := range here {
		if at := slices.IndexFunc(earlier, func(p model.Part) bool { return p.Is(now) && (now.UUID != "" || !elsewhere(p)) }); at >= 0 {
			parts[i] = withEarlierValues(now, earlier[at])
		}
	}
	for _, known := range n.GoneGPUs { // which the state file of an earlier release does not describe
		earlier = append(slices.Clip(earlier), model.Part{Address: known.Address, Kind: model.KindGPU, UUID: known.UUID})
	}
	for _, p := range earlier {
		if n.stillExpects(p) && !slices.ContainsFunc(parts, p.Is) {
			parts = append(parts, p)
		}
	}
	for i := range parts {
		dropReusedNames(&parts[i], here)
	}
	slices.SortStableFunc(parts, func(a, b model.Part) int { return strings.Compare(a.Address, b.Address) })
	inventory.Parts = parts
}

// stillExpects reports whether a part that cannot be seen is still expected.
func (n *Node) stillExpects(p model.Part) bool {
	inventory := &n.state.Inventory
	if p.Kind == model.KindGPU {
		return slices.ContainsFunc(inventory.GPUs, func(k KnownGPU) bool { return p.Is(model.Part{Address: k.Address, UUID: k.UUID}) })
	}
	return n.PCI.Endpoint(p.Address).Kind == "" && slices.ContainsFunc(inventory.Ports, func(k KnownPort) bool { return k.Address == p.Address })
}

// dropReusedNames is needed because indexes and RDMA names shift when a card drops out.
func dropReusedNames(p *model.Part, here []model.Part) {
	for _, other := range here {
		if other.Is(*p) {
			continue
		}
		p.Renumbered = p.Renumbered || p.Index != nil && other.Index != nil && *p.Index == *other.Index
		if slices.ContainsFunc(p.RDMANames, func(name string) bool { return slices.Contains(other.RDMANames, name) }) {
			p.RDMANames = nil
		}
	}
}

func withEarlierValues(now, earlier model.Part) model.Part {
	for field, value := range map[*string]string{
		&now.Model: earlier.Model, &now.Serial: earlier.Serial, &now.UUID: earlier.UUID, &now.PartNumber: earlier.PartNumber,
		&now.Firmware: earlier.Firmware, &now.InfoROM: earlier.InfoROM, &now.Driver: earlier.Driver, &now.Rack.Domain: earlier.Rack.Domain,
	} {
		*field = cmp.Or(*field, value)
	}
	// A GPU that does not answer cannot report its place on the baseboard.
	if now.Address == earlier.Address && (now.Slot == "" || now.Kind == model.KindGPU && now.Index == nil && earlier.Slot != "") {
		now.Slot = earlier.Slot
	}
	if now.Index == nil {
		now.Rack = earlier.Rack
		now.Index, now.Renumbered = earlier.Index, earlier.Renumbered
	}
	if len(now.RDMANames) == 0 {
		now.RDMANames = earlier.RDMANames
	}
	if len(earlier.LifetimeErrors) > 0 {
		counts := maps.Clone(earlier.LifetimeErrors)
		maps.Copy(counts, now.LifetimeErrors)
		now.LifetimeErrors = counts
	}
	return now
}

// busPart describes an endpoint from the bus alone. A virtual machine's slots are made up.
func (n *Node) busPart(address string, kind model.Kind) model.Part {
	e := n.PCI.Endpoint(address)
	p := model.Part{Address: address, Kind: kind, Model: e.VPD.Product, Serial: e.VPD.Serial, PartNumber: e.VPD.PartNumber, RDMANames: e.RDMANames}
	if len(e.Path) > 1 {
		p.Bridges = e.Path[:len(e.Path)-1]
	}
	if !n.Virtual() && n.Host.Failure == nil {
		p.Slot = e.Slot
	}
	return p
}

func (n *Node) gpuParts() (parts []model.Part) {
	for _, g := range n.GPUs {
		p := n.busPart(g.Address, model.KindGPU)
		if g.UUID() != "" {
			d := g.NVML
			p.Model, p.Serial, p.UUID, p.PartNumber = d.Model, d.Serial, d.UUID, d.PartNumber
			p.Firmware, p.InfoROM, p.Driver, p.LifetimeErrors = d.VBIOS, d.InfoROM, n.GPU.DriverVersion, lifetimeErrors(&d.Values)
			p.Index = new(d.Index)
			p.Rack = d.Rack
			if domain := model.OrZero(d.Values.Fabric).Cluster; strings.Trim(domain, "0-") != "" {
				p.Rack.Domain = domain
			}
			if d.ModuleID > 0 && (n.onBaseboard(d) || p.Rack != model.Rack{}) {
				p.Slot = strconv.Itoa(d.ModuleID)
			}
		}
		parts = append(parts, p)
	}
	return parts
}

// onBaseboard does not rely on the module id alone, since PCIe cards report 1 too.
func (n *Node) onBaseboard(d *model.GPU) bool {
	return n.OnNVLinkBoard(d) || slices.ContainsFunc(n.GPUsOfModel(d), func(g *GPU) bool { return g.NVML.ModuleID > 1 })
}

func lifetimeErrors(values *model.GPUValues) (counts map[string]float64) {
	for name, byCause := range map[string]map[string]float64{"ecc": values.LifetimeECC, "remapped_rows": values.RemappedRows, "retired_pages": values.RetiredPages} {
		for cause, count := range byCause {
			if counts == nil {
				counts = map[string]float64{}
			}
			counts[name+"_"+cause] = count
		}
	}
	return counts
}

func (n *Node) nicParts() (parts []model.Part) {
	serves := map[string][]string{}
	for _, gpu := range n.PCI.Of(model.KindGPU) {
		for _, path := range n.PCI.Nearest(gpu) {
			serves[path.NIC.Address] = append(serves[path.NIC.Address], gpu.Address)
		}
	}
	for _, nic := range n.PCI.Of(model.KindNIC) {
		p := n.busPart(nic.Address, model.KindNIC)
		p.Serves = serves[nic.Address]
		for _, d := range model.OrZero(n.RDMA).Devices {
			if d.PCIAddress == nic.Address && p.UUID == "" {
				p.Model, p.Firmware, p.Driver = cmp.Or(p.Model, d.Model), d.Firmware, d.Driver.Version
				if isGUID(d.NodeGUID) {
					p.UUID = d.NodeGUID
				}
			}
		}
		parts = append(parts, p)
	}
	return parts
}

// PartOf returns the part that a finding is about, which is zero for the whole node.
func (n *Node) PartOf(f model.Finding) model.Part {
	if f.Kind.OfHost() {
		return n.hostPartOf(f)
	}
	if f.PCIAddress == "" && !f.Device.IsNode() {
		return model.Part{Kind: model.KindNIC, RDMANames: []string{f.Device.Name}}
	}
	found := model.Part{Address: f.PCIAddress}
	for _, p := range n.state.Inventory.Parts {
		// A missing GPU's address may have gone to another GPU, which is listed first.
		if p.Address == f.PCIAddress && (found.Kind == "" || f.Check == model.CheckGPUMissing) {
			found = p
		}
	}
	return found
}

func (n *Node) behind(bridge string, kind model.Kind) []model.Part {
	return slices.DeleteFunc(slices.Clone(n.state.Inventory.Parts), func(p model.Part) bool { return p.Kind != kind || !slices.Contains(p.Bridges, bridge) })
}

// Where tells people how to find a part.
func (n *Node) Where(p model.Part) string {
	if p.Kind != "" {
		return p.String()
	}
	below := n.behind(p.Address, model.KindGPU)
	if len(below) == 0 {
		below = n.behind(p.Address, model.KindNIC)
	}
	var names []string
	for _, part := range below {
		names = append(names, part.String())
	}
	if len(names) == 0 {
		return ""
	}
	return "bridge to " + strings.Join(names, " and ")
}

// Rack is zero unless the node is a tray of one.
func (n *Node) Rack() model.Rack { return model.RackOf(n.state.Inventory.Parts) }
