package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

func awaitFirstCopy(t *testing.T, node *simnode.Node, g simnode.GPU) {
	t.Helper()
	harness.Eventually(t, func() error {
		if node.Copied(g)[0] == 0 {
			return fmt.Errorf("nothing has been copied to GPU %d", g.Index)
		}
		return nil
	})
}

// diagWhile holds a run at the end of its first test, while something happens to the node.
func diagWhile(t *testing.T, node *simnode.Node, meanwhile func(), flags ...string) diagOutcome {
	t.Helper()
	node.Set("cuda.cuMemFree_v2", simnode.Hang)
	p := harness.Spawn(t, diagCommand(t, node, append(flags, "--format=json")...))
	awaitFirstCopy(t, node, node.GPUs[2])
	meanwhile()
	node.Set("cuda.cuMemFree_v2", "")
	code := stressEnd(p)
	return parseDiag(t, p.Output(), code)
}

func TestDiagFailsAGPUWhoseKernelsCrashIfOthersPass(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ call, fault, reason string }{
		"an illegal address": {"cuEventSynchronize", "!700", "CUDA error 700"},
		"an unknown error":   {"cuEventSynchronize", "!999", "CUDA error 999"},
		"cuBLAS fails":       {"cublasGemmEx", "!13", "cuBLAS status 13"},
		"a crash":            {"cublasGemmEx", simnode.Crash, "SIGSEGV"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := stressNode(t)
			flags := []string{"--gpus=2,3", "--tests=burn", "--duration=1s"}
			node.Set("cuda."+c.call, c.fault)
			runDiag(t, node, flags...).expect(t, 3).says(t, "burn gave no result .*"+c.reason)
			node.Set("cuda."+c.call, "", "3.cuda."+c.call, c.fault)
			runDiag(t, node, flags...).expect(t, 2, "fail burn "+faultyGPU).says(t, "fail burn .*"+c.reason)
		})
	}
}

func TestDiagBlamesNoGPUForAChildThatWasKilled(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	diagWhile(t, node, func() {
		awaitFirstCopy(t, node, node.GPUs[3])
		harness.Check(t, syscall.Kill(simnode.Holders(node.Path("nvidia/libcuda.so.1"))[0], syscall.SIGKILL))
	}, "--gpus=2,3", "--tests=memory_bandwidth").expect(t, 3).says(t, "skip memory_bandwidth .*killed", "pass memory_bandwidth")
}

func TestDiagDoesNotPassWhatItDidNotTest(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		settings            []string
		flags, config, says string
	}{
		"no libcuda, but GPU memory for a port": {flags: "--tests=memory,rdma --cuda.library=absent.so PERFTEST", says: `(?s)its memory was used to test.*no test under load could run on GPU 2`},
		"no perftest":                           {flags: "--tests=memory,rdma", says: `rdma gave no result on this node: perftest cannot be run`},
		"a burn without cuBLAS":                 {flags: "--tests=memory,burn --cublas.library=absent.so", says: `burn gave no result`},
		"a minimum for no pair":                 {settings: []string{"cuda.no_peers", "1"}, flags: "--tests=memory,peer_copy", config: "peer_copy_gbytes_per_second: 300", says: `minimum of peer_copy, 300.0 GB/s, was not measured`},
		"a minimum above every port":            {flags: "--tests=rdma PERFTEST", config: "rdma_gbps: 700", says: `minimum of rdma, 700 Gb/s, was not measured`},
		"one GPU cut off from its peers":        {settings: []string{"3.cuda.no_peers", "1"}, flags: "--tests=memory,peer_copy", says: `peer_copy gave no result .*no peer access`},
		"pairs that ran out of memory":          {settings: []string{"3.cuda.cuMemcpyPeerAsync", "!2"}, flags: "--tests=peer_copy", says: `skip peer_copy ` + faultyGPU + `: 2 pairs did not run`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := stressNode(t)
			node.Set(c.settings...)
			node.Write("config.yml", "diag: {minimums: {"+c.config+"}}")
			flags := strings.Fields(strings.Replace(c.flags, "PERFTEST", "--perftest="+node.InstallPerftest(t.TempDir()), 1))
			runDiag(t, node, append(flags, threeGPUs, fourPorts, "--config.file="+node.Path("config.yml"))...).expect(t, 3).says(t, c.says)
		})
	}
}

func TestDiagDoesNotLoadAGPUUnderMIG(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: "a100-mig"})
	node.InstallCUDA()
	node.Vacate(node.GPUs[0])
	for _, force := range []string{"--no-force", "--force"} {
		runDiag(t, node, force).expect(t, 3).says(t, "GPU 0 .* was not tested: it is in MIG mode")
	}
	if copied := node.Copied(node.GPUs[0]); copied != [2]uint64{} {
		t.Errorf("it copied %v bytes", copied)
	}
}

func TestMemoryThatTheKernelKeepsOnGraceIsNotAJob(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: "gb200"})
	node.InstallCUDA()
	node.Set("0.memory_used", fmt.Sprint(3<<30))
	runDiag(t, node, "--gpus=0", "--tests=memory").expect(t, 0)
	stressResult(t, node, "--gpus=0", "--streams=1", "--duration=1s")
	node.Set("0.pids", "4242")
	runDiag(t, node, "--gpus=0", "--tests=memory").expect(t, 3).says(t, "is in use: process 4242")
}

