//go:build deploy

package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

const healthyHGX = "OK: 8 GPUs, 9 active RDMA ports"

// scratch outlives each test, for what several of them use.
var scratch string

func TestMain(m *testing.M) {
	if os.Geteuid() != 0 {
		fmt.Fprintln(os.Stderr, "These tests install packages and start servers, which takes root.")
		os.Exit(1)
	}
	var err error
	if scratch, err = os.MkdirTemp("", "deploy"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	m.Run()
}

func inRepository(name string) string { return filepath.Join(simnode.Repository(), name) }

// run returns the output of a program that must succeed.
func run(t *testing.T, program string, arguments ...string) string {
	t.Helper()
	return succeed(t, exec.Command(program, arguments...))
}

func succeed(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	outcome := harness.RunCommand(t, command)
	if outcome.Code != 0 {
		t.Fatalf("%s: exit %d\n%s%s", command, outcome.Code, outcome.Stdout, outcome.Stderr)
	}
	return strings.TrimSpace(outcome.Stdout)
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("want %q in:\n%s", part, got)
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	return string(harness.Must(os.ReadFile(path))(t))
}

func write(t *testing.T, path, content string, mode os.FileMode) string {
	t.Helper()
	harness.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	harness.Check(t, os.WriteFile(path, []byte(content), mode))
	return path
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// matching ends the test if no file matches.
func matching(t *testing.T, pattern string) []string {
	t.Helper()
	paths := harness.Must(filepath.Glob(pattern))(t)
	if len(paths) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	return paths
}

func portOf(address string) string { return address[strings.LastIndex(address, ":")+1:] }

// wantHealthyCheck runs check, with a command that ends in the binary, on a healthy node.
func wantHealthyCheck(t *testing.T, node *simnode.Node, command ...string) {
	t.Helper()
	arguments := append(append(command[1:], "check", "--timeout=2m"), harness.Flags(node)...)
	if got := run(t, command[0], arguments...); got != healthyHGX {
		t.Errorf("%q: want %q, got %q", command, healthyHGX, got)
	}
}

// wantRulesAndDashboards wants the repository's own files under a prefix.
func wantRulesAndDashboards(t *testing.T, prefix string) {
	t.Helper()
	for _, pattern := range []string{"alerts/*.rules.yml", "alerts/alertmanager.yml", "alerts/notifications.tmpl", "alerts/settings.yml", "dashboards/*.json"} {
		for _, source := range matching(t, inRepository(pattern)) {
			installed := filepath.Join(prefix, "share/gpu_node_exporter", filepath.Dir(pattern), filepath.Base(source))
			if read(t, installed) != read(t, source) {
				t.Errorf("%s differs from %s", installed, source)
			}
		}
	}
}

// install puts the usual build under a new prefix.
func install(t *testing.T) (prefix string) {
	t.Helper()
	prefix = t.TempDir()
	command := exec.Command("deploy/release/files.sh", "install", harness.Binary(t), prefix)
	command.Dir = simnode.Repository()
	succeed(t, command)
	return prefix
}
