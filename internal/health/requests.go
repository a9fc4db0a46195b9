package health

import (
	"slices"

	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
)

// carryOutRequests applies what users have cleared or forgotten to the memory of this boot.
func (l learner) carryOutRequests(catalogue Catalogue) {
	for _, r := range l.Options.Requests {
		if r.Command == model.Forget {
			l.forget(r, catalogue)
		}
		if l.Events != nil && r.BootID == l.Host.BootID {
			l.endLoggedFaults(r)
		}
	}
}

func (l learner) forget(r model.Request, catalogue Catalogue) {
	for _, p := range l.Ports {
		if inventory.ForgetsPort(r, p.Known) {
			l.memory.Boot.setBaseline(PortBaseline{KnownPort: p.Known, LinkDowned: p.Counters[inventory.LinkDowned]})
		}
	}
	l.memory.Boot.Held = slices.DeleteFunc(l.memory.Boot.Held, func(f HeldFinding) bool {
		return catalogue.Lookup(f.Check).Forgettable && inventory.AsksToForget(r, f.Device.String(), f.PCIAddress, f.PCIAddress+"/"+f.Device.Port)
	})
}

// endLoggedFaults trusts the user that a remedy was applied, since a reset may leave no trace.
func (l learner) endLoggedFaults(r model.Request) {
	if r.Seen != nil && slices.ContainsFunc(r.Targets, model.Target.IsNode) { // which also ends what the log does not show
		l.memory.Boot.Update("", func(d *DeviceMemory) { d.Cleared = d.Cleared.Max(r.Seen.Moment) })
	}
	for _, entry := range l.Events.Entries {
		// All functions of a card report its fault.
		named := slices.ContainsFunc(r.Targets, func(t model.Target) bool {
			return model.PCISlot(t.Part.Address) == model.PCISlot(entry.Address) && (entry.Address != "" || t.IsNode())
		})
		gone := entry.Address != "" && inventory.AsksToForget(r, entry.Address) && !l.PCI.Lists(entry.Address)
		l.memory.Boot.Update(entry.Address, func(d *DeviceMemory) {
			switch {
			case r.Seen != nil:
				if named {
					d.Cleared = d.Cleared.Max(r.Seen.Moment)
				}
				if gone {
					d.Forgotten = d.Forgotten.Max(r.Seen.Moment)
				}
			case entry.Active == nil || entry.Active.At.After(r.At):
			case gone:
				d.AnsweredAfter = max(d.AnsweredAfter, entry.Active.Serial)
			case named:
				d.RecoveredAfter = max(d.RecoveredAfter, entry.Active.Serial)
			}
		})
	}
}
