package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/diag"
	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/pcie"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

const (
	// Three GPUs are enough to tell which of a pair is at fault. The one in the middle gets the faults.
	threeGPUs = "--gpus=2,3,4"
	faultyGPU = "0000:5d:00.0"
	// highBit is in a part of the stand-in's 512 KiB that only the memory test reaches.
	highBit = "2403261"
)

// diagCommand keeps the result in the node's "state", and has no perftest unless a flag names one.
func diagCommand(t *testing.T, node *simnode.Node, flags ...string) *exec.Cmd {
	t.Helper()
	harness.Check(t, os.MkdirAll(node.Path("state"), 0o755))
	command := exec.Command(harness.Binary(t), append([]string{"diag"}, harness.Flags(node, append(flags, diagState(node))...)...)...)
	if !slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "--perftest=") }) {
		command.Args = append(command.Args, "--perftest="+node.Path("absent"))
	}
	return command
}

func diagState(node *simnode.Node) string { return "--path.state=" + node.Path("state") }

type diagOutcome struct {
	diag.Result
	code int
}

func runDiag(t *testing.T, node *simnode.Node, flags ...string) diagOutcome {
	t.Helper()
	outcome := harness.RunCommand(t, diagCommand(t, node, append(flags, "--format=json")...))
	return parseDiag(t, cmp.Or(outcome.Stdout, outcome.Stderr), outcome.Code)
}

func parseDiag(t *testing.T, output string, code int) (o diagOutcome) {
	t.Helper()
	if o.code = code; json.Unmarshal([]byte(output), &o.Result) != nil {
		t.Fatalf("exit %d: %s", code, output)
	}
	return o
}

// expect wants just these tests under load to have failed or warned, each as "STATUS TEST DEVICE".
func (o diagOutcome) expect(t *testing.T, code int, want ...string) diagOutcome {
	t.Helper()
	var got []string
	for _, test := range o.Tests {
		if test.UnderLoad() && (test.Status == model.TestFailed || test.Status == model.TestWarned) {
			got = append(got, fmt.Sprint(test.Status, " ", test.Test, " ", test.Device))
		}
	}
	if o.code != code || !slices.Equal(got, want) {
		t.Errorf("exit %d with %q, want %d with %q:\n%s", o.code, got, code, want, o.lines())
	}
	return o
}

func (o diagOutcome) lines() (lines string) {
	for _, test := range o.Tests {
		if test.UnderLoad() || test.Status != model.TestPassed {
			lines += fmt.Sprintf("%s %s %s: %s\n", test.Status, test.Test, test.Device, test.Reason)
		}
	}
	for _, what := range o.NotChecked {
		lines += "not judged: " + what + "\n"
	}
	return lines + strings.Join(o.Errors, "\n")
}

// says matches patterns against lines of "STATUS TEST DEVICE: REASON", what was not checked, and the errors.
func (o diagOutcome) says(t *testing.T, patterns ...string) {
	t.Helper()
	stressExpect(t, o.lines(), patterns...)
}

func TestDiagPassesAHealthyNode(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	o := runDiag(t, node, "--level=3", "--duration=1s", "--perftest="+node.InstallPerftest(t.TempDir())).expect(t, 0)
	want := map[string]float64{
		"memory": 15 * 32 << 10, "memory_bandwidth": 2800e9, "host_copy": stressEfficiency * pcie.Capacity(5, 16), "peer_copy": 370e9, "fp32": 50e12, "tensor": 700e12, "burn": 700e12,
	}
	counts := map[string]int{}
	for _, test := range o.Tests {
		if counts[test.Test]++; test.Status != model.TestPassed {
			t.Errorf("%+v", test)
		}
		if value := want[test.Test]; value > 0 {
			stressExpectWithin(t, test.Test, test.Value, 0.999*value, 1.001*value)
		}
	}
	for test := range want {
		if counts[test] != 8 {
			t.Errorf("%s has %d rows", test, counts[test])
		}
	}
	// Eight GPUs have 56 pairs. The ports make a ring of eight, and the bond writes to itself.
	if len(o.Pairs) != 56+9 || counts["rdma"] != 9+8 || len(counts) != len(checks.All)+8 || len(o.NotChecked) != 1 || o.Status != model.StatusOK || o.Version != 1 {
		t.Errorf("%d pairs, and the rows %v", len(o.Pairs), counts)
	}
	o.says(t, `rdma mlx5_0/1: 2 pairs; GPU memory`, `rdma mlx5_bond_0/1: 1 pair; host memory, looped back`, `burn .*exact products of 64 by 64; up to 612 of 700 W`,
		`not judged: the cable of mlx5_bond_0/1`)
	stressExpect(t, node.Read("perftest/calls"), `--ib-dev=mlx5_0 .*--use_cuda_bus_id=`+node.GPUs[0].Address+` --bind_source_ip=127.0.0.1\n`)
}

