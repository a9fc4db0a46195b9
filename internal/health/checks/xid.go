package checks

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/cause"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/model/xid"
)

var xidCheck = &health.Check{
	Name: model.CheckXid, Summary: "GPU reported an Xid",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.KernelLog}, Forgettable: true, CanRecur: true,
	Run:      checkXids,
	HiddenBy: []health.Cause{sameDevice.By(unusable...), health.InAlerts.By(gpuOffBusCheck, sxidCheck)},
	Meaning: "An Xid calls for a reset, a reboot or the vendor. The finding stays until a reboot, a driver reload, or the end of a recovery action that called for a " +
		"reset. A GPU that answers has not necessarily recovered. An application's Xids, and non-fatal Xids 144 to 150, give no finding. " +
		"An Xid that only needs investigation gives a warning, and so does an unknown code.",
	Confirm: "`dmesg | gpu_node_exporter logs -` separates the cause from the Xids that follow it.",
	Remedies: []health.Remedy{
		{Action: action.ResetGPU, Advice: "Drain the GPU and reset it with `nvidia-smi -r -i ADDRESS`, or reboot. A reset leaves no trace unless the driver (565 or " +
			"later) had named a recovery action; otherwise run `gpu_node_exporter clear ADDRESS` afterwards."},
		{Action: action.RebootNode, Advice: "Drain the node and reboot it. If the fault returns, contact the vendor."},
		{Action: action.CheckPower, Advice: "Drain the node, power it off, and check the GPU's power cables."},
		{Action: action.ContactVendor, Advice: "Drain the node, run `nvidia-bug-report.sh` and contact the vendor."},
		{Action: action.Investigate, Advice: "Look up the Xid in NVIDIA's catalogue, and contact the vendor if it returns. " +
			"`gpu_node_exporter clear ADDRESS` ends the finding."},
	},
}

var nvlinkErrorCheck = &health.Check{
	Name: "nvlink_error", Summary: "NVLink error ended a job",
	Category: health.Fabric, Severity: model.Warning, Needs: []health.Need{health.KernelLog}, Cause: cause.Hardware,
	Run:      checkNVLinkErrors,
	HiddenBy: []health.Cause{sameDevice.By(unusable...), sameDevice.By(xidCheck, nvlinkDownCheck)},
	Meaning: "Within the last hour the driver ended a job's work on the GPU (Xid 45) because of an NVLink error that it calls non-fatal (Xids 144 to 150). " +
		"The GPU needs no reset.",
	Confirm:  "`dmesg | grep 'caused by previous Xid'`.",
	Remedies: []health.Remedy{{Action: action.Investigate, Advice: "Restart the job. Look for a GPU or an NVLink switch that failed at that time, and contact the vendor if the error returns."}},
}

var sxidCheck = &health.Check{
	Name: model.CheckSXid, Summary: "NVSwitch reported a fatal error",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.KernelLog}, CanRecur: true,
	Run:      checkSXids,
	HiddenBy: []health.Cause{health.InAlerts.By(gpuOffBusCheck)},
	Meaning:  "An NVSwitch reported a fatal error. The finding stays until a reboot or a driver reload.",
	Confirm:  "`dmesg | grep SXid`, and the fabric manager's log.",
	Remedies: []health.Remedy{{Action: action.RebootNode, Advice: "Drain the node and reboot it. If the fault returns, contact the vendor."}},
}

var gpuUnavailableCheck = &health.Check{
	Name: "gpu_unavailable", Summary: "driver marked the GPU as unavailable",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.NVML}, CanRecur: true,
	Run:      checkUnavailable,
	HiddenBy: []health.Cause{sameDevice.By(unusable...), sameDevice.By(xidCheck, gpuRecoveryActionCheck), health.InAlerts.By(gpuOffBusCheck, sxidCheck)},
	Meaning: "NVML reported that the driver has marked the GPU as unavailable, as after a fatal timeout. This check needs no kernel log, and its finding ends as " +
		"that of an Xid does.",
	Confirm:  "`nvidia-smi -q -i ADDRESS`, and `dmesg | gpu_node_exporter logs -`.",
	Remedies: []health.Remedy{{Action: action.RebootNode, Advice: "Drain the node and reboot it. If the fault returns, contact the vendor."}},
}

