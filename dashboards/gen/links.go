package gen

import "github.com/grafana/grafana-foundation-sdk/go/timeseries"

const byNetdev = byPort + " {{netdev}}"

// linkLosses takes the larger of the two counts that an Ethernet port may have.
func linkLosses(ports string) string {
	return `max without (netdev) (increase(gpunode_rdma_port_link_downed_total{` + ports + `}[RATE]) or increase(gpunode_rdma_port_carrier_losses_total{` + ports + `}[RATE]))`
}

// slowly widens the rates' window, since ethtool's statistics move only at every second scrape.
func slowly(panel *timeseries.PanelBuilder) *timeseries.PanelBuilder {
	return panel.Interval("2m").Span(third)
}

func flowControl(board *builder) {
	board.WithRow(row("RoCE pauses and drops")).
		WithPanel(slowly(errorGraph("Time paused", "rx: the switch holds the port back. tx: this node cannot keep up.", ratio, byNetdev+" {{direction}} {{priority}}",
			`rate(gpunode_netdev_pause_seconds_total{PORTS}[RATE])`))).
		WithPanel(slowly(errorGraph("Pause frames", "By direction and priority. Intel's cards count only these, and no time.", perSecond, byNetdev+" {{direction}} {{priority}}",
			`rate(gpunode_netdev_pause_frames_total{PORTS}[RATE])`))).
		WithPanel(slowly(errorGraph("Pause storms", "Times that the port paused its switch for too long.", count, byNetdev+" {{level}}",
			`increase(gpunode_netdev_pause_storms_total{PORTS}[RATE])`)).Decimals(0)).
		WithPanel(slowly(errorGraph("Drops on a lossless priority", "With PFC working there are none.", perSecond, byNetdev+" {{priority}}",
			`rate(gpunode_netdev_lossless_discards_total{PORTS}[RATE])`))).
		WithPanel(slowly(errorGraph("Drops at the port", "Dropped packets of all priorities.", perSecond, byNetdev+" {{direction}}", `rate(gpunode_netdev_discards_total{PORTS}[RATE])`))).
		WithPanel(slowly(errorGraph("PCIe stalls", "The share of the seconds in which the card often waited for its PCIe link, which makes it send pauses.", ratio,
			byNetdev+" {{operation}}", `rate(gpunode_netdev_pcie_stall_seconds_total{PORTS}[RATE])`)))
}

func cables(board *builder) {
	with := func(more ...column) []column {
		return append([]column{nodeColumn, {"device", "Device"}, {"port", "Port"}}, more...)
	}
	board.WithRow(row("Cables and cards")).
		WithPanel(slowly(errorGraph("Bit error ratio", "A healthy link has corrected errors too: look for one that stands out or rises.", scientific, byNetdev+" {{type}}",
			`rate(gpunode_netdev_bit_errors_total{PORTS}[RATE]) / ignoring (netdev, type) group_left () (8 * gpunode_rdma_port_rate_bytes_per_second{PORTS})`))).
		WithPanel(slowly(errorGraph("Bad checksums", "Ethernet packets that came damaged.", perSecond, byNetdev, `rate(gpunode_netdev_crc_errors_total{PORTS}[RATE])`))).
		WithPanel(errorGraph("Link recoveries", "Times that an InfiniBand link retrained and stayed up.", count, byPort,
			`increase(gpunode_rdma_port_link_error_recoveries_total{PORTS}[RATE])`).Span(third).Decimals(0)).
		WithPanel(slowly(graph("On the wire", "All traffic of the port, that of its VFs too.", bytesPerSecond,
			line(byNetdev+" {{direction}}", `rate(gpunode_netdev_wire_bytes_total{PORTS}[RATE])`))).Span(half)).
		WithPanel(graph("NIC temperatures", "The temperature of each card and its module.", celsius, line(byNetdev+" {{sensor}}", `gpunode_netdev_temperature_celsius{PORTS}`))).
		WithPanel(list("Far ends", "Where each InfiniBand cable ends, or ended before it died. It needs --rdma.far-end.", count, `gpunode_rdma_port_far_end_info{PORTS}`,
			with(column{"switch", "Switch"}, column{"switch_port", "Switch port"}, column{"switch_guid", "GUID"})...)).
		WithPanel(list("Missing statistics", "Why a panel above may be empty.", count, `gpunode_netdev_statistic_missing{PORTS}`,
			with(column{"statistic", "Statistic"}, column{"reason", "Reason"})...)).
		WithPanel(list("MTU", "Comparable ports should have the same value.", count, `gpunode_rdma_port_netdev_mtu_bytes{PORTS}`, with(value("Bytes"))...)).
		WithPanel(list("RoCE v2 GID", "1 for an active RoCE port with a routable GID, which requires an IP address.", count,
			`gpunode_rdma_port_roce_v2_gid_routable{PORTS}`, with(value("Routable"))...))
}
