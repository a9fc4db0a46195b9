package report

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/tool/recording"
)

func runOf(t *testing.T, content string) *Run {
	t.Helper()
	return harness.Must(Read("run", strings.NewReader(content), 0))(t)
}

func TestFiguresWorkedOutByHand(t *testing.T) {
	run := runOf(t, `format_version,elapsed_seconds,kind,device,power_watts,energy_joules,throttled_sw_power_cap_seconds,throttled_hw_thermal_seconds,pcie_rx_bytes_per_second,pcie_rx_near_capacity_seconds
1,100,gpu,a,100,,,,,
1,101,gpu,a,200,150,0.5,0.25,10,0.125
1,102,gpu,a,,,,,,
1,103,gpu,a,300,500,0,1,40,0.5
1,103.5,gpu,a,1000,300,0,0,120,0
`)
	g := run.GPUs[0]
	if got, want := g.Metrics["power_watts"], (Summary{Mean: 400, Median: 250, P95: 895, Max: 1000, Samples: 4}); got != want {
		t.Errorf("power: got %+v, want %+v", got, want)
	}
	got := []float64{run.Duration, *g.Energy, *g.Throttled, g.ThrottledBy["hw_thermal"], g.NearCapacity["rx"], g.Unread, g.Metrics["pcie_rx_bytes_per_second"].Mean}
	if want := []float64{3.5, 950, 1.5, 1.25, 0.625, 1, tidy((10 + 40*2 + 120*0.5) / 3.5)}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if _, known := g.NearCapacity["tx"]; known || g.Faults != nil || len(g.Metrics) != 2 {
		t.Errorf("what the file does not tell is there: %+v", g)
	}
}

