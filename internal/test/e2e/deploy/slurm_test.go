//go:build deploy

package deploy

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

// slurm is a real controller and one real slurmd, which runs the health check every two seconds.
type slurm struct {
	t      *testing.T
	dir    string
	slurmd *harness.Process
}

// hookSettings is /etc/default/gpu_node_exporter. With no url, the exporter is down.
type hookSettings struct{ unhealthyOn, nodeFlag, url, resumeAfter, hookFlags, repairFlags string }

func (s hookSettings) write(t *testing.T, path string, node *simnode.Node) string {
	harness.Check(t, os.MkdirAll(node.Path("state"), 0o755))
	flags := harness.Flags(node, s.nodeFlag, "--path.state="+node.Path("state"))
	repair := map[bool]string{true: fmt.Sprintf("REPAIR=yes\nREPAIR_FLAGS=%q\n", s.repairFlags)}[s.repairFlags != ""]
	write(t, path+".new", fmt.Sprintf("NODE_FLAGS=%q\nUNHEALTHY_ON=%q\nSERVE_FLAGS=--web.listen-address=%s\nHOOK_FLAGS='--resume-after=%s %s'\n",
		strings.Join(flags, " "), s.unhealthyOn, cmp.Or(s.url, harness.FreeAddress(t)), cmp.Or(s.resumeAfter, "0s"), s.hookFlags)+repair, 0o644)
	harness.Check(t, os.Rename(path+".new", path))
	return path
}

// startSlurm takes further lines of slurm.conf.
func startSlurm(t *testing.T, node *simnode.Node, more ...string) slurm {
	s := slurm{t: t, dir: t.TempDir()}
	harness.Check(t, os.Chmod(s.dir, 0o755))
	hookSettings{}.write(t, s.dir+"/settings", node)
	write(t, s.dir+"/runs", "", 0o644)
	// Slurm is under a prefix of its own, and the hooks are told neither of that nor of its configuration.
	slurmd := write(t, s.dir+"/opt/sbin/slurmd", read(t, harness.Must(exec.LookPath("slurmd"))(t)), 0o755)
	write(t, s.dir+"/opt/bin/scontrol", fmt.Sprintf("#!/bin/sh\necho \"$*\" >>%s/scontrol.log\nexec /usr/bin/scontrol \"$@\"\n", s.dir), 0o755)
	hooks := install(t) + "/share/gpu_node_exporter/slurm"
	write(t, s.dir+"/health-check", fmt.Sprintf(`#!/bin/sh
export GPU_NODE_EXPORTER_SETTINGS=%[1]s/settings
exec /usr/bin/flock --close --nonblock %[1]s/lock /bin/sh -c '[ -e %[1]s/paused ] || %[2]s/health-check 2>>%[1]s/hooks.log; echo >>%[1]s/runs'
`, s.dir, hooks), 0o755)
	for _, hook := range []string{"prolog", "epilog"} {
		write(t, s.dir+"/"+hook, fmt.Sprintf("#!/bin/sh\nGPU_NODE_EXPORTER_SETTINGS=%[1]s/settings exec %[2]s/%[3]s 2>>%[1]s/hooks.log\n", s.dir, hooks, hook), 0o755)
	}
	t.Cleanup(func() {
		if log, _ := os.ReadFile(s.dir + "/hooks.log"); t.Failed() {
			t.Logf("the hooks printed:\n%s", log[max(0, len(log)-2000):])
		}
	})
	write(t, s.dir+"/cgroup.conf", "CgroupPlugin=cgroup/v1\n", 0o644) // which, unused, touches nothing
	write(t, s.dir+"/slurm.conf", fmt.Sprintf(`ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
SlurmctldPort=%[2]s
SlurmdPort=%[3]s
AuthInfo=socket=%[1]s/munge.socket
StateSaveLocation=%[1]s
SlurmdSpoolDir=%[1]s/spool-%%n
SlurmctldPidFile=%[1]s/slurmctld.pid
SlurmdPidFile=%[1]s/slurmd-%%n.pid
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
HealthCheckProgram=%[1]s/health-check
HealthCheckInterval=2
Prolog=%[1]s/prolog
Epilog=%[1]s/epilog
SchedulerParameters=nohold_on_prolog_fail
BatchStartTimeout=660
NodeName=gpu1 NodeAddr=127.0.0.1
PartitionName=all Nodes=gpu1 Default=YES
`, s.dir, portOf(harness.FreeAddress(t)), portOf(harness.FreeAddress(t)))+strings.Join(more, "\n"), 0o644)

	harness.Spawn(t, exec.Command("munged", "--foreground", "--force", "--key-file="+write(t, s.dir+"/munge.key", rand.Text()+rand.Text(), 0o600),
		"--socket="+s.dir+"/munge.socket", "--pid-file="+s.dir+"/munge.pid", "--seed-file="+s.dir+"/munge.seed"))
	harness.Eventually(t, func() error { return exec.Command("munge", "--no-input", "--socket="+s.dir+"/munge.socket").Run() })
	t.Cleanup(func() { run(t, "flock", s.dir+"/lock", "true") }) // the last check outlives slurmd
	harness.Spawn(t, s.command("slurmctld", "-D"))
	harness.Eventually(t, func() error { return s.command("sinfo").Run() })
	s.slurmd = harness.Spawn(t, s.command(slurmd, "-D", "-N", "gpu1"))
	return s
}

