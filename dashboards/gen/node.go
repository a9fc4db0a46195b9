package gen

func node() *builder {
	board := newNodeBoard("Node", "One node's findings, GPUs and owners.")
	for _, add := range []func(*builder){nodeHealth, nodePower, nodeActivity, nodeMemory, nodeOwners} {
		add(board)
	}
	return board
}

func nodeHealth(board *builder) {
	board.
		WithPanel(list("Findings", "What is wrong now, with advice. The runbook has an entry for each check.", count,
			inWords(broken+` or gpunode_finding{NODES, severity="advice"}`), findingColumns...).Span(full).Height(6)).
		WithPanel(number("GPUs answering", "GPUs that answer through NVML.", count, `sum(gpunode_gpu_up{NODES})`).Span(quarter)).
		WithPanel(number("GPUs expected", "Those that the node has had, or --expect.gpus.", count, `sum(gpunode_gpus_expected{NODES})`).Span(quarter)).
		WithPanel(alarm("Collectors failing", "The exporter's log says why.", "orange", `gpunode_scrape_collector_success{NODES} == 0`).Span(quarter)).
		WithPanel(number("Booted", "The latest boot.", timeAgo, `1000 * max(gpunode_boot_timestamp_seconds{NODES})`).Span(quarter)).
		WithPanel(errorGraph("Findings over time", "When each began and ended.", count, "{{instance}} {{check}} {{device}}",
			`gpunode_finding{NODES, severity!="advice"}`).Span(third).Decimals(0)).
		WithPanel(list("Xids since boot", "Each graph marks their times.", count,
			`gpunode_gpu_xid_errors_total{NODES} * on (job, instance, xid) group_left (class) topk by (job, instance, xid) (1, gpunode_xid_info{NODES})`,
			nodeColumn, gpuColumn, column{"xid", "Xid"}, column{"class", "Class"}, value("Count")).Span(third)).
		WithPanel(list("Checks that cannot run", "These checks have neither passed nor failed.", count, `gpunode_check_unknown{NODES}`,
			nodeColumn, checkColumn, column{"reason", "Reason"}).Span(third))
}

func nodePower(board *builder) {
	board.WithRow(row("Power and heat")).
		WithPanel(graph("Power", "Drawn by each GPU, and the lowest limit in force.", watts,
			line(byAddress, `gpunode_gpu_power_watts{NODES}`), line("limit", `min(gpunode_gpu_power_limit_watts{NODES})`))).
		WithPanel(graph("Temperature", "The temperature of each GPU.", celsius, line(byAddress, `gpunode_gpu_temperature_celsius{NODES}`))).
		WithPanel(graph("Memory temperature", "Where the GPU reports it.", celsius, line(byAddress, `gpunode_gpu_memory_temperature_celsius{NODES}`)).Span(third)).
		WithPanel(graph("SM clock", "A GPU below its neighbors holds the whole job back.", hertz,
			line(byAddress, `gpunode_gpu_clock_hertz{NODES, clock="sm"}`)).Span(third)).
		WithPanel(errorGraph("Throttling", "Share of the time that the clocks were throttled. sw_power_cap is normal under load.", ratio, byAddress+" {{reason}}",
			`rate(gpunode_gpu_throttled_seconds_total{NODES}[RATE])`).Span(third))
}

func nodeActivity(board *builder) {
	board.WithRow(row("Activity")).
		WithPanel(graph("Utilization", "Share of the time in which any kernel ran, even one that only waits for a peer.", ratio,
			line(byAddress, `gpunode_gpu_utilization_ratio{NODES}`)).Span(third).Max(1)).
		WithPanel(graph("SMs active", "Share of the SMs that were busy, by GPU or MIG instance. Hopper and later.", ratio,
			line(byAddress+" {{gpu_instance}}", `gpunode_gpu_sm_active_ratio{NODES} or gpunode_gpu_mig_sm_active_ratio{NODES}`)).Span(third).Max(1)).
		WithPanel(graph("Tensor cores active", "Share of the time that they were busy. Hopper and later.", ratio,
			line(byAddress+" {{gpu_instance}}", `gpunode_gpu_tensor_active_ratio{NODES} or gpunode_gpu_mig_tensor_active_ratio{NODES}`)).Span(third).Max(1))
}

func nodeMemory(board *builder) {
	board.WithRow(row("Memory")).
		WithPanel(graph("Memory used", "By GPU and MIG instance, and the size of the largest GPU.", binaryBytes,
			line(byAddress+" {{gpu_instance}}", `gpunode_gpu_memory_used_bytes{NODES} or gpunode_gpu_mig_memory_used_bytes{NODES}`),
			line("capacity", `max(gpunode_gpu_memory_capacity_bytes{NODES})`)).Span(third)).
		WithPanel(graph("Memory activity", "Share of the time in which memory was read or written.", ratio,
			line(byAddress, `gpunode_gpu_memory_utilization_ratio{NODES}`)).Span(third).Max(1)).
		WithPanel(errorGraph("ECC errors", "Corrected and uncorrected.", perSecond, byAddress+" {{type}}",
			`rate(gpunode_gpu_ecc_volatile_errors_total{NODES}[RATE])`).Span(third))
}

func nodeOwners(board *builder) {
	board.WithRow(row("Owners and parts")).
		WithPanel(list("Owners", "The jobs and pods that use each GPU, even a lost one.", count, owners, ownerColumns...).Span(full)).
		WithPanel(list("GPUs", "What a vendor will ask for.", count, `gpunode_gpu_info{NODES}`,
			nodeColumn, gpuColumn, column{"gpu", "Index"}, column{"model", "Model"}, column{"serial", "Serial"}, column{"UUID", "UUID"},
			column{"driver_version", "Driver"}, column{"vbios_version", "VBIOS"}).Span(full).Height(10))
}
