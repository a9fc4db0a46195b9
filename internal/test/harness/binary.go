// Package harness runs the real binary, and real servers beside it, for tests and benchmarks.
package harness

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/simnode"
)

// WaitTimeout is how long a test waits for what must happen. It is no measure of speed.
const WaitTimeout = 60 * time.Second

var build = sync.OnceValues(func() (string, error) {
	target := "bin/gpu_node_exporter"
	if raceDetector {
		target += "-race"
	}
	command := exec.Command("make", "--no-print-directory", "-s", "-C", simnode.Repository(), target)
	if output, err := command.CombinedOutput(); err != nil {
		return "", errors.New("building the exporter: " + string(output))
	}
	return filepath.Join(simnode.Repository(), target), nil
})

// Binary builds the exporter, with the race detector if the test has it.
func Binary(t testing.TB) string {
	t.Helper()
	return Must(build())(t)
}

// Tool returns the path of a program that a script in .ci/tools installs, unless a variable of its name in capitals gives another.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path := cmp.Or(os.Getenv(strings.ToUpper(name)), filepath.Join(simnode.Repository(), ".tools/bin", name))
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%s is not installed: run the tests through make, or make .tools/bin/%[1]s", name)
	}
	return path
}

// Must(f())(t) gives f's value, or ends the test with its error.
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return value
	}
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// NewNode builds a simulated node that any user may read.
func NewNode(t testing.TB, spec simnode.Spec) *simnode.Node {
	t.Helper()
	dir := t.TempDir()
	Check(t, os.Chmod(filepath.Dir(dir), 0o755))
	return simnode.New(dir, spec)
}

// NewHGX builds the usual node.
func NewHGX(t testing.TB) *simnode.Node {
	t.Helper()
	return NewNode(t, simnode.Spec{Kind: simnode.HGX})
}

// Outcome is how a command ended.
type Outcome struct {
	Stdout, Stderr string
	Code           int
}

// Run runs the exporter to its end.
func Run(t testing.TB, arguments ...string) Outcome {
	t.Helper()
	return RunCommand(t, exec.CommandContext(t.Context(), Binary(t), arguments...))
}

// RunCommand runs any program to its end.
func RunCommand(t testing.TB, command *exec.Cmd) Outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return Outcome{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// Eventually waits until check returns nil.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	for end := time.Now().Add(WaitTimeout); ; time.Sleep(100 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(end) {
			t.Fatalf("still, after %s: %v", WaitTimeout, err)
		}
	}
}
