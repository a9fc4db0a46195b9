package simnode

import (
	"cmp"
	"fmt"
	"strings"
)

// Process is an entry of procfs. By default it is a user's, asleep in a login session.
type Process struct {
	PID                 int
	Name, Title, Cgroup string
	State, WaitsIn      string
	Root, Killed        bool
	// Started is in ticks since boot, and Switches counts the times that it has gone to sleep.
	Started, Switches int
}

// StepCgroup is that of a step of a Slurm job, which is "job_N" or a SLUID. Below it are "slurm" and "user".
func StepCgroup(job string) string { return "/system.slice/slurmstepd.scope/" + job + "/step_0" }

// Stepd is the slurmstepd of a job's first step.
func Stepd(pid int, job string, number int) Process {
	return Process{PID: pid, Name: "slurmstepd", Title: fmt.Sprintf("slurmstepd: [%d.0]", number), Cgroup: StepCgroup(job) + "/slurm", Root: true}
}

// Run writes or rewrites processes. SetGPU's key "pids" puts them on a GPU.
func (n *Node) Run(processes ...Process) {
	for _, p := range processes {
		name, state, uid, pending := cmp.Or(p.Name, "python"), cmp.Or(p.State, "S"), 1000, 0
		if p.Root {
			uid = 0
		}
		if p.Killed {
			pending = 1 << 8
		}
		n.writeAll(fmt.Sprint("proc/", p.PID), map[string]string{
			"comm": name, "cmdline": cmp.Or(p.Title, name) + "\x00", "wchan": cmp.Or(p.WaitsIn, "0"),
			"cgroup": "0::" + cmp.Or(p.Cgroup, "/user.slice/user-1000.slice/session-1.scope"),
			"stat":   fmt.Sprintf("%d (%s) %s 1 1 1 0 -1 4194304 0 0 0 0 0 0 0 0 20 0 1 0 %d%s", p.PID, name, state, p.Started, strings.Repeat(" 0", 30)),
			"status": fmt.Sprintf("Name:\t%q\nState:\t%s\nUid:\t%d\t%[3]d\t%[3]d\t%[3]d\nSigPnd:\t%016x\nShdPnd:\t%016[4]x\nvoluntary_ctxt_switches:\t%d",
				name, state, uid, pending, p.Switches),
		})
	}
}
