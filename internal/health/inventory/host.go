package inventory

import (
	"cmp"
	"slices"

	"gpu_node_exporter/internal/model"
)

// Machine is what the host has had. It is replaced, never changed.
type Machine struct {
	// Parts holds the fans, supplies and drives, and the mounts with their type as the model.
	Parts []model.Part `json:"parts,omitempty"`
	// Size is the largest of any boot. BootSize is that of one boot, since a balloon or an administrator can shrink a machine that is running.
	Size     model.Size `json:"size,omitzero"`
	BootSize model.Size `json:"boot_size,omitzero"`
	BootID   string     `json:"boot_id,omitempty" redact:"uuid"`
}

// KnownMachine returns false while it is not known whether the stored inventory is this machine's.
func (n *Node) KnownMachine() (Machine, bool) {
	machine := n.state.Inventory.Machine
	machine.Parts = slices.Clone(machine.Parts)
	return machine, n.state.StoredInventory == nil || n.state.StoredInventory.lastSeenOn(n.Host)
}

// HostParts returns those that a reading shows to be there.
func HostParts(r *model.MachineReading) (parts []model.Part) {
	for _, s := range model.OrZero(r.BMC).Sensors {
		if s.Present() && s.Kind() != model.KindTemperature && !s.IsRedundancy() {
			parts = append(parts, s.Part())
		}
	}
	for _, d := range r.Drives {
		parts = append(parts, d.Part())
	}
	for _, m := range r.Mounts {
		if m.Type != "" {
			parts = append(parts, model.Part{Kind: model.KindMount, Label: m.Path, Model: m.Type})
		}
	}
	return parts
}

func (n *Node) learnHost() {
	if n.Machine == nil || n.Host.Failure != nil {
		return
	}
	// The host needs no GPU to be recognized by.
	known := &n.state.Inventory.Machine
	if stored := n.state.StoredInventory; stored != nil && stored.lastSeenOn(n.Host) {
		defer func() { stored.Machine = *known }()
		*known = stored.Machine
	}
	if known.BootID != n.Host.BootID {
		known.BootID, known.BootSize = n.Host.BootID, model.Size{}
	}
	known.BootSize, known.Size = larger(known.BootSize, n.Machine.Size), larger(known.Size, n.Machine.Size)
	here := HostParts(n.Machine)
	parts := slices.Clone(here)
	for _, p := range known.Parts {
		if n.stillExpectsOfHost(p, here, known.Parts) {
			parts = append(parts, p)
		}
	}
	slices.SortStableFunc(parts, func(a, b model.Part) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Device().Name, b.Device().Name))
	})
	known.Parts = parts
}

func larger(a, b model.Size) model.Size {
	return model.Size{MemoryBytes: max(a.MemoryBytes, b.MemoryBytes), Cores: max(a.Cores, b.Cores)}
}

// stillExpectsOfHost is false for a part that is here, and for one that has been replaced, moved or renamed.
func (n *Node) stillExpectsOfHost(p model.Part, here, known []model.Part) bool {
	count := func(parts []model.Part) int {
		return len(slices.DeleteFunc(slices.Clone(parts), func(other model.Part) bool { return other.Kind != p.Kind }))
	}
	switch {
	case slices.ContainsFunc(here, func(now model.Part) bool { return now.Kind == p.Kind && now.Is(p) }):
		return false
	case p.Kind == model.KindMount:
		return slices.ContainsFunc(n.Machine.Mounts, func(m model.Mount) bool { return m.Path == p.Label })
	case p.Kind == model.KindDisk:
		// Its address can change, and some drives share a serial.
		moved := p.Serial != "" && slices.ContainsFunc(here, func(now model.Part) bool { return now.Serial == p.Serial }) && count(here) >= count(known)
		return !moved && !slices.Contains(n.Machine.TakenDrives, p.Address)
	default:
		// New firmware may give the sensors other names.
		return count(here) < count(known) || slices.ContainsFunc(model.OrZero(n.Machine.BMC).Sensors, func(s model.Sensor) bool { return s.Name == p.Label })
	}
}

// forgetHost drops the parts that were gone when the request was made, and accepts the size that the machine had then.
func (n *Node) forgetHost(r model.Request) {
	seen := model.OrZero(r.Seen)
	for _, inventory := range n.inventories() {
		known := &inventory.Machine
		known.Parts = slices.DeleteFunc(slices.Clone(known.Parts), func(p model.Part) bool {
			return AsksToForget(r, p.Device().Name) && !slices.Contains(seen.HostParts, p.Device().Name)
		})
		if r.All || slices.ContainsFunc(r.Targets, model.Target.IsNode) {
			known.Size = model.Size{MemoryBytes: cmp.Or(seen.Size.MemoryBytes, known.Size.MemoryBytes), Cores: cmp.Or(seen.Size.Cores, known.Size.Cores)}
		}
	}
}

// hostPartOf finds the serial of a drive.
func (n *Node) hostPartOf(f model.Finding) model.Part {
	own := model.Part{Kind: f.Kind, Address: f.PCIAddress}
	if f.PCIAddress == "" {
		own.Label = f.Device.Name
	}
	return *cmp.Or(find(n.state.Inventory.Machine.Parts, func(p model.Part) bool { return p.Kind == f.Kind && p.Is(own) }), &own)
}
