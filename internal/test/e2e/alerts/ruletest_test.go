package alerts

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"gpu_node_exporter/internal/test/harness"
)

// These gain Prometheus 2's promtool and vmalert-tool under the build tag.
var (
	promtools    = []string{"promtool"}
	otherEngines []func(t *testing.T, path string)
)

func runPromtools(t *testing.T, arguments ...string) {
	t.Helper()
	for _, tool := range promtools {
		if outcome := harness.RunCommand(t, exec.Command(harness.Tool(t, tool), arguments...)); outcome.Code != 0 {
			t.Errorf("%s:\n%s%s", tool, outcome.Stdout, outcome.Stderr)
		}
	}
}

func runEveryEngine(t *testing.T, path string) {
	t.Helper()
	runPromtools(t, "test", "rules", path)
	for _, run := range otherEngines {
		run(t, path)
	}
}

// ruleTest builds a file for promtool, for input that is too large to write out.
type ruleTest struct {
	// rules is a directory, by default that of the shipped ones.
	rules string
	// step is the time between samples and between evaluations, by default a minute.
	step            time.Duration
	series, queries strings.Builder
}

// add takes values in promtool's notation.
func (r *ruleTest) add(series, values string) {
	fmt.Fprintf(&r.series, "  - {series: %q, values: %s}\n", series, values)
}

// addSteady gives the samples values that never change.
func (r *ruleTest) addSteady(samples model.Vector) {
	for _, sample := range samples {
		r.add(sample.Metric.String(), sample.Value.String()+"+0x40")
	}
}

// expect wants the query to give exactly these label sets, each with the value 1.
func (r *ruleTest) expect(at time.Duration, query string, labels ...string) {
	fmt.Fprintf(&r.queries, "  - expr: %q\n    eval_time: %s\n    exp_samples:\n", query, model.Duration(at))
	for _, set := range labels {
		fmt.Fprintf(&r.queries, "    - {labels: %q, value: 1}\n", set)
	}
}

func (r *ruleTest) write(t *testing.T) (path string) {
	t.Helper()
	rules, step := cmp.Or(r.rules, inRepository("alerts")), cmp.Or(r.step, time.Minute)
	path = filepath.Join(t.TempDir(), "test.yml")
	harness.Check(t, os.WriteFile(path, fmt.Appendf(nil, "rule_files: [%q]\nevaluation_interval: %s\ntests:\n- interval: %[2]s\n  input_series:\n%s  promql_expr_test:\n%s",
		rules+"/*.rules.yml", model.Duration(step), &r.series, &r.queries), 0o644))
	return path
}

// renderRules runs the real command on a site's settings, and returns the directory that it wrote.
func renderRules(t *testing.T, settings string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	harness.Check(t, os.WriteFile(dir+"/site.yml", []byte(settings), 0o644))
	if outcome := harness.Run(t, "rules", "--settings="+dir+"/site.yml", "--output-dir="+dir+"/rules"); outcome.Code != 0 {
		t.Fatal(outcome.Stderr)
	}
	return dir + "/rules"
}