func TestDiagPassesOtherKindsOfNode(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"b200", "gb200", "roce", "rtx3090", "dgx-spark"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			node := harness.NewNode(t, simnode.Spec{Kind: kind})
			node.InstallCUDA()
			node.VacateAll()
			runDiag(t, node, "--tests=memory_bandwidth,host_copy,tensor,peer_copy").expect(t, 0).says(t, "pass host_copy")
		})
	}
}

func TestDiagHeedsASlowLinkThatIsAccepted(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	node.Set("3.width", "4")
	node.TrainLink(faultyGPU, 5, 4)
	node.Write("config.yml", "accept: [{check: pcie_link_degraded, device: GPU 3}]")
	runDiag(t, node, "--gpus=2,3", "--tests=host_copy", "--config.file="+node.Path("config.yml")).expect(t, 0).says(t, "h2d 13.4")
}

func TestDiagFailsExactlyTheFaultyTestAndGPU(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ key, value, test, reason string }{
		"a bit stuck at 0":                {"stuck_at_0", highBit, "memory", `in block 10 of 15: 1 word, from byte 0x1570 on, where bits 0x2000000000000000`},
		"a bit stuck at 1":                {"stuck_at_1", highBit, "memory", `in block 10 of 15: 1 word`},
		"an address line that aliases":    {"dead_address_line", "18", "memory", `in block 1 of 15, once the others were written`},
		"one wrong FP32 sum in a million": {"wrong_every.fp32", "1000000", "fp32", `wrong data in product 244`},
		"one on the tensor cores":         {"wrong_every.tensor", "1000000", "tensor", `wrong data in product 244`},
		"a slow PCIe link":                {"width", "8", "host_copy", `50 % of the speed of comparable parts, 53.6 GB/s`},
		"slow NVLinks":                    {"speed.peer", "0.6", "peer_copy", `4 of 4 pairs.*60 % of the speed of comparable parts`},
		"a link that corrupts":            {"corrupt.peer", "1", "peer_copy", `2 of 4 pairs.*wrong data after copies between the GPUs`},
		"slow memory":                     {"speed.memory", "0.5", "memory_bandwidth", `50 % of the speed of comparable parts`},
		"an error of the hardware":        {"cuMemcpyPeerAsync", "!220", "peer_copy", `the GPU failed: cuMemcpyPeerAsync: CUDA error 220`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := stressNode(t)
			if c.key != "width" {
				c.key = "cuda." + c.key
			}
			node.SetGPU(node.GPUs[3], c.key, c.value)
			failure := "fail " + c.test + " " + faultyGPU
			runDiag(t, node, threeGPUs).expect(t, 2, failure).says(t, failure+": .*"+c.reason, "fail diag_failed "+faultyGPU, "skip rdma : perftest cannot be run")
		})
	}
}

// The usual matrices of the stand-in are too small to be made by repeating their first columns.
func TestDiagKnowsTheAnswerOfLargerProducts(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	node.Set("cuda.memory", "20000000")
	runDiag(t, node, "--gpus=3", "--tests=tensor", "--duration=1s").expect(t, 0).says(t, `pass tensor .*exact products of 512 by 512`)
}

func TestDiagVerifiesEachKindOfCopy(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	node.Set("0.cuda.corrupt.host", "1", "1.cuda.corrupt.memory", "1", "2.cuda.dead_address_line", "6")
	runDiag(t, node, "--gpus=0,1,2", "--tests=memory,memory_bandwidth,host_copy").says(t, `fail host_copy 0000:18:00.0: wrong data`,
		`fail memory_bandwidth 0000:2a:00.0: wrong data`, `pass host_copy 0000:2a:00.0`, `fail memory 0000:3a:00.0: wrong data in block 1 `)
}

