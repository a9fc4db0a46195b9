package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
	"gpu_node_exporter/internal/tool/report"
)

// eachFault gives each of the named faults a healthy node of its own.
func eachFault(t *testing.T, names string, test func(*testing.T, *simnode.Node, simnode.Fault)) {
	t.Parallel()
	for name := range strings.FieldsSeq(names) {
		fault, known := simnode.FaultNamed(name)
		if !known {
			t.Fatalf("no fault is named %s", name)
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, harness.NewHGX(t), fault)
		})
	}
}

// expectOneFault wants a single problem, of one kind and one device, and the report's first line to report it.
func expectOneFault(r *recordRun, run *report.Run, kind, device string, beforeStart bool) {
	r.t.Helper()
	var got []string
	for _, p := range run.Conclusion.Problems {
		var devices []string
		for _, part := range p.Parts {
			devices = append(devices, part.Device)
		}
		got = append(got, fmt.Sprint(p.Kind, " ", strings.Join(devices, " "), " ", p.BeforeStart))
	}
	headline, _, _ := strings.Cut(reportIn(r.t, "", r.path).Stdout, "\n")
	if want := fmt.Sprint(kind, " ", device, " ", beforeStart); !slices.Equal(got, []string{want}) || len(run.Faults) == 0 || !strings.Contains(headline, ": 1 fault, on ") {
		r.t.Errorf("want %q; got %q, the faults %v and %q", want, got, run.Faults, headline)
	}
}

func TestRecordWarnsOfAFaultFromBeforeTheStart(t *testing.T) {
	const faults = "gpu-off-bus gpu-lost gpu-hung gpu-no-driver port-down port-slow pcie-narrow power-brake xid-gsp-timeout"
	eachFault(t, faults, func(t *testing.T, node *simnode.Node, fault simnode.Fault) {
		device := fault.Apply(node, 3)
		r := startRecording(t, node, "--interval=200ms")
		r.await(2, "gpu", "0", "status", "ok")
		// A machine that is very busy has to leave the finding to a later check.
		early := len(r.await(1, "kind", "finding", "fault", fault.Check).where("kind", "finding", "elapsed_seconds", "0")) > 0
		rows, run := r.finish()
		if warned := strings.Contains(r.Output(), " before the start: "); warned != early || r.Output() == "" {
			t.Errorf("standard error has %q", r.Output())
		}
		if early {
			expectOneFault(r, run, fault.Check, device, true)
		}
		if len(run.GPUs) != 8 || strings.HasPrefix(fault.Name, "gpu-") && len(rows.where("kind", "gpu", "device", "pci-"+device, "power_watts", "")) == 0 {
			t.Errorf("got %d GPUs, and these rows of %s: %v", len(run.GPUs), device, rows.where("device", "pci-"+device))
		}
	})
}

func TestRecordMakesOneFaultOfWhatBreaksInMidRun(t *testing.T) {
	const faults = "gpu-off-bus gpu-unplugged port-down nic-unplugged pcie-narrow nvlink-down gpu-hot nic-hot uvm-fatal"
	eachFault(t, faults, func(t *testing.T, node *simnode.Node, fault simnode.Fault) {
		r := startRecording(t, node, "--interval=200ms")
		r.await(1, "device", "checks", "status", "ok")
		r.await(2, "gpu", "3", "status", "ok")
		device := fault.Apply(node, 3)
		r.await(1, "kind", "finding", "fault", fault.Check)
		_, run := r.finish()
		expectOneFault(r, run, fault.Check, device, false)
	})
}

func TestRecordMakesOneFaultOfALibraryThatFailsForAWhile(t *testing.T) {
	eachFault(t, "library-crashing library-hung", func(t *testing.T, node *simnode.Node, fault simnode.Fault) {
		r := startRecording(t, node, "--interval=200ms")
		for gpu := range node.GPUs {
			r.await(1, "gpu", fmt.Sprint(gpu), "status", "ok")
		}
		fault.Apply(node, 0)
		r.await(len(node.GPUs), "kind", "fault", "fault", "gpu_unresponsive")
		r.awaitMore(5, "kind", "gpu", "gpu", "0")
		node.Repair()
		for gpu := range node.GPUs {
			r.awaitMore(1, "gpu", fmt.Sprint(gpu), "status", "ok")
		}
		_, run := r.finish()
		if problems := run.Conclusion.Problems; len(problems) != 1 || problems[0].Kind != "gpu_unresponsive" || len(run.Faults) == 0 {
			t.Errorf("got %s", reportIn(t, "", r.path).Stdout)
		}
	})
}

func TestRecordMissesAPartThatTheStateRemembers(t *testing.T) {
	t.Parallel()
	node, dir := harness.NewHGX(t), t.TempDir()
	exporter := harness.Serve(t, node, "--path.state="+dir)
	exporter.Await(harness.Healthy, harness.Counts(8, "gpunode_gpu_temperature_celsius"))
	exporter.Stop()
	saved := harness.Must(os.ReadFile(filepath.Join(dir, "state.json")))(t)

	r := startRecording(t, node, "--path.state="+dir)
	r.await(1, "device", "checks", "status", "ok")
	r.await(1, "gpu", "0", "status", "ok")
	// check has a lock of its own on NVML, which a recording must leave to it.
	runCheck(t, node).expect(t, 0)
	if rows, run := r.finish(); run.Conclusion.Status != model.StatusOK || len(rows.where("device", "inventory", "status", "ok")) != 1 {
		t.Errorf("got %+v", run.Conclusion)
	}

	device := node.Break("gpu-unplugged", 3)
	r = startRecording(t, node, "--path.state="+dir)
	r.await(1, "kind", "finding", "fault", "gpu_missing", "device", "pci-"+device)
	if _, run := r.finish(); run.Conclusion.Summary != "1 fault, on former GPU 3." {
		t.Errorf("got %+v", run.Conclusion)
	}
	if now := harness.Must(os.ReadFile(filepath.Join(dir, "state.json")))(t); string(now) != string(saved) {
		t.Error("record wrote the state file")
	}
}

func TestARunIsNotOKByAConfigurationThatCouldNotBeRead(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.Write("config.yml", "expct: {gpus: 9}")
	r := startRecording(t, node, "--config.file="+node.Path("config.yml"))
	r.await(1, "device", "checks", "status", "unknown")
	if _, run := r.finish(); run.Conclusion.Status != model.StatusUnknown {
		t.Errorf("got %+v", run.Conclusion)
	}
}

func TestRecordGoesByTheConfigurationAndRunsDespiteABadOne(t *testing.T) {
	t.Parallel()
	node, config := harness.NewHGX(t), filepath.Join(t.TempDir(), "config.yml")
	node.Break("pcie-narrow", 3)
	for _, c := range []struct {
		content, warning string
		severity         model.Severity
	}{
		{"checks: {pcie_link_degraded: advice}", "", model.Advice},
		{"checks: {no_such_check: advice}", "no_such_check", model.Warning},
	} {
		harness.Check(t, os.WriteFile(config, []byte(c.content), 0o644))
		path := filepath.Join(t.TempDir(), "run.csv")
		got := harness.RunCommand(t, recordCommand(t, node, path, "--config.file="+config, "--", "echo", "ran"))
		problems := reportOf(t, "", path).Runs[0].Conclusion.Problems
		if got.Stdout != "ran\n" || !strings.Contains(got.Stderr, c.warning) || len(problems) != 1 || problems[0].Severity != c.severity {
			t.Errorf("%s: got %+v and %d problems", c.content, got, len(problems))
		}
	}
}
