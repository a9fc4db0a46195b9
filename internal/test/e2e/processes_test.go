package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
	"gpu_node_exporter/internal/tool/snapshot"
)

const (
	processCount = "gpunode_gpu_processes"
	ownerMemory  = "gpunode_gpu_owner_memory_used_bytes"
)

func task(pid int, job string) simnode.Process {
	return simnode.Process{PID: pid, Cgroup: simnode.StepCgroup(job) + "/user/task_0"}
}

func inPod(pid int, uid string) simnode.Process {
	return simnode.Process{PID: pid, Cgroup: "/kubepods/burstable/pod" + uid + "/0123abcd"}
}

func uses(mebibytes float64, g simnode.GPU, job, pod string) harness.Condition {
	return harness.Has(mebibytes*(1<<20), ownerMemory, "pci_address", g.Address, "hpc_job", job, "pod_name", pod)
}

func TestProcessesAndTheirMemoryByOwner(t *testing.T) {
	t.Parallel()
	const sluid, first, second = "s8G5M22WGXB100", "0a1b2c3d-0000-4000-8000-000000000001", "0a1b2c3d-0000-4000-8000-000000000002"
	node := harness.NewHGX(t)
	g := node.GPUs
	node.Run(simnode.Stepd(9, sluid, 71), task(10, sluid), task(11, sluid), simnode.Process{PID: 12}, inPod(20, first), inPod(21, second),
		simnode.Process{PID: 30, Name: "nvidia-cuda-mps"}, simnode.Process{PID: 31})
	node.Write("var/log/pods/ml_one_"+first+"/main/0.log", "")
	node.Write("var/log/pods/ml_two_"+second+"/main/0.log", "")
	node.Write("jobs/2", "mapped")
	node.Write("jobs/3.1", "left")
	node.Write("jobs/3.2", "right")
	(&fakeKubelet{pods: []*podresources.PodResources{
		podWith("one", "nvidia.com/gpu", g[1].UUID+"::0"), podWith("two", "nvidia.com/gpu", g[1].UUID+"::1"),
	}}).serve(t, node.Path("kubelet.sock"))
	node.SetGPU(g[0], "pids", "10:100 11:200 12:50")
	node.SetGPU(g[1], "pids", "20:300 21:400")
	node.SetGPU(g[2], "pids", "30:28 31:500", "mps_pids", "31:500 32:600")
	node.SetGPU(g[3], "pids", "40:10:1 41:20:2")
	node.SetGPU(g[4], "pids", "10:100 11 12:70")
	node.SetGPU(g[5], "pids", "!4")
	node.SetGPU(g[6], "pids", "30:28", "mps_pids", "!999")
	flags := []string{"--collector.owners.job-map-dir=" + node.Path("jobs"), "--path.rootfs=" + node.Root}
	want := []harness.Condition{
		harness.Finds(), harness.Has(1, jobInfo, "pci_address", g[0].Address, "hpc_job", "71", "source", "slurm"),
		uses(300, g[0], "71", ""), uses(50, g[0], "", ""), uses(300, g[1], "", "one"), uses(400, g[1], "", "two"),
		uses(28, g[2], "", ""), uses(1100, g[2], "mapped", ""), uses(10, g[3], "left", ""), uses(20, g[3], "right", ""), uses(70, g[4], "", ""),
		harness.Counts(9, ownerMemory), harness.Counts(6, processCount),
	}
	for i, count := range map[int]float64{0: 3, 1: 2, 2: 3, 3: 2, 4: 3, 7: 0} {
		want = append(want, harness.Has(count, processCount, "pci_address", g[i].Address))
	}
	harness.Serve(t, node, flags...).Await(want...)
	runCheck(t, node, flags...).expect(t, 0)
}

func TestInAPIDNamespaceNoProcessIsTakenForAnother(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.Run(task(10, "job_71"))
	harness.Check(t, os.MkdirAll(node.Path("proc/self/ns"), 0o755))
	harness.Check(t, os.Symlink("pid:[4026532200]", node.Path("proc/self/ns/pid")))
	node.SetGPU(node.GPUs[0], "pids", "10:100")
	node.SetGPU(node.GPUs[1], "memory_used", "9e9")
	harness.Serve(t, node).Await(harness.Finds(), harness.Lacks(jobInfo), uses(100, node.GPUs[0], "", ""),
		harness.Has(1, processCount, "pci_address", node.GPUs[0].Address), harness.Lacks(processCount, "pci_address", node.GPUs[1].Address))
	runCheck(t, node).expect(t, 0)
}

func TestAnEpilogSeesAProcessThatItsJobCouldNotKill(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	rank := task(10, "job_71")
	rank.State, rank.Killed = "D", true
	node.Run(simnode.Stepd(9, "job_71", 71), rank)
	node.SetGPU(node.GPUs[2], "pids", "10:100")
	runCheck(t, node).expect(t, 0)
	node.Remove("proc/9")
	runCheck(t, node).expect(t, 1, "gpu_process_leftover "+node.GPUs[2].Address)
}

// checkLater checks a redacted snapshot as if its readings had stayed the same for some minutes.
func checkLater(t *testing.T, node *simnode.Node, flags ...string) judged {
	t.Helper()
	path := takeSnapshot(t, node, "snapshot.json", append(flags, "--redact")...)
	var saved snapshot.File
	harness.Check(t, json.Unmarshal([]byte(readFile(t, path)), &saved))
	saved.Readings.Time = saved.Readings.Time.Add(3 * time.Minute)
	harness.Check(t, os.WriteFile(path, harness.Must(json.Marshal(saved))(t), 0o600))
	if strings.Contains(readFile(t, path), "secret") {
		t.Errorf("a name is not redacted in %s", readFile(t, path))
	}
	return runCheck(t, node, "--from="+path)
}

func TestWhatLastsIsAStuckOrLeftoverProcess(t *testing.T) {
	t.Parallel()
	const ended, plugin = "0a1b2c3d-0000-4000-8000-000000000001", "0a1b2c3d-0000-4000-8000-000000000002"
	node := harness.NewHGX(t)
	g := node.GPUs
	node.Run(simnode.Process{PID: 10, Name: "secret-model", State: "D", Killed: true}, simnode.Process{PID: 11, State: "D", WaitsIn: "nfs_wait_bit_killable"}, inPod(12, ended))
	node.Write("var/log/pods/ml_secret-pod_"+ended+"/main/0.log", "")
	node.Write("var/log/pods/ml_plugin_"+plugin+"/main/0.log", "")
	for i, pid := range []string{"10", "11", "12"} {
		node.SetGPU(g[i], "pids", pid)
	}
	flags := []string{"--path.rootfs=" + node.Root, "--collector.owners.kubelet-socket=" + node.Path("kubelet.sock")}
	kubelet := &fakeKubelet{pods: []*podresources.PodResources{podWith("plugin", "")}}
	kubelet.serve(t, node.Path("kubelet.sock"))
	runCheck(t, node, flags...).expect(t, 0)
	checkLater(t, node, flags...).expect(t, 1, "gpu_process_stuck "+g[0].Address, "gpu_process_leftover "+g[2].Address)
	kubelet.slow.Store(true)
	checkLater(t, node, flags...).expect(t, 1, "gpu_process_stuck "+g[0].Address)
}
