package owners

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

const sluid = "s8G5M22WGXB100"

func gpuWith(pids ...int) *model.GPUReading {
	d := &model.GPU{GPUIdentity: model.GPUIdentity{Address: "a"}, Status: model.GPUAnswering}
	for _, pid := range pids {
		d.Values.Processes = append(d.Values.Processes, model.GPUProcess{PID: uint32(pid)})
	}
	d.Values.ProcessCount = new(len(pids))
	return &model.GPUReading{State: model.NVMLAttached, Devices: []*model.GPU{d}}
}

func readOne(t *testing.T, s *Source, pid int) model.Process {
	t.Helper()
	reading := s.Read(t.Context(), func() *model.GPUReading { return gpuWith(pid) })
	if len(reading.Processes) != 1 {
		t.Fatalf("got %+v", reading)
	}
	return reading.Processes[0]
}

func describe(p model.Process) string {
	words := []string{p.Job, p.Pod, string(p.Outlived), string(p.Unread), p.WaitsIn}
	if p.OwnerUnknown {
		words = append(words, "unknown")
	}
	if !p.ExitingSince.IsZero() {
		words = append(words, "exiting")
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func procNode(t *testing.T, processes ...simnode.Process) (*simnode.Node, *Source) {
	t.Helper()
	node := &simnode.Node{Root: t.TempDir()}
	node.Run(append(processes, simnode.Process{PID: 1, Root: true})...)
	return node, New(Options{Procfs: node.Path("proc")})
}

func TestWhatProcfsSaysOfAProcess(t *testing.T) {
	type p = simnode.Process
	in := func(cgroup string) p { return p{PID: 10, Cgroup: cgroup} }
	task := func(job string) p { return in(simnode.StepCgroup(job) + "/user/task_0") }
	const slurmd = "/system.slice/slurmd.service"
	plainStepd := p{PID: 9, Name: "slurmstepd", Title: "slurmstepd: [7.batch]", Cgroup: slurmd, Root: true}
	keeper := p{PID: 8, Name: "slurmstepd", Title: "/usr/sbin/slurmstepd\x00infinity", Cgroup: "/system.slice/slurmstepd.scope/system", Root: true}
	forged := task(sluid)
	forged.Name, forged.Title = "slurmstepd", "slurmstepd: [99.0]"
	for name, c := range map[string]struct {
		want      string
		processes []p
	}{
		"a running job":           {"7", []p{task("job_7"), simnode.Stepd(9, "job_7", 7)}},
		"an ended job":            {"7 slurm_job", []p{task("job_7"), simnode.Stepd(9, "job_70", 70), keeper}},
		"a SLUID":                 {"7", []p{task(sluid), simnode.Stepd(9, sluid, 7), simnode.Stepd(8, "s8G5M22WGXB200", 8)}},
		"a requeued job's SLUID":  {sluid + " slurm_job", []p{task(sluid), simnode.Stepd(9, "s8G5M22WGXB200", 7)}},
		"a forged title":          {"7", []p{forged, simnode.Stepd(11, sluid, 7)}},
		"cgroups v1":              {"7", []p{in("/slurm/uid_1000/job_7/step_batch"), plainStepd}},
		"no cgroups, and a job":   {"", []p{in(slurmd), plainStepd}},
		"no cgroups, and no job":  {"slurm_job", []p{in(slurmd), keeper}},
		"an epilog's own test":    {"", []p{{PID: 10, Cgroup: slurmd, Root: true}}},
		"a prolog's MPS":          {"", []p{{PID: 10, Cgroup: slurmd, Name: "nvidia-cuda-mps"}}},
		"a person's process":      {"", []p{{PID: 10}}},
		"a checkpoint":            {"", []p{{PID: 10, State: "D", WaitsIn: "rpc_wait_bit_killable"}}},
		"a wait in the driver":    {"uvm_va_space_down", []p{{PID: 10, State: "D", WaitsIn: "uvm_va_space_down"}}},
		"killed":                  {"exiting", []p{{PID: 10, State: "D", Killed: true}}},
		"not yet reaped":          {"", []p{{PID: 10, State: "Z", Killed: true}}},
		"a name that poses":       {"", []p{{PID: 10, Name: ") D\nShdPnd: 100"}}},
		"a process that has gone": {"", nil},
	} {
		_, source := procNode(t, c.processes...)
		if got := describe(readOne(t, source, 10)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAPartialViewOfProcessesEndsNoJob(t *testing.T) {
	contain := func(n *simnode.Node) {
		harness.Check(t, os.MkdirAll(n.Path("proc/self/ns"), 0o755))
		harness.Check(t, os.Symlink("pid:[4026532200]", n.Path("proc/self/ns/pid")))
	}
	for _, c := range []struct {
		want   string
		change func(*simnode.Node)
	}{
		{"7 unknown", func(n *simnode.Node) { n.Remove("proc/1") }},
		{"no_privilege", func(n *simnode.Node) { n.Remove("proc/1", "proc/10") }},
		{"7 unknown", func(n *simnode.Node) { n.Write("proc/5/cgroup/unreadable", "") }},
		{"7 unreadable", func(n *simnode.Node) { n.Write("proc/10/stat", "10 (") }},
		{"no_privilege", contain},
		{"7 unknown", func(n *simnode.Node) {
			contain(n)
			harness.Check(t, os.Mkdir(n.Path("proc/10/fd"), 0o755))
			harness.Check(t, os.Symlink("/dev/nvidiactl", n.Path("proc/10/fd/3")))
		}},
	} {
		node, source := procNode(t, simnode.Process{PID: 10, Cgroup: simnode.StepCgroup("job_7") + "/user"})
		c.change(node)
		if got := describe(readOne(t, source, 10)); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestAWaitIsTimedFromWhenTheProcessLastRan(t *testing.T) {
	waiter := simnode.Process{PID: 10, State: "D", WaitsIn: "os_acquire_rwlock_write"}
	node, source := procNode(t, waiter)
	since := readOne(t, source, 10).WaitingSince
	for _, c := range []struct {
		switches, started int
		same              bool
	}{{0, 0, true}, {1, 0, false}, {1, 0, true}, {1, 500, false}} {
		waiter.Switches, waiter.Started = c.switches, c.started
		node.Run(waiter)
		now := readOne(t, source, 10).WaitingSince
		if now.IsZero() || now.Equal(since) != c.same {
			t.Errorf("%+v: waiting since %v, and before since %v", c, now, since)
		}
		since = now
	}
}

func TestWhenAPodHasEnded(t *testing.T) {
	const uid, otherUID, staticUID = "0a1b2c3d-0000-4000-8000-000000000001", "0a1b2c3d-0000-4000-8000-000000000002", "0a1b2c3d000040008000000000000003"
	uids := map[string]string{"train": uid, "plugin": otherUID, "etcd": staticUID}
	// A step names the pods that have the GPU, that the kubelet lists, and that have log directories.
	type step struct {
		claims, listed, logged string
		restarted              bool
		want                   string
	}
	running := step{claims: "train", listed: "train plugin", want: "train"}
	for name, steps := range map[string][]step{
		"it leaves the list":         {running, {listed: "plugin", want: "train pod"}, {claims: "next", listed: "next", want: "train pod"}},
		"the kubelet is away":        {running, {want: "train unknown"}, running},
		"it restarts without an API": {running, {listed: "etcd", logged: "train plugin etcd", restarted: true, want: "train unknown"}},
		"it ended before our start":  {{claims: "next", listed: "next plugin", logged: "train plugin", want: "train pod"}},
		"its logs are gone too":      {{listed: "plugin etcd", logged: "plugin etcd", want: "pod"}},
		"someone removed logs":       {{claims: "train", listed: "train plugin", logged: "plugin", want: "unknown"}},
		"it needs no claim":          {{listed: "train", want: "unknown"}, {claims: "next", listed: "train next", want: "unknown"}, {listed: "train", want: "unknown"}},
		"it shares the GPU":          {{claims: "train next", listed: "train next", logged: "train", want: "train"}},
	} {
		tracker, now := newTracker(), time.Now()
		cgroup := "0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + strings.ReplaceAll(uid, "-", "_") + ".slice/cri-containerd-1.scope"
		for i, s := range steps {
			proc := procReading{logs: podLogs{}, holders: []holder{{gpu: &gpuNames{Address: "a", Answering: true}, process: process{name: "python", cgroups: cgroup}}}}
			reading, list := &model.OwnersReading{}, podList{started: time.Unix(1, 0)}
			if s.restarted {
				list.started = now
			}
			if s.listed != "" {
				list.pods = map[podName]bool{}
			}
			for pod := range strings.FieldsSeq(s.listed) {
				list.pods[podName{"ml", pod}] = true
			}
			for pod := range strings.FieldsSeq(s.logged) {
				proc.logs[uids[pod]] = podName{"ml", pod}
			}
			for pod := range strings.FieldsSeq(s.claims) {
				reading.Pods = append(reading.Pods, model.Pod{Address: "a", Namespace: "ml", Name: pod})
			}
			if tracker.update(reading, proc, list, now); describe(reading.Processes[0]) != s.want {
				t.Errorf("%s, step %d: got %q, want %q", name, i+1, describe(reading.Processes[0]), s.want)
			}
		}
	}
}

// A process in a frozen cgroup of version 1 sleeps uninterruptibly, and SIGKILL waits for the thaw.
func TestARealProcessThatCannotExit(t *testing.T) {
	cgroup, err := os.MkdirTemp("/sys/fs/cgroup/freezer", "gpu_node_exporter-test")
	if err != nil || procRoot("/proc").visibility().contained {
		t.Skip("needs root, the host's PID namespace and the freezer of cgroups v1")
	}
	write := func(name, value string) {
		harness.Check(t, os.WriteFile(filepath.Join(cgroup, name), []byte(value), 0))
	}
	child := exec.Command("sleep", "600")
	harness.Check(t, child.Start())
	t.Cleanup(func() {
		write("freezer.state", "THAWED")
		_ = child.Process.Kill()
		_ = child.Wait()
		harness.Check(t, os.Remove(cgroup))
	})
	source := New(Options{Procfs: "/proc"})
	await := func(want string) {
		t.Helper()
		harness.Eventually(t, func() error {
			p := readOne(t, source, child.Process.Pid)
			if got := fmt.Sprintf("%s %s %s", p.Name, p.State, cmp.Or(describe(p), "well")); got != want {
				return fmt.Errorf("got %q, want %q", got, want)
			}
			return nil
		})
	}
	await("sleep S well")
	write("cgroup.procs", fmt.Sprint(child.Process.Pid))
	write("freezer.state", "FROZEN")
	await("sleep D well")
	harness.Check(t, child.Process.Kill())
	await("sleep D exiting")
	write("freezer.state", "THAWED")
	await("sleep Z well")
}

func TestAnEndedFirstThreadIsNoExit(t *testing.T) {
	node, source := procNode(t, simnode.Process{PID: 10, State: "Z"}, simnode.Process{PID: 11})
	exit := func(name string) {
		node.Write(name, strings.Replace(node.Read(name), " 4194304 0 0 0 0 0 0 0 0 20 0 1 ", " 4194308 0 0 0 0 0 0 0 0 20 0 2 ", 1))
	}
	exit("proc/10/stat")
	node.Link("proc/10/task/11", "proc/11")
	before := describe(readOne(t, source, 10))
	exit("proc/11/stat")
	if after := describe(readOne(t, source, 10)); before != "" || after != "exiting" {
		t.Errorf("got %q, and with every thread exiting %q", before, after)
	}
}
