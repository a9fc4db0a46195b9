package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
	"gpu_node_exporter/internal/tool/report"
)

// recordedRows holds each row's cells by column.
type recordedRows []map[string]string

// readRecorded is as strict as pandas: whole gzip, and rows of one width.
func readRecorded(path string) (rows recordedRows, err error) {
	content, err := os.ReadFile(path)
	var plain io.Reader = bytes.NewReader(content)
	if err == nil && strings.HasSuffix(path, ".gz") {
		plain, err = gzip.NewReader(plain)
	}
	if err != nil {
		return nil, err
	}
	lines, err := csv.NewReader(plain).ReadAll()
	for i := 1; i < len(lines); i++ {
		row := map[string]string{}
		for column, name := range lines[0] {
			row[name] = lines[i][column]
		}
		rows = append(rows, row)
	}
	return rows, err
}

// where takes columns and cells in turn.
func (rows recordedRows) where(cells ...string) recordedRows {
	for pair := range slices.Chunk(cells, 2) {
		rows = slices.DeleteFunc(slices.Clone(rows), func(row map[string]string) bool { return row[pair[0]] != pair[1] })
	}
	return rows
}

// recordRun is the real binary, recording.
type recordRun struct {
	*harness.Process
	t    *testing.T
	path string
}

func recordCommand(t *testing.T, node *simnode.Node, path string, arguments ...string) *exec.Cmd {
	t.Helper()
	return exec.Command(harness.Binary(t), append([]string{"record", "-o", path}, harness.Flags(node, arguments...)...)...)
}

func startRecording(t *testing.T, node *simnode.Node, arguments ...string) *recordRun {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.csv.gz")
	return &recordRun{harness.Spawn(t, recordCommand(t, node, path, arguments...)), t, path}
}

// await waits for a number of rows with the given cells.
func (r *recordRun) await(count int, cells ...string) (rows recordedRows) {
	r.t.Helper()
	harness.Eventually(r.t, func() (err error) {
		if rows, err = readRecorded(r.path); len(rows.where(cells...)) < count {
			return errors.Join(err, fmt.Errorf("%d rows have %q", len(rows.where(cells...)), cells))
		}
		return err
	})
	return rows
}

// awaitMore waits for that many rows beyond those there are.
func (r *recordRun) awaitMore(count int, cells ...string) {
	r.t.Helper()
	r.await(count+len(r.await(0).where(cells...)), cells...)
}

func (r *recordRun) finish() (recordedRows, *report.Run) {
	r.t.Helper()
	if code := r.End(syscall.SIGINT); code != 0 {
		r.t.Fatalf("exit status %d", code)
	}
	return r.await(1), reportOf(r.t, "", r.path).Runs[0]
}

func recordedNear(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got/want-1) > 0.25 {
		t.Errorf("%s: got %g, want about %g", what, got, want)
	}
}

func TestRecordHoldsWhatTheNodeDid(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.SetGPU(node.GPUs[0], "pcie_counter_bits", "64", "name", "=1+1")
	node.Raise(node.GPUs[0], "pcie.1", simnode.Traffic{Steady: 55e9})
	node.Break("gpu-hot", 2)
	r := startRecording(t, node, "--interval=500ms")
	r.await(2, "device", "mlx5_0/1")
	node.MoveTraffic(1)
	r.await(10, "gpu", "0", "status", "ok")
	rows, run := r.finish()

	if len(rows.where("gpu", "1", "format_version", "1", "device", "pci-0000:2a:00.0", "uuid", node.GPUs[1].UUID, "power_watts", "612.5",
		"temperature_celsius", "61", "sm_clock_hertz", "1980000000", "utilization_ratio", "0.97", "memory_used_bytes", "68719476736",
		"sm_active_ratio", "0.88", "tensor_active_ratio", "0.62", "throttled_thermal_seconds", "", "rdma_rx_bytes_per_second", "")) == 0 {
		t.Errorf("GPU 1 has no row of its values: %v", rows.where("gpu", "1"))
	}
	if len(rows.where("gpu", "0", "model", "'=1+1")) == 0 || run.GPUs[0].Model != "=1+1" {
		t.Errorf("the model did not stay text: %q", run.GPUs[0].Model)
	}
	loaded, usual, hot := run.GPUs[0], run.GPUs[1], run.GPUs[2]
	recordedNear(t, "energy", *usual.Energy, 612.5*run.Duration)
	recordedNear(t, "NVLink", usual.Metrics["nvlink_rx_bytes_per_second"].Mean, 64<<30)
	recordedNear(t, "PCIe mean", loaded.Metrics["pcie_tx_bytes_per_second"].Mean, 55e9)
	recordedNear(t, "time near capacity", loaded.NearCapacity["tx"], run.Duration)
	recordedNear(t, "time throttled", *hot.Throttled, 0.8*run.Duration)
	recordedNear(t, "RDMA bytes", run.Ports[0].Metrics["rdma_tx_bytes_per_second"].Mean*run.Duration, 20e9)
	if mean, peak := loaded.Metrics["pcie_rx_bytes_per_second"].Max, loaded.Metrics["pcie_rx_peak_bytes_per_second"].Max; peak < 10e9 || peak <= mean {
		t.Errorf("bursts of 20 GB/s gave a peak of %g and a mean of %g", peak, mean)
	}
	if hot.Lags == nil || usual.Lags != nil || len(run.Faults) != 1 || len(hot.Faults) != 1 || strings.Count(r.Output(), "\n") > 1 {
		t.Errorf("got the lags %v and %v, the faults %v and the output %q", hot.Lags, usual.Lags, run.Faults, r.Output())
	}
}

