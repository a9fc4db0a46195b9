package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gpu_node_exporter/internal/test/harness"
)

func awaitOutput(t *testing.T, exporter *harness.Exporter, words string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if !strings.Contains(exporter.Output(), words) {
			return fmt.Errorf("the log lacks %q", words)
		}
		return nil
	})
}

func awaitRemoval(t *testing.T, exporter *harness.Exporter, path string) {
	t.Helper()
	harness.Eventually(t, func() error {
		exporter.Scrape()
		if _, err := os.Stat(path); err == nil {
			return errors.New(path + " is still there")
		}
		return nil
	})
}

func TestAnExporterWithoutTheLockServesButLeavesTheDirectoryAlone(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	state, file := learn(t, node)
	missing := "gpu_missing " + node.Break("gpu-unplugged", 2)
	node.Reboot()
	holder := harness.Must(os.Open(filepath.Dir(file)))(t)
	harness.Check(t, syscall.Flock(int(holder.Fd()), syscall.LOCK_EX))
	saved, forget := readFile(t, file), filepath.Join(filepath.Dir(file), "forget")
	runCheck(t, node, state).expect(t, 2, missing)
	harness.Check(t, os.WriteFile(forget, []byte("all\n"), 0o644))

	exporter := harness.Serve(t, node, state)
	awaitOutput(t, exporter, "has locked the state directory")
	exporter.Await(harness.Finds(missing), harness.Counts(7, temperature))
	exporter.Stop()
	if readFile(t, file) != saved || readFile(t, forget) != "all\n" {
		t.Error("the directory was written")
	}

	exporter = harness.Serve(t, node, state)
	harness.Check(t, holder.Close())
	awaitRemoval(t, exporter, forget)
	exporter.Stop()
	runCheck(t, node, state).expect(t, 0)
}

func TestASecondExporterTakesOverWhatTheFirstHasForgotten(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	state, file := learn(t, node)
	dir, address := filepath.Dir(file), node.Break("gpu-unplugged", 2)
	node.Reboot()
	first, second := harness.Serve(t, node, state), harness.Serve(t, node, state)
	awaitOutput(t, second, "has locked the state directory")
	second.Await(harness.Finds("gpu_missing " + address))

	children := first.Children()
	if len(children) == 0 {
		t.Fatal("there is no NVML child")
	}
	for _, child := range children {
		for _, fd := range harness.Must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", child)))(t) {
			if target, _ := os.Readlink(fd); target == dir {
				t.Errorf("%s has inherited the lock", fd)
			}
		}
	}

	harness.Check(t, os.WriteFile(dir+"/forget", []byte(address), 0o644))
	awaitRemoval(t, first, dir+"/forget")
	first.End(syscall.SIGKILL)
	second.Await(harness.Healthy)
	added := "gpu_missing " + node.Break("gpu-unplugged", 0)
	second.Await(harness.Finds(added))
	second.Stop()
	runCheck(t, node, state).expect(t, 2, added)
}
