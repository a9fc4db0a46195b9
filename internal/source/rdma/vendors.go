package rdma

import "gpu_node_exporter/internal/model"

// vendorCounters lists the files of hw_counters/ that have each meaning. A port's files of one meaning are added up.
// The names are those in Linux's drivers/infiniband, except ionic's, which come from its firmware.
var vendorCounters = map[string][]string{
	// These replace the files of counters/, which only some drivers have.
	"port_xmit_data": {
		"tx_bytes",                     // bnxt_re, efa
		"ip4OutOctets", "ip6OutOctets", // irdma
		"tx_rdma_ucast_bytes", // ionic
	},
	"port_rcv_data": {
		"rx_bytes",                   // bnxt_re, efa
		"ip4InOctets", "ip6InOctets", // irdma
		"rx_rdma_ucast_bytes", // ionic
	},
	"port_xmit_packets": {
		"tx_pkts",                  // bnxt_re, efa
		"ip4OutPkts", "ip6OutPkts", // irdma
		"tx_rdma_ucast_pkts", // ionic
		"sent_pkts",          // rxe
	},
	"port_rcv_packets": {
		"rx_pkts",                // bnxt_re, efa
		"ip4InPkts", "ip6InPkts", // irdma
		"rx_rdma_ucast_pkts", // ionic
		"rcvd_pkts",          // rxe
	},
	"link_downed": {"link_downed"}, // rxe

	model.Retries: {
		"local_ack_timeout_err", "packet_seq_err", "implied_nak_seq_err", "roce_adp_retrans", // mlx5
		"to_retransmits", "seq_err_naks_rcvd", // bnxt_re
		"tcpRetransSegs",                                                 // irdma
		"tx_rdma_retx_pkts", "tx_rdma_ack_timeout", "req_rx_pkt_seq_err", // ionic
		"completer_retry_err", "rcvd_seq_err", // rxe
	},
	model.EFAResends:  {"retrans_pkts"},
	model.EFATimeouts: {"retrans_timeout_events"},
	model.RetriesExhausted: {
		"req_transport_retries_exceeded", "req_rnr_retries_exceeded", // mlx5
		"max_retry_exceeded",                           // bnxt_re
		"req_tx_retry_excd_err",                        // ionic
		"retry_exceeded_err", "retry_rnr_exceeded_err", // rxe
	},
	model.CongestionNotices: {
		"rp_cnp_handled",   // mlx5, and newer bnxt_re
		"rx_cnp_pkts",      // bnxt_re
		"cnpHandled",       // irdma
		"rx_rdma_cnp_pkts", // ionic
	},
}

// addUp sets a port's counter from the vendor's files. read gives nil for one that the port lacks, and false for one that failed.
// A sum with a part missing would seem to jump later, so it is left out.
func addUp(p *model.Port, meaning string, read func(file string) (value *float64, ok bool)) {
	var sum *float64
	for _, file := range vendorCounters[meaning] {
		value, ok := read(file)
		if !ok {
			return
		}
		if value != nil {
			sum = new(model.OrZero(sum) + *value)
		}
	}
	if sum != nil {
		p.Counters[meaning] = *sum
	}
}
