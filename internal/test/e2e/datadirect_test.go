package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
	"gpu_node_exporter/internal/tool/topo"
)

func TestAConnectX8IsAsNearAsItsDMAFunction(t *testing.T) {
	t.Parallel()
	const pathInfo = "gpunode_gpu_nic_path_info"
	node := harness.NewNode(t, simnode.Spec{Kind: "gb200"})
	node.Write("sys/class/dmi/id/sys_vendor", "NVIDIA")
	gpu, nic, dma := node.AddDataDirect(8)
	otherGPU, otherNIC, _ := node.AddDataDirect(10)
	gpuWithoutVPD, nicWithoutVPD, dmaWithoutVPD := node.AddDataDirect(12)
	node.Remove(simnode.Device(nicWithoutVPD.Address)+"/vpd", simnode.Device(dmaWithoutVPD)+"/vpd")

	var m topo.Map
	harness.Check(t, json.Unmarshal([]byte(harness.Run(t, harness.Flags(node, "topo", "--format=json")...).Stdout), &m))
	row := m.GPUs[slices.IndexFunc(m.GPUs, func(row topo.Row) bool { return row.Address == gpu.Address })]
	nearest := slices.DeleteFunc(row.NICs, func(cell topo.Cell) bool { return !cell.Nearest })
	if want := []topo.Cell{{Device: nic.Name, Address: nic.Address, Path: "PXB", Nearest: true, DMAFunction: dma}}; m.Virtual || !slices.Equal(nearest, want) {
		t.Errorf("got %+v, want %+v on bare metal", nearest, want)
	}
	if got := harness.Run(t, harness.Flags(node, "topo")...).Stdout; !strings.Contains(got, nic.Name+" reaches GPU "+gpu.Address+" through its DMA function "+dma) {
		t.Errorf("the DMA function is not named:\n%s", got)
	}

	paths := []harness.Condition{
		harness.Counts(1, pathInfo, "pci_address", gpu.Address), harness.Has(1, pathInfo, "pci_address", gpu.Address, "device", nic.Name, "path", "PXB"),
		harness.Counts(1, pathInfo, "pci_address", otherGPU.Address), harness.Has(1, pathInfo, "pci_address", otherGPU.Address, "device", otherNIC.Name, "path", "PXB"),
		harness.Has(1, pathInfo, "pci_address", gpuWithoutVPD.Address, "device", nicWithoutVPD.Name, "path", "NODE"),
		harness.Lacks("gpunode_finding", "check", "acs_redirect"), harness.Has(1, success, "collector", "topology"),
	}
	exporter := harness.Serve(t, node)
	exporter.Await(paths...)
	// A second read of the VPD would now lose the pair.
	node.Remove(simnode.Device(dma)+"/vpd", simnode.Device(nic.Address)+"/vpd")
	exporter.Scrape().Expect(t, paths...)
}