func TestRecordTellsItsOwnFaultsFromOldOnesAndWritesThemAtOnce(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.Break("xid-application", 1)
	node.Break("port-down", 2)
	node.Break("gpu-off-bus", 3)
	r := startRecording(t, node, "--interval=1h")
	r.await(1, "kind", "gpu")
	node.Log(simnode.XidLine(node.GPUs[1].Address, 13, "again"))
	node.Break("port-down", 0)
	node.Break("gpu-lost", 4)
	r.await(1, "kind", "fault")
	_, run := r.finish()
	var got []string
	for _, fault := range run.Faults {
		got = append(got, fmt.Sprint(fault.Kind, " ", fault.Device, " ", fault.Count, " ", fault.BeforeStart))
	}
	want := []string{
		"gpu_off_bus 0000:5d:00.0 1 true", "gpu_unresponsive 0000:9a:00.0 1 false", "rdma_port_down mlx5_0/1 1 false", "rdma_port_down mlx5_4/1 1 true", "xid 0000:2a:00.0 1 false",
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got the faults %q, want %q", got, want)
	}
}

func TestRecordKeepsItsPaceBesideAHungGPU(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	r := startRecording(t, node, "--interval=20ms")
	r.await(1, "gpu", "3", "status", "ok")
	node.Break("gpu-hung", 3)
	rows := r.await(1, "gpu", "3", "fault", "gpu_unresponsive")
	// A recorder that waited for the GPU would have one row between the hang and the fault.
	hung := rows.where("gpu", "3", "status", "no_answer", "power_watts", "", "energy_joules", "")
	beside := 0
	for _, row := range hung {
		beside += len(rows.where("elapsed_seconds", row["elapsed_seconds"], "gpu", "4", "power_watts", "612.5"))
	}
	if beside < 5 {
		t.Errorf("GPU 3 has %d empty rows, and GPU 4 has values beside %d of them", len(hung), beside)
	}
	node.Repair()
	r.awaitMore(2, "gpu", "3", "status", "ok")
}

func TestRecordLetsGoOfNVMLWhenAsked(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	r := startRecording(t, node, "--interval=100ms")
	r.await(1, "gpu", "0", "status", "ok")
	node.Write("release", "")
	r.await(1, "gpu", "0", "status", "released", "power_watts", "")
	harness.Eventually(t, func() error { // the checks release theirs by themselves
		if holders := simnode.Holders(node.Library()); holders != nil {
			return fmt.Errorf("%v still hold the library", holders)
		}
		return nil
	})
	node.Remove("release")
	r.awaitMore(2, "gpu", "0", "status", "ok")
	if _, run := r.finish(); len(run.Faults) != 0 || !strings.Contains(strings.Join(run.Notes, ""), "released") {
		t.Errorf("got the faults %v and the notes %q", run.Faults, run.Notes)
	}
}

