package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/diag/stress"
	"gpu_node_exporter/internal/model/pcie"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

// stressEfficiency is the share of the line rate at which the stand-in copies.
const stressEfficiency = 0.85

// stressNode is an idle HGX node with the stand-in for libcuda. When its test ends, no process may hold either library.
func stressNode(t *testing.T) *simnode.Node {
	t.Helper()
	node := harness.NewHGX(t)
	library := node.InstallCUDA()
	node.VacateAll()
	t.Cleanup(func() {
		if pids := append(simnode.Holders(library), simnode.Holders(node.Library())...); len(pids) > 0 {
			t.Errorf("the processes %v were left behind", pids)
		}
	})
	return node
}

func stressArguments(node *simnode.Node, flags ...string) []string {
	return append([]string{"stress"}, harness.Flags(node, flags...)...)
}

func stressResult(t *testing.T, node *simnode.Node, flags ...string) (result stress.Result) {
	t.Helper()
	outcome := harness.Run(t, stressArguments(node, append(flags, "--format=json")...)...)
	if outcome.Code != 0 {
		t.Fatalf("exit %d: %s", outcome.Code, outcome.Stderr)
	}
	harness.Check(t, json.Unmarshal([]byte(outcome.Stdout), &result))
	return result
}

// stressUnderWay returns once a long run is copying into a GPU.
func stressUnderWay(t *testing.T, node *simnode.Node, g simnode.GPU, flags ...string) *harness.Process {
	t.Helper()
	command := exec.Command(harness.Binary(t), stressArguments(node, append(flags, "--duration=10m")...)...)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // as a shell would
	p := harness.Spawn(t, command)
	stressAwaitCopies(t, node, g, 1e9)
	return p
}

func stressAwaitCopies(t *testing.T, node *simnode.Node, g simnode.GPU, more uint64) {
	t.Helper()
	enough := node.Copied(g)[0] + more
	harness.Eventually(t, func() error {
		if copied := node.Copied(g)[0]; copied < enough {
			return fmt.Errorf("only %d of %d bytes have been copied", copied, enough)
		}
		return nil
	})
}

// stressEnd waits for a run to end by itself.
func stressEnd(p *harness.Process) int { return p.End(0) }

func stressExpect(t *testing.T, output string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("nothing matches %q in:\n%s", pattern, output)
		}
	}
}

func stressExpectWithin(t *testing.T, what string, got *float64, low, high float64) {
	t.Helper()
	if got == nil {
		t.Errorf("%s is absent", what)
	} else if *got < low || *got > high {
		t.Errorf("%s is %g, want %g to %g", what, *got, low, high)
	}
}

func TestStressMeasuresTheLink(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	g := node.GPUs[2]
	// On this link a copy takes 79 ms, so the queue survives a busy machine's delays.
	node.TrainLink(g.Address, 1, 16)
	node.SetGPU(g, "generation", "1")
	const size = 256 << 20
	capacity := pcie.Capacity(1, 16)
	rate := stressEfficiency * capacity

	result := stressResult(t, node, "--gpus=2", "--size=256MiB", "--streams=1,3", "--duration=3s")
	got := result.GPUs[0]
	if len(result.GPUs) != 1 || got.UUID != g.UUID || len(got.Phases) != 3 || len(result.Errors) > 0 {
		t.Fatalf("got %+v", got)
	}
	for i, streams := range []int{0, 1, 3} {
		phase := got.Phases[i]
		if phase.Streams != streams || len(phase.Flows) != 2 || phase.Bottleneck != nil {
			t.Fatalf("phase %d is %+v", i, phase)
		}
		for _, flow := range phase.Flows {
			what := fmt.Sprint(flow.Direction, " with ", streams, ": ")
			if streams == 0 {
				stressExpectWithin(t, what+"latency", &flow.Latency.Median, 1e-6, size/rate/2)
				continue
			}
			stressExpectWithin(t, what+"capacity", phase.Capacity, capacity, capacity)
			stressExpectWithin(t, what+"rate", flow.Rate, 0.7*rate, rate)
			stressExpectWithin(t, what+"sampled mean", flow.SampledMean, 0.7*rate, 1.3*rate)
			stressExpectWithin(t, what+"sampled peak", flow.SampledPeak, 0.9*rate, math.Inf(1))
			// A small copy waits behind one or two large ones of each stream.
			stressExpectWithin(t, what+"latency", &flow.Latency.Median, 0.9*float64(streams)*size/rate, math.Inf(1))
		}
	}
	for direction, moved := range node.Copied(g) {
		told := int64(load.ProbeBytes) // the one that warms up
		for _, phase := range got.Phases {
			told += phase.Flows[direction].Bytes + int64(phase.Flows[direction].Latency.Copies*load.ProbeBytes)
		}
		if uint64(told) != moved {
			t.Errorf("direction %d: it tells of %d bytes, and moved %d", direction, told, moved)
		}
	}
	if got.Replays == nil || *got.Replays != 0 || got.LinkChanges == nil || *got.LinkChanges != 0 || len(got.AER) == 0 || got.Faults == nil || len(got.Faults) > 0 {
		t.Errorf("a sound link shows %+v", got.LinkEvents)
	}
}