func (s slurm) command(program string, arguments ...string) *exec.Cmd {
	command := exec.Command(program, arguments...)
	command.Env = append(os.Environ(), "SLURM_CONF="+s.dir+"/slurm.conf")
	return command
}

// update changes the node as an administrator would, between two checks.
func (s slurm) update(changes ...string) {
	succeed(s.t, s.command("flock", append([]string{s.dir + "/lock", "scontrol", "update", "NodeName=gpu1"}, changes...)...))
}

// expect first waits for a whole check that began after the call.
func (s slurm) expect(stateAndReason string) {
	s.t.Helper()
	before := len(read(s.t, s.dir+"/runs"))
	harness.Eventually(s.t, func() error {
		got := s.state()
		if runs := len(read(s.t, s.dir+"/runs")) - before; runs < 2 || got != stateAndReason {
			return fmt.Errorf("after %d checks: want %q, got %q", runs, stateAndReason, got)
		}
		return nil
	})
}

const idle = "idle none"

func TestSlurmDrainsAndResumesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	const (
		portDown = "drained gpu_node_exporter: CRITICAL: rdma_port_no_sm mlx5_5/1 (check_fabric); NIC mlx5_5, slot 34, serial MT2400X00003"
		remap    = "drained gpu_node_exporter: CRITICAL: gpu_row_remap_failed 0000:5d:00.0 (contact_vendor); GPU 3, slot 3, serial 1650000000003"
		xid      = "drained gpu_node_exporter: CRITICAL: xid 0000:5d:00.0 (reset_gpu); GPU 3, slot 3, serial 1650000000003"
	)
	node := harness.NewHGX(t)
	s := startSlurm(t, node)
	s.expect(idle)

	booted := node.Read("proc/stat")
	node.Write("proc/stat", fmt.Sprint("btime ", time.Now().Unix()))
	node.Break("port-no-sm", 3)
	s.expect(idle)
	node.Write("proc/stat", booted)
	s.expect(portDown)
	wantText(t, read(t, s.dir+"/scontrol.log"), "State=DRAIN")
	node.Break("xid-gsp-timeout", 3)
	node.Write(node.NICs[3].Port()+"/state", "4: ACTIVE")
	s.expect(xid)

	// Neither an unknown nor a warning that hides one is a recovery.
	node.Write("release", "")
	node.Repair()
	s.expect(xid)
	node.Break("port-slow", 1)
	s.expect(xid)
	node.Remove("release")
	s.expect(idle)

	hookSettings{unhealthyOn: "warning"}.write(t, s.dir+"/settings", node)
	s.expect("drained gpu_node_exporter: WARNING: rdma_port_slow mlx5_3/1 (check_cable); NIC mlx5_3, slot 32, serial MT2400X00001")

	s.update("State=DRAIN", "Reason=new fans [ticket 7]")
	s.expect("drained new fans [ticket 7]")
	node.Repair()
	s.expect("drained new fans [ticket 7]")
	s.update("State=RESUME")
	s.expect(idle)

	// A check that may not be made disproves nothing.
	node.Break("remap-failed", 3)
	s.expect(remap)
	node.Set("init", "!4")
	s.expect(remap)

	s.update("State=DOWN", "Reason="+strings.TrimPrefix(remap, "drained "))
	node.Repair()
	s.expect(strings.Replace(remap, "drained", "down", 1))
}

// withExporter starts one, and has the hooks ask it.
func (s slurm) withExporter(node *simnode.Node, resumeAfter string) *harness.Exporter {
	exporter := harness.Serve(s.t, node, "--path.state="+node.Path("state"))
	hookSettings{url: exporter.Address, resumeAfter: resumeAfter, nodeFlag: "--path.sysfs=/the/node/must/not/be/read"}.write(s.t, s.dir+"/settings", node)
	return exporter
}

