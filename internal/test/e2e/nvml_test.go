package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

const temperature = "gpunode_gpu_temperature_celsius"

// The exporter's own figure tells how long it waited, whatever else the machine is doing.
func waitedAtMost(seconds float64) harness.Condition {
	return harness.Between(0, seconds, "gpunode_scrape_collector_duration_seconds", "collector", "health")
}

// lacksReadings allows a GPU only the series that is meant to survive it.
func lacksReadings(uuid string) harness.Condition {
	return func(s *harness.Scrape) error {
		return s.Meets(harness.Counts(len(s.Select("gpunode_part_info", "UUID", uuid)), "", "UUID", uuid))
	}
}

func TestOneSickGPUCostsOnlyItsOwnSeries(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]string{"lost": simnode.Lost, "unknown error": "!999", "hung": simnode.Hang} {
		for _, fromStart := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				node := harness.NewHGX(t)
				g := node.GPUs[4]
				if fromStart {
					node.SetGPU(g, "fault", fault)
				}
				exporter := harness.Start(t, node)
				exporter.Await(harness.Has(61, temperature, "gpu", "7"))
				node.SetGPU(g, "fault", fault)
				sevenOfEight := []harness.Condition{
					harness.Counts(7, temperature), harness.Has(0, "gpunode_gpu_up", "pci_address", g.Address), lacksReadings(g.UUID),
					harness.Has(0, "gpunode_scrape_collector_success", "collector", "gpu"), harness.Has(1, "gpunode_scrape_collector_success", "collector", "rdma"),
				}
				exporter.Scrape().Expect(t, append(sevenOfEight, waitedAtMost(3))...)
				exporter.Scrape().Expect(t, append(sevenOfEight, waitedAtMost(1.5))...)
				node.SetGPU(g, "fault", "")
				exporter.Await(harness.Healthy, harness.Counts(8, temperature))
			})
		}
	}
}

func TestABrokenLibraryCostsOnlyTheGPUsAndNoCounterGoesBack(t *testing.T) {
	t.Parallel()
	killChild := func(_ *simnode.Node, e *harness.Exporter) { _ = syscall.Kill(e.Children()[0], syscall.SIGKILL) }
	for name, fault := range map[string]func(*simnode.Node, *harness.Exporter){
		"wedged":   func(n *simnode.Node, _ *harness.Exporter) { n.Set("fault", simnode.Wedge) },
		"crashing": func(n *simnode.Node, _ *harness.Exporter) { n.Set("fault", simnode.Crash) },
		"wedged at start": func(n *simnode.Node, e *harness.Exporter) {
			n.Set("init", simnode.Wedge)
			killChild(n, e)
		},
		"absent": func(n *simnode.Node, e *harness.Exporter) {
			n.Remove("nvidia/libnvidia-ml.so.1")
			killChild(n, e)
		},
		"no library at all": func(n *simnode.Node, e *harness.Exporter) {
			n.Write("nvidia/libnvidia-ml.so.1", "text")
			killChild(n, e)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := harness.NewHGX(t)
			exporter := harness.Serve(t, node)
			observed := []string{"gpu", "0", "direction", "rx"}
			before := exporter.Await(harness.Between(2, 1e9, "gpunode_gpu_pcie_observed_seconds_total", observed...))
			fault(node, exporter)
			for range 10 {
				exporter.Await(harness.Lacks(temperature)).Expect(t, waitedAtMost(3), harness.Counts(9, "gpunode_rdma_port_transmit_bytes_total"),
					harness.Counts(25, "gpunode_pcie_link_width_lanes"), harness.Has(0, "gpunode_scrape_collector_success", "collector", "gpu"))
				time.Sleep(200 * time.Millisecond)
			}
			node.Repair()
			exporter.Await(harness.Counts(8, temperature)).Expect(t, harness.Between(
				before.Value("gpunode_gpu_pcie_observed_seconds_total", observed...), 1e9, "gpunode_gpu_pcie_observed_seconds_total", observed...))
			exporter.Await(harness.Healthy)
			if n := strings.Count(exporter.Output(), `"Fault started" source=nvml`); n > 1 {
				t.Errorf("the fault was logged %d times", n)
			}
		})
	}
}

