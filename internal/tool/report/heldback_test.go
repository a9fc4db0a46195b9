package report

import (
	"fmt"
	"strings"
	"testing"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/tool/recording"
)

func TestHeadlines(t *testing.T) {
	const checked = "format_version,elapsed_seconds,kind,device,gpu,status,fault,fault_code,summary,sm_clock_hertz,pcie_rx_near_capacity_seconds\n" +
		"1,0,source,inventory,,ok,,,,,\n1,9,source,checks,,ok,,,,,\n"
	gpus := func(clock, saturated float64) string {
		return fmt.Sprintf("1,0,gpu,%[1]s,ok,,,,2e9,\n1,0,gpu,%[2]s,ok,,,,%[3]g,\n1,9,gpu,%[1]s,ok,,,,2e9,0\n1,9,gpu,%[2]s,ok,,,,%[3]g,%[4]g\n", gpu0, gpu1, clock, saturated)
	}
	smi := func(columns string, rows ...string) string {
		return "index, " + columns + "\n" + strings.Join(rows, "\n") + "\n"
	}
	const sensors, ecc = "temperature.gpu, power.draw [W], memory.used [MiB]", "ecc.errors.corrected.volatile.total, ecc.errors.corrected.aggregate.total, ecc.errors.uncorrected.volatile.total"
	for name, c := range map[string]struct {
		file   string
		status model.Status
		says   string
	}{
		"half the clock":       {checked + gpus(1e9, 0), "ok", "but GPU 1 lagged the others (SM clock)."},
		"a full link":          {checked + gpus(2e9, 8), "ok", "but the PCIe link of GPU 1 was saturated."},
		"an application's Xid": {checked + gpus(2e9, 0) + "1,3,fault," + gpu1 + ",,xid,31,,,\n1,3,fault," + gpu1 + ",,xid,43,,,\n", "ok", "no fault of the GPU"},
		"a command that fails": {checked + gpus(2e9, 0) + "1,9,source,command,,ended,,7,sh,,\n", "ok", "but sh exited with 7."},
		"dead from the start":  {smi(sensors, "0, 60, 300 W, 9 MiB", "1, [Unknown Error], [Unknown Error], 0 MiB"), "critical", "GPU 1: GPU has failed, since before the start The log says [Unknown Error]"},
		"in need of a reset":   {smi(sensors, "0, [GPU requires reset], 70 W, 0 MiB"), "critical", "[GPU requires reset]"},
		"one bad sensor":       {smi(sensors, "0, [Unknown Error], 300 W, 9 MiB", "1, [N/A], [N/A], 9 MiB"), "unknown", "cannot tell"},
		"a storm":              {smi(ecc, "0, 9600000000, 9700000000, 0", "0, 9600017700, 9700017700, 0"), "warning", "rose by 17700, which is 17700 a second"},
		"a few errors":         {smi(ecc, "0, 5, 9, 0", "0, 7, 11, 0"), "unknown", "cannot tell"},
		"an uncorrected one":   {smi(ecc, "0, 5, 9, 0", "0, 5, 9, 1"), "critical", "uncorrectable ECC errors"},
	} {
		conclusion := harness.Must(Read(name, strings.NewReader(c.file), 0))(t).Conclusion
		said := conclusion.Summary
		for _, p := range faults(conclusion.Problems) {
			said += " " + p.Title() + " " + strings.Join(p.Details(), " ")
		}
		if conclusion.Status != c.status || !strings.Contains(strings.ToLower(said), strings.ToLower(c.says)) {
			t.Errorf("%s: %s: %s", name, conclusion.Status, said)
		}
	}
}

func TestASpikeSurvivesALongRun(t *testing.T) {
	var file strings.Builder
	file.WriteString("index, temperature.gpu\n")
	for second := range 20_000 {
		fmt.Fprintf(&file, "0, %d\n1, 65\n", map[bool]int{true: 95, false: 50}[second == 7777])
	}
	run := harness.Must(Read("long", strings.NewReader(file.String()), 0))(t)
	plot := run.plot(metricOf(recording.Temperature))
	if top := plot.Y[len(plot.Y)-1].Label; top != "100" || strings.Count(plot.Lines[0].Ranges, "M") != 1 || plot.Lines[1].Ranges != "" {
		t.Errorf("the axis ends at %s, and the ranges are %q and %q", top, plot.Lines[0].Ranges, plot.Lines[1].Ranges)
	}
	figures := map[string]float64{}
	for _, c := range compare([]*Run{run, run}) {
		figures[c.label] = *c.Values[0]
	}
	if figures["Mean temperature, hottest GPU"] != 65 || figures["Peak temperature"] != 95 {
		t.Error(figures)
	}
}