func (s slurm) state() string {
	return strings.ReplaceAll(succeed(s.t, s.command("sinfo", "--noheader", "--Node", "--nodes=gpu1", "--format=%T %E")), "*", "")
}

func (s slurm) await(what func() string, prefix string) {
	s.t.Helper()
	harness.Eventually(s.t, func() error {
		if got := what(); !strings.HasPrefix(got, prefix) {
			return fmt.Errorf("want %q, got %q", prefix, got)
		}
		return nil
	})
}

func TestSlurmFollowsNoFlappingPortAndKeepsARepeatOffenderDrained(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	s := startSlurm(t, node)
	exporter := s.withExporter(node, "8s")
	s.expect(idle)

	node.Break("port-down", 1)
	s.await(s.state, "drained gpu_node_exporter: CRITICAL: rdma_port_down")
	node.Repair()
	// It is up at each check, for longer than the wait.
	for end := time.Now().Add(14 * time.Second); time.Now().Before(end); time.Sleep(time.Second) {
		node.Add(node.NICs[1].Port()+"/counters/link_downed", 1)
		if exporter.Scrape(); !strings.HasPrefix(s.state(), "drained") {
			t.Fatal("the node is back while its port flaps")
		}
	}
	s.await(s.state, "drained gpu_node_exporter: CRITICAL: repeated_fault mlx5_3/1 (check_cable)")
	run(t, harness.Binary(t), harness.Flags(node, "clear", "--repaired", "mlx5_3/1", "--path.state="+node.Path("state"))...)
	s.expect(idle)

	for range 3 {
		s.expect(idle)
		node.Break("gpu-off-bus", 3)
		s.await(s.state, "drained gpu_node_exporter: CRITICAL: gpu_off_bus")
		exporter.Stop()
		node.Repair()
		node.Reboot()
		exporter = s.withExporter(node, "0s")
	}
	const offender = "drained gpu_node_exporter: CRITICAL: repeated_fault 0000:5d:00.0 (contact_vendor); GPU 3, slot 3, serial 1650000000003"
	s.expect(offender)
	exporter.Stop()
	hookSettings{}.write(t, s.dir+"/settings", node)
	s.expect(offender)
	run(t, harness.Binary(t), harness.Flags(node, "clear", "--repaired", "GPU 3", "--path.state="+node.Path("state"))...)
	s.expect(idle)
}

// submit returns what gives the job's state.
func (s slurm) submit(script string) (state func() string) {
	return s.jobState(succeed(s.t, s.command("sbatch", "--parsable", "--output=/dev/null", "--wrap="+script)))
}

func (s slurm) jobState(id string) func() string {
	return func() string {
		state, priority, _ := strings.Cut(succeed(s.t, s.command("squeue", "--noheader", "--states=all", "--array", "--format=%T %Q", "--job="+id)), " ")
		return fmt.Sprintf("%s, held: %v", state, state == "PENDING" && priority == "0")
	}
}

// pause stops the health checks.
func (s slurm) pause() {
	write(s.t, s.dir+"/paused", "", 0o644)
	run(s.t, "flock", s.dir+"/lock", "true")
}

func TestSlurmPrologKeepsAJobOffAndEpilogDrainsForAProcess(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	s := startSlurm(t, node)
	exporter := s.withExporter(node, "0s")
	s.expect(idle)
	resume := func() {
		node.Repair()
		harness.Check(t, os.Remove(s.dir+"/paused"))
		s.expect(idle)
	}

	s.pause()
	job := s.submit("true")
	s.await(job, "COMPLETED")
	s.await(s.state, idle)
	node.Break("process-leftover", 2)
	s.submit("true")
	s.await(s.state, "drained gpu_node_exporter: WARNING: gpu_process_leftover 0000:3a:00.0")
	harness.Check(t, os.Remove(s.dir+"/paused"))
	s.expect(s.state())
	s.pause()
	resume()

	for _, fault := range []string{"gpu-off-bus", "remap-failed"} {
		s.pause()
		node.Break(fault, 3)
		job = s.submit("touch " + s.dir + "/ran")
		s.await(s.state, "drained gpu_node_exporter: CRITICAL: gpu_")
		s.await(job, "PENDING, held: false")
		if exists(s.dir + "/ran") {
			t.Fatal("the job ran on a node with", fault)
		}
		succeed(t, s.command("scancel", "--user=root"))
		resume()
		// The second time the prolog reads the node itself.
		exporter.Stop()
		hookSettings{}.write(t, s.dir+"/settings", node)
	}
}

