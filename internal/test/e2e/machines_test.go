package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

func TestARealPrometheusSeesEachBlackwellMachineAsItIs(t *testing.T) {
	t.Parallel()
	var targets []string
	for _, kind := range []string{"b200", "gb200", "dgx-spark"} {
		node := harness.NewNode(t, simnode.Spec{Kind: kind})
		node.TrainLink(node.GPUs[0].Address, 1, 1)
		switch kind {
		case "b200":
			node.SetPortDown(node.NICs[5])
		case "gb200":
			node.SetGPU(node.GPUs[3], "field.171.2", "0")
		}
		targets = append(targets, fmt.Sprintf("{targets: [%q], labels: {kind: %s}}", harness.Serve(t, node).Address, kind))
	}
	prometheus := harness.StartPrometheus(t,
		"scrape_configs: [{job_name: gpu, scrape_interval: 2s, static_configs: ["+strings.Join(targets, ", ")+"]}]")
	prometheus.AwaitEach(
		"sum(gpunode_gpu_up) == 13",
		`count(gpunode_finding{severity!="advice"}) == 3`,
		`gpunode_finding{kind="gb200", check="c2c_link_down", device="0000:b2:00.0", severity="warning"}`,
		`gpunode_finding{kind="b200", check="pcie_link_degraded", device="0000:8f:00.0", severity="warning"}`,
		`gpunode_finding{kind="b200", check="rdma_port_down", device="mlx5_5/1", severity="warning"}`,
		`count(gpunode_finding_start_timestamp_seconds > time() - 600) == count(gpunode_finding)`,
		`sum(gpunode_gpu_c2c_enabled) == 5`,
		`gpunode_gpu_c2c_link_up == 0 and on (pci_address, link) gpunode_gpu_c2c_link_up{pci_address="0000:b2:00.0", link="2"}`,
		`count(gpunode_gpu_c2c_link_speed_bytes_per_second == 44712e6) == 19`,
		`absent({__name__=~"gpunode_gpu_(memory_.+_bytes|memory_temperature_celsius|power_limit_watts|pcie_observed.+)", kind="dgx-spark"})`,
	)
}

func TestTopoMarksNoBottleneckForAGPUOnTheChip(t *testing.T) {
	t.Parallel()
	out := harness.Run(t, harness.Flags(harness.NewNode(t, simnode.Spec{Kind: "dgx-spark"}), "topo")...).Stdout
	if strings.Contains(out, "bottleneck") || !strings.Contains(out, "attached by C2C") {
		t.Error(out)
	}
}

func TestEthernetCardsThatAreThereForRDMANeedItsDriver(t *testing.T) {
	t.Parallel()
	for kind, unload := range map[string]func(*simnode.Node, simnode.NIC){
		"roce":  func(n *simnode.Node, _ simnode.NIC) { n.Remove("sys/module/mlx5_ib") },
		"gb200": func(n *simnode.Node, nic simnode.NIC) { n.Bind(nic.Address, "") },
	} {
		node := harness.NewNode(t, simnode.Spec{Kind: kind})
		var want []string
		for _, nic := range node.NICs {
			node.RemoveRDMA(nic)
			unload(node, nic)
			want = append(want, "rdma_driver_missing "+nic.Address)
		}
		runCheck(t, node).expect(t, 2, want...)
	}
}

func TestEFAsOwnPeerMemoryModuleCounts(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: "gb200"})
	node.Break("no-gpudirect", 0)
	runCheck(t, node).expect(t, 0, "gpudirect_unavailable")
	node.Write("sys/module/efa_nv_peermem/initstate", "live")
	runCheck(t, node).expect(t, 0)
}

func TestRDMADevicesOfACopiedTreeAreRead(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: "roce"})
	dir := node.Path(node.NICs[0].Dir())
	original := harness.Must(filepath.EvalSymlinks(dir))(t)
	harness.Check(t, os.Remove(dir))
	harness.Check(t, exec.Command("cp", "-r", original, dir).Run())
	node.Write("sys/class/infiniband/README", "not a device")
	harness.Serve(t, node).Scrape().Expect(t, harness.Healthy, harness.Counts(4, "gpunode_rdma_device_up"),
		harness.Has(1, "gpunode_rdma_port_state", "device", node.NICs[0].Name, "state", "active"))
}
