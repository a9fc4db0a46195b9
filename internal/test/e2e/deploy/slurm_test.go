//go:build deploy

package deploy

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

// slurm is a real controller and one real slurmd, which runs the health check every two seconds.
type slurm struct {
	t   *testing.T
	dir string
}

func writeSettings(t *testing.T, path string, node *simnode.Node, unhealthyOn string, flags ...string) string {
	flags = harness.Flags(node, append(flags, "--path.state="+node.Path("state"))...)
	write(t, path+".new", fmt.Sprintf("NODE_FLAGS=%q\nUNHEALTHY_ON=%q\n", strings.Join(flags, " "), unhealthyOn), 0o644)
	harness.Check(t, os.Rename(path+".new", path))
	return path
}

func startSlurm(t *testing.T, node *simnode.Node) slurm {
	s := slurm{t, t.TempDir()}
	harness.Check(t, os.Chmod(s.dir, 0o755))
	writeSettings(t, s.dir+"/settings", node, "")
	write(t, s.dir+"/runs", "", 0o644)
	write(t, s.dir+"/health-check", fmt.Sprintf(`#!/bin/sh
export SLURM_CONF=%[1]s/slurm.conf GPU_NODE_EXPORTER_SETTINGS=%[1]s/settings
exec /usr/bin/flock --nonblock %[1]s/lock sh -c '%[2]s/share/gpu_node_exporter/slurm/health-check; echo >>%[1]s/runs'
`, s.dir, install(t)), 0o755)
	write(t, s.dir+"/cgroup.conf", "CgroupPlugin=cgroup/v1\n", 0o644) // which, unused, touches nothing
	write(t, s.dir+"/slurm.conf", fmt.Sprintf(`ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
SlurmctldPort=%[2]s
SlurmdPort=%[3]s
AuthInfo=socket=%[1]s/munge.socket
StateSaveLocation=%[1]s
SlurmdSpoolDir=%[1]s
SlurmctldPidFile=%[1]s/slurmctld.pid
SlurmdPidFile=%[1]s/slurmd.pid
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
HealthCheckProgram=%[1]s/health-check
HealthCheckInterval=2
NodeName=gpu1 NodeAddr=127.0.0.1
PartitionName=all Nodes=gpu1 Default=YES
`, s.dir, portOf(harness.FreeAddress(t)), portOf(harness.FreeAddress(t))), 0o644)

	harness.Spawn(t, exec.Command("munged", "--foreground", "--force", "--key-file="+write(t, s.dir+"/munge.key", rand.Text()+rand.Text(), 0o600),
		"--socket="+s.dir+"/munge.socket", "--pid-file="+s.dir+"/munge.pid", "--seed-file="+s.dir+"/munge.seed"))
	harness.Eventually(t, func() error { return exec.Command("munge", "--no-input", "--socket="+s.dir+"/munge.socket").Run() })
	t.Cleanup(func() { run(t, "flock", s.dir+"/lock", "true") }) // the last check outlives slurmd
	harness.Spawn(t, s.command("slurmctld", "-D"))
	harness.Eventually(t, func() error { return s.command("sinfo").Run() })
	harness.Spawn(t, s.command("slurmd", "-D", "-N", "gpu1"))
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
		got := succeed(s.t, s.command("sinfo", "--noheader", "--Node", "--format=%T %E"))
		if runs := len(read(s.t, s.dir+"/runs")) - before; runs < 2 || strings.ReplaceAll(got, "*", "") != stateAndReason {
			return fmt.Errorf("after %d checks: want %q, got %q", runs, stateAndReason, got)
		}
		return nil
	})
}

func TestSlurmDrainsAndResumesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	const (
		idle     = "idle none"
		portDown = "drained gpu_node_exporter: CRITICAL: rdma_port_no_sm mlx5_5/1 (check_fabric); NIC mlx5_5, slot 34, serial MT2400X00003"
		remap    = "drained gpu_node_exporter: CRITICAL: gpu_row_remap_failed 0000:5d:00.0 (contact_vendor); GPU 3, slot 3, serial 1650000000003"
		xid      = "drained gpu_node_exporter: CRITICAL: xid 0000:5d:00.0 (reset_gpu); GPU 3, slot 3, serial 1650000000003"
	)
	node := harness.NewHGX(t)
	s := startSlurm(t, node)
	s.expect(idle)

	node.Break("port-no-sm", 3)
	s.expect(portDown)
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

	writeSettings(t, s.dir+"/settings", node, "warning")
	s.expect("drained gpu_node_exporter: WARNING: rdma_port_slow mlx5_3/1 (check_cable); NIC mlx5_3, slot 32, serial MT2400X00001")

	s.update("State=DRAIN", "Reason=new fans [ticket 7]")
	s.expect("drained new fans [ticket 7]")
	node.Repair()
	s.expect("drained new fans [ticket 7]")
	s.update("State=RESUME")
	s.expect(idle)

	// A check that may not be made leaves the verdict ok, and disproves nothing.
	node.Break("remap-failed", 3)
	s.expect(remap)
	node.Set("init", "!4")
	s.expect(remap)

	s.update("State=DOWN", "Reason="+strings.TrimPrefix(remap, "drained "))
	node.Repair()
	s.expect(strings.Replace(remap, "drained", "down", 1))
}
