package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

// rig runs the command on a simulated node whose first two GPUs are free.
type rig struct {
	scenario
	t         *testing.T
	node      *simnode.Node
	directory string
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, node: harness.NewHGX(t), directory: t.TempDir()}
	r.scenario = scenario{Root: r.node.Root, Exporter: harness.Binary(t), Output: r.directory + "/results", TorchRatio: 1.05}
	r.node.InstallCUDA()
	r.node.Vacate(r.node.GPUs[0])
	r.node.Vacate(r.node.GPUs[1])
	for _, name := range []string{"test-gpu", "nvidia-smi", "python", "faulty-exporter"} {
		harness.Check(t, os.Symlink(harness.Must(os.Executable())(t), filepath.Join(r.directory, name)))
	}
	return r
}

// run has a PATH with nothing but the fakes, and so no Go.
func (r *rig) run(flags ...string) harness.Outcome {
	exporter := r.Exporter
	if r.ScrapeEdits != nil {
		exporter = "faulty-exporter"
	}
	own := []string{"--scale=0.1", "--python=python", "--nvidia-smi=nvidia-smi", "--exporter=" + exporter, "--output=" + r.Output, "--"}
	socket := []string{"--collector.owners.kubelet-socket=" + r.node.Path("kubelet.sock")}
	cmd := exec.CommandContext(r.t.Context(), r.directory+"/test-gpu", slices.Concat(flags, own, r.node.Flags(), socket)...)
	cmd.Dir = r.directory
	cmd.Env = []string{"PATH=" + r.directory, scenarioVariable + "=" + string(harness.Must(json.Marshal(r.scenario))(r.t))}
	return harness.RunCommand(r.t, cmd)
}

// shows wants a line that starts with each pattern, in which a space stands for any number of them.
func shows(outcome harness.Outcome, code int, patterns ...string) (err error) {
	printed := outcome.Stdout + outcome.Stderr
	if outcome.Code != code {
		err = fmt.Errorf("want exit code %d, got %d", code, outcome.Code)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)^" + strings.ReplaceAll(pattern, " ", " +")).MatchString(printed) {
			err = errors.Join(err, fmt.Errorf("no line %q", pattern))
		}
	}
	if err != nil {
		return fmt.Errorf("%w in:\n%s", err, printed)
	}
	return nil
}

func only(names ...string) (flags []string) {
	for _, name := range names {
		flags = append(flags, "--part="+name)
	}
	return flags
}

func TestSoundExporterQualifies(t *testing.T) {
	r := newRig(t)
	outcome := r.run(only("check", "idle", "cost", "calls", "profiling", "stress", "overhead")...)
	t.Log(outcome.Stdout)
	harness.Check(t, shows(outcome, 0, `\d+ passed, 0 failed, 0 skipped`, "PASS check ok", "PASS snapshot hides the uuid",
		"PASS gpu_power_watts 612.5 612.50 W", "PASS gpu_fan_speed_ratio absent N/A", "PASS GPU 1 ", `NOTE scrape time \d`,
		`NOTE nvmlGpmMetricsGet [\d.]+ ms [\d.]+ ms$`, "PASS fp32-product gpu_tensor_active_ratio 0.620",
		"PASS d2h rate", "PASS launches, running"))
	if table := harness.Must(os.ReadFile(r.Output + "/table.txt"))(t); string(table) != outcome.Stdout {
		t.Errorf("table.txt differs from what was printed:\n%s", table)
	}
	if usage := r.node.Usage(); usage.Inits != usage.Shutdowns {
		t.Errorf("NVML was not always shut down: %+v", usage)
	}
}

func TestDiagIsComparedWithPyTorch(t *testing.T) {
	r := newRig(t)
	harness.Check(t, shows(r.run(only("diag")...), 0, "11 passed, 0 failed, 0 skipped", "PASS memory ", "PASS tensor rate 700.0 TFLOPS 735.0 TFLOPS", "PASS burn"))
	r.TorchRatio = 1.2
	r.node.SetGPU(r.node.GPUs[0], "cuda.stuck_at_1", "2403261", "cuda.cublasCreate_v2", "!1")
	harness.Check(t, shows(r.run(only("diag")...), 1, "FAIL memory .*wrong data", "FAIL host_copy rate", "FAIL fp32 .*its status is skip"))
}

func TestTheAllReduceIsChecked(t *testing.T) {
	r := newRig(t)
	harness.Check(t, shows(r.run(only("check", "all-reduce")...), 0, "SKIP all_reduce .*in use"))
	r.node.VacateAll()
	r.node.InstallNCCL()
	harness.Check(t, shows(r.run(only("all-reduce")...), 0, "PASS all_reduce nvlink 450.0 GB/s", "PASS all_reduce nics"))
	r.node.Set("5.cuda.corrupt.nccl", "1")
	harness.Check(t, shows(r.run(only("all-reduce")...), 1, "FAIL all_reduce nvlink .*wrong data"))
}