func TestStressLoadsOnlyWhatWasChosen(t *testing.T) {
	t.Parallel()
	for loaded, direction := range []string{"h2d", "d2h"} {
		t.Run(direction, func(t *testing.T) {
			t.Parallel()
			node := stressNode(t)
			names := "--gpus=0," + node.GPUs[1].UUID + ",0000" + strings.ToUpper(node.GPUs[3].Address) + ",0"
			result := stressResult(t, node, names, "--gpus=9a:00.0", "--direction="+direction, "--size=4096", "--streams=2", "--duration=1s")
			if len(result.GPUs) != 4 {
				t.Errorf("it tells of %d GPUs", len(result.GPUs))
			}
			for _, g := range node.GPUs {
				moved := node.Copied(g)
				if chosen := slices.Contains([]int{0, 1, 3, 4}, g.Index); (moved[loaded] > 0) != chosen || moved[1-loaded] > 0 {
					t.Errorf("GPU %d moved %v", g.Index, moved)
				}
			}
		})
	}
}

func TestStressTellsTroubleDuringTheRun(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	g, other := node.GPUs[1], node.GPUs[5]
	uplink := node.PCIPath(g.Address)[1]
	// None of this happened during the run.
	node.SetGPU(g, "replays", "100")
	node.SetAER(g.Address, "cor", 40)
	node.Log(simnode.XidLine(g.Address, 13, "Graphics Exception"), simnode.XidLine(other.Address, 13, "Graphics Exception"))
	node.TrainLink(uplink, 3, 16)

	p := stressUnderWay(t, node, g, "--gpus=1,5", "--streams=1")
	node.SetGPU(g, "replays", "107")
	node.SetAER(g.Address, "cor", 45)
	node.SetAER(uplink, "nonfatal", 1)
	node.TrainLink(g.Address, 5, 8)
	node.Log(simnode.XidLine(g.Address, 32, "Channel ID 00000008"))
	stressAwaitCopies(t, node, g, 150e9) // by when the node has been read again
	// A terminal sends Ctrl-C to the whole group.
	harness.Check(t, syscall.Kill(-p.Cmd.Process.Pid, syscall.SIGINT))
	if code := stressEnd(p); code != 1 {
		t.Errorf("exit %d", code)
	}
	troubled, sound, _ := strings.Cut(p.Output(), "GPU 5 (")
	stressExpect(t, troubled, `idle +h2d`, ` 1 +d2h +\d+\.\d\d `, `Replays: +7\n`, g.Address+`: 5 correctable`, uplink+`: 1 non-fatal`,
		g.Address+`: 32GT/s x16 to 32GT/s x8`, `Faults: +`+g.Address+`: Xid 32 .*, 1 time\n\n`, `above `+uplink+` carries only 15.75 GB/s`)
	stressExpect(t, sound, `Replays: +none\n +AER errors: +none\n +Link changes: +none\n +Faults: +none`, `cut short`, `interrupted`)
}