func TestNoProcessHoldsTheLibraryWhileReleased(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	exporter := harness.Serve(t, node)
	if holders := awaitHolders(t, node, 1); holders[0] == exporter.Cmd.Process.Pid {
		t.Error("the parent loaded the library")
	}
	node.Write("release", "")
	exporter.Await(harness.Has(1, "gpunode_nvml_state", "state", "released")).Expect(t,
		harness.Lacks("gpunode_gpu_up"), harness.Lacks(temperature), harness.Finds(), harness.Counts(9, "gpunode_rdma_device_up"))
	if holders, usage := simnode.Holders(node.Library()), node.Usage(); len(holders) > 0 || usage.Shutdowns != 1 {
		t.Errorf("held by %v after %+v", holders, usage)
	}
	node.Set("driver", "590.48.01")
	node.Remove("release")
	exporter.Await(harness.Healthy, harness.Counts(8, "gpunode_gpu_info", "driver_version", "590.48.01"))
}

func TestTheChildEndsWithItsParent(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		for _, fault := range []string{"", simnode.Wedge} {
			node := harness.NewNode(t, simnode.Spec{Kind: "rtx3090"})
			exporter := harness.Serve(t, node)
			node.Set("fault", fault)
			if code := exporter.End(signal); signal == syscall.SIGTERM && code != 0 {
				t.Errorf("exit code %d", code)
			}
			if awaitHolders(t, node, 0); fault == "" && node.Usage().Shutdowns != 1 {
				t.Errorf("NVML was not shut down after %v", signal)
			}
		}
	}
}

func TestTheChildStartsOnlyWhileADriverIsLoaded(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: "rtx3090"})
	signs := []string{"sys/module/nvidia", "dev/nvidiactl", "dev/dxg"}
	node.Remove(append(signs, "proc/driver")...)
	exporter := harness.Serve(t, node)
	if exporter.Scrape().Expect(t, harness.Has(1, "gpunode_nvml_state", "state", "no_driver")); node.Usage().Calls > 0 {
		t.Error("NVML was called")
	}
	for _, sign := range signs {
		node.Write(sign, "")
		exporter.Await(harness.Counts(1, temperature))
		node.Remove(sign)
		exporter.Await(harness.Lacks(temperature))
		awaitHolders(t, node, 0)
	}
}

func TestTheLibraryIsFoundWhereEachPlatformPutsIt(t *testing.T) {
	t.Parallel()
	for _, directory := range []string{
		"usr/lib/x86_64-linux-gnu", "usr/lib64", "run/nvidia/driver/usr/lib/x86_64-linux-gnu",
		"home/kubernetes/bin/nvidia/lib64", "usr/local/nvidia/lib64", "usr/lib/wsl/lib",
	} {
		node := harness.NewNode(t, simnode.Spec{Kind: "rtx3090"})
		node.Link("root/"+directory+"/libnvidia-ml.so.1", "nvidia/libnvidia-ml.so.1")
		if strings.Contains(directory, "wsl") { // where no GPU is on the bus
			node.Remove("sys/module", "proc/driver", "dev/nvidiactl", simnode.Device(node.GPUs[0].Address))
			node.Write("dev/dxg", "")
		}
		if j := runCheck(t, node, "--nvml.library=", "--path.rootfs="+node.Path("root")); j.Summary != "OK: 1 GPU, 0 active RDMA ports" {
			t.Errorf("%s: %s", directory, j.Stdout)
		}
	}
}

func TestGPUsThatAContainerWasNotGivenAreNotBlamed(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.Link("dev/ptmx", "dev/pts/ptmx")
	for _, g := range node.GPUs[1:] {
		node.Unlist(g)
		harness.Check(t, os.Remove(node.Path("dev/nvidia"+g.UUID[len(g.UUID)-1:])))
	}
	runCheck(t, node).expect(t, 3)
}

