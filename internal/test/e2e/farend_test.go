package e2e

import (
	"errors"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

const switchPortInfo = "gpunode_rdma_port_far_end_info"

func TestADeadPortNamesItsSwitchAfterARebootAndAMovedOneIsAdvice(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	nic, state := node.NICs[3], "--path.state="+t.TempDir()
	node.Cable(nic, simnode.SwitchPort{Name: "MF0;leaf 07\x1b[2J", GUID: 0xfc6a1c0300abcdef, Port: 12})
	known := harness.Has(1, switchPortInfo, "device", nic.Name, "switch", `MF0;leaf 07\x1b[2J`, "switch_guid", "fc6a:1c03:00ab:cdef", "switch_port", "12")
	exporter := harness.Serve(t, node, state, "--rdma.far-end")
	exporter.Await(harness.Healthy, harness.Counts(8, switchPortInfo), known)
	exporter.Scrape()
	exporter.Stop()

	node.Reboot()
	node.SetPortDown(nic)
	exporter = harness.Serve(t, node, state, "--rdma.far-end")
	exporter.Await(harness.Finds("rdma_port_down "+nic.Name+"/1"), known)
	if got := harness.Run(t, harness.Flags(node, "check", state)...).Stdout; !strings.Contains(got, `was cabled to MF0;leaf 07\x1b[2J port 12`) {
		t.Errorf("check says %s", got)
	}
	if sent := node.PacketsSent(nic); sent != 2 {
		t.Errorf("%d packets for one link-up", sent)
	}

	node.Cable(nic, simnode.Leaf(8, 12))
	node.Write(nic.Port()+"/state", "4: ACTIVE")
	node.Write(nic.Port()+"/rate", "400 Gb/sec (4X NDR)")
	exporter.Await(harness.NoFault, harness.Finds("rdma_port_moved "+nic.Name+"/1"), harness.Has(1, switchPortInfo, "device", nic.Name, "switch", "leaf-08"))
	exporter.Stop()
	redacted := takeSnapshot(t, node, "s.json", state, "--redact")
	runCheck(t, node, "--from="+redacted).expect(t, 0, "rdma_port_moved "+nic.Name+"/1")
	if content := readFile(t, redacted); strings.Contains(content, "leaf") || strings.Contains(content, "fc6a") {
		t.Errorf("a redacted snapshot names a switch: %s", content)
	}
}

func TestNoPacketIsSentWithoutTheFlag(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	harness.Serve(t, node).Scrape().Expect(t, harness.Lacks(switchPortInfo))
	for _, nic := range node.NICs {
		if sent := node.PacketsSent(nic); sent > 0 {
			t.Errorf("%s sent %d", nic.Name, sent)
		}
	}
}

func TestASwitchPortThatCannotBeAskedCostsOnlyItself(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	silent := node.NICs[0]
	node.Cable(silent, simnode.SwitchPort{})
	node.Remove("sys/class/infiniband_mad/umad1", "dev/infiniband/umad2")
	exporter := harness.Serve(t, node, "--rdma.far-end")
	harness.Eventually(t, func() error {
		err := exporter.Scrape().Meets(harness.Healthy, harness.Counts(5, switchPortInfo))
		for _, why := range []string{"M_Key", "is ib_umad loaded", "umad2: no such file"} {
			if !strings.Contains(exporter.Output(), why) {
				err = errors.Join(err, errors.New("the log does not say "+why))
			}
		}
		return err
	})
	exporter.Scrape()
	if sent := node.PacketsSent(silent); sent != 1 {
		t.Errorf("%d packets to a switch that does not answer", sent)
	}
}
