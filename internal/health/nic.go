package health

import (
	"cmp"
	"slices"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
)

// nicFaultWindow is how long a NIC's fault holds when the log never tells of its end.
const nicFaultWindow = time.Hour

func judgeVerbs(v *view, r *report) {
	for _, address := range v.unreadCards() {
		r.unknown(address, model.Unreadable)
	}
	if v.anyPortUnread() && !slices.ContainsFunc(v.ports, func(p portView) bool { return p.Active() && p.card.Verbs == model.VerbsPresent }) {
		r.unknown("", model.Unreadable)
	}
	for _, p := range v.ports {
		f := model.Finding{Device: cmp.Or(p.card.PCIAddress, p.card.Name), PCIAddress: p.card.PCIAddress}
		switch {
		case p.State == "":
			r.unknown(f.Device, model.Unreadable)
			continue
		case !p.Active():
			continue
		case p.card.Verbs == model.VerbsNoModule:
			f = model.Finding{Evidence: "ib_uverbs is not loaded, so no program can use RDMA"}
		case p.card.Verbs == model.VerbsNoDevice:
			f.Evidence = p.card.Name + " has no verbs device, so no program can use it"
		case p.card.Verbs == model.VerbsNoNode:
			f.Evidence = "the verbs device of " + p.card.Name + " is missing from /dev/infiniband"
		default:
			continue
		}
		r.add(f)
	}
}

// nicFaults returns the logged faults of a kind that still hold.
func (v *view) nicFaults(kind kernlog.Kind) []model.LoggedFault {
	return slices.DeleteFunc(v.activeFaults(kind), func(entry model.LoggedFault) bool {
		return kind != kernlog.NICHealth && !entry.Active.At.IsZero() && !v.within(nicFaultWindow, entry.Active.At)
	})
}

func loggedByNIC(kind kernlog.Kind) func(*view, *report) {
	return func(v *view, r *report) {
		nics := v.PCI.Of(model.KindNIC)
		if len(nics) > 0 {
			v.noteUnreadLog(r)
		}
		for _, entry := range v.nicFaults(kind) {
			// All functions of a card report its fault, which is named after the first.
			if i := slices.IndexFunc(nics, func(nic model.Endpoint) bool { return model.PCISlot(nic.Address) == model.PCISlot(entry.Address) }); i >= 0 {
				r.loggedFault(nics[i].Address, entry)
			}
		}
	}
}
