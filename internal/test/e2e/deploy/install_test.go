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

func TestInstallFromSourceOutlivesTheSource(t *testing.T) {
	t.Parallel()
	source, destination := t.TempDir(), filepath.Join(t.TempDir(), "a directory")
	run(t, "sh", "-c", `tar -C "$0" --anchored --exclude=./.git --exclude=./.tools --exclude=./bin --exclude=./dist -c . | tar -C "$1" -x`, simnode.Repository(), source)
	where := []string{"PREFIX=/opt/gpu", "DESTDIR=" + destination}
	run(t, "make", append(where, "-C", source, "install")...)
	harness.Check(t, os.RemoveAll(source))

	prefix := destination + "/opt/gpu"
	wantHealthyCheck(t, harness.NewHGX(t), prefix+"/bin/gpu_node_exporter")
	wantRulesAndDashboards(t, prefix)
	wantText(t, read(t, prefix+"/lib/systemd/system/gpu_node_exporter.service"), "ExecStart=/opt/gpu/bin/gpu_node_exporter ")
	wantText(t, read(t, prefix+"/share/gpu_node_exporter/node-problem-detector/monitor.json"), `"/opt/gpu/share/`)

	neighbor := write(t, prefix+"/bin/neighbor", "", 0o755)
	run(t, "make", append(where, "-C", simnode.Repository(), "uninstall")...)
	if left := run(t, "find", destination, "-type", "f"); left != neighbor {
		t.Errorf("want only %s to be left, got:\n%s", neighbor, left)
	}
}

func TestInstallRefusesARelativePrefix(t *testing.T) {
	t.Parallel()
	outcome := harness.RunCommand(t, exec.Command("make", "-C", simnode.Repository(), "install", "PREFIX=here", "DESTDIR="+t.TempDir()))
	wantText(t, outcome.Stderr, "PREFIX must be an absolute path")
}

func TestInstalledConfigurationScrapesAndLoadsTheRules(t *testing.T) {
	t.Parallel()
	share := install(t) + "/share/gpu_node_exporter"
	wantText(t, run(t, harness.Tool(t, "promtool"), "check", "config", share+"/prometheus.yml"),
		fmt.Sprint(len(matching(t, inRepository("alerts/*.rules.yml"))), " rule files found"))

	exporter := harness.Serve(t, harness.NewHGX(t))
	here := strings.NewReplacer("localhost:10940", exporter.Address, "alerts/", share+"/alerts/")
	prometheus := harness.StartPrometheus(t, here.Replace(read(t, share+"/prometheus.yml")))
	harness.Eventually(t, func() error {
		if up := prometheus.Query(`gpunode_gpu_up{job="gpu_node_exporter",instance="127.0.0.1"}`); len(up) != 8 {
			return fmt.Errorf("want 8 GPUs under the node's name, got %v", up)
		}
		return nil
	})
}

func TestShellScriptsPassShellcheck(t *testing.T) {
	t.Parallel()
	command := exec.Command("sh", "-c", `grep -rlE '^(#!/bin/sh|# shellcheck shell)' deploy | xargs shellcheck --external-sources`)
	command.Dir = simnode.Repository()
	succeed(t, command)
}
