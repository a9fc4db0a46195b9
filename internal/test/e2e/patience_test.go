package e2e

import (
	"fmt"
	"net"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

func inState(state model.NVMLState) harness.Condition {
	return harness.Has(1, "gpunode_nvml_state", "state", string(state))
}

// blamesNoGPU holds for a scrape with no finding, in which no GPU is down.
func blamesNoGPU(s *harness.Scrape) error {
	for _, up := range s.Select("gpunode_gpu_up") {
		if up.Value == 0 {
			return fmt.Errorf("%s", up)
		}
	}
	return s.Meets(harness.Finds())
}

// expectFor scrapes for longer than a GPU may be silent.
func expectFor(t *testing.T, exporter *harness.Exporter, conditions ...harness.Condition) {
	t.Helper()
	for end := time.Now().Add(health.DefaultUnresponsiveAfter + 2*time.Second); time.Now().Before(end); time.Sleep(time.Second) {
		exporter.Scrape().Expect(t, conditions...)
	}
}

func TestADeviceThatWeCannotOpenIsNoDeadGPU(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.Set("init", "!999")
	node.Remove("dev/nvidiactl")
	j := runCheck(t, node)
	if j.expect(t, 3); !slices.Contains(j.unchecked(), model.Unknown{Check: "gpu_unresponsive", Reason: model.NoDeviceNodes}) {
		t.Error(j.Stdout)
	}

	// Not even root may open this for writing, which is how a device cgroup refuses.
	harness.Check(t, os.Symlink("/proc/sys/kernel/ostype", node.Path("dev/nvidiactl")))
	j = runCheck(t, node)
	if j.expect(t, 3); !slices.Contains(j.unchecked(), model.Unknown{Check: "gpu_unresponsive", Reason: model.NoPrivilege}) {
		t.Error(j.Stdout)
	}
}

func TestASlowStartIsUnknown(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.Set("init", simnode.Hang)
	exporter := harness.Start(t, node)
	expectFor(t, exporter, blamesNoGPU, inState(model.NVMLStarting))
	node.Set("init", "")
	exporter.Await(harness.Healthy, harness.Counts(8, temperature))
}

func TestLateAnswersAndSamplesAreSignsOfLife(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	exporter := harness.Serve(t, node)
	node.Set("delay", "0.1") // some forty calls make a reading
	exporter.Await(harness.Lacks(temperature))
	expectFor(t, exporter, harness.Finds(), harness.Has(0, "gpunode_nvml_restarts_total"))
	node.Set("delay", "")
	exporter.Await(harness.Healthy, harness.Counts(8, temperature))
}

func TestAPauseInMidScrapeIsNoSilence(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	exporter := harness.Serve(t, node)
	child, parent := exporter.Children()[0], exporter.Cmd.Process.Pid
	harness.Check(t, syscall.Kill(child, syscall.SIGSTOP))
	interrupted := make(chan *harness.Scrape)
	go func() {
		scrape, _ := harness.TryScrape(exporter.URL("/metrics"))
		interrupted <- scrape
	}()
	time.Sleep(200 * time.Millisecond)
	harness.Check(t, syscall.Kill(parent, syscall.SIGSTOP))
	time.Sleep(9 * time.Second) // past the limit for a hang
	harness.Check(t, syscall.Kill(child, syscall.SIGCONT))
	harness.Check(t, syscall.Kill(parent, syscall.SIGCONT))
	if scrape := <-interrupted; scrape != nil {
		scrape.Expect(t, blamesNoGPU)
	}
	exporter.Scrape().Expect(t, blamesNoGPU)
	exporter.Await(harness.Counts(8, temperature)).Expect(t, harness.Has(0, "gpunode_nvml_restarts_total"))
}

func TestALibraryUpgradedUnderTheExporterIsFound(t *testing.T) {
	t.Parallel()
	for name, sign := range map[string]func(*simnode.Node){
		"by the kernel's log": func(n *simnode.Node) {
			n.Log("NVRM: API mismatch: the client has the version 590.48.01, but\nNVRM: this kernel module has the version 580.82.07.")
		},
		"by its file": func(n *simnode.Node) {
			harness.Check(t, os.WriteFile(n.Library()+".new", []byte(readFile(t, n.Library())), 0o600))
			harness.Check(t, os.Rename(n.Library()+".new", n.Library()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := harness.NewHGX(t)
			exporter := harness.Serve(t, node)
			node.Break("library-mismatch", 0)
			sign(node)
			exporter.Await(harness.Finds("driver_version_mismatch"))
		})
	}
}

func TestACallThatNeverReturnsDoesNotOutlastTheGPUsRecovery(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	g := node.GPUs[2]
	exporter := harness.Serve(t, node)
	node.SetGPU(g, "fault", simnode.Wedge)
	exporter.Await(harness.Counts(7, temperature))
	node.SetGPU(g, "fault", "")
	exporter.Await(harness.Healthy, harness.Counts(8, temperature), harness.Has(1, "gpunode_nvml_restarts_total"))
}

func TestAGPUThatHangsWithItsLockIsTheOnlyOneBlamed(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	g := node.GPUs[2]
	exporter := harness.Serve(t, node)
	node.Set("delay", "0.001")
	node.SetGPU(g, "fault", simnode.HangLocked)
	exporter.Scrape().Expect(t, harness.Counts(7, temperature))
	exporter.Await(harness.Has(1, "gpunode_nvml_restarts_total"))
	exporter.Await(harness.Finds("gpu_unresponsive "+g.Address), harness.Counts(7, temperature))
}

func TestTheGPUUnavailableEventNeedsNoKernelLog(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	exporter := harness.Serve(t, node, "--path.kmsg="+node.Path("absent"))
	node.SendUnavailable(node.GPUs[1])
	exporter.Await(harness.Finds("gpu_unavailable " + node.GPUs[1].Address))
}

func TestAConfidentialGPUIsNeverLeftAlone(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: "roce"})
	g := node.GPUs[0]
	node.Set("confidential", "1")
	node.SetGPU(g, "persistence", "0")
	node.Write("dev/tdx_guest", "")
	if runCheck(t, node, "--path.rootfs="+node.Root).expect(t, 3); node.Usage().Inits > 0 {
		t.Error("check attached")
	}

	exporter := harness.Serve(t, node)
	exporter.Await(harness.Finds("confidential_no_persistence " + g.Address))
	exporter.Stop()
	awaitHolders(t, node, 1)
	if usage := node.Usage(); usage.Inits-usage.Shutdowns != 1 {
		t.Errorf("no client is left: %+v", usage)
	}
	node.SetGPU(g, "persistence", "1")
	awaitHolders(t, node, 0)
}

func TestStalledRequestsDoNotShutMetrics(t *testing.T) {
	t.Parallel()
	exporter := harness.Serve(t, harness.NewHGX(t))
	for range 100 {
		connection := harness.Must(net.Dial("tcp", exporter.Address))(t)
		t.Cleanup(func() { _ = connection.Close() })
		harness.Must(fmt.Fprint(connection, "GET /metrics HTTP/1.1\r\nHost: x\r\nContent-Length: 10\r\n\r\n"))(t)
		time.Sleep(30 * time.Millisecond)
	}
	exporter.Scrape().Expect(t, harness.Healthy)
}