func TestAPolledRateWeighsTheSameAfterRowsWithoutOne(t *testing.T) {
	run := runOf(t, "#Entity PCIRX\nGPU 0 N/A\nGPU 0 N/A\nGPU 0 N/A\nGPU 0 90\nGPU 0 20\nGPU 0 N/A\nGPU 0 10\n")
	if got := run.GPUs[0].Metrics["pcie_rx_bytes_per_second"]; got.Mean != 40 || got.Samples != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestMIGInstancesAreNoGPUs(t *testing.T) {
	const header, instances = "#Entity GRACT POWER\n", "GPU-I 0 0.9 200\nGPU-I 10 0.1 200\nGPU-CI 0 0.8 200\n"
	run := runOf(t, header+strings.Repeat("GPU 0 0.3 200\n"+instances, 2))
	var got []string
	for _, instance := range run.Instances {
		got = append(got, fmt.Sprint(instance.Name, " ", instance.Metrics["graphics_active_ratio"].Mean))
	}
	if want := []string{"GPU-I 0 0.9", "GPU-CI 0 0.8", "GPU-I 10 0.1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	activity := metricOf(recording.GraphicsActive)
	if !strings.HasPrefix(run.Outline(), "1 GPU and 3 MIG instances for 1 s") || *run.Energy != 200 || *activity.across(run) != 0.3 || run.Lagging() != nil {
		t.Errorf("got %q, an activity of %g and %q", run.Outline(), *activity.across(run), run.Lagging())
	}
	if alone := runOf(t, header+instances); !strings.HasPrefix(alone.Outline(), "3 MIG instances for") || *activity.across(alone) != 0.6 {
		t.Errorf("got %q and an activity of %g", alone.Outline(), *activity.across(alone))
	}
}

func TestThePowerCapOfAnIdleGPUIsNoThrottling(t *testing.T) {
	run := runOf(t, `format_version,elapsed_seconds,kind,device,`+recording.Utilization.String()+`,throttled_sw_power_cap_seconds,throttled_hw_thermal_seconds
1,0,gpu,idle,0,,
1,0,gpu,mixed,0,,
1,1,gpu,idle,0,1,0
1,1,gpu,mixed,0,1,0.25
1,2,gpu,mixed,0.9,0.5,0
1,3,gpu,mixed,0,0.125,0
1,4,gpu,mixed,0,1,0
`)
	idle, mixed := run.GPUs[0], run.GPUs[1]
	got := []float64{*idle.Throttled, *mixed.Throttled, mixed.ThrottledBy["sw_power_cap"]}
	if want := []float64{0, 0.875, 0.625}; !slices.Equal(got, want) || idle.throttleReasons() != "" {
		t.Errorf("got %v and the reasons %q, want %v", got, idle.throttleReasons(), want)
	}
}

func TestEnergyFromPowerLeavesOutAPause(t *testing.T) {
	run := runOf(t, `timestamp, index, power.draw [W]
2026/03/17 14:00:00.000, 0, 100
2026/03/17 14:00:02.000, 0, 300
2026/03/17 15:00:02.000, 0, 300
2026/03/17 15:00:04.000, 0, 300
`)
	if g := run.GPUs[0]; *g.Energy != 1000 || !g.EnergyEstimated || !strings.Contains(strings.Join(run.Notes, ""), "leaves out 3600 s") {
		t.Errorf("got %g J and the notes %q", *g.Energy, run.Notes)
	}
}

func TestWhichGPUsLag(t *testing.T) {
	for _, c := range []struct{ name, gpus, want string }{
		{"healthy spread", "A,1980,99,690 A,1935,95,610 A,1965,97,650", ""},
		{"slow clock", "A,1980,99,690 A,1400,99,680 A,1965,97,650", "1"},
		{"two of four", "A,1980,99,690 A,1400,99,680 A,1965,97,650 A,1400,99,680", "13"},
		{"starved", "A,1980,60,600 A,1980,99,680", "0"},
		{"one idle", "A,1980,99,690 A,1980,99,680 A,345,0,70", "2"},
		{"a job on half", "A,1980,99,690 A,1980,99,680 A,345,0,70 A,345,0,70", ""},
		{"all idle", "A,1980,1,120 A,345,0,70", ""},
		{"other models", "A,1980,99,690 B,1410,99,390", ""},
		{"alone", "A,990,50,300", ""},
	} {
		content := "index,name,clocks.sm,utilization.gpu,power.draw\n"
		for i, values := range strings.Fields(c.gpus) {
			content += fmt.Sprintf("%d,%s\n", i, values)
		}
		got := ""
		for _, g := range runOf(t, content).GPUs {
			if g.Lags != nil {
				got += g.Index
			}
		}
		if got != c.want {
			t.Errorf("%s: the GPUs %q lag, want %q", c.name, got, c.want)
		}
	}
}

func TestALongRunIsBoundedAndNearlyExact(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var d distribution
	var c curve
	values := make([]float64, 200001)
	for i := range values {
		values[i] = math.Pow(10, 3+8*random.Float64())
		d.add(values[i], 1)
		c.add(sample{at: float64(i) / 50, value: values[i]})
	}
	slices.Sort(values)
	s := d.summary()
	if math.Abs(s.Median/values[100000]-1) > 0.005 || math.Abs(s.P95/values[190000]-1) > 0.005 || s.Max != tidy(values[200000]) {
		t.Errorf("got %+v, want %g, %g and %g", s, values[100000], values[190000], values[200000])
	}
	highest := slices.MaxFunc(metricOf(recording.PCIeRxPeak).points(&c, 0), func(a, b point) int { return int(a.value - b.value) })
	if len(d.counts) > maxDistinct || len(c.spans) > maxSpans+1 || highest.value != values[200000] {
		t.Errorf("kept %d values and %d spans, of which the highest is %g", len(d.counts), len(c.spans), highest.value)
	}
}

func TestALineBreaksWhereNothingWasRead(t *testing.T) {
	plot := runOf(t, "#Entity POWER\nGPU 0 1\nGPU 0 2\nGPU 0 N/A\nGPU 0 4\n").plot(metricOf(recording.Power))
	if got, want := plot.Lines[0].Path, "M46.0 130.0h0L212.7 90.0M546.0 10.0h0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAShortLastRowMakesNoCliffAndNoSpike(t *testing.T) {
	const steady = "format_version,elapsed_seconds,kind,device,pcie_rx_bytes_per_second,pcie_rx_peak_bytes_per_second\n" +
		"1,0,gpu,a,,\n1,1,gpu,a,1000,9000\n1,2,gpu,a,1000,9000\n"
	for last, want := range map[string][]float64{
		"1,2.025,gpu,a,180,180":   {1000, 980, 9000, 9000},
		"1,2.025,gpu,a,9200,9200": {1000, 1200, 9000, 9200},
		"1,3,gpu,a,180,180":       {1000, 1000, 180, 9000, 9000, 180},
	} {
		run := runOf(t, steady+last+"\n")
		var got []float64
		for _, measure := range []recording.Measure{recording.PCIeRx, recording.PCIeRxPeak} {
			for _, p := range run.together(metricOf(measure)) {
				got = append(got, math.Round(p.value))
			}
		}
		if highest := run.GPUs[0].Metrics["pcie_rx_bytes_per_second"].Max; !slices.Equal(got, want) || highest > 1200.001 {
			t.Errorf("%s: got the points %v and a highest mean of %g", last, got, highest)
		}
	}
}

func TestARunsLineJoinsGPUsReadAMomentApart(t *testing.T) {
	run := runOf(t, string(harness.Must(os.ReadFile("../../../fixtures/recordings/nvidia-smi.csv"))(t)))
	var got []float64
	for _, p := range run.together(metricOf(recording.SMClock)) {
		got = append(got, p.value/1e6)
	}
	if want := []float64{1980, 1980, 1545, 1485, 1485}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func FuzzReport(f *testing.F) {
	f.Add("format_version,elapsed_seconds,kind,device,gpu,status,fault,fault_code,temperature_celsius,rdma_rx_bytes_per_second\n" +
		"1,0,gpu,a,0,ok,,,-5,\n1,0.5,rdma,b,,,,,,7\n1,1,fault,a,0,,xid,79,,\n1,2,source,nvml,,hung,,,,\n" +
		"1,2,finding,a,0,critical,gpu_off_bus,,,\n1,3,finding,a,0,ended,gpu_off_bus,,,\n1,3,source,checks,,ok,,,,\n")
	f.Add("1.5 #Entity GRACT XIDER\n1.5 GPU 0 0.5 0\n1.5 GPU-I 1 0.5 0\n2.5 GPU-I 1 0.5 43\n")
	for _, name := range []string{"dmon.txt", "nvidia-smi.csv", "nvidia-smi-dmon.txt"} {
		f.Add(string(harness.Must(os.ReadFile("../../../fixtures/recordings/" + name))(f)))
	}
	f.Fuzz(func(t *testing.T, content string) {
		run, err := Read("run", strings.NewReader(content), 0)
		if err != nil {
			return
		}
		report := Of(run, run)
		harness.Must(json.Marshal(report))(t) // which refuses NaN
		harness.Check(t, report.WriteText(io.Discard))
		harness.Check(t, report.WriteHTML(io.Discard))
	})
}
