package checks

import (
	"cmp"
	"fmt"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
)

var gpuProcessStuckCheck = &health.Check{
	Name: "gpu_process_stuck", Summary: "process stuck in the kernel",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.NVML},
	Run:      eachProcess(processStuck),
	HiddenBy: []health.Cause{sameDevice.By(unusable...)},
	Meaning: "For two minutes, a process on the GPU has been killed or exiting and has not ended, or has slept in the NVIDIA driver without running once. " +
		"A live process that waits for a file system does not count. Only a running exporter can measure this time.",
	Confirm: "`ps -Lo pid,tid,stat,wchan:32,comm -p PID` shows a thread in state `D`. As root, `cat /proc/PID/task/*/stack` shows where.",
	Remedies: []health.Remedy{{Action: action.RebootNode, Advice: "If its stack is in a file system, bring that server back. " +
		"Otherwise drain the node, run `nvidia-bug-report.sh` and reboot."}},
}

var gpuProcessLeftoverCheck = &health.Check{
	Name: "gpu_process_leftover", Summary: "process left on the GPU",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.NVML},
	Run:      eachProcess(processLeftover),
	HiddenBy: []health.Cause{sameDevice.By(unusable...), sameDevice.By(gpuProcessStuckCheck)},
	Meaning: "A process holds the GPU though its Slurm job has no `slurmstepd` left on the node, or the kubelet has not listed its pod for two minutes. " +
		"The next job would find the GPU's memory in use.",
	Confirm: "`nvidia-smi -i ADDRESS` lists the process, and `cat /proc/PID/cgroup` names a job or a pod that `squeue` or `crictl pods` does not show running.",
	Remedies: []health.Remedy{
		{Action: action.RestartApp, Advice: "Kill the process that the evidence names. Under Slurm, `ProctrackType=proctrack/cgroup` keeps processes from escaping."},
		{Action: action.RebootNode, Advice: "The process has been killed and does not exit. If it waits for a file system, bring that server back; otherwise drain the " +
			"node and reboot."},
	},
}

const (
	// stuckAfter is the kernel's own limit for a hung task. It allows for a job that frees a terabyte of pinned memory.
	stuckAfter = 2 * time.Minute
	// podGrace allows for a pod that was deleted by force, which the kubelet stops listing before it has killed it.
	podGrace = 2 * time.Minute
	// exitGrace is for a killed process that slurmstepd did not wait for. It fits into check's timeout.
	exitGrace = 10 * time.Second
)

// processCheck returns nil for a process that is not a fault, or not yet. It calls keepFindingOf if it cannot tell.
type processCheck func(v *health.View, r *health.Report, p model.Process) *model.Finding

// eachProcess changes no exit code for what it cannot read: only a lack of privilege is told.
func eachProcess(check processCheck) func(*health.View, *health.Report) {
	return func(v *health.View, r *health.Report) {
		for _, g := range v.ManagedGPUs() {
			switch {
			case !g.Answering():
				r.Unknown(g.Device(), v.UnavailableReason(g))
				continue
			case v.Owners == nil:
				r.Skip(g.Device())
				continue
			case v.Owners.HidesProcesses(g.NVML), g.NVML.FailedTopics[model.TopicProcesses] == model.NoPrivilege:
				r.Unknown(g.Device(), model.NoPrivilege)
			}
			checkProcessesOf(g, v, r, check)
		}
	}
}

func checkProcessesOf(g *inventory.GPU, v *health.View, r *health.Report, check processCheck) {
	var first *model.Finding
	read, faulty := 0, 0
	for _, p := range v.Owners.Processes {
		if p.Address != g.Address {
			continue
		}
		read++
		if p.Unread == model.NoPrivilege {
			r.Unknown(g.Device(), p.Unread)
		} else if p.Unread != "" {
			keepFindingOf(r, p)
		} else if f := check(v, r, p); f != nil {
			f.PID = p.PID
			first, faulty = cmp.Or(first, f), faulty+1
		}
	}
	if count := g.NVML.Values.ProcessCount; count == nil || *count > read {
		r.Skip(g.Device())
	}
	if first == nil {
		return
	}
	if faulty > 1 {
		first.Evidence += fmt.Sprintf("; and %d more", faulty-1)
	}
	first.Device, first.PCIAddress = g.Device(), g.Address
	r.Add(*first)
}

// keepFindingOf keeps an earlier finding only if it is about this process. Otherwise a process that can never be read would keep any finding for ever.
func keepFindingOf(r *health.Report, p model.Process) {
	for _, earlier := range r.Earlier() {
		if earlier.PCIAddress == p.Address && earlier.PID == p.PID {
			r.Skip(earlier.Device)
		}
	}
}

// nameOf spells a process as an Xid does.
func nameOf(p model.Process) string { return fmt.Sprintf("pid=%d, name=%s,", p.PID, p.Name) }

func processLeftover(v *health.View, r *health.Report, p model.Process) *model.Finding {
	if p.OwnerUnknown {
		keepFindingOf(r, p)
	}
	if p.Outlived == "" {
		return nil
	}
	owner, grace := "its Slurm job", time.Duration(0)
	switch {
	case p.Outlived == model.KubernetesPod && p.Pod != "":
		owner, grace = "pod "+p.Namespace+"/"+p.Pod, podGrace
	case p.Outlived == model.KubernetesPod:
		owner, grace = "its pod", podGrace
	case p.Job != "":
		owner = "job " + p.Job
	}
	exiting := !p.ExitingSince.IsZero()
	if exiting {
		grace = max(grace, exitGrace)
	}
	if grace > 0 && v.Within(grace, p.OutlivedSince) {
		keepFindingOf(r, p) // a restart starts the wait again
		if grace == exitGrace {
			r.Settling()
		}
		return nil
	}
	f := &model.Finding{Evidence: fmt.Sprintf("%s still holds the GPU after the end of %s", nameOf(p), owner)}
	if exiting {
		f.Action, f.Evidence = action.RebootNode, f.Evidence+", and cannot exit"
	}
	return f
}

func stuckSince(v *health.View, since time.Time) bool {
	return !since.IsZero() && !v.Within(stuckAfter, since)
}

func isStuck(v *health.View, p model.Process) bool {
	return stuckSince(v, p.ExitingSince) || stuckSince(v, p.WaitingSince)
}

func processStuck(v *health.View, r *health.Report, p model.Process) *model.Finding {
	at := func(t time.Time) string { return t.UTC().Format(time.RFC3339) }
	switch {
	case stuckSince(v, p.ExitingSince):
		return &model.Finding{Evidence: fmt.Sprintf("%s has been exiting since %s and is in state %s", nameOf(p), at(p.ExitingSince), p.State)}
	case stuckSince(v, p.WaitingSince):
		return &model.Finding{Evidence: fmt.Sprintf("%s has not run since %s and waits in the driver's %s", nameOf(p), at(p.WaitingSince), p.WaitsIn)}
	case !p.ExitingSince.IsZero() || !p.WaitingSince.IsZero():
		keepFindingOf(r, p) // a restart starts the wait again
	}
	return nil
}
