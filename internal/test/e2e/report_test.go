package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpu_node_exporter/internal/sys/color"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
	"gpu_node_exporter/internal/tool/report"
)

// reportIn runs report among the samples, so that it names them without a path.
func reportIn(t *testing.T, input string, arguments ...string) harness.Outcome {
	t.Helper()
	command := exec.CommandContext(t.Context(), harness.Binary(t), append([]string{"report"}, arguments...)...)
	command.Dir, command.Stdin = filepath.Join(simnode.Repository(), "fixtures/recordings"), strings.NewReader(input)
	return harness.RunCommand(t, command)
}

func reportOf(t *testing.T, input string, arguments ...string) (r report.Report) {
	t.Helper()
	outcome := reportIn(t, input, append(arguments, "--format=json")...)
	if err := json.Unmarshal([]byte(outcome.Stdout), &r); err != nil || outcome.Code != 0 || r.Version != 1 {
		t.Fatalf("got %+v, %v", outcome, err)
	}
	return r
}

// The recordings of version 1 are never made again: every release must read them as they are.
func TestReportGolden(t *testing.T) {
	t.Parallel()
	for golden, arguments := range map[string]string{
		"v1.txt":       "v1-healthy.csv.gz v1-faulty.csv",
		"v1.json":      "v1-faulty.csv --format=json",
		"findings.txt": "v1-findings.csv.gz",
		"foreign.txt":  "nvidia-smi.csv dmon.txt dmon-commented.txt --interval=2s",
		"foreign.json": "nvidia-smi-nounits.csv dmon.txt --format=json",
	} {
		outcome := reportIn(t, "", strings.Fields(arguments)...)
		if outcome.Code != 0 || outcome.Stderr != "" {
			t.Fatalf("%s: %+v", arguments, outcome)
		}
		harness.Golden(t, "fixtures/recordings/reports/"+golden, outcome.Stdout)
	}
}

func TestReportGivesTheSameFiguresForEachToolsFile(t *testing.T) {
	t.Parallel()
	piped := harness.Must(os.ReadFile(filepath.Join(simnode.Repository(), "fixtures/recordings/dmon.txt")))(t)
	r := reportOf(t, string(piped), "nvidia-smi.csv", "nvidia-smi-nounits.csv", "dmon-commented.txt", "-", "--interval=2s")
	if len(r.Runs) != 4 {
		t.Fatalf("got %d runs", len(r.Runs))
	}
	// The samples are 112.4, 598.25, 640.5, 655.75 and 630.1.
	want := report.Summary{Mean: 527.4, Median: 630.1, P95: 652.7, Max: 655.75, Samples: 5}
	for _, run := range r.Runs {
		if got := run.GPUs[0].Metrics["power_watts"]; got != want || int(run.Duration) != 8 || run.GPUs[0].Lags != nil || run.GPUs[1].Lags == nil {
			t.Errorf("%s: got %+v in %g s, and %v", run.File, got, run.Duration, run.GPUs[1].Lags)
		}
	}
}

func TestReportReadsNvidiaSMIDmon(t *testing.T) {
	t.Parallel()
	run := reportOf(t, "", "nvidia-smi-dmon.txt").Runs[0]
	if run.Format != "nvidia-smi-dmon" || run.Start != "2026-03-17T14:05:10" || len(run.GPUs) != 2 || run.Notes != nil {
		t.Fatalf("got %+v", run)
	}
	capped, hot := run.GPUs[0], run.GPUs[1]
	got := []float64{
		run.Duration, capped.Metrics["power_watts"].Mean, capped.Metrics["pcie_rx_bytes_per_second"].Mean, capped.Metrics["memory_used_bytes"].Max,
		capped.ThrottledBy["sw_power_cap"], hot.Metrics["sm_clock_hertz"].Mean, hot.Metrics["utilization_ratio"].Mean, hot.ThrottledBy["thermal"],
	}
	if want := []float64{4, 450, 1.5e9, 60 << 30, 1.5, 1360e6, 0.66, 4}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestReportRefusals(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		arguments, message string
		code               int
	}{
		{"", "FILE", 2},
		{"dmon.txt --interval=0s", "--interval", 2},
		{"dmon.txt --format=pdf", "html", 2},
		{"dmon.txt absent.csv", "absent.csv: no such file", 1},
		{"reports", "is a directory", 1},
		{"-", "standard input: it is empty", 1},
	} {
		if got := reportIn(t, "", strings.Fields(c.arguments)...); got.Code != c.code || got.Stdout != "" || !strings.Contains(got.Stderr, c.message) {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestReportHasColorOnATerminal(t *testing.T) {
	t.Parallel()
	sample := filepath.Join(simnode.Repository(), "fixtures/recordings/v1-findings.csv.gz")
	shown := onTerminal(t, nil, "report", sample)
	if !strings.HasPrefix(shown, painted(color.Red, "CRITICAL: 3 faults, on GPU 5, port mlx5_4/1 and GPU 1.")) || color.Strip(shown) != reportIn(t, "", sample).Stdout {
		t.Errorf("got %q", shown)
	}
}
