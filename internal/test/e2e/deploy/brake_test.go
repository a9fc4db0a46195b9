//go:build deploy

package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

// moreNodes is the lines of slurm.conf for nodes that have no slurmd. A test runs their hooks itself.
func moreNodes(t *testing.T, names, fields string) string {
	return fmt.Sprintf("SlurmdTimeout=0\nNodeName=%s Port=%s State=IDLE %s\nPartitionName=%s Nodes=%[1]s", names, portOf(harness.FreeAddress(t)), fields, names[:3])
}

// hookOf runs a hook as another node, which has a state directory of its own and the same verdict as the exporter's.
func (s slurm) hookOf(name, hook string, node *simnode.Node, exporter *harness.Exporter) *exec.Cmd {
	write(s.t, s.dir+"/"+name+"/verdict.key", node.Read("state/verdict.key")+"\n", 0o600)
	command := s.command(harness.Binary(s.t), "hook", hook, "--url="+exporter.Address, "--path.state="+s.dir+"/"+name, "--path.sysfs=/the/node/must/not/be/read")
	command.Env = append(command.Env, "SLURMD_NODENAME="+name, "SINFO_PARTITION=all")
	return command
}

func (s slurm) everyNode(format string) string {
	return succeed(s.t, s.command("sinfo", "--noheader", "--Node", "--Format="+format))
}

func TestSlurmBrakeHoldsThoughAllNodesCheckAtOnce(t *testing.T) {
	t.Parallel()
	const nodes = 40
	node := harness.NewHGX(t)
	s := startSlurm(t, node, "GresTypes=gpu", "HealthCheckInterval=0",
		moreNodes(t, fmt.Sprintf("dgx[1-%d]", nodes), "NodeAddr="+strings.Repeat("127.0.0.1,", nodes)+" Gres=gpu:8"))
	exporter := harness.Serve(t, node, "--path.state="+node.Path("state"))
	succeed(t, s.command("scontrol", "update", fmt.Sprintf("NodeName=dgx[1-%d]", nodes), "Comment=rack 7"))
	round := func() {
		var checks []*exec.Cmd
		for i := range nodes {
			checks = append(checks, s.hookOf(fmt.Sprint("dgx", i+1), "slurm-health-check", node, exporter))
			checks[i].Stderr = t.Output()
			harness.Check(t, checks[i].Start())
		}
		for _, check := range checks {
			harness.Check(t, check.Wait())
		}
	}

	succeed(t, s.command("sdiag", "--reset"))
	round()
	if requests := succeed(t, s.command("sdiag")); strings.Contains(requests, "REQUEST_NODE_INFO ") ||
		!regexp.MustCompile(fmt.Sprintf(`REQUEST_NODE_INFO_SINGLE .* count:%d `, nodes)).MatchString(requests) {
		t.Errorf("want each healthy node to fetch only itself:\n%s", requests)
	}

	exporter.Await(harness.Finds("gpu_off_bus " + node.Break("gpu-off-bus", 3)))
	for range 2 {
		round()
		if all := s.everyNode("Comment:0|,Reason:0"); strings.Count(all, "rack 7|gpu_node_exporter: ") != nodes/5+1 || strings.Count(all, "rack 7|") != nodes {
			t.Fatalf("want just over a fifth drained, and each comment as it was:\n%s", all)
		}
	}
}

func TestSlurmRunsJobsOnABrokenNodeUnderTheBrakeAndSaysSo(t *testing.T) {
	t.Parallel()
	const brake, lost = "gpunode_slurm_brake_holds", "drained gpu_node_exporter: CRITICAL: gpu_off_bus"
	node := harness.NewHGX(t)
	s := startSlurm(t, node, moreNodes(t, "dgx[1-9]", "NodeAddr="+strings.Repeat("127.0.0.1,", 9)))
	exporter := s.withExporter(node, "0s")
	s.expect(idle)
	succeed(t, s.command("scontrol", "update", "NodeName=dgx[1-6]", "State=DRAIN", "Reason=gpu_node_exporter: CRITICAL: xid"))

	node.Break("gpu-off-bus", 3)
	exporter.Await(harness.Has(1, brake))
	s.await(s.submit("true"), "COMPLETED")
	s.expect(idle)

	succeed(t, s.command("scontrol", "update", "NodeName=dgx1", "State=UNDRAIN"))
	s.await(s.state, lost)
	exporter.Await(harness.Lacks(brake))

	// A site can move each of the two numbers.
	succeed(t, s.command("scontrol", "update", "NodeName=dgx1", "State=DRAIN", "Reason=gpu_node_exporter: CRITICAL: xid"))
	for _, flag := range []string{"--brake.nodes=6", "--brake.percent=60"} {
		hookSettings{url: exporter.Address}.write(t, s.dir+"/settings", node)
		s.update("State=UNDRAIN")
		s.expect(idle)
		hookSettings{url: exporter.Address, hookFlags: flag}.write(t, s.dir+"/settings", node)
		s.await(s.state, lost)
	}
}

func TestSlurmDryRunChangesNothing(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	s := startSlurm(t, node)
	s.expect(idle)
	settings := hookSettings{hookFlags: "--dry-run"}.write(t, s.dir+"/settings", node)
	hooks := install(t) + "/share/gpu_node_exporter/slurm/"
	byHand := func(hook string) string {
		command := s.command(hooks + hook)
		command.Env = append(command.Env, "SLURMD_NODENAME=gpu1", "GPU_NODE_EXPORTER_SETTINGS="+settings)
		return succeed(t, command)
	}
	wantText(t, byHand("health-check"), "Would change nothing.")

	node.Break("gpu-off-bus", 3)
	s.await(s.submit("true"), "COMPLETED")
	s.expect(idle)
	for _, hook := range []string{"health-check", "prolog", "epilog"} {
		wantText(t, byHand(hook), "Would drain gpu1: CRITICAL: gpu_off_bus 0000:5d:00.0")
	}
	wantText(t, byHand("prolog"), "Would fail the prolog")
	if left := harness.Must(os.ReadDir(node.Path("state")))(t); len(left) > 0 || exists(s.dir+"/scontrol.log") {
		t.Errorf("it has run scontrol, or written %v", left)
	}
}
