//go:build alerts

package alerts

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
)

type demo struct {
	*harness.Process
	dir, exporter, prometheus string
}

func startDemo(t *testing.T, alertmanager string) demo {
	t.Helper()
	d := demo{dir: t.TempDir(), exporter: harness.FreeAddress(t), prometheus: harness.FreeAddress(t)}
	command := exec.Command(inRepository("bin/demo"), "--dir="+d.dir, "--exporter="+d.exporter, "--prometheus="+d.prometheus, "--alertmanager="+alertmanager)
	command.Dir = inRepository("")
	d.Process = harness.Spawn(t, command)
	harness.Eventually(t, func() error { return answers(d.exporter, "/metrics") })
	harness.Eventually(t, func() error { return answers(d.prometheus, "/-/ready") })
	return d
}

func (d demo) awaitOutput(t *testing.T, text string) {
	t.Helper()
	afterTheWaits(t, func() error {
		if !strings.Contains(d.Output(), text) {
			return fmt.Errorf("the demo has not printed %q", text)
		}
		return nil
	})
}

func TestDemoPrintsThePageAndStopsEverything(t *testing.T) {
	t.Parallel()
	alertmanager := harness.FreeAddress(t)
	d := startDemo(t, alertmanager)
	d.awaitOutput(t, "Job 4700 has failed")
	commands := regexp.MustCompile(`bin/gpu_node_exporter .*`).FindAllString(d.Output(), -1)
	for i, want := range []string{"of 4 nodes, 4 ok", "xid 119", "96.00.74.00.01", "Cause: hardware."} {
		if got := harness.RunCommand(t, exec.Command("sh", "-c", inRepository(commands[i]))); !strings.Contains(got.Stdout, want) {
			t.Errorf("%s: %+v", commands[i], got)
		}
	}
	advised := strings.Fields(regexp.MustCompile(`bin/simnode .*break gpu-off-bus`).FindString(d.Output()))
	if len(advised) == 0 {
		t.Fatal("the demo does not say how to break the node")
	}
	address := strings.Fields(harness.RunCommand(t, exec.Command(inRepository(advised[0]), advised[1:]...)).Stdout)[1]
	d.awaitOutput(t, "page FIRING GPUNodeGPULost: "+d.exporter+": GPU fell off the bus. Part: GPU 3, slot 3, serial 1650000000003 ("+address+")")

	if code := d.Stop(); code != 0 {
		t.Errorf("exit code %d", code)
	}
	for _, server := range []string{d.exporter, d.prometheus, alertmanager} {
		harness.Check(t, harness.Must(net.Listen("tcp", server))(t).Close())
	}
}

// The page shows each command after "$ ", and under it the first line that it prints, if that matters.
func TestTheCommandsOfTheFirstPagePrintWhatItShows(t *testing.T) {
	t.Parallel()
	d := startDemo(t, harness.FreeAddress(t))
	_, port, _ := net.SplitHostPort(d.exporter)
	inThisDemo := strings.NewReplacer("10940", port, ".tools/demo", d.dir, "--nodes=", "--port="+port+" --nodes=")
	run := func(line string) string {
		command := exec.Command("sh", "-c", inThisDemo.Replace(line))
		command.Dir, command.Env = inRepository(""), append(os.Environ(), "SIMNODE_DIR="+filepath.Join(d.dir, "node"))
		got := harness.RunCommand(t, command)
		if got.Code != 0 && got.Stdout == "" {
			t.Fatalf("%s: %+v", line, got)
		}
		return got.Stdout
	}
	d.awaitOutput(t, "Job 4700 has failed")

	steps := regexp.MustCompile(`(?m)^    \$ (.+)(?:\n    ([^$].*))?`).FindAllStringSubmatch(read(t, inRepository("docs/getting-started.md")), -1)
	if len(steps) < 2 || steps[0][1] != "make demo" {
		t.Fatalf("the page's commands are %q", steps)
	}
	d.awaitOutput(t, inThisDemo.Replace(steps[0][2]))
	for _, step := range steps[1:] {
		line, shown := step[1], step[2]
		if first, _, _ := strings.Cut(run(line), "\n"); shown != "" && first != shown {
			t.Fatalf("%s prints %q, and the page shows %q", line, first, shown)
		}
	}
}

func TestDemoGoesOnWithoutAlertmanager(t *testing.T) {
	t.Parallel()
	taken := harness.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer func() { harness.Check(t, taken.Close()) }()
	startDemo(t, taken.Addr().String()).awaitOutput(t, "goes on without Alertmanager")
}

func TestComposeFileMountsFilesThatExist(t *testing.T) {
	mounts := regexp.MustCompile(`(?m)^ +- (\.[^:]+):`).FindAllStringSubmatch(read(t, inRepository("fixtures/demo/compose.yaml")), -1)
	if len(mounts) == 0 {
		t.Error("it mounts nothing")
	}
	for _, mount := range mounts {
		glob(t, "fixtures/demo/"+mount[1])
	}
}
