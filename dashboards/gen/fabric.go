package gen

func fabric() *builder {
	board := newNodeBoard("Fabric", "A node's RDMA ports and NVLinks.").
		WithVariable(orAll(variable("device", "RDMA device", expand(`label_values(gpunode_rdma_device_up{NODES}, device)`))))
	rdmaTraffic(board)
	rdmaErrors(board)
	flowControl(board)
	cables(board)
	nvlink(board)
	return board
}

func rdmaTraffic(board *builder) {
	device := column{"device", "Device"}
	board.WithRow(row("RDMA")).
		WithPanel(list("Ports", "Only an active port carries data, so only it is shown with a rate.", bytesPerSecond,
			`(gpunode_rdma_port_state{PORTS, state=~"active.*"} == 1) * ignoring (state) group_left () gpunode_rdma_port_rate_bytes_per_second{PORTS}
			or (gpunode_rdma_port_state{PORTS} == 1) * NaN`,
			nodeColumn, device, column{"port", "Port"}, column{"state", "State"}, value("Rate")).Height(10)).
		WithPanel(list("Nearest NICs", "PIX and PXB stay below the CPU, which GPUDirect RDMA needs for its full speed.", count,
			`gpunode_gpu_nic_path_info{PORTS}`, nodeColumn, gpuColumn, device, column{"path", "Path"}).Height(10)).
		WithPanel(graph("Sent", "Data sent by each port.", bytesPerSecond, line(byPort, `rate(gpunode_rdma_port_transmit_bytes_total{PORTS}[RATE])`)).Span(third)).
		WithPanel(graph("Received", "Data received by each port.", bytesPerSecond, line(byPort, `rate(gpunode_rdma_port_receive_bytes_total{PORTS}[RATE])`)).Span(third)).
		WithPanel(graph("Sent as TCP", "Sent through each port's network interface. If that is all that it sends, the job is not using RDMA.", bytesPerSecond,
			line(byPort, `rate(gpunode_rdma_port_netdev_transmit_bytes_total{PORTS}[RATE])`)).Span(third))
}

// retries takes EFA's timeouts in their place, since its resends are many in normal use.
func retries(ports string) string {
	return `(rate(gpunode_rdma_port_retries_total{` + ports + `}[RATE]) or rate(gpunode_rdma_port_efa_timeouts_total{` + ports + `}[RATE]))`
}

func rdmaErrors(board *builder) {
	board.WithRow(row("RDMA errors and congestion")).
		WithPanel(errorGraph("Link losses", "Times that the link went down.", count, byPort, linkLosses("PORTS")).Span(third).Decimals(0)).
		WithPanel(errorGraph("Symbol errors", "A steady rate points at the cable or a module.", perSecond, byPort,
			`rate(gpunode_rdma_port_symbol_errors_total{PORTS}[RATE])`).Span(third)).
		WithPanel(errorGraph("Receive errors", "Packets that came with an error.", perSecond, byPort, `rate(gpunode_rdma_port_receive_errors_total{PORTS}[RATE])`).Span(third)).
		WithPanel(errorGraph("Retries", "Timeouts, lost packets and resends.", perSecond, byPort, retries("PORTS")).Span(quarter)).
		WithPanel(errorGraph("Waiting to send", "Ticks of waiting for each packet sent. A tick's length depends on the chip.", count, byPort,
			`rate(gpunode_rdma_port_transmit_wait_ticks_total{PORTS}[RATE]) / (rate(gpunode_rdma_port_transmit_packets_total{PORTS}[RATE]) > 0)`).Span(quarter)).
		WithPanel(errorGraph("Congestion notices", "Notices that told a RoCE port to slow down.", perSecond, byPort,
			`rate(gpunode_rdma_port_congestion_notices_total{PORTS}[RATE])`).Span(quarter)).
		WithPanel(errorGraph("Discards", "Packets not sent because the port was down or congested.", perSecond, byPort,
			`rate(gpunode_rdma_port_transmit_discards_total{PORTS}[RATE])`).Span(quarter))
}

const (
	trays      = `(gpunode_rack_info{ALL_NODES} and on (cluster_uuid, chassis_serial) gpunode_rack_info{NODES})`
	wholeTrays = trays + ` unless on (job, instance) (gpunode_finding{ALL_NODES, severity="critical"} or gpunode_check_unknown{ALL_NODES, check="nvlink_down"}
		or gpunode_finding_rack_info{ALL_NODES} and on (job, instance, check, device) gpunode_finding{ALL_NODES, severity="warning"})`
)

func nvlink(board *builder) {
	board.WithRow(row("NVLink")).
		WithPanel(graph("Links up", "The NVLinks that are up on each GPU.", count, line(byAddress, `sum without (link) (gpunode_gpu_nvlink_up{NODES})`)).Decimals(0)).
		WithPanel(list("NVSwitch fabric", "Each GPU's registration. A GPU can work only if it is completed.", count,
			`gpunode_gpu_fabric_state{NODES} == 1`, nodeColumn, gpuColumn, column{"state", "State"})).
		WithPanel(graph("NVLink sent", "Payload over all of a GPU's links.", bytesPerSecond,
			line(byAddress, `rate(gpunode_gpu_nvlink_bytes_total{NODES, direction="tx"}[RATE])`)).Span(third)).
		WithPanel(graph("NVLink received", "Payload over all of a GPU's links.", bytesPerSecond,
			line(byAddress, `rate(gpunode_gpu_nvlink_bytes_total{NODES, direction="rx"}[RATE])`)).Span(third)).
		WithPanel(errorGraph("NVLink errors", "On all of a GPU's links.", perSecond, byAddress+" {{type}}", `rate(gpunode_gpu_nvlink_errors_total{NODES}[RATE])`).Span(third)).
		WithPanel(list("Racks", "The whole trays that each rack of the chosen nodes has left: those that answer, are checked, and have no critical fault and none of NVLink.", count,
			`count by (cluster_uuid, chassis_serial) (`+wholeTrays+`) or 0 * group by (cluster_uuid, chassis_serial) (`+trays+`)`,
			column{"chassis_serial", "Chassis"}, column{"cluster_uuid", "NVLink domain"}, value("Whole trays")).Span(full))
}
