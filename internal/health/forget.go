package health

import (
	"slices"
	"strings"
)

// ForgetAll in Options.Forget stands for every part that is not working now.
const ForgetAll = "all"

// named reports whether the user gave one of a part's names. Addresses are often copied from nvidia-smi, in capitals.
func (o Options) named(names ...string) bool {
	return slices.ContainsFunc(o.Forget, func(name string) bool {
		return name != "" && slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
	})
}

func (o Options) forgets(names ...string) bool { return o.named(ForgetAll) || o.named(names...) }

// forget drops parts from memory. Those that work are learned again at once.
func (l learner) forget() {
	if len(l.options.Forget) == 0 {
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
		return check != nil && check.Forgettable && forgets(f.Device, f.PCIAddress)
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
