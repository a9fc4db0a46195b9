package health

import (
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
)

const gpuProcessStuck = "gpu_process_stuck"

// jobChecks are about the processes on the GPUs.
var jobChecks = []Check{
	{
		Name: gpuProcessStuck, Category: Hardware, Severity: model.Warning, Needs: []Need{NVML},
		Summary:  "process stuck in the kernel",
		judge:    eachProcess(processStuck),
		HiddenBy: []Cause{sameDevice.by(outOfReach...)},
		Meaning: "For two minutes, a process on the GPU has been killed or exiting and has not gone, or has slept in the " +
			"NVIDIA driver without running once. A live process that waits for a file system does not count. It takes a " +
			"running exporter to time this.",
		Confirm: "`ps -Lo pid,tid,stat,wchan:32,comm -p PID` shows a thread in state `D`. As root, `cat /proc/PID/task/*/stack` shows where.",
		Remedies: []Remedy{{action.RebootNode, "If its stack is in a file system, bring that server back. Otherwise drain the " +
			"node, run `nvidia-bug-report.sh` and reboot."}},
	},
	{
		Name: "gpu_process_leftover", Category: Hardware, Severity: model.Warning, Needs: []Need{NVML},
		Summary:  "process left on the GPU",
		judge:    eachProcess(processLeftover),
		HiddenBy: []Cause{sameDevice.by(outOfReach...), sameDevice.by(gpuProcessStuck)},
		Meaning: "A process holds the GPU though its Slurm job has no `slurmstepd` left on the node, or the kubelet has not " +
			"listed its pod for two minutes. The next job would find the GPU's memory taken.",
		Confirm: "`nvidia-smi -i ADDRESS` lists the process, and `cat /proc/PID/cgroup` names a job or a pod that `squeue` or `crictl pods` does not show running.",
		Remedies: []Remedy{
			{action.RestartApp, "Kill the process that the evidence names. Under Slurm, `ProctrackType=proctrack/cgroup` keeps processes from escaping."},
			{action.RebootNode, "The process has been killed and does not go. If it waits for a file system, bring that server back; otherwise drain the node and reboot."},
		},
	},
}
