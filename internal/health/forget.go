package health

import (
	"cmp"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
)

// ForgetAll in Options.Forget stands for every part that is not working now.
const ForgetAll = "all"

// named reports whether the user gave one of a part's names. Addresses are often copied from nvidia-smi, in capitals.
func (o Options) named(names ...string) bool {
	return slices.ContainsFunc(o.Forget, func(name string) bool {
		return name != "" && slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
	})
}

// forgets also heeds the forget command, which has looked its names up.
func (o Options) forgets(names ...string) bool {
	return o.named(ForgetAll) || o.named(names...) || slices.ContainsFunc(o.Requests, func(r model.Request) bool {
		return r.Command == model.Forget && (r.All || slices.ContainsFunc(r.Targets, func(t model.Target) bool { return inventoryName(t) != "" && slices.Contains(names, inventoryName(t)) }))
	})
}

// inventoryName is what the inventory knows a target by, even if its other names have gone to another card.
func inventoryName(t model.Target) string {
	name := cmp.Or(t.Part.Address, t.Part.UUID, strings.Join(t.Part.RDMANames, " "))
	if t.Port != "" {
		name += "/" + t.Port
	}
	return name
}

// carryOutRequests takes in diag's results, clears incidents, and takes the user's word for a reset that left no trace.
func (l learner) carryOutRequests() {
	l.memory.History = l.memory.History.After(l.options.Requests)
	for _, r := range l.options.Requests {
		for _, entry := range slices.Concat(l.activeFaults(kernlog.Xid), l.activeFaults(kernlog.GPUUnavailable)) {
			named := slices.ContainsFunc(r.Targets, func(t model.Target) bool { return t.Part.Address == entry.Address })
			if named && r.BootID == l.Host.BootID && !entry.Active.At.After(r.At) {
				l.memory.Boot.Update(entry.Address, func(d *DeviceMemory) { d.RecoveredAfter = max(d.RecoveredAfter, entry.Active.Serial) })
			}
		}
	}
}

// forget drops parts from memory. Those that work are learned again at once.
func (l learner) forget() {
	if len(l.options.Forget)+len(l.options.Requests) == 0 {
		return
	}
	m, forgets := &l.memory, l.options.forgets
	for _, i := range []*Inventory{&m.Inventory, m.StoredInventory} {
		if i != nil {
			i.GPUs = slices.DeleteFunc(i.GPUs, func(g KnownGPU) bool { return forgets(g.Address, g.UUID) })
			i.Ports = slices.DeleteFunc(i.Ports, l.forgetsPort)
		}
	}
	m.Boot.Held = slices.DeleteFunc(m.Boot.Held, func(f HeldFinding) bool {
		check := Lookup(f.Check)
		return check != nil && check.Forgettable && forgets(f.Device, f.PCIAddress, f.PCIAddress+"/"+f.Port())
	})
	for _, p := range l.ports {
		if l.forgetsPort(p.known) {
			m.Inventory.UnusedPorts = withPorts(m.Inventory.UnusedPorts, p.known)
			m.Boot.PortBaselines = slices.DeleteFunc(m.Boot.PortBaselines, func(b PortBaseline) bool { return b.same(p.known) })
			m.Boot.PortBaselines = append(m.Boot.PortBaselines, PortBaseline{KnownPort: p.known, LinkDowned: p.Counters[linkDowned]})
		}
	}
	if l.Events != nil {
		l.forgetEvents()
	}
}

// forgetsPort gives a name that two cards have had to the one that findings show by it.
func (l learner) forgetsPort(k KnownPort) bool {
	if i := slices.IndexFunc(l.ports, func(p portView) bool { return k.same(p.known) }); i >= 0 {
		k = l.ports[i].known
	}
	nameTaken := slices.ContainsFunc(l.ports, func(p portView) bool { return p.known.name() == k.name() && !k.same(p.known) && !p.Active() })
	return l.options.forgets(k.Address, k.Address+"/"+k.Number) || !nameTaken && l.options.forgets(k.Device, k.name())
}

func (l learner) forgetEvents() {
	for _, entry := range l.Events.Entries {
		if l.options.forgets(entry.Address) && !l.PCI.Lists(entry.Address) {
			l.memory.Boot.Update(entry.Address, func(d *DeviceMemory) { d.AnsweredAfter = l.Events.Serial })
		}
	}
	// A reset may leave no trace, so naming a GPU that answers vouches for one.
	for _, g := range l.gpus {
		if g.answering() && l.options.named(g.address, g.uuid()) {
			l.memory.Boot.Update(g.address, func(d *DeviceMemory) { d.RecoveredAfter = l.Events.Serial })
		}
	}
}
