package checks

import (
	"cmp"
	"slices"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
)

var xidCheck = &health.Check{
	Name: gpuXid, Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.KernelLog}, Forgettable: true,
	CanRecur: true,
	Summary:  "GPU reported an Xid",
	Run:      checkXids,
	HiddenBy: []health.Cause{sameDevice.By(unusable...), health.InAlerts.By(gpuOffBus, sxid)},
	Meaning: "An Xid calls for a reset, a reboot or the vendor. It holds until a reboot, a driver reload, or the " +
		"end of a recovery action that called for a reset. That the GPU answers is no recovery. An application's Xids, and " +
		"non-fatal 144 to 150, never hold. One that is only to be looked into gives a warning, and so does a code that is not listed.",
	Confirm: "`dmesg | gpu_node_exporter logs -` tells the cause from the Xids that follow it.",
	Remedies: []health.Remedy{
		{Action: action.ResetGPU, Advice: "Drain the GPU and reset it with `nvidia-smi -r -i ADDRESS`, or reboot. A reset leaves no " +
			"trace unless the driver (565 or later) had named a recovery action; otherwise run " +
			"`gpu_node_exporter clear ADDRESS` afterwards."},
		{Action: action.RebootNode, Advice: "Drain the node and reboot it. If the fault returns, contact the vendor."},
		{Action: action.CheckPower, Advice: "Drain the node, power it off, and check the GPU's power cables."},
		{Action: action.ContactVendor, Advice: "Drain the node, run `nvidia-bug-report.sh` and contact the vendor."},
		{Action: action.Investigate, Advice: "Look the Xid up in NVIDIA's catalogue, and contact the vendor if it returns. " +
			"`gpu_node_exporter clear ADDRESS` ends the finding."},
	},
}

var sxidCheck = &health.Check{
	Name: sxid, Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.KernelLog},
	CanRecur: true,
	Summary:  "NVSwitch reported a fatal error",
	Run:      checkSXids,
	HiddenBy: []health.Cause{health.InAlerts.By(gpuOffBus)},
	Meaning:  "An NVSwitch reported a fatal error. It holds until a reboot or a driver reload.",
	Confirm:  "`dmesg | grep SXid`, and the fabric manager's log.",
	Remedies: []health.Remedy{{Action: action.RebootNode, Advice: "Drain the node and reboot it. If the fault returns, contact the vendor."}},
}

var gpuUnavailableCheck = &health.Check{
	Name: gpuUnavailable, Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.NVML},
	CanRecur: true,
	Summary:  "driver gave the GPU up",
	Run:      checkUnavailable,
	HiddenBy: []health.Cause{sameDevice.By(unusable...), sameDevice.By(gpuXid, gpuRecoveryAction), health.InAlerts.By(gpuOffBus, sxid)},
	Meaning: "NVML sent the event with which the driver gives a GPU up, as after a fatal timeout. It needs no kernel log, " +
		"and holds as an Xid does.",
	Confirm:  "`nvidia-smi -q -i ADDRESS`, and `dmesg | gpu_node_exporter logs -`.",
	Remedies: []health.Remedy{{Action: action.RebootNode, Advice: "Drain the node and reboot it. If the fault returns, contact the vendor."}},
}

// xidActions has the mildest first. Any other counts as the first.
var xidActions = []action.Action{action.Investigate, action.ResetGPU, action.RebootNode, action.CheckPower, action.ContactVendor}

// checkXids goes by a GPU's gravest Xids. It quotes the first, which is the likeliest cause, and gives the strongest action that any calls for.
func checkXids(v *health.View, r *health.Report) {
	standing := standingXids(v)
	for _, g := range v.ManagedGPUs() {
		noteUnreadLog(v, r)
		xids := slices.DeleteFunc(slices.Clone(standing), func(entry model.LoggedFault) bool { return entry.Address != g.Address })
		if len(xids) == 0 {
			continue
		}
		gravest := slices.MinFunc(xids, func(a, b model.LoggedFault) int { return xidSeverity(v, a).Rank() - xidSeverity(v, b).Rank() })
		xids = slices.DeleteFunc(xids, func(entry model.LoggedFault) bool { return xidSeverity(v, entry) != xidSeverity(v, gravest) })
		strongest := 0
		for _, entry := range xids {
			strongest = max(strongest, slices.Index(xidActions, entry.Active.Action))
		}
		if strongest > 0 {
			xids = slices.DeleteFunc(xids, func(entry model.LoggedFault) bool { return !entry.Active.Action.TakesOutOfService() })
		}
		f := loggedFinding(g.Address, xids[0])
		f.Severity, f.Action = xidSeverity(v, gravest), xidActions[strongest]
		f.JobsCanFinish = !slices.ContainsFunc(xids, func(entry model.LoggedFault) bool { return !entry.Active.JobsCanFinish })
		r.Add(f)
	}
}

// standingXids returns those that give a finding, oldest first. One that does so only by the site's word has its Minor as Active.
func standingXids(v *health.View) (xids []model.LoggedFault) {
	for _, entry := range v.Events.Entries {
		rating := v.Options.Xids[entry.Code]
		if entry.Kind != kernlog.Xid || rating == health.Ignore {
			continue
		}
		if rating != "" && (entry.Active == nil || v.RecoveredFrom(entry)) {
			entry.Active = entry.Minor
		}
		if entry.Active != nil && !v.RecoveredFrom(entry) {
			xids = append(xids, entry)
		}
	}
	slices.SortFunc(xids, func(a, b model.LoggedFault) int { return cmp.Compare(a.Active.Serial, b.Active.Serial) })
	return xids
}

// xidSeverity lets the site's word on one code outrank its word on the whole check.
func xidSeverity(v *health.View, entry model.LoggedFault) model.Severity {
	usual := model.Warning
	if entry.Active.Action.TakesOutOfService() {
		usual = model.Critical
	}
	if ofCheck := v.Options.Checks[gpuXid]; ofCheck != "" && ofCheck != health.Ignore && len(v.Options.Xids) > 0 {
		usual = ofCheck
	}
	return cmp.Or(v.Options.Xids[entry.Code], usual)
}

func checkUnavailable(v *health.View, r *health.Report) {
	events := slices.DeleteFunc(v.ActiveFaults(kernlog.GPUUnavailable), v.RecoveredFrom)
	for _, g := range v.ManagedGPUs() {
		switch i := slices.IndexFunc(events, func(entry model.LoggedFault) bool { return entry.Address == g.Address }); {
		case i >= 0:
			r.Add(loggedFinding(g.Address, events[i]))
		case v.Events == nil:
			r.Skip(g.Device())
		case !g.Answering():
			r.Unknown(g.Device(), v.UnavailableReason(g))
		}
	}
}

func checkSXids(v *health.View, r *health.Report) {
	if len(v.ManagedGPUs()) > 0 {
		noteUnreadLog(v, r)
	}
	for _, entry := range slices.DeleteFunc(v.ActiveFaults(kernlog.SXid), v.RecoveredFrom) {
		r.Add(loggedFinding(entry.Address, entry))
	}
}