func TestProfilingAnswersTwoScrapesCloseTogetherAndFollowsMIG(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	g := node.GPUs[6]
	exporter := harness.Serve(t, node)
	for range 3 {
		exporter.Scrape().Expect(t, harness.Counts(8, "gpunode_gpu_sm_active_ratio"), harness.Has(0.62, "gpunode_gpu_tensor_active_ratio", "gpu", "6"))
	}
	node.AddMIGInstance(g, 0, 1, "3g.40gb", 40)
	node.AddMIGInstance(g, 2, 5, "1g.10gb", 10)
	exporter.Scrape().Expect(t, harness.Has(0.1, "gpunode_gpu_mig_sm_active_ratio", "gpu_instance", "1"), harness.Has(0.5, "gpunode_gpu_mig_sm_active_ratio", "gpu_instance", "5"),
		harness.Has(10<<30, "gpunode_gpu_mig_memory_capacity_bytes", "gpu_instance", "5"), harness.Has(1, "gpunode_gpu_mig_instance_info", "profile", "3g.40gb", "UUID", g.UUID))

	node.SetGPU(g, "mig0.uuid", "", "mig0.gpu_instance", "", "mig2.uuid", "", "mig2.gpu_instance", "")
	node.AddMIGInstance(g, 1, 1, "7g.80gb", 80)
	node.SetGPU(g, "gpm.5", "nan")
	exporter.Scrape().Expect(t, harness.Has(1, "gpunode_gpu_mig_instance_info"), harness.Has(1, "gpunode_gpu_mig_instance_info", "profile", "7g.80gb"),
		harness.Has(0.1, "gpunode_gpu_mig_sm_active_ratio"), harness.Lacks("gpunode_gpu_tensor_active_ratio", "gpu", "6"), harness.Healthy)
}

func TestNVLinksAreCountedAsEachGenerationDoes(t *testing.T) {
	t.Parallel()
	const errorsTotal = "gpunode_gpu_nvlink_errors_total"
	node := harness.NewHGX(t)
	for _, g := range node.GPUs {
		node.SetGPU(g, "name", "NVIDIA H800", "field.91", "12") // a model that is built with fewer
	}
	node.SetGPU(node.GPUs[0], "field.163.2", "7", "field.165.4", "2")
	node.SetGPU(node.GPUs[1], "field.161", "", "field.162", "", "field.163", "", "field.221", "1", "field.219", "2")
	node.SetGPU(node.GPUs[2], "field.161", "", "field.162", "", "field.163", "", "field.164", "", "field.165", "", "field.90", "25000", "nvlink_errors.0", "2")
	exporter := harness.Serve(t, node, "--collector.nvlink.each-link")
	exporter.Scrape().Expect(t, harness.Healthy, harness.Counts(96, "gpunode_gpu_nvlink_up"), harness.Has(1, "gpunode_gpu_nvlink_up", "gpu", "0", "link", "4"),
		harness.Has(7, errorsTotal, "gpu", "0", "type", "crc"), harness.Has(7, "gpunode_gpu_nvlink_link_errors_total", "gpu", "0", "link", "2", "type", "crc"),
		harness.Has(12, errorsTotal, "gpu", "1", "type", "symbol"), harness.Has(24, errorsTotal, "gpu", "1", "type", "effective"),
		harness.Has(24, errorsTotal, "gpu", "2", "type", "replay"),
		harness.Has(25e9, "gpunode_gpu_nvlink_link_speed_bytes_per_second", "gpu", "2", "link", "11"), harness.Counts(192, "gpunode_gpu_nvlink_link_bytes_total"))

	node.SetGPU(node.GPUs[0], "field.163.2", "!3", "field.165.2", "0")
	exporter.Scrape().Expect(t, harness.Has(7, errorsTotal, "gpu", "0", "type", "crc"), harness.Finds("nvlink_down "+node.GPUs[0].Address))
}

func TestALinkCountThatLeavesOutADownLinkLosesNoOther(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.SetGPU(node.GPUs[2], "field.91", "17", "field.165.3", "0", "nvlink.17", "1")
	if j := runCheck(t, node); !strings.Contains(j.Stdout, "17 of its NVLinks are up, and 18") {
		t.Error(j.Stdout)
	}
}