func TestDiagEndsWhenTheDriverHangs(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		key, tests string
		code       int
		failures   []string
		says       string
	}{
		"one GPU":       {"3.cuda.cublasSasum_v2", "host_copy,fp32,tensor", 2, []string{"fail fp32 " + faultyGPU}, `(?s)it hung.*skip tensor ` + faultyGPU + `.*pass tensor`},
		"between GPUs":  {"3.cuda.cuMemcpyPeerAsync", "peer_copy", 2, []string{"fail peer_copy " + faultyGPU}, `it hung`},
		"every GPU":     {"cuda.cuEventSynchronize", "memory,fp32", 3, nil, `the driver hung in fp32`},
		"while loading": {"3.cuda.cublasCreate_v2", "memory,fp32", 3, nil, `skip fp32 ` + faultyGPU + `: libcuda has not answered`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := stressNode(t)
			node.Set(c.key, simnode.Hang)
			runDiag(t, node, threeGPUs, "--tests="+c.tests, "--timeout=8s").expect(t, c.code, c.failures...).says(t, c.says)
		})
	}
}

func TestDiagNotesWhatTheNodeShowsDuringATest(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	gpus := node.GPUs
	// None of this happens during the test, but for the link that speeds up.
	node.SetGPU(gpus[7], "replays", "1000")
	node.Log(simnode.XidLine(gpus[7].Address, 13, "Graphics Exception"))
	node.TrainLink(gpus[7].Address, 1, 16)
	node.Set("cuda.cuMemFree_v2", simnode.Hang)
	p := harness.Spawn(t, diagCommand(t, node, "--tests=memory_bandwidth", "--format=json"))
	stressAwaitCopies(t, node, gpus[0], 1)

	node.Log(simnode.XidLine(gpus[0].Address, 31, "MMU Fault"))
	node.Set("1.ecc_volatile.1", "2", "2.replays", "81", "4.field.165.5", "0", "5.field.270", "3000000000", "6.throttle_bits", "128", "7.replays", "1080")
	node.TrainLink(gpus[3].Address, 5, 8)
	node.TrainLink(gpus[7].Address, 5, 16)
	node.Set("cuda.cuMemFree_v2", "")
	var want []string
	for i, status := range []string{"fail", "fail", "fail", "fail", "fail", "warn", "warn"} {
		want = append(want, status+" memory_bandwidth "+gpus[i].Address)
	}
	code := stressEnd(p)
	parseDiag(t, p.Output(), code).expect(t, 2, want...).says(t, want[0]+": Xid 31", want[1]+": uncorrected ECC errors rose by 2", want[2]+": 81 PCIe replays",
		want[3]+": its PCIe link fell from 32GT/s x16 to 32GT/s x8", want[4]+": NVLink 5 went down", want[5]+": slowed down by heat", want[6]+": slowed down by the power brake")
}

func TestDiagSkipsWhatItCannotRun(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		settings, flags []string
		code            int
		says            []string
	}{
		"no cuBLAS":               {nil, []string{"--cublas.library=absent.so"}, 3, []string{`skip fp32 .*--cublas.library.*absent.so`, `pass memory `, `fp32 gave no result on GPU 2 .* and 1 more`}},
		"no libcuda":              {nil, []string{"--cuda.library=absent.so"}, 3, []string{`skip memory .*--cuda.library`, `no test under load could run$`}},
		"out of memory":           {[]string{"3.cuda.cuMemAlloc_v2", "!2"}, nil, 3, []string{`skip memory .*CUDA_ERROR_OUT_OF_MEMORY`, `could run on GPU 3`}},
		"a crash while loading":   {[]string{"3.cuda.cublasCreate_v2", simnode.Crash}, nil, 3, []string{`skip fp32 ` + faultyGPU + `.*SIGSEGV`, `pass peer_copy ` + faultyGPU}},
		"a cuBLAS for other GPUs": {[]string{"3.cuda.cublasGemmEx", "!8"}, nil, 3, []string{`skip fp32 ` + faultyGPU + `.*cuBLAS status 8`}},
		"most memory taken":       {[]string{"3.cuda.memory_of_others", "2097152"}, nil, 3, []string{`skip memory ` + faultyGPU + `: only 20 % of the GPU's memory is free`}},
		"no fabric manager":       {[]string{"cuda.cuInit", "!802"}, nil, 3, []string{`memory gave no result .*the fabric manager is not running.*802.*start nvidia-fabricmanager`}},
		"no peer access":          {[]string{"cuda.no_peers", "1"}, nil, 0, []string{`skip peer_copy .*no peer access`}},
		"a GPU in use":            {[]string{"3.pids", "4242"}, nil, 3, []string{`skip memory : a GPU is in use`, `GPU 3 .* is in use: process 4242.*--force`}},
		"a broken GPU":            {[]string{"3.remap_failed", "1"}, nil, 2, []string{`skip memory ` + faultyGPU + `.*gpu_row_remap_failed`, `pass memory 0000:3a`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := stressNode(t)
			node.Set(c.settings...)
			runDiag(t, node, append(c.flags, "--gpus=2,3", "--tests=memory,fp32,peer_copy")...).expect(t, c.code).says(t, c.says...)
			if name == "a GPU in use" && node.Copied(node.GPUs[2]) != [2]uint64{} {
				t.Error("it did not refuse")
			}
		})
	}
}

