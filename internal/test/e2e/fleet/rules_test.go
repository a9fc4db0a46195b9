//go:build fleet

package fleet

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

var baseline = flag.String("baseline", "", "a commit whose rules run in a second Prometheus, to compare their cost")

// round is a multiple of every rule group's interval.
const round = 4 * time.Minute

// rulesAt returns a directory with a commit's rules.
func rulesAt(t *testing.T, commit string) string {
	git := func(arguments ...string) []byte {
		return harness.Must(exec.Command("git", append([]string{"-C", simnode.Repository()}, arguments...)...).Output())(t)
	}
	dir := t.TempDir()
	for path := range strings.FieldsSeq(string(git("ls-tree", "--name-only", commit, "alerts/"))) {
		harness.Check(t, os.WriteFile(filepath.Join(dir, filepath.Base(path)), git("show", commit+":"+path), 0o644))
	}
	return dir
}

// profileRules returns the share of a core that evaluating the rules adds each server.
// It asks Prometheus's profiler, since the rules' wall times mostly tell what else the machine is doing,
// and asks all at once, since a virtual machine's speed can drift by half within an hour.
func profileRules(t *testing.T, servers []*harness.Prometheus) (shares []float64) {
	const span = 2 * round
	profiles, failures := make([][]byte, len(servers)), make([]error, len(servers))
	var running sync.WaitGroup
	for i, server := range servers {
		command := exec.Command("go", "tool", "pprof", "-top", "-unit=ms", "-nodefraction=0", `-focus=rules\.\(\*Group\)\.Eval`,
			fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%.0f", server.Address, span.Seconds()))
		command.Env = append(os.Environ(), "PPROF_TMPDIR="+t.TempDir())
		running.Go(func() { profiles[i], failures[i] = command.CombinedOutput() })
	}
	running.Wait()
	for i, profile := range profiles {
		match := regexp.MustCompile(`accounting for ([\d.]+)ms`).FindSubmatch(profile)
		if match == nil {
			t.Fatalf("pprof gave %v: %s", failures[i], profile)
		}
		shares = append(shares, harness.Must(strconv.ParseFloat(string(match[1]), 64))(t)/float64(span.Milliseconds()))
	}
	return shares
}

func reportRules(t *testing.T, prometheus *harness.Prometheus, name string, share float64) {
	own := harness.Must(harness.TryScrape("http://" + prometheus.Address + "/metrics"))(t)
	var slowest, missed float64
	for _, group := range own.Select("prometheus_rule_group_last_duration_seconds") {
		path := string(group.Metric["rule_group"])
		slowest = max(slowest, float64(group.Value))
		if skipped := own.Value("prometheus_rule_group_iterations_missed_total", "rule_group", path); skipped > 0 {
			missed += skipped
			fmt.Printf("%s has missed %g evaluations\n", filepath.Base(path), skipped)
		}
		own.Expect(t, harness.Has(0, "prometheus_rule_evaluation_failures_total", "rule_group", path))
	}
	fmt.Printf("rules, %s: %.1f %% of a core; the slowest group last took %.1f s; %g evaluations missed\n", name, 100*share, slowest, missed)
}