func TestSlurmPrologLeavesTheOtherTasksOfAnArrayAlone(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	s := startSlurm(t, node)
	s.withExporter(node, "0s")
	s.expect(idle)
	s.pause()
	// The first task closes the partition, so that the node can break between the two. The second has the array's own ID.
	array := succeed(t, s.command("sbatch", "--parsable", "--output=/dev/null", "--array=0-1%1", "--wrap=scontrol update PartitionName=all State=DOWN"))
	s.await(s.jobState(array+"_0"), "COMPLETED")
	s.await(s.state, idle)
	node.Break("remap-failed", 3)
	succeed(t, s.command("scontrol", "update", "PartitionName=all", "State=UP"))
	s.await(s.state, "drained gpu_node_exporter: CRITICAL: gpu_row_remap_failed")
	s.await(s.jobState(array+"_1"), "PENDING, held: false")
	wantText(t, s.jobState(array+"_0")(), "COMPLETED")
}

func TestSlurmPrologWaitsForANodeThatPowersUp(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	s := startSlurm(t, node)
	s.expect(idle)
	node.Write("proc/stat", fmt.Sprint("btime ", time.Now().Unix()))
	node.Break("port-no-sm", 3)
	exporter := s.withExporter(node, "0s")
	job := s.submit("touch " + s.dir + "/ran")
	s.await(s.state, "allocated none")
	for range 2 {
		s.expect("allocated none")
	}
	if exists(s.dir + "/ran") {
		t.Fatal("the job ran before the node's port was up")
	}
	node.Write(node.NICs[3].Port()+"/state", "4: ACTIVE") // Repair would also put the time of the boot back.
	s.await(job, "COMPLETED")
	s.expect(idle)

	// A port that stays down drains the node when the wait is over.
	s.pause()
	exporter.Stop()
	node.Break("port-no-sm", 3)
	node.Write("proc/stat", fmt.Sprint("btime ", time.Now().Unix()))
	hookSettings{hookFlags: "--boot-wait=10s"}.write(t, s.dir+"/settings", node)
	job = s.submit("true")
	s.await(s.state, "drained gpu_node_exporter: CRITICAL: rdma_port_no_sm")
	s.await(job, "PENDING, held: false")
}

func TestOurOwnTroubleFailsNeitherPrologNorEpilog(t *testing.T) {
	t.Parallel()
	hooks := install(t) + "/share/gpu_node_exporter/slurm/"
	for _, content := range []string{"NODE_FLAGS=--no-such-flag", "UNHEALTHY_ON=always", "NODE_FLAGS='", "exit 1", "NODE_FLAGS=--path.sysfs=/no/such/directory HOOK_FLAGS=--url="} {
		for _, hook := range []string{"prolog", "epilog"} {
			command := exec.Command(hooks + hook)
			command.Env = []string{"GPU_NODE_EXPORTER_SETTINGS=" + write(t, t.TempDir()+"/settings", content, 0o644)}
			if got := harness.RunCommand(t, command); got.Code != 0 {
				t.Errorf("%s with %s: %+v", hook, content, got)
			}
		}
	}
}

func TestAMistakeInTheSettingsLetsNoJobOntoABrokenNodeAndEndsNoDryRun(t *testing.T) {
	t.Parallel()
	node, prefix := harness.NewHGX(t), install(t)
	node.Break("gpu-off-bus", 3)
	// This makes the simulated node the one that the hook reads by default.
	harness.Check(t, os.Remove(prefix+"/bin/gpu_node_exporter"))
	flags := harness.Flags(node, "--path.state="+t.TempDir(), "--url=", "--scontrol=/bin/true")
	write(t, prefix+"/bin/gpu_node_exporter", fmt.Sprintf("#!/bin/sh\nexec %s \"$@\" %s\n", harness.Binary(t), strings.Join(flags, " ")), 0o755)
	for settings, code := range map[string]int{"# HOOK_FLAGS=--dry-run": 1, "HOOK_FLAGS=--dry-run": 0} {
		command := exec.Command(prefix + "/share/gpu_node_exporter/slurm/prolog")
		command.Env = []string{"GPU_NODE_EXPORTER_SETTINGS=" + write(t, t.TempDir()+"/settings", "NODE_FLAGS=--no-such-flag\n"+settings, 0o644)}
		if got := harness.RunCommand(t, command); got.Code != code || !strings.Contains(got.Stderr, "--no-such-flag") {
			t.Errorf("with %s: %+v", settings, got)
		}
	}
}