// xidActions has the mildest first. Any other counts as the first.
var xidActions = []action.Action{action.Investigate, action.ResetGPU, action.RebootNode, action.CheckPower, action.ContactVendor}

// checkXids reports a GPU's most severe Xids. It quotes the first, which is the most likely cause, and gives the strongest action that any calls for.
func checkXids(v *health.View, r *health.Report) {
	unresolved := unresolvedXids(v)
	for _, g := range v.ManagedGPUs() {
		noteUnreadLog(v, r, true)
		xids := slices.DeleteFunc(slices.Clone(unresolved), func(entry model.LoggedFault) bool { return entry.Address != g.Address })
		if len(xids) == 0 {
			continue
		}
		worst := slices.MinFunc(xids, func(a, b model.LoggedFault) int { return xidSeverity(v, a).Rank() - xidSeverity(v, b).Rank() })
		xids = slices.DeleteFunc(xids, func(entry model.LoggedFault) bool { return xidSeverity(v, entry) != xidSeverity(v, worst) })
		strongest := 0
		for _, entry := range xids {
			strongest = max(strongest, slices.Index(xidActions, entry.Active.Action))
		}
		if strongest > 0 {
			xids = slices.DeleteFunc(xids, func(entry model.LoggedFault) bool { return !entry.Active.Action.TakesOutOfService() })
		}
		f := loggedFinding(g.Address, xids[0])
		f.Severity, f.Action = xidSeverity(v, worst), xidActions[strongest]
		f.JobsCanFinish = !slices.ContainsFunc(xids, func(entry model.LoggedFault) bool { return !entry.Active.JobsCanFinish })
		if words, _ := xid.LinkFault(xids[0].Active.Subcode); words != "" {
			f.Evidence += fmt.Sprintf("; its subcode %d points at %s", xids[0].Active.Subcode, words)
		}
		if v.Rack() != (model.Rack{}) && xid.StatesSeverity(xids[0].Code) {
			if f.RackRole = model.RackVictim; slices.ContainsFunc(xids, func(entry model.LoggedFault) bool { return !entry.ComesFromRack() }) {
				f.RackRole = model.RackSuspect
			}
		}
		r.Add(f)
	}
}

// unresolvedXids returns those that give a finding, oldest first. An Xid that does so only because of the site's configuration has its Minor as Active.
func unresolvedXids(v *health.View) (xids []model.LoggedFault) {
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

// xidSeverity prefers the site's setting for one code to its setting for the whole check.
func xidSeverity(v *health.View, entry model.LoggedFault) model.Severity {
	usual := model.Warning
	if entry.Active.Action.TakesOutOfService() {
		usual = model.Critical
	}
	if ofCheck := v.Options.Checks[model.CheckXid]; ofCheck != "" && ofCheck != health.Ignore && len(v.Options.Xids) > 0 {
		usual = ofCheck
	}
	return cmp.Or(v.Options.Xids[entry.Code], usual)
}

func checkNVLinkErrors(v *health.View, r *health.Report) {
	noteUnreadLog(v, r, len(v.ManagedGPUs()) > 0)
	for _, entry := range v.Events.Entries {
		entry.Active = entry.Minor
		if entry.Active != nil && xid.StatesSeverity(entry.Active.CausedBy) && v.Age(entry.Active) < time.Hour && !v.RecoveredFrom(entry) &&
			v.GPUAt(entry.Address) != nil && v.Options.Xids[entry.Active.CausedBy] != health.Ignore {
			f := loggedFinding(entry.Address, entry)
			if f.Summary = ""; v.Rack() != (model.Rack{}) && entry.Active.CausedBy == xid.NVLinkRLWError {
				f.RackRole = model.RackVictim
			}
			r.Add(f)
		}
	}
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
	noteUnreadLog(v, r, len(v.ManagedGPUs()) > 0)
	for _, entry := range slices.DeleteFunc(v.ActiveFaults(kernlog.SXid), v.RecoveredFrom) {
		r.Add(loggedFinding(entry.Address, entry))
	}
}
