package gen

import "fmt"

func pcie() *builder {
	board := newNodeBoard("PCIe", "Whether a node's PCIe links are full, narrow or noisy.").
		WithVariable(orAll(variable("gpu", "GPU", expand(`label_values(gpunode_gpu_up{NODES}, pci_address)`))))
	pcieSampling(board)
	pcieTraffic(board, "Into the GPUs", "rx")
	pcieTraffic(board, "Out of the GPUs", "tx")
	pcieLinks(board)
	return board
}

func pcieSampling(board *builder) {
	board.
		WithPanel(timeline("Idle or in use", "A GPU that nothing uses is read once a second, and has no 20 ms samples. That is no fault.",
			[2]state{{"in use", "green"}, {"idle", "blue"}}, line(byAddress, `gpunode_gpu_pcie_idle{GPUS}`))).
		WithPanel(graph("Time observed", "Below 100 % where the driver is too slow for the sampler's budget, or an idle GPU has no byte counters.", ratio,
			line(byAddress, `min without (direction) (rate(gpunode_gpu_pcie_observed_seconds_total{GPUS}[RATE]))`)).Span(quarter)).
		WithPanel(graph("Sampler's time in NVML", "Over all of a node's GPUs. --collector.pcie_throughput.budget limits it.", ratio,
			line("{{instance}}", `sum by (instance) (rate(gpunode_gpu_pcie_sampler_seconds_total{NODES}[RATE]))`)).Span(quarter))
}

func pcieTraffic(board *builder, title, direction string) {
	flows := fmt.Sprintf("{GPUS, direction=%q}[RATE]", direction)
	rate := func(name string) string { return "rate(gpunode_gpu_pcie_" + name + flows + ")" }
	peak := "max_over_time(gpunode_gpu_pcie_peak_bytes_per_second" + flows + ")"
	observed := " / (" + rate("observed_seconds_total") + " > 0)"
	mean := rate("observed_bytes_total") + observed

	board.WithRow(row(title)).
		WithPanel(graph("Peak, mean and capacity ("+direction+")",
			"The highest 20 ms and the highest mean among the chosen GPUs, against the slowest link's line rate. A low mean can hide a peak that fills the link.", bytesPerSecond,
			line("peak", "max("+peak+")"), line("mean", "max("+mean+")"), line("capacity", `min(gpunode_gpu_pcie_capacity_bytes_per_second{GPUS})`)).Height(9)).
		WithPanel(histogram("Bursts ("+direction+")", "The share of 20 ms samples at each rate. Two bands mean traffic that comes in bursts. An idle GPU has none.", bytesPerSecond,
			"sum by (le) ("+rate("throughput_bytes_per_second_bucket")+") / scalar(sum("+rate("throughput_bytes_per_second_count")+") > 0)").
			NoValue("No 20 ms samples: see Idle or in use")).
		WithPanel(graph("Peak by GPU ("+direction+")", "The highest 20 ms.", bytesPerSecond, line(byAddress, peak)).Span(third)).
		WithPanel(graph("Mean by GPU ("+direction+")", "Over the time that was observed.", bytesPerSecond, line(byAddress, mean)).Span(third)).
		WithPanel(graph("Time near capacity ("+direction+")", "Share of the observed time at 75 % of the line rate or more.", ratio,
			line(byAddress, rate("near_capacity_seconds_total")+observed)).Span(third).Max(1))
}

func pcieLinks(board *builder) {
	board.WithRow(row("Links and errors")).
		WithPanel(list("Links", "Each link between a GPU or RDMA NIC and its root port.", count,
			`gpunode_pcie_link_width_lanes{NODES} * on (job, instance, pci_address) group_left (kind, upper_pci_address)
			topk by (job, instance, pci_address) (1, gpunode_pcie_link_info{NODES})`,
			nodeColumn, column{"pci_address", "Lower end"}, column{"kind", "Leads to"}, column{"upper_pci_address", "Upper end"}, value("Lanes")).Span(third)).
		WithPanel(errorGraph("Lanes missing", "Below what both ends support.", count, byAddress,
			`min without (end) (gpunode_pcie_link_max_width_lanes{NODES}) - gpunode_pcie_link_width_lanes{NODES}`).Span(third)).
		WithPanel(errorGraph("Speed missing", "Below what both ends support. An idle GPU lowers its own speed, which is no fault.", transfers, byAddress,
			`(min without (end) (gpunode_pcie_link_max_speed_transfers_per_second{NODES}) - gpunode_pcie_link_speed_transfers_per_second{NODES}) / 1e9`).Span(third)).
		WithPanel(errorGraph("AER errors", "As each device reports them.", perSecond, byAddress+" {{type}}", `rate(gpunode_pcie_aer_errors_total{NODES}[RATE])`)).
		WithPanel(errorGraph("Replays", "Packets that a GPU had to send again.", perSecond, byAddress, `rate(gpunode_gpu_pcie_replays_total{GPUS}[RATE])`))
}
