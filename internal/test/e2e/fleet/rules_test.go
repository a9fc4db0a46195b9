//go:build fleet

package fleet

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

var baseline = flag.String("baseline", "", "a commit whose rules run before and after the shipped ones, to compare their cost")

// round is a multiple of every rule group's interval.
const round = 4 * time.Minute

// loadRules puts a commit's rules in the directory that Prometheus reads, or with no commit those of the working tree.
func loadRules(t *testing.T, prometheus *harness.Prometheus, dir, commit string) {
	git := func(arguments ...string) []byte {
		return harness.Must(exec.Command("git", append([]string{"-C", simnode.Repository()}, arguments...)...).Output())(t)
	}
	harness.Check(t, os.RemoveAll(dir))
	if commit == "" {
		harness.Check(t, os.CopyFS(dir, os.DirFS(simnode.Repository()+"/alerts")))
	} else {
		harness.Check(t, os.Mkdir(dir, 0o755))
		for path := range strings.FieldsSeq(string(git("ls-tree", "--name-only", commit, "alerts/"))) {
			harness.Check(t, os.WriteFile(filepath.Join(dir, filepath.Base(path)), git("show", commit+":"+path), 0o644))
		}
	}
	response, err := http.Post("http://"+prometheus.Address+"/-/reload", "", nil)
	harness.Check(t, err)
	harness.Check(t, response.Body.Close())
	if response.StatusCode != http.StatusOK {
		t.Fatal("reloading the rules: ", response.Status)
	}
}

// profileRules returns the share of a core that evaluating the rules takes, over one round.
// It asks Prometheus's profiler, since the rules' wall times mostly tell what else the machine is doing.
func profileRules(t *testing.T, prometheus *harness.Prometheus) float64 {
	command := exec.Command("go", "tool", "pprof", "-top", "-unit=ms", "-nodefraction=0", `-focus=rules\.\(\*Group\)\.Eval`,
		fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%.0f", prometheus.Address, round.Seconds()))
	command.Env = append(os.Environ(), "PPROF_TMPDIR="+t.TempDir())
	outcome := harness.RunCommand(t, command)
	match := regexp.MustCompile(`accounting for ([\d.]+)ms`).FindStringSubmatch(outcome.Stdout)
	if match == nil {
		t.Fatalf("pprof gave %+v", outcome)
	}
	return harness.Must(strconv.ParseFloat(match[1], 64))(t) / float64(round.Milliseconds())
}

// profileBaseline leaves out the first evaluations, which create the recorded series.
func profileBaseline(t *testing.T, prometheus *harness.Prometheus, dir string) float64 {
	loadRules(t, prometheus, dir, *baseline)
	time.Sleep(round / 2)
	share := profileRules(t, prometheus)
	reportRules(t, prometheus, *baseline, share)
	return share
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