func TestRecordWithoutAWorkingGPU(t *testing.T) {
	t.Parallel()
	for fault, state := range map[string]string{"": "no_driver", "library-mismatch": "version_mismatch", "library-crashing": "failed", "library-hung": "starting"} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			node := harness.NewNode(t, simnode.Spec{Kind: "empty"})
			if fault != "" {
				node = harness.NewHGX(t)
				node.Break(fault, 0)
			}
			path := filepath.Join(t.TempDir(), "run.csv")
			outcome := harness.RunCommand(t, recordCommand(t, node, path, "--interval=100ms", "--duration=1s"))
			if outcome.Code != 0 || !strings.Contains(outcome.Stderr, "no GPU is recorded") {
				t.Fatalf("got %+v", outcome)
			}
			run := reportOf(t, "", path).Runs[0]
			if run.Conclusion.Status == model.StatusOK || run.Energy != nil || run.Duration < 1 || !strings.Contains(strings.Join(run.Notes, ""), state) {
				t.Errorf("got %+v", run)
			}
		})
	}
}

func TestRecordLeavesTheCommandAlone(t *testing.T) {
	t.Parallel()
	node, path := harness.NewHGX(t), filepath.Join(t.TempDir(), "run.csv")
	script := `cat; printf '[%s]' "$@"; echo oops >&2; sleep 1; echo "3,99,1,-;$0" >>` + node.Path("dev/kmsg") + `; exit 7`
	command := recordCommand(t, node, path, "--", "sh", "-c", script, simnode.XidLine(node.GPUs[0].Address, 31, "last words"), "--help", "", "--", "-", "@x")
	command.Stdin = strings.NewReader("input\x00\n")
	if got, want := harness.RunCommand(t, command), (harness.Outcome{Stdout: "input\x00\n[--help][][--][-][@x]", Stderr: "oops\n", Code: 7}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if run := reportOf(t, "", path).Runs[0]; run.Duration < 1 || len(run.GPUs[0].Faults) != 1 {
		t.Errorf("got %g s and the faults %v", run.Duration, run.Faults)
	}
}

func awaitRecordOutput(t *testing.T, output func() string, want string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := output(); !strings.Contains(got, want) {
			return fmt.Errorf("%q lacks %q", got, want)
		}
		return nil
	})
}

func TestRecordPassesSignalsOn(t *testing.T) {
	t.Parallel()
	r := startRecording(t, harness.NewHGX(t), "--", "sh", "-c", `for s in INT QUIT USR1 USR2; do trap "echo got $s" $s; done; echo ready; while :; do sleep 0.1; done`)
	awaitRecordOutput(t, r.Output, "ready")
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2} {
		harness.Check(t, r.Cmd.Process.Signal(signal))
		awaitRecordOutput(t, r.Output, "got "+strings.TrimPrefix(unix.SignalName(signal), "SIG"))
	}
	if code := r.End(syscall.SIGTERM); code != 128+int(syscall.SIGTERM) {
		t.Errorf("exit status %d", code)
	}
	r.await(2, "gpu", "0")
}

func recordTerminal(t *testing.T) (keyboard, terminal *os.File) {
	t.Helper()
	keyboard, terminal = harness.OpenTerminal(t)
	t.Cleanup(func() { harness.Check(t, errors.Join(terminal.Close(), keyboard.Close())) })
	return keyboard, terminal
}

// The command leaves the terminal's process group here, so any SIGINT it gets is one that was passed on.
func TestRecordDoesNotRepeatCtrlC(t *testing.T) {
	t.Parallel()
	keyboard, terminal := recordTerminal(t)
	command := recordCommand(t, harness.NewHGX(t), filepath.Join(t.TempDir(), "run.csv"), "--", "setsid", "sh", "-c",
		`trap "echo INT" INT; trap "echo USR1" USR1; echo ready; while :; do sleep 0.1; done`)
	command.Stdin, command.SysProcAttr = terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	p := harness.Spawn(t, command)
	awaitRecordOutput(t, p.Output, "ready")
	harness.Check(t, p.Cmd.Process.Signal(syscall.SIGUSR1))
	awaitRecordOutput(t, p.Output, "ready\nUSR1\n")
	harness.Must(keyboard.WriteString("\x03"))(t)
	harness.Must(io.ReadFull(keyboard, make([]byte, len("^C"))))(t)
	harness.Check(t, p.Cmd.Process.Signal(syscall.SIGUSR1))
	awaitRecordOutput(t, p.Output, "ready\nUSR1\nUSR1\n")
	harness.Check(t, p.Cmd.Process.Signal(syscall.SIGINT))
	awaitRecordOutput(t, p.Output, "ready\nUSR1\nUSR1\nINT\n")
}

