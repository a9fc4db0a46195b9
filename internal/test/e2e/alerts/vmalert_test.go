//go:build alerts

package alerts

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
)

func init() { otherEngines = append(otherEngines, runVMAlertTool) }

// vmalertEpoch is where vmalert-tool's clock starts. promtool's starts at 0.
const vmalertEpoch = 946684800

var (
	timestampSeries = regexp.MustCompile(`(?s)_timestamp_seconds\{[^}]*\}['",]*\s+values: [^\n}]*`)
	startValue      = regexp.MustCompile(` [\d.e]+`)
)

// runVMAlertTool runs a file that was written for promtool.
func runVMAlertTool(t *testing.T, path string) {
	t.Helper()
	text := timestampSeries.ReplaceAllStringFunc(read(t, path), func(series string) string {
		name, values, _ := strings.Cut(series, "values:")
		return name + "values:" + startValue.ReplaceAllStringFunc(values, func(value string) string {
			return " " + strconv.FormatFloat(vmalertEpoch+harness.Must(strconv.ParseFloat(value[1:], 64))(t), 'f', -1, 64)
		})
	})
	text = strings.NewReplacer("promql_expr_test:", "metricsql_expr_test:", "../", filepath.Dir(path)+"/../").Replace(text)
	converted := filepath.Join(t.TempDir(), filepath.Base(path))
	harness.Check(t, os.WriteFile(converted, []byte(text), 0o644))
	command := exec.Command(harness.Tool(t, "vmalert-tool"), "unittest", "--disableAlertgroupLabel", "--files="+converted)
	if outcome := harness.RunCommand(t, command); outcome.Code != 0 {
		t.Errorf("vmalert-tool:\n%s%s", outcome.Stdout, outcome.Stderr)
	}
}