func TestDiagOnlyWarnsOfASlowGPUThatIsInUse(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	node.Set("3.pids", "4242", "3.cuda.speed.fp32", "0.5")
	runDiag(t, node, "--gpus=2,3", "--tests=fp32", "--force").expect(t, 1, "warn fp32 "+faultyGPU).says(t, "may be in use")
}

func TestDiagJudgesALoneGPUByItsLinkAndTheMinimums(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	node.Write("config.yml", "diag: {minimums: {fp32_tflops: 49, tensor_tflops: 701}}")
	node.Set("3.generation", "3", "3.cuda.integrated", "1")
	o := runDiag(t, node, "--gpus=3", "--config.file="+node.Path("config.yml")).expect(t, 2, "fail host_copy "+faultyGPU, "fail tensor "+faultyGPU)
	o.says(t, `21 % of the link's capacity, 63.0 GB/s`, `of the configured minimum, 701.0 TFLOPS`, `skip peer_copy : it needs two GPUs`)
	memory := o.Tests[slices.IndexFunc(o.Tests, model.DiagTest.UnderLoad)]
	stressExpectWithin(t, "the share of memory that is also the host's", memory.Value, 256<<10, 256<<10)
}

func firstAllowedCPU(t *testing.T) (cpu int) {
	t.Helper()
	var allowed unix.CPUSet
	harness.Check(t, unix.SchedGetaffinity(0, &allowed))
	for !allowed.IsSet(cpu) {
		cpu++
	}
	return cpu
}

func TestDiagCopiesFromTheGPUsOwnNUMANode(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	cpu := firstAllowedCPU(t)
	node.Write("sys/devices/system/node/node1/cpulist", fmt.Sprint(cpu))
	node.Set("4.cuda.local_cpu", fmt.Sprint(cpu))
	runDiag(t, node, "--gpus=3,4", "--tests=host_copy").expect(t, 0).says(t, `0000:9a:00.0: h2d 53.6, d2h 53.6`)
}

func TestADiagFailureHoldsUntilItsTestPasses(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	state, finding, failure := diagState(node), "diag_failed "+faultyGPU, "fail host_copy "+faultyGPU
	node.Set("3.width", "8")
	runDiag(t, node, "--gpus=2,3", "--tests=host_copy").expect(t, 2, failure)
	node.Reboot()
	runCheck(t, node, state).expect(t, 2, finding)
	mustContain(t, harness.Run(t, "history", state).Stdout, "Last diag: level 2", "neither passed nor cleared", "50 % of the speed of comparable parts")

	exporter := harness.Serve(t, node, state)
	exporter.Await(harness.Finds(finding))
	awaitHistory(t, state, finding)
	runDiag(t, node, "--gpus=3", "--tests=memory").expect(t, 2)
	runDiag(t, node, "--gpus=3", "--tests=host_copy").expect(t, 2, failure).says(t, "when it last failed")
	node.Set("3.width", "16")
	runDiag(t, node, "--gpus=3", "--tests=host_copy").expect(t, 0)
	exporter.Await(harness.Finds())
	if listing := listHistory(t, state, "GPU", "3"); len(listing.DiagFailures) > 0 || listing.LastDiag.Status != model.StatusOK || len(listing.LastDiag.Tests) != 1 {
		t.Errorf("%+v", listing)
	}

	exporter.Stop()
	node.Set("3.cuda.stuck_at_1", highBit)
	runDiag(t, node, "--gpus=3", "--tests=memory").expect(t, 2, "fail memory "+faultyGPU)
	snapshot := harness.Run(t, harness.Flags(node, "snapshot", state, "--redact", "-o", node.Path("node.json"))...)
	if mustContain(t, harness.Run(t, "check", "--from", node.Path("node.json")).Stdout, finding); strings.Contains(node.Read("node.json"), node.GPUs[3].UUID) {
		t.Errorf("it is not redacted: %+v", snapshot)
	}
	harness.Run(t, harness.Flags(node, "clear", state, "GPU", "3")...)
	runCheck(t, node, state).expect(t, 0)
}