func TestRecordKilledLeavesAWholeFileAndTheCommandRunning(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := startRecording(t, harness.NewHGX(t), "--interval=20ms", "--", "sh", "-c",
		`exec >/dev/null 2>&1; cd "$0"; touch begun; while [ -e begun ] && [ ! -e killed ]; do sleep 0.1; done; touch survived`, dir)
	exists := func(name string) func() error {
		return func() error { _, err := os.Stat(filepath.Join(dir, name)); return err }
	}
	harness.Eventually(t, exists("begun"))
	before := len(r.await(10, "gpu", "0"))
	r.End(syscall.SIGKILL)
	if rows, err := readRecorded(r.path); err != nil || len(rows) < before {
		t.Errorf("%d rows are left of %d: %v", len(rows), before, err)
	}
	harness.Check(t, os.WriteFile(filepath.Join(dir, "killed"), nil, 0o644))
	harness.Eventually(t, exists("survived"))
}

func TestRecordOnAFullDisk(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	if got := harness.RunCommand(t, recordCommand(t, node, "/dev/full", "--", "sh", "-c", "echo ran; exit 3")); got.Code != 3 || got.Stdout != "ran\n" || !strings.Contains(got.Stderr, "no space left") {
		t.Errorf("with a command: got %+v", got)
	}
	if got := harness.RunCommand(t, recordCommand(t, node, "/dev/full")); got.Code != 1 || !strings.Contains(got.Stderr, "no space left") {
		t.Errorf("with none: got %+v", got)
	}

	// A limit on the file's size cuts a write short, as a disk that fills does.
	r := startRecording(t, node, "--interval=50ms", "--", "sh", "-c", `trap "exit 5" TERM; echo ready; while :; do sleep 0.1; done`)
	before := len(r.await(2, "gpu", "0"))
	limit := uint64(harness.Must(os.Stat(r.path))(t).Size()) + 3000
	harness.Check(t, unix.Prlimit(r.Cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: limit, Max: limit}, nil))
	awaitRecordOutput(t, r.Output, "ready")
	awaitRecordOutput(t, r.Output, "the recording has stopped")
	if rows, err := readRecorded(r.path); err != nil || len(rows) < before || r.Stop() != 5 {
		t.Errorf("%d rows are left of %d, and the exit status is %d: %v", len(rows), before, r.Stop(), err)
	}
}

func TestRecordRefusals(t *testing.T) {
	t.Parallel()
	node, dir := harness.NewHGX(t), t.TempDir()
	kept, fresh := filepath.Join(dir, "kept.csv"), filepath.Join(dir, "fresh.csv")
	harness.Check(t, os.WriteFile(kept, []byte("precious"), 0o644))
	for _, c := range []struct {
		path, arguments, message string
		code                     int
	}{
		{kept, "-- echo ran", "--force", 1},
		{kept, "--force -- no-such-program", "not found", 127},
		{fresh, "-- " + kept, "permission denied", 126},
		{fresh, "--interval=19ms", "20ms or more", 2},
		{fresh, "--duration=-1s", "negative", 2},
		{dir, "--force", "is a directory", 1},
		{filepath.Join(dir, "absent/run.csv"), "-- echo ran", "no such file", 1},
		{"-", "-- echo ran", "the command uses standard output", 2},
	} {
		if got := harness.RunCommand(t, recordCommand(t, node, c.path, strings.Fields(c.arguments)...)); got.Code != c.code || got.Stdout != "" || !strings.Contains(got.Stderr, c.message) {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
	if left := harness.Must(os.ReadDir(dir))(t); len(left) != 1 || string(harness.Must(os.ReadFile(kept))(t)) != "precious" {
		t.Errorf("the directory changed: %v", left)
	}
	harness.RunCommand(t, recordCommand(t, node, kept, "--force", "--", "true"))
	if rows, err := readRecorded(kept); len(rows.where("gpu", "0")) < 2 {
		t.Errorf("--force gave %d rows: %v", len(rows), err)
	}
}

func TestRecordForADurationToStandardOutput(t *testing.T) {
	t.Parallel()
	duration := 1200 * time.Millisecond
	got := harness.RunCommand(t, recordCommand(t, harness.NewHGX(t), "-", "--interval=1h", "--duration="+duration.String()))
	run := reportOf(t, got.Stdout, "-").Runs[0]
	if len(run.GPUs) != 8 || run.Duration < duration.Seconds() || run.GPUs[0].Metrics["power_watts"].Samples > 2 {
		t.Errorf("got %+v", run)
	}
}
