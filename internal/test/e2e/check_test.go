package e2e

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

func TestCheckOpensWithOneShortLineAndShowsTextAsText(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.Log(simnode.XidLine(node.GPUs[3].Address, 119, "pid=1, name=\x1b[2Jevil, Timeout"))
	node.Break("pcie-narrow", 0)
	node.Break("persistence-off", 1)
	outcome := harness.Run(t, harness.Flags(node, "check")...)
	first, rest, _ := strings.Cut(outcome.Stdout, "\n")
	if first != "CRITICAL: xid 0000:5d:00.0 (reset_gpu) and 1 more" || outcome.Code != 2 {
		t.Errorf("got %+v", outcome)
	}
	for _, want := range []string{"Xid 119 (GSP RPC timeout)", `name=\x1b[2Jevil`, "32GT/s x8; both ends support 32GT/s x16", "xid: Drain the GPU and reset it with `nvidia-smi -r -i 0000:5d:00.0`"} {
		if !strings.Contains(rest, want) {
			t.Errorf("no %q in %s", want, rest)
		}
	}
}

func TestCheckTellsAUsageErrorFromAVerdict(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--no-such-flag", "--format=xml", "--timeout=0s", "--expect.gpus=-1", "--path.sysfs=/no/such/directory", "--rdma.device-include=("} {
		if outcome := harness.Run(t, "check", flag); outcome.Code != 3 || outcome.Stdout != "" || outcome.Stderr == "" {
			t.Errorf("%s: %+v", flag, outcome)
		}
	}
}

func TestCheckCallsWhatItCouldNotReadUnknown(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	for flag, reason := range map[string]model.Reason{
		"--nvml.library=/no/such/file": model.NoLibrary, "--path.kmsg=/no/such/file": model.Unreadable,
		"--path.kmsg=" + sampleLog("nic-dmesg.log"): model.Unreadable,
	} {
		j := runCheck(t, node, flag)
		if j.expect(t, 3); len(j.Unknown) == 0 || j.Unknown[0].Reason != reason {
			t.Errorf("%s: %s", flag, j.Stdout)
		}
	}
}

func TestCheckHonoursTheReleaseFile(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.Write("release", "")
	node.Bind(node.GPUs[0].Address, "")
	j := runCheck(t, node)
	if j.expect(t, 3); j.Unknown[0].Reason != model.Released || node.Usage().Calls != 0 {
		t.Errorf("%d calls to NVML, and %s", node.Usage().Calls, j.Stdout)
	}
}

func TestCheckEndsWithinItsTimeoutWhileTheDriverStarts(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: "rtx3090"})
	node.Set("init", simnode.Wedge)
	binary := harness.Binary(t)
	// The slack is for a busy machine to start the process.
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	outcome := harness.RunCommand(t, exec.CommandContext(ctx, binary, harness.Flags(node, "check", "--timeout=3s")...))
	if outcome.Code != 3 || !strings.Contains(outcome.Stdout, "Unknown (starting): gpu_unresponsive") {
		t.Errorf("got %+v", outcome)
	}
	awaitHolders(t, node, 0)
}

func awaitHolders(t *testing.T, node *simnode.Node, count int) (pids []int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if pids = simnode.Holders(node.Library()); len(pids) != count {
			return errors.New("another number of processes holds the library")
		}
		return nil
	})
	return pids
}

func TestCheckStartsNoChildWhileAnEarlierOneIsStuck(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: "rtx3090"})
	node.Set("init", simnode.Wedge)
	// Nothing here can make a process unkillable, so the first check is frozen with its child.
	first := harness.Spawn(t, exec.Command(harness.Binary(t), harness.Flags(node, "check", "--timeout=1m")...))
	awaitHolders(t, node, 1)
	harness.Check(t, first.Cmd.Process.Signal(syscall.SIGSTOP))
	node.Set("init", "")

	j := runCheck(t, node, "--timeout=2s")
	if j.expect(t, 3); node.Usage().Inits != 0 {
		t.Errorf("%+v, and %s", node.Usage(), j.Stdout)
	}
	first.End(syscall.SIGKILL)
	awaitHolders(t, node, 0)
	runCheck(t, node).expect(t, 0)
}

func TestCheckIsNeverOKWithoutTheStateDirectoryThatItWasGiven(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	for _, notADirectory := range []string{node.Path("absent"), node.Path("spec.json")} {
		runCheck(t, node, "--path.state="+notADirectory).expect(t, 3)
	}
	address := node.Break("gpu-off-bus", 3)
	j := runCheck(t, node, "--path.state="+node.Path("absent"))
	if j.expect(t, 2, "gpu_off_bus "+address); !strings.Contains(j.Stderr, node.Path("absent")+": no such file or directory") {
		t.Errorf("got %q", j.Stderr)
	}
	if j = runCheck(t, node, "--path.state="+t.TempDir()); j.Stderr != "" {
		t.Errorf("with a directory: %q", j.Stderr)
	}
}

func TestCheckListsAsPassedOnlyWhatItMadeAndFoundSound(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.Write("proc/sys/kernel/hostname", "gpu042")
	before := time.Now()
	if j := runCheck(t, node); len(j.Passed) != len(checks.All) || j.Host != "gpu042" || j.Time.Before(before) || j.Time.After(time.Now()) {
		t.Errorf("on a healthy node: %s", j.Stdout)
	}

	node.Break("gpu-off-bus", 3)
	node.Break("port-slow", 0)
	node.Write("config.yml", "checks: {acs_redirect: ignore}")
	flags := []string{"--path.kmsg=" + node.Path("absent"), "--config.file=" + node.Path("config.yml")}
	exporter := harness.Serve(t, node, flags...)
	for _, arguments := range [][]string{harness.Flags(node, flags...), {"--url=" + exporter.Address}} {
		got := harness.Run(t, append([]string{"check", "--verbose"}, arguments...)...)
		words := strings.Join(strings.Fields(got.Stdout), " ")
		for _, want := range []string{
			"CRITICAL: gpu_off_bus", "checks passed on gpu042 at 20", "critical gpu_off_bus GPU fell", "warning rdma_port_slow RDMA", "pass rdma_port_down",
			"unknown nic_health", "skip acs_redirect", "skip gpu_ecc_uncorrectable", // which could not run on the lost GPU
		} {
			if !strings.Contains(words, want) || got.Code != 2 {
				t.Errorf("no %q in %+v", want, got)
			}
		}
	}
}

func TestACrashIsNoCriticalVerdict(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: "rtx3090"})
	node.Set("init", simnode.Hang)
	command := exec.Command(harness.Binary(t), harness.Flags(node, "check", "--timeout=1m")...)
	command.Dir = t.TempDir() // for a core dump
	check := harness.Spawn(t, command)
	awaitHolders(t, node, 1)
	if code := check.End(syscall.SIGSEGV); code != -1 {
		t.Errorf("it exited with %d", code)
	}
}
