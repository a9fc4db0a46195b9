package e2e

import (
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

func TestABadFileCostsOneValueAndIsLoggedOnce(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	nic, g := node.NICs[1], node.GPUs[1]
	exporter := harness.Serve(t, node, "--no-collector.health")
	all := len(exporter.Await(harness.Counts(16, peak)).Samples)
	files := map[string][]string{
		nic.Port() + "/counters/port_xmit_data":           {"gpunode_rdma_port_transmit_bytes_total", "device", nic.Name},
		nic.Port() + "/hw_counters/out_of_buffer":         {"gpunode_rdma_port_hw_events_total", "device", nic.Name, "counter", "out_of_buffer"},
		nic.Port() + "/rate":                              {"gpunode_rdma_port_rate_bytes_per_second", "device", nic.Name},
		simnode.Device(g.Address) + "/current_link_speed": {"gpunode_pcie_link_speed_transfers_per_second", "pci_address", g.Address},
		simnode.Device(g.Address) + "/aer_dev_fatal":      {"gpunode_pcie_aer_errors_total", "pci_address", g.Address, "type", "fatal"},
	}
	for file, series := range files {
		good := node.Read(file)
		for _, odd := range []string{"banana", "", "-1", "18446744073709551616 ", "\xff\xfe", "N/A (no PMA)"} {
			node.Write(file, odd)
			exporter.Scrape().Expect(t, harness.Lacks(series[0], series[1:]...), harness.Counts(all-1, ""))
		}
		node.Refuse(file)
		exporter.Scrape().Expect(t, harness.Counts(all-1, ""))
		node.Remove(file)
		exporter.Scrape().Expect(t, harness.Counts(all-1, ""), harness.Healthy)
		node.Write(file, good)
	}
	exporter.Scrape().Expect(t, harness.Counts(all, ""))
	exporter.Stop()
	if n := strings.Count(exporter.Output(), "/aer_dev_fatal"); n != 2 {
		t.Errorf("%d log lines about one file; want one as its fault starts and one as it ends", n)
	}
}

func TestAFileThatBlocksCostsOneDevice(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	nic, g := node.NICs[2], node.GPUs[5]
	exporter := harness.Serve(t, node)
	node.Block(nic.Port() + "/counters/symbol_error")
	node.Block(simnode.Device(g.Address) + "/current_link_width")
	others := []harness.Condition{
		harness.Counts(8, "gpunode_rdma_port_transmit_bytes_total"), harness.Has(0, "gpunode_rdma_device_up", "device", nic.Name),
		harness.Counts(24, "gpunode_pcie_link_width_lanes"), harness.Counts(8, temperature), harness.Finds(),
		harness.Has(1, "gpunode_check_unknown", "check", "rdma_port_down"), harness.Has(0, "gpunode_scrape_collector_success", "collector", "pcie"),
	}
	exporter.Scrape().Expect(t, append(others, waitedAtMost(3))...)
	exporter.Scrape().Expect(t, append(others, waitedAtMost(1.5))...)
	node.Repair()
	exporter.Await(harness.Healthy)
}

// A file that was opened would block, and so fail its collector.
func TestFilteredAndSleepingDevicesAreNeverOpened(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: simnode.HGX, VFs: 2})
	excluded, unmatched, manager, sleeper := node.NICs[1], node.NICs[8], node.NICs[2], simnode.Device(node.GPUs[0].Address)
	node.Write(simnode.Device(manager.Address)+"/vpd", "\x82\x10ConnectX-7 SMDL=SW_MNG")
	node.Write(sleeper+"/power/runtime_status", "suspended")
	for _, nic := range []simnode.NIC{excluded, unmatched, manager, {Name: "mlx5_vf0"}} {
		node.Block(nic.Dir() + "/fw_ver")
		node.Block(nic.Port() + "/state")
	}
	for _, file := range []string{"config", "current_link_speed", "current_link_width", "max_link_width"} {
		node.Block(sleeper + "/" + file)
	}
	harness.Serve(t, node, "--rdma.device-include=^mlx5_(\\d|vf)", "--rdma.device-exclude="+excluded.Name).Scrape().Expect(t,
		harness.Healthy, harness.Counts(6, "gpunode_rdma_device_up"), harness.Lacks("gpunode_pcie_link_width_lanes", "pci_address", node.GPUs[0].Address))

	node.Repair()
	harness.Serve(t, node, "--rdma.host-vfs", "--rdma.nvswitch-management").Scrape().Expect(t, harness.Healthy, harness.Counts(11, "gpunode_rdma_device_up"))
}

func TestRDMAValuesAreInBaseUnitsAndTextStaysText(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	nic := node.NICs[0]
	node.Write(nic.Port()+"/counters/port_rcv_data", "1000")
	node.Write(nic.Port()+"/counters/link_error_recovery", "255")
	node.Write(nic.Port()+"/hw_counters/Rx,Odd \"name\"\xff", "5")
	node.Write(nic.Port()+"/hw_counters/active_qps", "9")
	node.Write(nic.Dir()+"/hca_type", "a\"b\nc\xff")
	harness.Serve(t, node).Scrape().Expect(t, harness.Has(4000, "gpunode_rdma_port_receive_bytes_total", "device", nic.Name, "port", "1"),
		harness.Has(1, "gpunode_rdma_port_counter_saturated", "counter", "link_error_recovery"), harness.Lacks("", "counter", "lifespan"),
		harness.Has(5, "gpunode_rdma_port_hw_events_total", "counter", `Rx,Odd "name"\xff`), harness.Has(9, "gpunode_rdma_port_hw_level"),
		harness.Has(1, "gpunode_rdma_device_info", "model", `a"b\x0ac\xff`))
}
