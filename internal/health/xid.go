package health

import (
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
)

// xidActions has the mildest first.
var xidActions = []action.Action{action.Investigate, action.ResetGPU, action.RebootNode, action.ContactVendor}

// judgeXids quotes a GPU's first Xid, which is the likeliest cause, and gives the strongest action that any calls for.
func judgeXids(v *view, r *report) {
	for _, g := range v.managedGPUs() {
		v.noteUnreadLog(r)
		xids := v.sinceRecovery(g, kernlog.Xid)
		if len(xids) == 0 {
			continue
		}
		f := model.Finding{Device: g.address, PCIAddress: g.address}
		f.Action = slices.MaxFunc(xids, func(a, b model.LoggedFault) int {
			return slices.Index(xidActions, a.Active.Action) - slices.Index(xidActions, b.Active.Action)
		}).Active.Action
		if f.Action == action.Investigate {
			f.Severity = model.Warning
		} else {
			xids = slices.DeleteFunc(xids, func(entry model.LoggedFault) bool { return entry.Active.Action == action.Investigate })
		}
		f.Evidence, f.Summary, f.Start = quote(xids[0]), xids[0].Summary(), xids[0].Active.At
		r.add(f)
	}
}

func judgeUnavailable(v *view, r *report) {
	for _, g := range v.managedGPUs() {
		switch events := v.sinceRecovery(g, kernlog.GPUUnavailable); {
		case len(events) > 0:
			r.loggedFault(g.address, events[0])
		case v.Events == nil:
			r.skip(g.address)
		case !g.answering():
			r.unknown(g.address, v.whySilent(g))
		}
	}
}

// sinceRecovery returns a GPU's faults of a kind that no reset or reload has ended.
func (v *view) sinceRecovery(g *gpuView, kind kernlog.Kind) []model.LoggedFault {
	recovered := max(v.memory.Boot.Devices[g.address].RecoveredAfter, v.memory.Boot.DriverReloadedAfter)
	return slices.DeleteFunc(v.activeFaults(kind), func(entry model.LoggedFault) bool {
		return entry.Address != g.address || entry.Active.Serial <= recovered
	})
}

func judgeSXids(v *view, r *report) {
	if len(v.managedGPUs()) > 0 {
		v.noteUnreadLog(r)
	}
	for _, entry := range v.activeFaults(kernlog.SXid) {
		if entry.Active.Serial > v.memory.Boot.DriverReloadedAfter {
			r.loggedFault(entry.Address, entry)
		}
	}
}