func TestDiagTestsARepeatOffender(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	node.Write("config.yml", "repeats: {count: 1}")
	node.Log(simnode.XidLine(faultyGPU, 94, "Contained: SM"))
	runDiag(t, node, "--gpus=3", "--tests=memory", "--config.file="+node.Path("config.yml")).expect(t, 2).says(t, "fail repeated_fault "+faultyGPU, "pass memory "+faultyGPU)
}

func TestDiagLevel1ListsEveryCheckAndLoadsNothing(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t) // whose GPUs are in use, and which has no libcuda
	if o := runDiag(t, node, "--level=1").expect(t, 0); len(o.Tests) != len(checks.All) || o.lines() != "" {
		t.Errorf("%+v", o.Tests)
	}
	node.Break("gpu-off-bus", 3)
	outcome := harness.RunCommand(t, diagCommand(t, node, "--level=1"))
	stressExpect(t, outcome.Stdout, `^CRITICAL: gpu_off_bus `+faultyGPU, `\npass +rdma_port_down +node`, `\nskip +xid +`+faultyGPU+` .*follows from`, `\ngpu_off_bus: Drain`)
	if waiting := harness.Must(os.ReadDir(node.Path("state")))(t); outcome.Code != 2 || len(waiting) != 2 { // the last result, and the reserve
		t.Errorf("exit %d, and it left %v", outcome.Code, waiting)
	}
}

func TestDiagGeneratesLoadShowsProgressAndStopsOnCtrlC(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	g := node.GPUs[7]
	exporter := harness.Serve(t, node)
	keyboard, terminal := recordTerminal(t)
	var stdout strings.Builder
	command := diagCommand(t, node, "--gpus=7", "--tests=host_copy", "--duration=20m", "--format=json")
	command.Stdin, command.Stdout, command.Stderr, command.SysProcAttr = terminal, &stdout, terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	harness.Check(t, command.Start())
	t.Cleanup(func() { _ = command.Process.Kill() })
	for shown, buffer := "", make([]byte, 1024); !strings.Contains(shown, "\r\x1b[KTest 1 of 1: host_copy, 0s of 20m0s"); {
		shown += string(buffer[:harness.Must(keyboard.Read(buffer))(t)])
	}
	exporter.Await(harness.Between(100e6, math.Inf(1), "gpunode_gpu_pcie_observed_bytes_total", "UUID", g.UUID, "direction", "rx"))
	runCheck(t, node).expect(t, 0) // a scheduler's check does not wait for it
	harness.Must(keyboard.WriteString("\x03"))(t)
	_ = command.Wait()
	parseDiag(t, stdout.String(), command.ProcessState.ExitCode()).expect(t, 3).says(t, `skip host_copy .*: interrupted`)
}

func TestDiagRefusesAUsageError(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	for flags, want := range map[string]string{
		"--level=4": `--level: "4"`, "--tests=memory,": `--tests: "" is not one of memory,`, "--level=2 --tests=burn": "--level=2 does not include", "--gpus=8": `--gpus: no such GPU: "8"`,
		"--duration=1m": "--duration is for", "--level=3 --duration=0s": "1s or more", "--timeout=0s": "1s or more", "--peer=node2": "--peer: .*missing port",
		"--level=1 --peer=127.0.0.1:1": "--peer is for", "--listen=127.0.0.1:0 --level=3": "--listen cannot be used", "--perftest.gid-index=-1": "gid-index", "--peer=127.0.0.1:1": "--peer needs the secret", "--secret-file=absent": "--secret-file is for", "--listen=127.0.0.1:0 --secret-file=absent": "--secret-file: .*absent",
		"--levle=1": "did you mean --level",
	} {
		outcome := harness.RunCommand(t, diagCommand(t, node, strings.Fields(flags)...))
		if stressExpect(t, outcome.Stderr, want); outcome.Code != 3 || outcome.Stdout != "" {
			t.Errorf("%s gives %+v", flags, outcome)
		}
	}
}
