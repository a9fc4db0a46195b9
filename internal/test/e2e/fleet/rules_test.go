//go:build fleet

package fleet

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

var baseline = flag.String("baseline", "", "a commit whose rules run beside the shipped ones, to compare their times")

// baselineRules returns a directory with the baseline's rules, renamed so that they share no series with the shipped ones.
func baselineRules(t *testing.T) (dir string) {
	dir = t.TempDir()
	if *baseline == "" {
		return dir
	}
	git := func(arguments ...string) string {
		return string(harness.Must(exec.Command("git", append([]string{"-C", simnode.Repository()}, arguments...)...).Output())(t))
	}
	rename := strings.NewReplacer(":gpunode_", ":baseline_", "alert: GPUNode", "alert: Baseline")
	for path := range strings.FieldsSeq(git("ls-tree", "--name-only", *baseline, "alerts/")) {
		if strings.HasSuffix(path, ".rules.yml") {
			harness.Check(t, os.WriteFile(filepath.Join(dir, "baseline-"+filepath.Base(path)), []byte(rename.Replace(git("show", *baseline+":"+path))), 0o644))
		}
	}
	return dir
}

// groupTimes holds the seconds of each of a rule group's evaluations, by when it was.
type groupTimes struct {
	interval    float64
	evaluations map[float64]float64
}

// watchRules returns the times of each group, by its file and name.
func watchRules(t *testing.T, prometheus *harness.Prometheus, duration time.Duration) map[string]groupTimes {
	groups := map[string]groupTimes{}
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(5 * time.Second) {
		own := harness.Must(harness.TryScrape("http://" + prometheus.Address + "/metrics"))(t)
		for _, last := range own.Select("prometheus_rule_group_last_duration_seconds") {
			path := string(last.Metric["rule_group"])
			name := filepath.Base(path)
			if _, ok := groups[name]; !ok {
				groups[name] = groupTimes{own.Value("prometheus_rule_group_interval_seconds", "rule_group", path), map[float64]float64{}}
			}
			if last.Value > 0 {
				groups[name].evaluations[own.Value("prometheus_rule_group_last_evaluation_timestamp_seconds", "rule_group", path)] = float64(last.Value)
			}
			if own.Value("prometheus_rule_evaluation_failures_total", "rule_group", path) > 0 {
				t.Fatalf("a rule of %s failed", name)
			}
		}
	}
	return groups
}

// reportRules gives the least time too, since other work on the machine only ever adds to one.
func reportRules(groups map[string]groupTimes) {
	type share struct{ median, least float64 }
	var shipped, before share
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		group, sum := groups[name], &shipped
		seconds := slices.Sorted(maps.Values(group.evaluations))
		if len(seconds) == 0 {
			continue
		}
		median := seconds[len(seconds)/2]
		fmt.Printf("%s: median %.3f s, least %.3f s of %d, every %g s\n", name, median, seconds[0], len(seconds), group.interval)
		if strings.HasPrefix(name, "baseline-") {
			sum = &before
		}
		sum.median += median / group.interval
		sum.least += seconds[0] / group.interval
	}
	fmt.Printf("rules in all: %.1f %% of a core by the medians, %.1f %% by the least\n", 100*shipped.median, 100*shipped.least)
	if *baseline != "" {
		fmt.Printf("to those of %s: %.2f by the medians, %.2f by the least\n", *baseline, shipped.median/before.median, shipped.least/before.least)
	}
}
