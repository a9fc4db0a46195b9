package report

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/tool/recording"
)

const (
	gpu0, gpu1, gpu2 = "pci-0000:18:00.0,0", "pci-0000:2a:00.0,1", "pci-0000:3a:00.0,2"
	knownParts       = "0,source,inventory,,ok"
)

// recorded fills out rows that stop short. Their columns are those of the header, less the version.
func recorded(rows ...string) string {
	const header = "format_version,elapsed_seconds,kind,device,gpu,status,fault,fault_code,part,evidence,power_watts,throttled_hw_power_brake_seconds,throttled_sw_power_cap_seconds"
	content := header + "\n"
	for row := range strings.Lines(strings.Join(rows, "\n")) {
		row = "1," + strings.TrimSpace(row)
		content += row + strings.Repeat(",", strings.Count(header, ",")-strings.Count(row, ",")) + "\n"
	}
	return content
}

// states gives a device a row each second. A word is a status, and "ok" has values.
func states(kind, device, statuses string) string {
	var rows []string
	for second, status := range strings.Fields(statuses) {
		row := fmt.Sprintf("%d,%s,%s,%s", second, kind, device, status)
		if status == recording.OK {
			row += ",,,,,300"
		}
		rows = append(rows, row)
	}
	return strings.Join(rows, "\n")
}

func checkedAt(second int, status string) string {
	return fmt.Sprintf("%d,source,checks,,%s", second, status)
}

func TestConclusions(t *testing.T) {
	working := states("gpu", gpu0, "ok ok ok ok ok ok")
	braked := func(device string) string {
		return "0,gpu," + device + ",ok,,,,,300\n1,gpu," + device + ",ok,,,,,300,0\n5,gpu," + device + ",ok,,,,,300,2"
	}
	for _, c := range []struct {
		name, file string
		status     model.Status
		// titles are those of all the problems, and says is in the summary, an observation or a caveat.
		titles []string
		says   string
	}{
		{"healthy", recorded(knownParts, working, checkedAt(5, "ok")), "ok", nil, "No faults"},
		{"parts not known", recorded(working, checkedAt(5, "ok")), "ok", nil, "--expect.gpus"},
		{"killed", recorded(knownParts, checkedAt(2, "ok"), working), "ok", nil, "last health check was at 2 s"},
		{"unprivileged", recorded(knownParts, working, checkedAt(5, "ok")+",,,,3 checks could not run (no_privilege)"), "ok", nil, "3 checks"},
		{"checks could not run", recorded(knownParts, working, checkedAt(5, "unknown")+",,,,9 checks could not run (starting)"), "unknown", nil, "9 checks"},
		{"findings filtered out", recorded(knownParts, checkedAt(0, "critical"), working, checkedAt(5, "ok")), "unknown", nil, "not in the file"},
		{"no GPU", recorded(knownParts, checkedAt(0, "ok")), "unknown", nil, "no values of any GPU"},
		{"released", recorded(knownParts, states("gpu", gpu0, "ok released released starting starting ok"), checkedAt(5, "ok")), "ok", nil, "missing for GPU 0"},
		{"an old recording", recorded(working), "unknown", nil, "no health checks"},
		{"an old recording with a port down", recorded(working, states("rdma", "mlx5_0/1,", "down down")), "unknown", nil, "port mlx5_0/1"},
		{
			"an old recording with a dead GPU", recorded(working, states("gpu", gpu1, "lost lost")),
			"critical", []string{"GPU 1: GPU does not answer, since before the start"}, "1 fault, on GPU 1",
		},
		{
			"an old recording with a port that has no subnet manager", recorded(working, states("rdma", "mlx5_0/1,", "init init active")),
			"warning", []string{"Port mlx5_0/1: RDMA port in state init, from before the start until 2 s"}, "",
		},
		{"a missed row", recorded(states("gpu", gpu0, "ok no_answer ok no_answer no_answer ok")), "unknown", nil, ""},
		{
			"a library that crashed for a while",
			recorded(states("gpu", gpu0, "ok failed starting failed failed ok"), states("gpu", gpu1, "ok failed starting failed failed ok"), states("gpu", gpu2, "ok failed starting failed failed ok")),
			"warning", []string{"All 3 GPUs: GPU does not answer, from 1 s to 5 s"}, "1 fault, on all 3 GPUs",
		},
		{
			"a fall off the bus in an old recording",
			recorded(states("gpu", gpu0, "ok ok lost"), "2,fault,"+gpu0+",,gpu_unresponsive", "2,fault,"+gpu0+",,fallen_off_bus", "2,fault,"+gpu0+",,xid,79"),
			"critical", []string{"GPU 0: GPU fell off the bus, first seen at 2 s"}, "1 fault,",
		},
		{
			"a finding that another comes to explain",
			recorded(working, "1,finding,"+gpu0+",critical,gpu_unresponsive", "3,finding,"+gpu0+",ended,gpu_unresponsive", "3,finding,"+gpu0+",critical,gpu_off_bus"),
			"critical", []string{"GPU 0: GPU fell off the bus, first seen at 1 s"}, "",
		},
		{
			"two faults of one GPU, and an Xid that neither explains",
			recorded("4,fault,"+gpu0+",,xid,13", working, "0,finding,"+gpu0+",warning,pcie_link_degraded", "2,finding,"+gpu0+",warning,gpu_thermal_slowdown", "3,finding,"+gpu0+",ended,gpu_thermal_slowdown"),
			"warning", []string{
				"GPU 0: PCIe link narrow or slow, since before the start", "GPU 0: GPU slowed down by heat, from 2 s to 3 s",
				"GPU 0: Xid 13 (graphics engine exception), an error of the application, first seen at 4 s",
			}, "2 faults, on GPU 0.",
		},
		{
			"an accepted fault", recorded(knownParts, working, "0,finding,"+gpu0+",advice,pcie_link_degraded", checkedAt(5, "ok")),
			"ok", []string{"GPU 0: PCIe link narrow or slow, since before the start"}, "with advice",
		},
		{
			"another device's line in the log", recorded(knownParts, working, "2,fault,pci-0000:00:1d.0,,,pcie_dpc", checkedAt(5, "ok")),
			"ok", []string{"0000:00:1d.0: a PCIe port cut its link to contain an error, first seen at 2 s"}, "with advice",
		},
		{
			"such a line that no check has seen", recorded(knownParts, checkedAt(0, "ok"), working, "2,fault,pci-0000:00:1d.0,,,pcie_dpc"),
			"critical", []string{"0000:00:1d.0: a PCIe port cut its link to contain an error, first seen at 2 s"}, "",
		},
		{
			"a power brake on all GPUs", recorded(braked(gpu0), braked(gpu1), braked(gpu2)),
			"warning", []string{"All 3 GPUs: GPU slowed down by the power supply, first seen at 1 s"}, "",
		},
		{"the power cap", recorded("0,gpu,"+gpu0+",ok,,,,,700", "5,gpu,"+gpu0+",ok,,,,,700,0,4"), "unknown", nil, "held GPU 0 back for up to 4 s of 5 s"},
		{"dmon with Xids", "#Entity POWER XIDER\nGPU 0 300 0\nGPU 0 300 0\n", "unknown", nil, "Another tool's log"},
		{
			"a GPU that drops out of a log", "#Entity POWER\nGPU 1 300\nGPU 0 300\nGPU 1 300\n" + strings.Repeat("GPU 0 300\n", 8),
			"warning", []string{"GPU 1: GPU has no more values in the file, first seen at 2 s"}, "",
		},
		{"a log that was cut", "#Entity POWER\n" + strings.Repeat("GPU 0 300\nGPU 1 300\n", 4) + "GPU 0 300\n", "unknown", nil, ""},
	} {
		run := runOf(t, c.file)
		got := run.Conclusion
		var titles []string
		for _, p := range got.Problems {
			titles = append(titles, p.Title())
		}
		sentences := strings.Join(slices.Concat([]string{got.Summary}, got.Observations, got.Caveats), " ")
		if got.Status != c.status || !slices.Equal(titles, c.titles) || !strings.Contains(sentences, c.says) {
			t.Errorf("%s: got %s, %q and %q", c.name, got.Status, titles, sentences)
		}
		if faulty := c.status == model.StatusCritical || c.status == model.StatusWarning; faulty && run.Faults != nil && len(run.Faults) == 0 {
			t.Errorf("%s: the list of faults is empty", c.name)
		}
		var text, page bytes.Buffer
		harness.Check(t, Of(run).WriteText(&text))
		harness.Check(t, Of(run).WriteHTML(&page))
		if !strings.HasPrefix(text.String(), strings.ToUpper(string(c.status))+": ") {
			t.Errorf("%s: the report opens with %.80q", c.name, &text)
		}
		if both := strings.ToLower(text.String() + page.String()); strings.Contains(both, "no faults") != (c.name == "healthy") {
			t.Errorf("%s: the report is %s", c.name, &text)
		}
	}
}

