package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

func takeSnapshot(t *testing.T, node *simnode.Node, name string, flags ...string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), name)
	if outcome := harness.Run(t, append([]string{"snapshot", "-o", path}, harness.Flags(node, flags...)...)...); outcome.Code != 0 {
		t.Fatalf("snapshot: %+v", outcome)
	}
	return path
}

func TestASnapshotGivesTheSameAnswersWithoutTheNode(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	state, _ := learn(t, node)
	for index, fault := range []string{"gpu-unplugged", "gpu-off-bus", "xid-double-bit", "pcie-narrow", "port-down", "nic-unplugged"} {
		node.Break(fault, index)
	}
	node.Write(simnode.Device(node.NICs[6].Address)+"/aer_dev_fatal", "\xff")
	flags := []string{state, "--expect.rdma-rate=400", "--rdma.device-exclude=mlx5_9"}
	commands := [][]string{{"check"}, {"check", "--format=json"}, {"topo"}, {"topo", "--format=json"}}
	var live []harness.Outcome
	for _, command := range commands {
		live = append(live, harness.Run(t, append(command, harness.Flags(node, flags...)...)...))
	}
	plain, packed := takeSnapshot(t, node, "s.json", flags...), takeSnapshot(t, node, "s.json.gz", flags...)
	node.Remove("sys", "proc", "nvidia")

	// Each reading has a time of its own.
	untimed := func(output string) string {
		return regexp.MustCompile(`"(time|since)": ".*"`).ReplaceAllString(output, "")
	}
	for i, command := range commands {
		for _, path := range []string{plain, packed} {
			if got := harness.Run(t, append(command, "--from="+path)...); untimed(got.Stdout) != untimed(live[i].Stdout) || got.Code != live[i].Code || got.Stderr != "" {
				t.Errorf("%s gave %+v\nand on the node %+v", command, got, live[i])
			}
		}
	}
	piped := exec.Command(harness.Binary(t), "check", "--from=-", "--expect.gpus=7")
	piped.Stdin = strings.NewReader(readFile(t, packed))
	if got := harness.RunCommand(t, piped); got.Code != 2 || strings.Contains(got.Stdout, "gpu_missing") || !strings.HasPrefix(readFile(t, packed), "\x1f\x8b") {
		t.Errorf("with another expectation: %+v", got)
	}
}

func TestASnapshotGivesItsOwnHostAndTime(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: "rtx3090"})
	node.Write("proc/sys/kernel/hostname", "rack7-node3")
	start := time.Now()
	paths := map[string]string{"rack7-node3": takeSnapshot(t, node, "s.json"), "host-1": takeSnapshot(t, node, "s.json", "--redact")}
	end := time.Now()
	node.Write("proc/sys/kernel/hostname", "laptop")
	for host, path := range paths {
		if j := runCheck(t, node, "--from="+path); j.Host != host || j.Time.Before(start) || j.Time.After(end) {
			t.Errorf("want %s between %s and %s, got %s", host, start, end, j.Stdout)
		}
	}
}

func TestARedactedSnapshotNamesNoMachineOrUser(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: simnode.HGX, Serial: 0xabc})
	node.Write("proc/sys/kernel/hostname", "rack7-node3")
	node.Write("jobs/2", "8675309")
	state, _ := learn(t, node)
	gone := node.Break("gpu-unplugged", 1)
	flags := []string{state, "--collector.owners.job-map-dir=" + node.Path("jobs")}
	plain, redacted := readFile(t, takeSnapshot(t, node, "s.json", flags...)), takeSnapshot(t, node, "s.json", append(flags, "--redact")...)
	for _, secret := range []string{"rack7-node3", "8675309", node.GPUs[0].UUID, node.GPUs[1].UUID, "16500002748", "a088:c203", node.Read("proc/sys/kernel/random/boot_id")} {
		if !strings.Contains(plain, secret) || strings.Contains(readFile(t, redacted), secret) {
			t.Errorf("%s is not in the plain snapshot alone", secret)
		}
	}
	if got := harness.Run(t, "check", "--from="+redacted); !strings.HasPrefix(got.Stdout, "CRITICAL: gpu_missing "+gone+" (power_cycle)\n") {
		t.Errorf("got %+v", got)
	}
}

func TestABadSnapshotIsAnErrorAndNoVerdict(t *testing.T) {
	t.Parallel()
	path := takeSnapshot(t, harness.NewNode(t, simnode.Spec{Kind: "rtx3090"}), "s.json.gz")
	harness.Check(t, os.Truncate(path, int64(len(readFile(t, path))-4)))
	for _, from := range []string{path, "/no/such/file", ""} {
		for command, code := range map[string]int{"check": 3, "topo": 1} {
			if got := harness.Run(t, command, "--from="+from); got.Code != code || got.Stdout != "" || !strings.Contains(got.Stderr, from) {
				t.Errorf("%s --from=%s: %+v", command, from, got)
			}
		}
	}
}
