package kubernetes

import (
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/verdict"
)

// rebootCondition is for a controller that reboots the node at once, and so ends every job on it.
const rebootCondition = "GPUNodeRebootNeeded"

// rebootState is true if a reset or a reboot is the remedy, and no job is running that the fault has left alone.
func rebootState(d verdict.Decision, owners *model.OwnersReading) conditionState {
	if d.State != verdict.Unhealthy {
		return stateOf(rebootCondition, d)
	}
	curable := slices.DeleteFunc(slices.Clone(d.Findings), func(f verdict.Finding) bool { return !f.Action.IsResetOrReboot() })
	switch {
	case len(curable) == 0 && d.Incomplete:
		return stateOf(rebootCondition, verdict.Decision{State: verdict.Unknown, Summary: d.Summary})
	case len(curable) == 0:
		return conditionState{rebootCondition, "False", "RebootWouldNotHelp", d.Summary}
	case reaches(curable, "", ""):
		return stateOf(rebootCondition, verdict.Because(curable))
	case owners == nil || owners.Failure != nil:
		return conditionState{rebootCondition, "Unknown", "JobsUnknown", d.Summary}
	case slices.ContainsFunc(owners.Pods, func(p model.Pod) bool {
		return !reaches(curable, p.Address, model.Owner{Namespace: p.Namespace, Pod: p.Name}.String())
	}), slices.ContainsFunc(owners.Jobs, func(j model.Job) bool { return !reaches(curable, j.Address, j.ID) }):
		return conditionState{rebootCondition, "False", "WaitingForJobs", d.Summary}
	default:
		return stateOf(rebootCondition, verdict.Because(curable))
	}
}

// reaches reports whether some fault keeps an owner of a GPU from finishing. One of the whole node does so for all.
func reaches(findings []verdict.Finding, gpu, owner string) bool {
	return slices.ContainsFunc(findings, func(f verdict.Finding) bool {
		return !f.JobsCanFinish && (f.Device.IsNode() || gpu != "" && f.Device.Address() == gpu || slices.Contains(f.Jobs, owner))
	})
}