func comparisonOf(t *testing.T, files map[string]string, order ...string) *Report {
	t.Helper()
	var runs []*Run
	for _, name := range order {
		runs = append(runs, harness.Must(Read(name, strings.NewReader(files[name]), 0))(t))
	}
	return Of(runs...)
}

func TestAComparisonNamesTheGPUAndOnlyChangesThatShow(t *testing.T) {
	const header = "index,clocks.sm,power.draw,temperature.gpu\n"
	r := comparisonOf(t, map[string]string{
		"a/good.csv": header + "0,1980,10,60\n1,1980,10,60\n",
		"b/hot.csv":  header + "0,1980,10.02,60\n1,990,10.02,90\n",
	}, "a/good.csv", "b/hot.csv")
	want := [][]string{
		{"Compared with the first", "good.csv", "hot.csv"},
		{"Mean SM clock, slowest GPU (MHz)", "1980", "990 (-50.0 %, GPU 1)"},
		{"Mean temperature, hottest GPU (°C)", "60", "90 (+30.0 °C, GPU 1)"},
		{"Peak temperature (°C)", "60", "90 (+30.0 °C, GPU 1)"},
		{"Temperature, mean (°C)", "60", "75 (+15.0 °C)"},
		{"SM clock, mean (MHz)", "1980", "1485 (-25.0 %)"},
	}
	if got := r.SideBySide(true).Rows; !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %q", got)
	}
	if same := fmt.Sprint(r.SideBySide(false).Rows); !strings.Contains(same, "[Power, mean (W) 10 10]") {
		t.Errorf("got %s", same)
	}
	if got := r.Runs[1].Conclusion.Differences; len(got) != 5 || got[0] != "Mean SM clock, slowest GPU: 990 MHz (-50.0 %, GPU 1) against 1980 MHz" {
		t.Errorf("got %q", got)
	}
}

func TestRunsAreNumberedIfTheirNamesAreLongOrAlike(t *testing.T) {
	for files, want := range map[string]string{
		"x/a.csv y/b.csv": "a.csv b.csv", "x/a.csv y/a.csv": "Run 1 Run 2", "a.csv " + strings.Repeat("b", 21): "Run 1 Run 2",
	} {
		first, second, _ := strings.Cut(files, " ")
		runs := []*Run{{File: first}, {File: second}}
		if labelRuns(runs); runs[0].Label()+" "+runs[1].Label() != want {
			t.Errorf("%s: got %s and %s", files, runs[0].Label(), runs[1].Label())
		}
	}
}
