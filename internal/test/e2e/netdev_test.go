package e2e

import (
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

const (
	atEachScrape     = "--collector.netdev.interval=0s"
	wireBytes        = "gpunode_netdev_wire_bytes_total"
	statisticMissing = "gpunode_netdev_statistic_missing"
	nicTemperature   = "gpunode_netdev_temperature_celsius"
)

func newRoCENode(t *testing.T) *simnode.Node {
	return harness.NewNode(t, simnode.Spec{Kind: simnode.RoCERails})
}

func TestEachFaultOfARoCEPortShows(t *testing.T) {
	t.Parallel()
	node := newRoCENode(t)
	nic := node.NICs[2]
	exporter := harness.Serve(t, node, atEachScrape)
	has := func(value float64, name string, labels ...string) harness.Condition {
		return harness.Has(value, "gpunode_"+name, append(labels, "device", nic.Name, "port", "1")...)
	}
	node.AddStatistics(nic.Netdev, map[string]uint64{
		"rx_prio3_pause_duration": 2500000, "tx_prio3_pause": 40, "tx_pause_storm_error_events": 1, "rx_discards_phy": 9, "rx_prio3_discards": 7,
		"rx_prio0_discards": 2, "rx_crc_errors_phy": 3, "rx_pcs_symbol_err_phy": 11, "link_down_events_phy": 1, "outbound_pci_stalled_wr_events": 6,
	})
	node.Add(simnode.Net(nic.Netdev)+"/carrier_down_count", 1)
	exporter.Await(harness.Healthy, harness.Lacks(statisticMissing), harness.Lacks("", "priority", "0"),
		has(2.5, "netdev_pause_seconds_total", "direction", "rx", "priority", "3"), has(40, "netdev_pause_frames_total", "direction", "tx"),
		has(1, "netdev_pause_storms_total", "level", "error"), has(9, "netdev_discards_total", "direction", "rx"), has(7, "netdev_lossless_discards_total"),
		has(3, "netdev_crc_errors_total"), has(11, "netdev_bit_errors_total", "type", "uncorrected"), has(5000, "netdev_bit_errors_total", "type", "corrected"),
		has(2, "netdev_link_down_events_total"), has(6, "netdev_pcie_stall_seconds_total", "operation", "write"), has(1e9, "netdev_wire_bytes_total", "direction", "tx"),
		has(47.5, "netdev_temperature_celsius", "sensor", "Module0"), has(2, "rdma_port_carrier_losses_total"),
		harness.Has(1, "gpunode_incidents_total", "check", "rdma_link_lost", "device", nic.Name+"/1"))

	node.Write(simnode.Net(nic.Netdev)+"/mtu", "1500")
	node.RemoveAddress(nic)
	want := []string{"rdma_mtu_mismatch " + nic.Name + "/1", "rdma_gid_missing " + nic.Name + "/1"}
	exporter.Await(harness.Finds(want...), has(1500, "rdma_port_netdev_mtu_bytes"), has(1, "rdma_port_roce_v2_gid_present"), has(0, "rdma_port_roce_v2_gid_routable"))
	runCheck(t, node, "--from="+takeSnapshot(t, node, "s.json", "--redact")).expect(t, 1, want...)
	node.Repair()
	exporter.Await(harness.Healthy)
}

func TestWhatPodsDoToRoCEPortsIsNoFault(t *testing.T) {
	t.Parallel()
	node := newRoCENode(t)
	for _, nic := range node.NICs[:3] { // where the host has no address, and pods on child interfaces do
		node.Write(nic.Port()+"/gid_attrs/ndevs/3", "net1")
	}
	node.RemoveAddress(node.NICs[3])
	runCheck(t, node).expect(t, 0)

	node.Repair()
	taken := node.NICs[1] // whose interface has, in its pod, the name of one of the host's
	node.Remove(simnode.Net(taken.Netdev))
	node.Write(taken.Port()+"/gid_attrs/ndevs/0", "eno1")
	node.Write(simnode.Net("eno1")+"/mtu", "1500")
	node.Link(simnode.Net("eno1")+"/device", simnode.Device("0000:fe:00.0"))
	harness.Serve(t, node).Await(harness.Healthy, harness.Counts(3, "gpunode_rdma_port_netdev_mtu_bytes"),
		harness.Has(1, statisticMissing, "device", taken.Name, "reason", "not_visible"), harness.Counts(8, nicTemperature))
}

func TestStatisticsThatCannotBeHadCostOnlyThemselvesAndSayWhy(t *testing.T) {
	t.Parallel()
	node := newRoCENode(t)
	nic := node.NICs[1]
	dir, exporter := simnode.Ethtool(nic.Netdev), harness.Serve(t, node, atEachScrape)
	for name, c := range map[string]struct {
		apply   func()
		reason  string
		success float64
	}{
		"in a container":                     {func() { node.Remove(dir) }, "not_visible", 1},
		"a container's own of the same name": {func() { node.Write(dir+"/bus_info", "") }, "not_visible", 1},
		"another driver":                     {func() { node.Write(dir+"/driver", "qede") }, "unknown_driver", 1},
		"a driver with none":                 {func() { node.Write(dir+"/statistics", "") }, "not_reported", 1},
		"a driver that fails":                {func() { node.Refuse(dir + "/statistics") }, "unreadable", 0},
	} {
		t.Log(name)
		c.apply()
		exporter.Await(harness.Finds(), harness.Lacks("gpunode_check_unknown"), harness.Counts(6, wireBytes), harness.Counts(8, nicTemperature),
			harness.Has(1, statisticMissing, "netdev", nic.Netdev, "statistic", "all", "reason", c.reason),
			harness.Has(c.success, "gpunode_scrape_collector_success", "collector", "netdev"))
		node.Repair()
		exporter.Await(harness.Healthy, harness.Lacks(statisticMissing))
	}
	if !strings.Contains(exporter.Output(), "not in this network namespace") {
		t.Error("the log does not say why")
	}

	node.Write(dir+"/statistics", strings.ReplaceAll(node.Read(dir+"/statistics"), "tx_pause_storm", "other"))
	node.Write(simnode.Device(nic.Address)+"/hwmon/hwmon0/temp1_input", "warm")
	exporter.Await(harness.Healthy, harness.Counts(8, wireBytes), harness.Counts(6, "gpunode_netdev_pause_storms_total"), harness.Counts(7, nicTemperature),
		harness.Counts(1, statisticMissing), harness.Has(1, statisticMissing, "statistic", "pause_storms", "reason", "not_reported"))

	node.Block(dir + "/statistics")
	exporter.Await(harness.Finds(), harness.Counts(6, wireBytes), harness.Counts(4, "gpunode_rdma_port_transmit_bytes_total"),
		harness.Has(1, statisticMissing, "netdev", nic.Netdev, "reason", "no_answer"), harness.Lacks("gpunode_netdev_values_age_seconds", "netdev", nic.Netdev))
	node.Repair()
	exporter.Await(harness.Healthy, harness.Counts(8, wireBytes))
}

func TestStatisticsAreNotReadAgainWithinTheInterval(t *testing.T) {
	t.Parallel()
	node := newRoCENode(t)
	nic := node.NICs[0]
	exporter := harness.Serve(t, node, "--collector.netdev.interval=1h")
	age := exporter.Await(harness.Counts(8, wireBytes)).Value("gpunode_netdev_values_age_seconds", "netdev", nic.Netdev)
	node.AddStatistics(nic.Netdev, map[string]uint64{"rx_bytes_phy": 1})
	exporter.Scrape().Expect(t, harness.Has(1e9, wireBytes, "netdev", nic.Netdev, "direction", "rx"),
		harness.Between(age+1e-9, 3600, "gpunode_netdev_values_age_seconds", "netdev", nic.Netdev))
}
