package health

import (
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
)

// xidActions has the mildest first.
var xidActions = []action.Action{action.ResetGPU, action.RebootNode, action.ContactVendor}

// judgeXids quotes a GPU's first Xid, which is the likeliest cause, and gives the strongest action that any calls for.
func judgeXids(v *view, r *report) {
	logged := v.activeFaults(kernlog.Xid)
	for _, g := range v.managedGPUs() {
		v.noteUnreadLog(r)
		recovered := max(v.memory.Boot.Devices[g.address].RecoveredAfter, v.memory.Boot.DriverReloadedAfter)
		xids := slices.DeleteFunc(slices.Clone(logged), func(entry model.LoggedFault) bool {
			return entry.Address != g.address || entry.Active.Serial <= recovered
		})
		if len(xids) == 0 {
			continue
		}
		gravest := slices.MaxFunc(xids, func(a, b model.LoggedFault) int {
			return slices.Index(xidActions, a.Active.Action) - slices.Index(xidActions, b.Active.Action)
		})
		r.add(model.Finding{Device: g.address, PCIAddress: g.address, Action: gravest.Active.Action, Evidence: quote(xids[0]), Start: xids[0].Active.At})
	}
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
