package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
	"gpu_node_exporter/internal/verdict"
)

func TestHooksHeedOnlyTheExporterThatKeepsTheStateDirectory(t *testing.T) {
	t.Parallel()
	node, dir := harness.NewHGX(t), t.TempDir()
	state := "--path.state=" + dir
	detector := func(url string, more ...string) harness.Outcome {
		return harness.Run(t, harness.Flags(node, append([]string{"hook", "node-problem-detector", state, "--url=" + url}, more...)...)...)
	}
	exporter := harness.Serve(t, node, state)
	if got := detector(exporter.Address, "--path.sysfs=/the/node/must/not/be/read"); got.Code != 0 || got.Stderr != "" {
		t.Errorf("of the exporter itself: %+v", got)
	}

	request := harness.Must(http.NewRequest(http.MethodGet, exporter.URL("/-/verdict"), nil))(t)
	request.Header.Set(verdict.ChallengeHeader, "an earlier one")
	response, err := http.DefaultClient.Do(request)
	harness.Check(t, err)
	defer func() { _ = response.Body.Close() }()
	healthy := harness.Must(io.ReadAll(response.Body))(t)
	replay := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(verdict.SignatureHeader, response.Header.Get(verdict.SignatureHeader))
		_, _ = w.Write(healthy)
	}))
	defer replay.Close()
	sound := harness.NewNode(t, simnode.Spec{Kind: "rtx3090"})
	others := []string{replay.URL, harness.Serve(t, sound).Address, harness.Serve(t, sound, "--path.state="+t.TempDir()).Address}
	node.Break("remap-failed", 3)
	for _, url := range others {
		if got := detector(url); got.Code != 1 || !strings.Contains(got.Stderr, "is not signed") {
			t.Errorf("of %s: %+v", url, got)
		}
	}

	exporter.Stop()
	harness.Check(t, os.Chmod(dir+"/verdict.key", 0o644))
	if got := detector(replay.URL); got.Code != 1 || !strings.Contains(got.Stderr, "other users have access") {
		t.Errorf("with a key that anyone may read: %+v", got)
	}
}

func TestWithTheExporterDownThePrologSeesWhatOnlyNVMLShows(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.Break("remap-failed", 3)
	got := harness.Run(t, harness.Flags(node, "hook", "slurm-prolog", "--path.state="+t.TempDir(), "--url="+harness.FreeAddress(t), "--scontrol=/bin/true")...)
	if got.Code != 1 || !strings.Contains(got.Stdout, "gpu_row_remap_failed") {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyAHealthyVerdictEndsTheDetectorsProblem(t *testing.T) {
	t.Parallel()
	node, state := harness.NewHGX(t), "--path.state="+t.TempDir()
	want := func(when string, code int, words string) {
		t.Helper()
		got := harness.Run(t, harness.Flags(node, "hook", "node-problem-detector", state, "--url=")...)
		if got.Code != code || !strings.Contains(got.Stdout, words) {
			t.Errorf("%s: %+v", when, got)
		}
	}
	node.Break("port-no-sm", 3)
	want("with a port down", 1, "rdma_port_no_sm")
	node.Write("proc/stat", fmt.Sprint("btime ", time.Now().Unix()))
	want("while it boots", 1, "CRITICAL: rdma_port_no_sm")
	node.Repair()
	want("once it is healthy", 0, "OK")
	node.Write("release", "")
	want("when it cannot be checked after that", 2, "UNKNOWN")
}
