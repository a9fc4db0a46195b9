package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
	"gpu_node_exporter/internal/tool/snapshot"
	"gpu_node_exporter/internal/tool/topo"
)

func TestGoldenTopoOfABrokenNodeWithADeadDriver(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	for index, fault := range []string{"pcie-narrow", "pcie-slow-uplink", "gpu-idle", "gpu-off-bus", "acs-on", "rdma-driver-unloaded", "library-hung"} {
		node.Break(fault, index)
	}
	outcome := harness.Run(t, harness.Flags(node, "topo")...)
	if outcome.Code != 0 || node.Usage().Calls != 0 {
		t.Errorf("%d calls to NVML, and %+v", node.Usage().Calls, outcome)
	}
	harness.Golden(t, "fixtures/golden/topo.txt", outcome.Stdout)
}

func TestTopoAsJSON(t *testing.T) {
	t.Parallel()
	var m topo.Map
	node := harness.NewNode(t, simnode.Spec{Kind: "roce"})
	harness.Check(t, json.Unmarshal([]byte(harness.Run(t, harness.Flags(node, "topo", "--format=json")...).Stdout), &m))
	want := topo.Cell{Device: "mlx5_2", Address: "0000:b5:00.0", Path: "PIX", Nearest: true}
	if len(m.GPUs) != 4 || m.GPUs[3].NICs[2] != want || m.GPUs[3].NICs[0].Path != "SYS" || len(m.Tree) != 2 || len(m.Tree[0].Below) != 3 {
		t.Errorf("got %+v", m)
	}
}

func TestTopoNumbersTheGPUsAsNVMLDoes(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.Break("gpu-on-vfio", 1)
	node.Break("gpu-nouveau", 4)
	node.Break("gpu-init-failed", 6)
	var m topo.Map
	harness.Check(t, json.Unmarshal([]byte(harness.Run(t, harness.Flags(node, "topo", "--format=json")...).Stdout), &m))
	got, want := map[string]int{}, map[string]int{}
	for _, row := range m.GPUs {
		if row.Index != nil {
			got[row.Address] = *row.Index
		}
	}
	saved := harness.Must(snapshot.Read("", strings.NewReader(readFile(t, takeSnapshot(t, node, "s.json")))))(t)
	for _, d := range saved.Readings.GPU.Devices {
		want[d.Address] = d.Index
	}
	delete(want, node.GPUs[7].Address) // whose index depends on whether its neighbor has started since
	if len(got) != 4 || !maps.Equal(got, want) {
		t.Errorf("topo has %v, and NVML %v", got, want)
	}
}

func TestTopoGivesNoIndexesWithoutTheKernelLog(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.Break("gpu-init-failed", 2)
	harness.Check(t, os.Remove(node.Path("dev/kmsg")))
	var m topo.Map
	harness.Check(t, json.Unmarshal([]byte(harness.Run(t, harness.Flags(node, "topo", "--format=json")...).Stdout), &m))
	if len(m.GPUs) != len(node.GPUs) {
		t.Fatalf("topo has %d GPUs", len(m.GPUs))
	}
	for _, row := range m.GPUs {
		if row.Index != nil {
			t.Errorf("%s has the index %d", row.Address, *row.Index)
		}
	}
}
