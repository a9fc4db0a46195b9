package e2e

import (
	"fmt"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
)

func TestEachVendorsCountersGetTheSameNames(t *testing.T) {
	t.Parallel()
	metrics := []string{"transmit_bytes", "receive_bytes", "transmit_packets", "retries", "retries_exhausted", "congestion_notices", "efa_resends", "efa_timeouts"}
	// Each row has the files of those metrics, in their order.
	vendors := [][]string{
		{"tx_bytes", "rx_bytes", "tx_pkts", "to_retransmits seq_err_naks_rcvd", "max_retry_exceeded", "rx_cnp_pkts", "", ""},
		{"ip4OutOctets ip6OutOctets", "ip4InOctets ip6InOctets", "ip4OutPkts ip6OutPkts", "tcpRetransSegs", "", "cnpHandled", "", ""},
		{"tx_bytes", "rx_bytes", "tx_pkts", "", "", "", "retrans_pkts", "retrans_timeout_events"},
		{
			"tx_rdma_ucast_bytes", "rx_rdma_ucast_bytes", "tx_rdma_ucast_pkts", "tx_rdma_retx_pkts tx_rdma_ack_timeout req_rx_pkt_seq_err",
			"req_tx_retry_excd_err", "rx_rdma_cnp_pkts", "", "",
		},
	}
	node := harness.NewHGX(t)
	var want []harness.Condition
	for i, vendor := range vendors {
		nic := node.NICs[i]
		node.Remove(nic.Port()+"/counters", nic.Port()+"/hw_counters")
		for j, metric := range metrics {
			files, name := strings.Fields(vendor[j]), "gpunode_rdma_port_"+metric+"_total"
			for _, file := range files {
				node.Write(nic.Port()+"/hw_counters/"+file, fmt.Sprint(100+j))
			}
			if len(files) == 0 {
				want = append(want, harness.Lacks(name, "device", nic.Name))
			} else {
				want = append(want, harness.Has(float64(len(files)*(100+j)), name, "device", nic.Name))
			}
		}
	}
	exporter := harness.Serve(t, node)
	exporter.Scrape().Expect(t, want...)

	// A part of a sum would look like a reset, and then like a burst.
	node.Write(node.NICs[0].Port()+"/hw_counters/to_retransmits", "banana")
	exporter.Scrape().Expect(t, harness.Lacks("gpunode_rdma_port_retries_total", "device", node.NICs[0].Name))
}