func TestDiagGoesByWhatAnXidCallsFor(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	gpus := node.GPUs
	const nvlink = "RLW_RXPIPE %s XC0 i0 Link 00 (0x04080006 0x00000008 0x00000000 0x00000000 0x00000000 0x00000000)"
	diagWhile(t, node, func() {
		node.Log(simnode.XidLine(gpus[0].Address, 121, "C2C Link corrected error"), simnode.XidLine(gpus[1].Address, 162, "PSHC re-engaged"),
			simnode.XidLine(gpus[2].Address, 145, fmt.Sprintf(nvlink, "Nonfatal")), simnode.XidLine(gpus[3].Address, 92, "High single-bit ECC error rate"),
			simnode.XidLine(gpus[4].Address, 145, fmt.Sprintf(nvlink, "Fatal")), simnode.XidLine(gpus[4].Address, 145, fmt.Sprintf(nvlink, "Nonfatal")))
		node.Set("0.field.269", "1000")
	}, "--gpus=0,1,2,3,4", "--tests=memory_bandwidth").expect(t, 2, "warn memory_bandwidth "+gpus[3].Address, "fail memory_bandwidth "+gpus[4].Address).
		says(t, "pass memory_bandwidth "+gpus[0].Address+": Xid 121", "pass memory_bandwidth "+gpus[2].Address+": Xid 145")
}

func TestDiagFailsNoGPUForAJobThatStartsMeanwhile(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault, job []string
		test       string
		code       int
		want       []string
	}{
		"its process is listed": {[]string{"3.cuda.speed.tensor", "0.5"}, []string{"3.pids", "4242"}, "tensor", 1, []string{"warn tensor " + faultyGPU}},
		"only its memory shows": {[]string{"3.cuda.speed.memory", "0.5"}, []string{"3.memory_used", fmt.Sprint(2 << 30)}, "memory_bandwidth", 1, []string{"warn memory_bandwidth " + faultyGPU}},
		"on a GPU not chosen":   {[]string{"3.cuda.speed.host", "0.5"}, []string{"1.pids", "4242"}, "host_copy", 1, []string{"warn host_copy " + faultyGPU}},
		"between GPUs":          {[]string{"3.cuda.speed.peer", "0.5"}, []string{"3.pids", "4242"}, "peer_copy", 1, []string{"warn peer_copy " + faultyGPU}},
		"with an error":         {[]string{"3.cuda.cublasGemmEx", "!13"}, []string{"3.pids", "4242"}, "tensor", 3, nil},
		"but with wrong data":   {[]string{"3.cuda.wrong_every.tensor", "1000"}, []string{"3.pids", "4242"}, "tensor", 2, []string{"fail tensor " + faultyGPU}},
		"but on another GPU":    {[]string{"3.cuda.speed.tensor", "0.5"}, []string{"4.pids", "4242"}, "tensor", 2, []string{"fail tensor " + faultyGPU}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := stressNode(t)
			node.Set(c.fault...)
			o := diagWhile(t, node, func() { node.Set(c.job...) }, threeGPUs, "--tests="+c.test).expect(t, c.code, c.want...)
			if c.code != 2 {
				o.says(t, ", but GPU . .* was in use")
				runCheck(t, node, diagState(node)).expect(t, 0)
			}
		})
	}
}

func TestDiagFailsNoGPUForTheXidOfAJob(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	diagWhile(t, node, func() {
		node.Set("3.pids", "4242")
		node.Log(simnode.XidLine(faultyGPU, 31, "MMU Fault"))
	}, threeGPUs, "--tests=memory_bandwidth").expect(t, 0).says(t, "pass memory_bandwidth "+faultyGPU+": Xid 31")
}

func TestDiagJudgesANodeThatIsSlowAsAWhole(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	flags := []string{"--gpus=2,3", "--tests=memory_bandwidth,fp32,tensor"}
	node.Set("cuda.speed.memory", "0.5", "cuda.speed.fp32", "0.5", "cuda.speed.tensor", "0.5")
	var want []string
	for _, test := range []string{"memory_bandwidth", "fp32", "tensor"} {
		want = append(want, "warn "+test+" "+node.GPUs[2].Address, "warn "+test+" "+faultyGPU)
	}
	runDiag(t, node, flags...).expect(t, 1, want...).says(t, `tensor .*35 % of its rated speed, 989.0 TFLOPS`)

	node.Set("2.power_limit", "350000", "3.power_limit", "350000")
	runDiag(t, node, flags...).expect(t, 0)

	node.Set("2.name", "NVIDIA H20", "3.name", "NVIDIA H20", "2.power_limit", "700000", "3.power_limit", "700000")
	outcome := harness.RunCommand(t, diagCommand(t, node, flags...))
	stressExpect(t, outcome.Stdout, `^OK`, `\nNot checked: whether tensor is fast enough on GPU 2 .* and 1 more`)
}

func TestDiagOnlyWarnsOfAGPUWhoseClockMayBeLocked(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	node.Set("3.clock.1", "990", "3.cuda.speed.tensor", "0.6")
	runDiag(t, node, "--gpus=2,3", "--tests=tensor").expect(t, 1, "warn tensor "+faultyGPU).says(t, "only 990 of 1980 MHz")
	node.Set("3.throttle_bits", "64")
	runDiag(t, node, "--gpus=2,3", "--tests=tensor", "--force").expect(t, 2, "fail tensor "+faultyGPU).says(t, "slowed down by heat")
}

func TestTheBurnChecksABatchOfProductsAtATime(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	// A product has 4,096 elements, so the first GPU gets one wrong in the middle of a batch, and the second the same one each time.
	node.Set("2.cuda.wrong_every.tensor", "200000", "3.cuda.wrong_every.tensor", "4096")
	runDiag(t, node, "--gpus=2,3", "--tests=burn", "--duration=1m").says(t, `fail burn 0000:3a:00.0: wrong data in products 32 to 62`, `fail burn `+faultyGPU+`: wrong data in products 1 to 31`)
}
