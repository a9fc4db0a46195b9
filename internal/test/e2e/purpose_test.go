package e2e

import (
	"fmt"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

const portState = "gpunode_rdma_port_state"

func TestInSwitchdevModeOnlyTheUplinksAreRead(t *testing.T) {
	t.Parallel()
	for name, uplinks := range map[string][]string{"named": {"3", "6"}, "the last": {"6"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := harness.NewNode(t, simnode.Spec{Kind: "roce"})
			nic := node.NICs[0]
			state, _ := learn(t, node)
			for number := 1; number <= 6; number++ {
				node.Write(fmt.Sprint(nic.Dir(), "/ports/", number, "/state"), "1: DOWN")
				node.Write(fmt.Sprint(nic.Dir(), "/ports/", number, "/link_layer"), "Ethernet")
			}
			for i, number := range uplinks {
				node.Write(nic.Dir()+"/ports/"+number+"/state", "4: ACTIVE")
				if netdev := fmt.Sprint("uplink", i); name == "named" {
					node.Write(nic.Dir()+"/ports/"+number+"/gid_attrs/ndevs/0", netdev)
					node.Write("sys/class/net/"+netdev+"/phys_port_name", fmt.Sprint("p", i))
					node.Write("sys/class/net/"+netdev+"/statistics/tx_bytes", "5")
				}
			}
			exporter := harness.Serve(t, node, state)
			exporter.Scrape().Expect(t, harness.Healthy, harness.Counts(len(uplinks), portState, "device", nic.Name, "state", "down"),
				harness.Lacks("gpunode_rdma_port_netdev_transmit_bytes_total", "device", nic.Name),
				harness.Has(0, "gpunode_rdma_port_netdev_transmit_bytes_total", "device", node.NICs[1].Name))
			node.Write(nic.Dir()+"/ports/6/state", "1: DOWN")
			exporter.Scrape().Expect(t, harness.Finds("rdma_port_down "+nic.Name+"/6"))
		})
	}
}

func TestSMIDevicesAndSubfunctionsAreNoCards(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.AddSMI(node.NICs[0], "planes")
	node.AddSubfunction(node.NICs[1], "mlx5_20")
	exporter := harness.Serve(t, node, "--expect.rdma-ports=8")
	exporter.Scrape().Expect(t, harness.Healthy, harness.Counts(9, "gpunode_rdma_device_up"))
	node.SetPortDown(node.NICs[0])
	exporter.Scrape().Expect(t, harness.Finds("rdma_port_down "+node.NICs[0].Name+"/1"))
}

func TestAnInterfaceThatIsSetDownDrainsNothing(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: "roce"})
	nic := node.NICs[0]
	state, _ := learn(t, node)
	node.SetPortDown(nic)
	for flags, code := range map[string]int{"0x1002": 1, "0x1003": 2} {
		node.Write("sys/class/net/"+nic.Netdev+"/flags", flags)
		runCheck(t, node, state).expect(t, code, "rdma_port_down "+nic.Name+"/1")
	}
}

func TestABondThatFormsIsNoLoss(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: "roce"})
	first, second := node.NICs[0], node.NICs[1]
	node.Write(second.Port()+"/state", "4: ACTIVE")
	node.Write(second.Port()+"/rate", node.Read(first.Port()+"/rate"))
	exporter := harness.Serve(t, node)
	exporter.Scrape().Expect(t, harness.Healthy, harness.Has(1, portState, "device", second.Name, "state", "active"))
	node.RemoveRDMA(second)
	exporter.Await(harness.Has(1, "gpunode_finding", "device", second.Name+"/1", "severity", "warning"))
	node.Write(first.Port()+"/gid_attrs/ndevs/0", "bond0")
	node.Write("sys/class/net/bond0/bonding/mode", "802.3ad 4")
	exporter.Await(harness.Healthy)
}
