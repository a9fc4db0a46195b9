package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

func sampleLog(name string) string { return filepath.Join(simnode.Repository(), "fixtures/logs", name) }

func TestGoldenStoryOfALog(t *testing.T) {
	t.Parallel()
	log := sampleLog("gpu-syslog.log")
	harness.Golden(t, "fixtures/golden/logs.txt", strings.ReplaceAll(harness.Run(t, "logs", log).Stdout, log, "gpu-syslog.log"))
	piped := exec.Command(harness.Binary(t), "logs", "--format=json", "-")
	piped.Stdin = strings.NewReader(readFile(t, sampleLog("gpu-syslog.log")))
	harness.Golden(t, "fixtures/golden/logs.json", harness.RunCommand(t, piped).Stdout)
}

func TestLogsNeverSaysNoFaultsOfWhatItCouldNotRead(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	harness.Check(t, os.WriteFile(dir+"/empty", nil, 0o644))
	for file, cause := range map[string]string{dir + "/absent": "no such file", dir: "is a directory", dir + "/empty": "empty", simnode.Repository() + "/LICENSE": "not a kernel log"} {
		alone, beside := harness.Run(t, "logs", file, sampleLog("healthy-boot.log")), harness.Run(t, "logs", file, sampleLog("nic-dmesg.log"))
		if only := harness.Run(t, "logs", file); only.Code != 1 || only.Stdout != "" {
			t.Errorf("%s: %+v", file, only)
		}
		if alone.Code != 1 || !strings.HasPrefix(alone.Stdout, "Cause: unknown.") || strings.Contains(alone.Stdout, "No faults") || !strings.Contains(alone.Stderr, cause) || beside.Code != 1 || !strings.Contains(beside.Stdout, "nic_health") {
			t.Errorf("%s: %+v\n%+v", file, alone, beside)
		}
	}
	if outcome := harness.Run(t, "logs", sampleLog("healthy-boot.log")); outcome.Code != 0 || !strings.HasPrefix(outcome.Stdout, "Cause: none.") {
		t.Errorf("got %+v", outcome)
	}
}

func TestGoldenStoryOfAStalledJob(t *testing.T) {
	t.Parallel()
	harness.Golden(t, "fixtures/golden/logs-cluster.txt", harness.Run(t, "logs", sampleLog("cluster-syslog.log")).Stdout)
}

func TestLogsTakesASpanOfTime(t *testing.T) {
	t.Parallel()
	log := sampleLog("cluster-syslog.log")
	if got := harness.Run(t, "logs", "--since=2027-01-01 00:08", "--until=Jan 1 00:09", log); got.Code != 0 ||
		!strings.Contains(got.Stdout, "Only followed: gpu01, gpu03\n") || !strings.Contains(got.Stdout, "left out 4 faults") {
		t.Errorf("got %+v", got)
	}
	if got := harness.Run(t, "logs", "--since=soon", log); got.Code != 2 || !strings.Contains(got.Stderr, `--since: "soon"`) {
		t.Errorf("got %+v", got)
	}
}

func TestGoldenConclusionFromAJobsOutput(t *testing.T) {
	t.Parallel()
	harness.Golden(t, "fixtures/golden/logs-job.txt", harness.Run(t, "logs", sampleLog("../jobs/ecc-error.out")).Stdout)
}
