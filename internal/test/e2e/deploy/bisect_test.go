//go:build deploy

package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

// startIdleNodes adds the nodes dgx1 and up, each with a real slurmd and a simulated node of its own.
// It returns a directory whose gpu_node_exporter reads the node that it runs on.
func startIdleNodes(t *testing.T, count int, more ...string) (s slurm, nodes []*simnode.Node, bin string) {
	bin, conf := t.TempDir(), []string{"HealthCheckInterval=0", "Prolog=/bin/true", "Epilog=/bin/true"}
	script := "#!/bin/sh\ncase $SLURMD_NODENAME in\n"
	for i := 1; i <= count; i++ {
		node := harness.NewHGX(t)
		node.InstallCUDA()
		node.InstallNCCL()
		node.VacateAll()
		harness.Check(t, os.MkdirAll(node.Path("state"), 0o755))
		nodes, conf = append(nodes, node), append(conf, fmt.Sprintf("NodeName=dgx%d NodeAddr=127.0.0.%[1]d Port=%s", i, portOf(harness.FreeAddress(t))))
		script += fmt.Sprintf("dgx%d) exec %s \"$@\" %s;;\n", i, harness.Binary(t), strings.Join(harness.Flags(node, "--path.state="+node.Path("state")), " "))
	}
	write(t, bin+"/gpu_node_exporter", script+"esac\n", 0o755)
	s = startSlurm(t, nodes[0], append(append(conf, fmt.Sprintf("PartitionName=dgx Nodes=dgx[1-%d] PriorityTier=2", count)), more...)...)
	for i := range nodes {
		harness.Spawn(t, s.command("slurmd", "-D", "-N", fmt.Sprint("dgx", i+1)))
	}
	s.await(func() string {
		return succeed(t, s.command("sinfo", "--noheader", "--partition=dgx", "--format=%T %D"))
	}, fmt.Sprint("idle ", count))
	return s, nodes, bin
}

func TestBisectUnderSrun(t *testing.T) {
	t.Parallel()
	s, nodes, bin := startIdleNodes(t, 7)
	nodes[1].Set("2.cuda.speed.nccl", "0.5")
	nodes[6].Set("3.cuda.corrupt.nccl", "1")
	bisect := func(list, format string) harness.Outcome {
		return harness.RunCommand(t, s.command(harness.Binary(t), "fleet", "bisect", "--nodes="+list, "--",
			"srun", "--partition=dgx", "--nodelist={nodes}", "--nodes={count}", bin+"/gpu_node_exporter", "diag", "--tests=all_reduce", "--gpus=2,3", "--format="+format))
	}
	found := bisect("dgx[1-7]", "text")
	wantText(t, found.Stdout, "CRITICAL: of 7 nodes, 2 at fault, 0 unknown, 5 cleared", "CRITICAL dgx2: ", "50 % of the usual", "CRITICAL dgx7: wrong data", "360.0 GB/s (nodes)")
	wantText(t, bisect("dgx[3-5,9]", "json").Stdout, "OK dgx[3-5]: it passed", "UNKNOWN dgx9: the launcher failed")
}

func TestIdleNodesTestThemselvesAndYield(t *testing.T) {
	t.Parallel()
	s, nodes, bin := startIdleNodes(t, 2, "PreemptType=preempt/partition_prio", "PreemptMode=CANCEL", "PartitionName=spare Nodes=dgx[1-2] PriorityTier=1")
	script, results := install(t)+"/share/gpu_node_exporter/slurm/diag-idle", t.TempDir()
	round := func(flags string) *exec.Cmd {
		command := s.command(script, "spare", "1")
		command.Env = append(command.Env, "PATH="+bin+":"+os.Getenv("PATH"), "DIAG_RESULTS="+results, "DIAG_FLAGS=--gpus=2,3 "+flags)
		return command
	}
	tested := func() string { return run(t, "ls", results) }

	yielding := round("--tests=tensor --duration=5m")
	harness.Check(t, yielding.Start())
	harness.Eventually(t, func() error {
		if nodes[0].Copied(nodes[0].GPUs[2])[0] == 0 {
			return fmt.Errorf("no load yet")
		}
		return nil
	})
	succeed(t, s.command("srun", "--partition=dgx", "--nodelist=dgx1", "true"))
	harness.Check(t, yielding.Wait())
	wantText(t, read(t, results+"/.dgx1"), "UNKNOWN: interrupted", " 0 failed")
	if checked := run(t, harness.Binary(t), harness.Flags(nodes[0], "check", "--path.state="+nodes[0].Path("state"))...); tested() != "" {
		t.Errorf("a test that yielded counts for %q, and the node is %s", tested(), checked)
	}

	for _, want := range []string{"dgx1", "dgx1\ndgx2"} {
		s.await(func() string {
			return succeed(t, s.command("sinfo", "--noheader", "--partition=spare", "--format=%T %D"))
		}, "idle 2")
		if succeed(t, round("--tests=all_reduce")); tested() != want {
			t.Fatalf("tested %q, want %q", tested(), want)
		}
	}
	succeed(t, round("--level=1"))
	wantText(t, read(t, results+"/dgx1"), "OK: level 2")
}
