package checks

import (
	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
)

var repairUnfinishedCheck = &health.Check{
	Name: model.CheckRepairUnfinished, Summary: "repair has not ended",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.History}, PersistsAcrossReboot: true,
	Run: func(v *health.View, r *health.Report) {
		if failure := v.Options.Work.Failure; failure != nil {
			r.AllUnknown(failure.Reason)
		} else if last := v.Options.Work.Last(); last.Result == model.RepairUnfinished {
			r.Add(model.Finding{Evidence: last.Summary(), Start: last.Start})
		}
	},
	Meaning: "[`repair`](repair.md) has started, and `diag` has not yet proven the node. The finding keeps the node out of service, also across a reboot.",
	Confirm: "`gpu_node_exporter history`.",
	Remedies: []health.Remedy{{Action: action.Investigate,
		Advice: "Wait for the repair. If it was stopped or the node has rebooted, run `gpu_node_exporter repair` again, which goes on where it left off."}},
}

var repairFailedCheck = &health.Check{
	Name: model.CheckRepairFailed, Summary: "repair gave up",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.History}, PersistsAcrossReboot: true,
	Run: func(v *health.View, r *health.Report) {
		if failure := v.Options.Work.Failure; failure != nil {
			r.AllUnknown(failure.Reason)
		} else if last, failed := v.Past.FailedRepair(v.Options.Work); failed {
			r.Add(model.Finding{Evidence: last.Summary(), Start: last.End})
		}
	},
	Meaning: "[`repair`](repair.md) could not fix the node or prove it, and has left it to a person. The finding stays until a whole `diag` or another repair passes, " +
		"or until `gpu_node_exporter clear node`.",
	Confirm: "`gpu_node_exporter history`.",
	Remedies: []health.Remedy{{Action: action.Investigate,
		Advice: "Read why with `gpu_node_exporter history`, and fix what the other findings name. Then run `gpu_node_exporter repair`, which tests the node."}},
}