func TestStressRefusesAGPUInUse(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		occupy func(*simnode.Node, simnode.GPU)
		want   string
	}{
		"process":    {func(n *simnode.Node, g simnode.GPU) { n.SetGPU(g, "pids", "4242") }, "is in use: process 4242"},
		"busy":       {func(n *simnode.Node, g simnode.GPU) { n.SetGPU(g, "utilization", "3") }, "is in use: it is 3 % busy"},
		"memory":     {func(n *simnode.Node, g simnode.GPU) { n.SetGPU(g, "memory_used", "8589934592") }, "is in use: 8.0 GiB"},
		"unreported": {func(n *simnode.Node, g simnode.GPU) { n.SetGPU(g, "utilization", "!999") }, "may be in use: NVML does not give"},
		"mismatch":   {func(n *simnode.Node, _ simnode.GPU) { n.Set("init", "!18") }, "may be in use: NVML cannot be asked .version_mismatch"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := stressNode(t)
			g := node.GPUs[6]
			c.occupy(node, g)
			outcome := harness.Run(t, stressArguments(node)...)
			stressExpect(t, outcome.Stderr, g.Address+`\)? `+c.want, "--force")
			if outcome.Code != 1 || outcome.Stdout != "" || slices.ContainsFunc(node.GPUs, func(g simnode.GPU) bool { return node.Copied(g) != [2]uint64{} }) {
				t.Errorf("it did not refuse: %+v", outcome)
			}

			forced := stressResult(t, node, "--force", "--gpus="+g.Address, "--streams=1", "--duration=1s").GPUs[0]
			if flow := forced.Phases[1].Flows[0]; flow.Bytes == 0 || name == "mismatch" && (flow.SampledMean != nil || forced.Replays != nil) {
				t.Errorf("forced, it gives %+v and %+v", flow, forced.LinkEvents)
			}
		})
	}
}

func TestStressCopiesFromTheGPUsOwnNUMANode(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	cpu := firstAllowedCPU(t)
	node.Write("sys/devices/system/node/node1/cpulist", fmt.Sprint(cpu))
	p := stressUnderWay(t, node, node.GPUs[4], "--gpus=4")
	defer p.Stop()
	threads := harness.Must(os.ReadDir(fmt.Sprintf("/proc/%d/task", simnode.Holders(node.Path("nvidia/libcuda.so.1"))[0])))(t)
	if !slices.ContainsFunc(threads, func(thread os.DirEntry) bool {
		var cpus unix.CPUSet
		return unix.SchedGetaffinity(harness.Must(strconv.Atoi(thread.Name()))(t), &cpus) == nil && cpus.Count() == 1 && cpus.IsSet(cpu)
	}) {
		t.Error("no thread of the child is bound to the GPU's NUMA node")
	}
}

func TestStressExplainsAFailureToStart(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		settings, flags, environment []string
		want                         string
	}{
		"no library":        {flags: []string{"--cuda.library=absent.so"}, want: `--cuda.library.*absent.so`},
		"no driver":         {settings: []string{"cuda.cuInit", "!803"}, want: `cuInit: CUDA error 803`},
		"no fabric manager": {settings: []string{"cuda.cuInit", "!802"}, want: `the fabric manager is not running.*802.*start nvidia-fabricmanager`},
		"out of memory":     {settings: []string{"1.cuda.cuMemAlloc_v2", "!2"}, want: `GPU 1 .*67108864 bytes of the GPU's memory.*CUDA_ERROR_OUT_OF_MEMORY`},
		"hidden":            {environment: []string{"CUDA_VISIBLE_DEVICES="}, want: `does not see this GPU.*CUDA_VISIBLE_DEVICES is ""`},
		"crash":             {settings: []string{"cuda.cuInit", simnode.Crash}, want: `the CUDA process ended.*SIGSEGV`},
		"hang":              {settings: []string{"cuda.cuInit", simnode.Hang}, flags: []string{"--timeout=2s", "--force"}, want: `has not answered for 2s`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := stressNode(t)
			node.Set(c.settings...)
			command := exec.Command(harness.Binary(t), stressArguments(node, append(c.flags, "--gpus="+node.GPUs[1].Address)...)...)
			command.Env = append(os.Environ(), c.environment...)
			outcome := harness.RunCommand(t, command)
			if stressExpect(t, outcome.Stderr, c.want); outcome.Code != 1 || outcome.Stdout != "" || strings.Count(outcome.Stderr, "\n") != 1 {
				t.Errorf("got %+v", outcome)
			}
		})
	}
}

func TestStressFindsCUDABesideAnNVMLThatWasSearchedFor(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	node.Link("usr/local/nvidia/lib64", "nvidia")
	stressResult(t, node, "--nvml.library=", "--path.rootfs="+node.Root, "--gpus=0", "--streams=1", "--duration=1s")
	if node.Copied(node.GPUs[0])[0] == 0 {
		t.Error("nothing was copied")
	}
}

func TestStressNamesAMissingSymbol(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	stressExpect(t, harness.Run(t, stressArguments(node, "--gpus=0", "--cuda.library="+node.Library())...).Stderr, "undefined symbol: cuInit")
}