func TestTimedPartsPass(t *testing.T) {
	for name, want := range map[string][]string{
		"totals":   {"PASS rx bytes of h2d", "PASS tx bytes of h2d", "PASS tx bytes of d2h", "PASS gpu_pcie_capacity"},
		"bursts":   {"PASS rx peak", "NOTE nvidia-smi dmon -s t at most 51000 MB/s"},
		"counters": {"PASS width of the rx counter 32 bits or more 32 bits went", "PASS counter of d2h", "PASS throughput call of h2d"},
		"load":     {"PASS gpu_utilization_ratio 1 100 %", "PASS the GPU is busy", "PASS gpu_energy_joules_total"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			harness.Check(t, shows(r.run(only(name)...), 0, want...))
		})
	}
}

func TestFaultyExporterFails(t *testing.T) {
	r := newRig(t)
	r.TorchRatio, r.Slowdown = 1.2, 0.01
	r.SMIEdits = []string{"<memory_temp>68 C", "<memory_temp>N/A", "<replay_counter>0", "<replay_counter>N/A"}
	r.ScrapeEdits = []string{
		`(gpu_power_watts.*) 612.5`, "$1 612500", `(gpu_energy_joules_total\{.*) .*`, "$1 7",
		`(gpu_pcie_peak_bytes_per_second\{.*) .*`, "$1 2.7e9",
		`(?m)^gpunode_gpu_temperature_celsius.*\n`, "", `(tensor_active_ratio.*) 0.62`, "$1 62",
		`"rx"`, `"was rx"`, `"tx"`, `"rx"`, `"was rx"`, `"tx"`,
	}
	r.node.SetGPU(r.node.GPUs[0], "remap_pending", "1", "pcie_counter_bits", "64")
	harness.Check(t, shows(r.run(only("check", "totals", "bursts", "load", "profiling", "stress", "overhead")...), 1,
		"FAIL gpu_row_remap_pending .* warning", "FAIL gpu_power_watts 612500", "FAIL GPU 1 gpu_power_watts", "FAIL gpu_energy_joules_total",
		"FAIL gpu_pcie_replays_total 0 N/A", "FAIL gpu_memory_temperature_celsius 68 N/A", "FAIL gpu_temperature_celsius absent 61 C",
		"FAIL rx bytes of h2d", "FAIL tx bytes of d2h", "FAIL rx peak", "FAIL idle gpu_tensor_active_ratio", "PASS idle gpu_sm_active_ratio",
		"FAIL h2d rate", "FAIL allocations, running", "test-gpu: the exporter did not qualify"))
}

func TestWhatCannotRunIsSkipped(t *testing.T) {
	r := newRig(t)
	r.node.Remove("dev/kmsg", "sys/bus", "sys/class", "sys/devices")
	r.node.SetGPU(r.node.GPUs[0], "gpm.2", "")
	r.SMIEdits = []string{"<c2c_mode>Disabled", "<c2c_mode>Enabled", "88 31 62 41 0 4 1", "- - - - - - -"}
	harness.Check(t, os.Remove(r.directory+"/python"))
	harness.Check(t, shows(r.run(only("check", "idle", "totals", "counters", "bursts", "load", "profiling", "overhead")...), 0,
		"NOTE sysfs hidden", "SKIP xid .* the kernel log is hidden", "SKIP pcie_link_width_lanes", "SKIP totals .*C2C", "SKIP counters .*C2C",
		"SKIP bursts .*C2C", "SKIP load no PyTorch", "SKIP profiling no GPM", "SKIP overhead no PyTorch"))
}

func TestCrashStopsNoOtherPart(t *testing.T) {
	r := newRig(t)
	r.TorchFault = "crash"
	r.node.Set("cuda.cuInit", simnode.Crash)
	harness.Check(t, shows(r.run(only("counters", "calls", "load")...), 1,
		"FAIL counters the probe process ended", `NOTE nvmlDeviceGetPowerUsage \d`, "FAIL load PyTorch: exit status 1", ` \| RuntimeError`))
}

func TestUncleanStopFails(t *testing.T) {
	r := newRig(t)
	r.ScrapeEdits, r.ExitCode = []string{}, 2
	harness.Check(t, shows(r.run(only("idle")...), 1, `FAIL idle the exporter did not stop cleanly \(exit status 2`))
}

func TestHangEndsAtTheTimeout(t *testing.T) {
	r := newRig(t)
	r.TorchFault = "hang"
	harness.Check(t, shows(r.run("--timeout=4s", "--part=load", "--part=stress"), 1, "FAIL load .*timeout of 4s", "FAIL stress not run"))
}

func TestRefusals(t *testing.T) {
	r := newRig(t)
	harness.Check(t, shows(r.run("--scale=2"), 2, "test-gpu: "))
	harness.Check(t, shows(r.run("--gpu=2"), 1, "test-gpu: no GPU 2 to test"))
	for _, edit := range [][]string{
		{"<gpu_util>0 %", "<gpu_util>3 %"}, {"<gpu_util>0 %", "<gpu_util>N/A"}, {"<used>1 MiB", "<used>2000 MiB"},
		{"<processes>", "<processes><process_info><pid>7</pid><type>C</type></process_info>"},
	} {
		r.SMIEdits = edit
		harness.Check(t, shows(r.run(), 1, "test-gpu: refusing GPU 0: .*in use"))
	}
	harness.Check(t, os.Remove(r.directory+"/nvidia-smi"))
	harness.Check(t, shows(r.run(), 1, "test-gpu: no GPU to test"))
	if calls := r.node.Usage().Calls; calls > 0 {
		t.Errorf("NVML was called %d times", calls)
	}
}
