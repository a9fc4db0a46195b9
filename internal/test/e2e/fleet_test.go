package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
	"gpu_node_exporter/internal/tool/fleet"
)

func runFleet[T fleet.Status | fleet.History | fleet.Diff](t *testing.T, code int, arguments ...string) (result T) {
	t.Helper()
	got := harness.Run(t, slices.Concat([]string{"fleet", arguments[0], "--format=json", "--timeout=20s"}, arguments[1:])...)
	if err := json.Unmarshal([]byte(got.Stdout), &result); err != nil || got.Code != code {
		t.Fatalf("want exit code %d, got %v and %+v", code, err, got)
	}
	return result
}

func serverOf(t *testing.T, handler http.HandlerFunc) (address string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestFleetFollowsACardFromOneNodeToAnother(t *testing.T) {
	t.Parallel()
	a, b := harness.NewNode(t, simnode.Spec{Kind: simnode.HGX, Serial: 1}), harness.NewNode(t, simnode.Spec{Kind: simnode.HGX, Serial: 2})
	b.SetGPU(b.GPUs[3], "uuid", a.GPUs[3].UUID, "serial", "1650000001003")
	first, second := harness.Serve(t, a, "--path.state="+a.Path("state")), harness.Serve(t, b)
	nodes := "--nodes=" + first.Address + "," + second.Address
	runFleet[fleet.Status](t, 0, "status", nodes)

	device := a.Break("gpu-off-bus", 3)
	first.Await(harness.Finds("gpu_off_bus " + device))
	if s := runFleet[fleet.Status](t, 2, "status", nodes); s.Nodes[0].Findings[0].Since.IsZero() || s.Nodes[1].Status != model.StatusOK {
		t.Errorf("got %+v", s)
	}
	if got := harness.Run(t, "fleet", "status", nodes, "--timeout=20s", "--format=hostlist", "--action=power_cycle"); got.Stdout != first.Address+"\n" || got.Code != 2 {
		t.Errorf("got %+v", got)
	}
	if h := runFleet[fleet.History](t, 2, "history", nodes); len(h.PartsToReturn) != 0 || h.Failures != 1 || h.GPUHoursObserved <= h.GPUHoursLost || h.GPUHoursObserved > 16 {
		t.Errorf("got %+v", h)
	}

	first.Stop()
	first = harness.Serve(t, a, "--path.state="+a.Path("state"))
	second.Await(harness.Finds("gpu_off_bus " + b.Break("gpu-off-bus", 3)))
	h := runFleet[fleet.History](t, 2, "history", "--nodes="+first.Address+","+second.Address)
	if len(h.PartsToReturn) != 1 || h.PartsToReturn[0].Serial != "1650000001003" || len(h.PartsToReturn[0].Targets) != 2 || h.Failures != 2 {
		t.Errorf("got %+v", h)
	}
}

func TestFleetDiffNamesEachOddSetting(t *testing.T) {
	t.Parallel()
	var addresses []string
	var last *simnode.Node
	for i := range 3 {
		last = harness.NewNode(t, simnode.Spec{Kind: simnode.HGX, Serial: i})
		if i == 0 {
			last.SetGPU(last.GPUs[0], "vbios", "96.00.74.00.01", "power_limit", "500000")
			last.Break("pcie-narrow", 1)
			last.Break("acs-on", 2)
			last.SetGPU(last.GPUs[4], "ecc", "0", "ecc_pending", "0")
			last.Break("port-slow", 5)
			last.Write("sys/class/infiniband/"+last.NICs[6].Name+"/fw_ver", "28.36.1010")
			last.Cable(last.NICs[0], simnode.Leaf(1, 9))
		}
		exporter := harness.Serve(t, last, "--rdma.far-end")
		exporter.Await(harness.Counts(8, "gpunode_rdma_port_far_end_info"))
		addresses = append(addresses, exporter.Address)
	}
	fields := func(d fleet.Diff) (fields []string) {
		for _, difference := range d.Differences {
			if fields = append(fields, difference.Field); len(difference.Outliers) != 1 || difference.Outliers[0].Target != addresses[0] {
				t.Errorf("got %+v", difference)
			}
		}
		return fields
	}
	want := strings.Fields("acs cable ecc nic_firmware_version pcie_link_width power_limit rdma_rate vbios_version")
	if got := fields(runFleet[fleet.Diff](t, 1, "diff", "--nodes="+strings.Join(addresses, ","))); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	runFleet[fleet.Diff](t, 0, "diff", "--nodes="+strings.Join(addresses[1:], ","))
	for _, baseline := range []string{addresses[1], takeSnapshot(t, last, "good.json.gz", "--redact")} {
		if got := fields(runFleet[fleet.Diff](t, 1, "diff", "--nodes="+addresses[0], "--baseline="+baseline)); !slices.Equal(got, slices.Delete(slices.Clone(want), 1, 2)) {
			t.Errorf("against %s: got %q", baseline, got)
		}
	}
}

func TestTheSpeedsOfDiagAreMetricsAndCanBeCompared(t *testing.T) {
	t.Parallel()
	var addresses []string
	for _, share := range []float64{1, 0.8} {
		node := stressNode(t)
		node.Set("cuda.speed.fp32", fmt.Sprint(share))
		runDiag(t, node, "--tests=fp32").expect(t, 0)
		exporter := harness.Serve(t, node, diagState(node))
		exporter.Await(harness.Between(0.99*share*50e12, 1.01*share*50e12, "gpunode_diag_flops", "test", "fp32", "device", node.GPUs[0].Address))
		exporter.Scrape().Expect(t, harness.Has(1, "gpunode_diag_last_run_status", "state", "ok"), harness.Counts(8, "gpunode_diag_test_info", "status", "pass"))
		addresses = append(addresses, exporter.Address)
	}
	if d := runFleet[fleet.Diff](t, 1, "diff", "--nodes="+strings.Join(addresses, ",")); len(d.Differences) != 1 || d.Differences[0].Field != "diag_fp32" {
		t.Errorf("got %+v", d)
	}
}

func TestABadAnswerCostsOnlyItsNode(t *testing.T) {
	t.Parallel()
	good := harness.Serve(t, harness.NewHGX(t))
	says := func(body string) string {
		return serverOf(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
	}
	bad := []string{
		says("<html>"), says(`{"version":1}`), says(`{"version":2,"status":"ok","findings":[],"facts":[],"incidents":[],"observed":[]}`), says(strings.Repeat(" ", 5<<20)),
		serverOf(t, http.NotFound), harness.FreeAddress(t), serverOf(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "\x1b[2J\u009b", http.StatusTeapot) }),
	}
	// This one has the routes of the release 9613e79.
	old := serverOf(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/-/verdict" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprint(w, `{"version":1,"status":"warning","findings":[{"check":"xid","severity":"warning","device":"\u001b[2J","summary":"a\nb\u009b","jobs":["\u0007"]}]}`)
	})
	nodes := "--nodes=" + strings.Join(append([]string{good.Address, old}, bad...), ",")
	if s := runFleet[fleet.Status](t, 1, "status", nodes); s.Counts[model.StatusUnknown] != len(bad) || s.Nodes[0].Status != model.StatusOK || s.Nodes[1].Status != model.StatusWarning {
		t.Errorf("got %+v", s)
	}
	h, d := runFleet[fleet.History](t, 3, "history", nodes), runFleet[fleet.Diff](t, 3, "diff", nodes)
	for _, problems := range [][]fleet.Problem{h.Unreachable, d.Unreachable} {
		tooOld := slices.DeleteFunc(slices.Clone(problems), func(p fleet.Problem) bool { return !strings.Contains(p.Error, "too old") })
		if len(problems) != len(bad)+1 || len(tooOld) != 1 || tooOld[0].Target != old {
			t.Errorf("got %+v", problems)
		}
	}
	for _, command := range []string{"status", "status --format=json", "history", "history --format=csv", "diff"} {
		if got := harness.Run(t, strings.Fields("fleet "+command+" "+nodes)...); strings.ContainsAny(got.Stdout+got.Stderr, "\x1b\a\u009b") {
			t.Errorf("%s: %q", command, got.Stdout+got.Stderr)
		}
	}
}

func TestFleetNamesAMistakeAndExitsUnknown(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"": "status, history, diff", "status": "--nodes", "status --nodes=a[2-1]": "2-1", "history --nodes=a --since=soon": "--since", "status --formt=json": "--format",
		"diff --nodes=127.0.0.1:1 --baseline=absent.json": "absent.json", "status --nodes=127.0.0.1:1 --check=xids": "xids",
	} {
		if got := harness.Run(t, strings.Fields("fleet "+line)...); got.Code != 3 || got.Stdout != "" || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: %+v", line, got)
		}
	}
}

func TestFleetShowsOnATerminalWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	silent := harness.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer func() { _ = silent.Close() }()
	user, terminal := harness.OpenTerminal(t)
	command := exec.Command(harness.Binary(t), "fleet", "status", "--timeout=3s", "--nodes="+silent.Addr().String())
	command.Stderr, command.Env = terminal, []string{"TERM=xterm"}
	output, _ := command.Output()
	harness.Check(t, terminal.Close())
	if shown, _ := io.ReadAll(user); !strings.Contains(string(shown), "1 of 1 nodes") || !strings.Contains(string(output), "within 3s") {
		t.Errorf("got %q and %q", shown, output)
	}
}