func TestStressKeepsWhatItHasWhenAGPUFails(t *testing.T) {
	t.Parallel()
	for fault, want := range map[string]string{simnode.Crash: "SIGSEGV", simnode.Hang: "has not answered for 8s", "!719": "CUDA error 719"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			node := stressNode(t)
			g := node.GPUs[3]
			p := stressUnderWay(t, node, g, "--gpus=3,4", "--timeout=8s")
			// The small copies go on, so one stuck stream must be enough.
			node.SetGPU(g, "cuda.cuEventSynchronize", fault)
			if code := stressEnd(p); code != 1 {
				t.Errorf("exit %d", code)
			}
			stressExpect(t, p.Output(), `(?s)GPU 3 .*idle.*GPU 4 .* 1 +h2d .*cut short`, `gpu_node_exporter: GPU 3 .*`+want)
		})
	}
}

func TestStressLeavesNoChildOfAHungLibrary(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			node := stressNode(t)
			library := node.InstallCUDA()
			p := stressUnderWay(t, node, node.GPUs[0], "--gpus=0")
			if holders := simnode.Holders(library); len(holders) != 1 || !slices.Contains(p.Children(), holders[0]) {
				t.Errorf("libcuda must be in one child, and is in %v", holders)
			}
			node.Set("cuda.cuEventSynchronize", simnode.Hang, "cuda.cuDevicePrimaryCtxRelease_v2", simnode.Hang)
			if code := p.End(signal); signal != syscall.SIGKILL {
				if code != 1 {
					t.Errorf("exit %d", code)
				}
				return
			}
			harness.Eventually(t, func() error {
				if pids := append(simnode.Holders(library), simnode.Holders(node.Library())...); len(pids) > 0 {
					return fmt.Errorf("%v are still running", pids)
				}
				return nil
			})
		})
	}
}

func TestStressRefusesAUsageError(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	for _, flag := range []string{
		"--gpus=8", "--gpus=", "--gpus=0,,1", "--direction=up", "--size=0", "--size=-1MiB", "--size=2GiB", "--size=big", "--size=99999999999EiB",
		"--streams=0", "--streams=1,x", "--streams=65", "--streams=", "--duration=0s", "--timeout=-1s",
	} {
		name, _, _ := strings.Cut(flag, "=")
		if outcome := harness.Run(t, stressArguments(node, flag)...); outcome.Code != 2 || !strings.Contains(outcome.Stderr, name) {
			t.Errorf("%s gives %+v", flag, outcome)
		}
	}
	empty := harness.NewNode(t, simnode.Spec{Kind: "empty"})
	stressExpect(t, harness.Run(t, stressArguments(empty)...).Stderr, "no NVIDIA GPU")
}

func TestStressIsSeenByAnExporterThatNeverLoadsCUDA(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	g := node.GPUs[7]
	exporter := harness.Serve(t, node)
	p := stressUnderWay(t, node, g, "--gpus=7", "--direction=h2d")
	exporter.Await(
		harness.Between(0.1, math.Inf(1), "gpunode_gpu_pcie_near_capacity_seconds_total", "UUID", g.UUID, "direction", "rx"),
		harness.Has(0, "gpunode_gpu_pcie_observed_bytes_total", "UUID", g.UUID, "direction", "tx"))
	p.Stop()
	if holders := simnode.Holders(node.InstallCUDA()); len(holders) > 0 {
		t.Errorf("%v hold libcuda", holders)
	}
}

func TestStressCallsANarrowOrSlowLinkDegraded(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	narrow, slow := node.Break("pcie-narrow", 0), node.GPUs[1].Address
	node.TrainLink(slow, 3, 16)
	uplink := node.Break("pcie-slow-uplink", 2)
	flags := []string{"--gpus=0,1,2,3", "--streams=1", "--duration=4s", "--direction=h2d"}
	output := harness.Run(t, stressArguments(node, flags...)...).Stdout
	stressExpect(t, output, `Degraded: +`+narrow+`: .* runs at 32GT/s x8; both ends support 32GT/s x16\n`,
		`Degraded: +`+slow+`: .* runs at 8GT/s x16;`, `Degraded: +`+uplink+`: .* runs at 8GT/s x16;`)
	if strings.Count(output, "Degraded") != 3 {
		t.Errorf("want one GPU with a sound path in\n%s", output)
	}

	// A guest cannot see what its slots offer, and relies on the other GPUs.
	node.SetGPU(node.GPUs[0], "virtualization", "1")
	for _, g := range stressResult(t, node, flags...).GPUs {
		if idle, loaded := g.Phases[0].Degraded, g.Phases[1].Degraded; len(idle) > 0 || (len(loaded) == 1) != (g.Address == narrow) {
			t.Errorf("in a guest, %s has %+v", g.Address, g.Phases)
		}
	}
}
