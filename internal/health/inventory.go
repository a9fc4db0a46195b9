package health

import (
	"slices"
	"strings"
)

// ForgetAll in Options.Forget stands for every part that is not working now.
const ForgetAll = "all"

// recognise decides whether a stored inventory is this machine's, or came with a cloned image.
func (e *evaluation) recognise() {
	m := e.memory
	if e.Host.Err == nil {
		m.Inventory.BootID, m.Inventory.MachineID = e.Host.ID, e.Host.MachineID
	}
	var present []string
	complete := e.PCI.Err == nil && e.RDMA != nil && e.RDMA.Err == nil && e.Host.Err == nil
	for _, g := range e.gpus {
		if g.uuid() != "" {
			present = append(present, g.uuid())
		} else if !g.passedThrough() {
			complete = false
		}
	}
	if e.RDMA != nil {
		guids := e.nicGUIDs()
		present = append(present, guids...)
		if e.RDMA.Err == nil && len(guids) > 0 {
			m.Inventory.NICGUIDs = guids
		}
	}
	stored := m.Unproven
	if stored == nil {
		return
	}
	known := slices.Clone(stored.NICGUIDs)
	for _, g := range stored.GPUs {
		if g.UUID != "" {
			known = append(known, g.UUID)
		}
	}
	shares := slices.ContainsFunc(present, func(id string) bool { return slices.Contains(known, id) })
	// With no UUID or GUID to go by, a lone GPU that has vanished looks just like a clone.
	sameMachine := len(present) == 0 &&
		(stored.BootID != "" && stored.BootID == e.Host.ID || stored.MachineID != "" && stored.MachineID == e.Host.MachineID)
	switch {
	case shares, sameMachine && complete, len(known) == 0 && (complete || len(stored.GPUs)+len(stored.Ports) == 0):
		m.Inventory.adopt(stored)
		m.Unproven = nil
	case complete:
		m.Unproven = nil
	}
}

func (e *evaluation) nicGUIDs() []string {
	var guids []string
	for _, device := range e.RDMA.Devices {
		if isGUID(device.NodeGUID) && !device.HostVF {
			guids = append(guids, device.NodeGUID)
		}
	}
	return guids
}

// isGUID is false for the zeros of a VF.
func isGUID(s string) bool { return strings.Trim(s, "0:") != "" }

// adopt replaces the GPUs learnt meanwhile, which are all present and will be learnt again.
func (i *Inventory) adopt(stored *Inventory) {
	i.GPUs = slices.Clone(stored.GPUs)
	for _, port := range stored.Ports {
		if !slices.ContainsFunc(i.Ports, port.same) {
			i.Ports = append(i.Ports, port)
		}
	}
	if len(i.NICGUIDs) == 0 {
		i.NICGUIDs = slices.Clone(stored.NICGUIDs)
	}
}

// forget drops parts from memory. Those that work are learnt again at once.
func (e *evaluation) forget() {
	if len(e.options.Forget) == 0 {
		return
	}
	named := func(names ...string) bool {
		return slices.ContainsFunc(e.options.Forget, func(name string) bool { return name == ForgetAll || name != "" && slices.Contains(names, name) })
	}
	prune := func(i *Inventory) {
		i.GPUs = slices.DeleteFunc(slices.Clone(i.GPUs), func(g KnownGPU) bool { return named(g.Address, g.UUID) })
		i.Ports = slices.DeleteFunc(slices.Clone(i.Ports), func(p KnownPort) bool { return named(p.Address, p.Device, p.name()) })
	}
	m := e.memory
	if prune(&m.Inventory); m.Unproven != nil {
		m.Unproven = new(*m.Unproven)
		prune(m.Unproven)
	}
	m.Boot.Held = slices.DeleteFunc(m.Boot.Held, func(f Finding) bool {
		return named(f.Device, f.PCIAddress) && slices.Contains([]Check{GPUOffBus, GPUMissing, NVLinkDown, RDMAPortDown}, f.Check)
	})
	if e.Events != nil {
		for _, entry := range e.Events.Entries {
			if named(entry.Address) && !e.listed(entry.Address) {
				m.Boot.Answered[entry.Address] = e.Events.Serial
			}
		}
	}
	for _, p := range e.ports() {
		if named(p.Address, p.Device, p.name()) {
			m.Boot.Counters[p.forgivenKey()] = Growth{Value: p.Counters[linkDowned]}
		}
	}
}

// learnGPUs brings the inventory up to date. It returns the GPUs that are gone, and
// how many others have not told their UUID yet, and so may be those in new places.
func (e *evaluation) learnGPUs() (gone []KnownGPU, unnamed int) {
	gone = e.memory.Inventory.GPUs
	take := func(matches func(KnownGPU) bool) (KnownGPU, bool) {
		i := slices.IndexFunc(gone, matches)
		if i < 0 {
			return KnownGPU{}, false
		}
		known := gone[i]
		gone = slices.Delete(gone, i, i+1)
		return known, true
	}
	var here []KnownGPU
	var unmatched []*gpuView
	for _, g := range e.gpus {
		if g.bus == nil {
			continue
		}
		if known, ok := take(func(k KnownGPU) bool { return k.UUID != "" && k.UUID == g.uuid() }); ok {
			known.Address = g.address
			here = append(here, known)
		} else {
			unmatched = append(unmatched, g)
		}
	}
	var strangers []KnownGPU
	for _, g := range unmatched {
		known, ok := take(func(k KnownGPU) bool { return k.Address == g.address })
		switch {
		case ok && g.uuid() == "":
			here = append(here, known)
		case ok || g.uuid() != "":
			here = append(here, KnownGPU{Address: g.address, UUID: g.uuid()})
		default:
			strangers = append(strangers, KnownGPU{Address: g.address})
			if g.passedThrough() { // which will never tell
				take(func(KnownGPU) bool { return true })
			}
		}
	}
	// A stranger is not learnt while it may be one of those that are gone.
	if len(gone) == 0 {
		here, strangers = append(here, strangers...), nil
	}
	for i := range here {
		here[i].RootPort = e.gpuAt(here[i].Address).rootPort
	}
	e.memory.Inventory.GPUs = slices.SortedStableFunc(slices.Values(slices.Concat(here, gone)), func(a, b KnownGPU) int {
		return strings.Compare(a.Address, b.Address)
	})
	return slices.DeleteFunc(gone, func(k KnownGPU) bool { return slices.Contains(e.PCI.Unidentified, k.Address) }), len(strangers)
}
