package gen

const (
	exportersDown = `(up{NODES} == 0 and on (job, instance) last_over_time(gpunode_build_info{NODES}[1d]) or instance:gpunode_exporter_down:held{NODES})`
	// broken shows an exporter that is down as a finding: an empty table must mean that all is well.
	broken = `gpunode_finding{NODES, severity!="advice"} or device:gpunode_finding:held{NODES}
		or label_replace(label_replace(label_replace(` + exportersDown + `,
		"severity", "critical", "", ""), "check", "exporter_down", "", ""), "action", "Check that the node and its exporter are running.", "", "")`
	// partsByIncidents counts incidents by PCI address or port, so those of a card that was replaced stay with its slot.
	partsByIncidents = `sum by (job, instance, device) (gpunode_incidents_total{NODES, check!="repeated_fault"}) > 1`
	owners           = `gpunode_gpu_job_info{NODES} or gpunode_gpu_pod_info{NODES}`
)

// inWords adds summary and part to the findings that have them.
func inWords(findings string) string {
	const key = "(job, instance, check, device)"
	return "(" + findings + ") * on " + key + " group_left (summary, part) topk by " + key + ` (1,
		gpunode_finding_info{NODES} or device:gpunode_finding_info:held{NODES}) or on ` + key + " (" + findings + ")"
}

// fleet draws only totals and extremes, so its graphs have as many lines for 1,000 nodes as for one.
func fleet() *builder {
	board := newBoard("Fleet", "What is broken, where, and what to do.").WithVariable(orAll(instances())).Link(siblings()).
		WithPanel(list("What is broken", "Every critical and warning finding, and each exporter that is down. Click a node to open it.", count,
			inWords(broken), findingColumns...).Span(full).Height(10).SortBy(sortBy(severityColumn, false))).
		WithPanel(number("Nodes", "Exporters that answer.", count, `count(gpunode_build_info{NODES})`)).
		WithPanel(number("GPUs answering", "GPUs that answer through NVML.", count, `sum(gpunode_gpu_up{NODES})`)).
		WithPanel(alarm("GPUs lost", "GPUs that should answer and do not.", "red", `gpunode_gpu_up{NODES} == 0`)).
		WithPanel(alarm("Critical nodes", "Nodes with a critical finding.", "red", `group by (instance) (gpunode_finding{NODES, severity="critical"})`)).
		WithPanel(alarm("Nodes with warnings", "Nodes with a warning.", "orange", `group by (instance) (gpunode_finding{NODES, severity="warning"})`)).
		WithPanel(alarm("Partly unchecked", "Nodes on which some check cannot run.", "orange", `group by (instance) (gpunode_check_unknown{NODES})`)).
		WithPanel(list("Jobs on broken GPUs", "The jobs and pods that use a GPU with a critical or warning finding.", count,
			`(`+owners+`) and on (job, instance, pci_address) gpunode_finding{NODES, severity!="advice"}`, ownerColumns...)).
		WithPanel(errorGraph("Nodes by finding", "How many nodes have each critical or warning finding.", count, "{{check}}",
			`count by (check) (group by (check, instance) (gpunode_finding{NODES, severity!="advice"}))`))
	return week(board).WithRow(row("History")).
		WithPanel(list("Recent incidents", "The 20 newest incidents, across reboots and including transient faults. Each part shows its latest incident of each check.", timeAgo,
			`topk(20, 1000 * gpunode_last_incident_start_timestamp_seconds{NODES})`, nodeColumn, partColumn, checkColumn, value("When")).
			Span(third).Height(10).SortBy(sortBy(value("When"), true))).
		WithPanel(ranking("Repeat offenders", "The parts with the most incidents. One that is out of service has the finding repeated_fault.", count,
			`label_replace(`+partsByIncidents+` and on (job, instance, device) gpunode_finding{NODES, check="repeated_fault", severity="critical"}, "state", "out of service", "", "")
			or on (job, instance, device) `+partsByIncidents, nodeColumn, partColumn, column{"state", "State"}, value("Incidents"))).
		WithPanel(ranking("Largest jobs", "By the GPUs that they hold. This needs the recording rules. Click a job to open it.", count,
			`sum by (workload) (instance_workload:gpunode_gpu_owner:count{NODES})`, workloadColumn, value("GPUs"))).
		WithRow(row("Load")).
		WithPanel(graph("Power", "Drawn by all GPUs together.", watts, line("all GPUs", `sum(gpunode_gpu_power_watts{NODES})`)).Span(quarter)).
		WithPanel(graph("Utilization", "Mean share of the time in which a kernel ran.", ratio,
			line("mean", `avg(gpunode_gpu_utilization_ratio{NODES})`)).Span(quarter).Max(1)).
		WithPanel(graph("Temperature", "The temperature of the hottest GPU.", celsius, line("hottest", `max(gpunode_gpu_temperature_celsius{NODES})`)).Span(quarter)).
		WithPanel(graph("RDMA traffic", "Sent by all ports together.", bytesPerSecond,
			line("sent", `sum(rate(gpunode_rdma_port_transmit_bytes_total{NODES}[RATE]))`)).Span(quarter)).
		WithRow(row("The ten worst")).
		WithPanel(ranking("Hottest GPUs", "The GPU's own temperature now.", celsius,
			`gpunode_gpu_temperature_celsius{NODES}`, nodeColumn, gpuColumn, value("Temperature"))).
		WithPanel(ranking("Latest Xids", "The newest since each node booted.", timeAgo,
			`1000 * gpunode_gpu_xid_last_timestamp_seconds{NODES}`, nodeColumn, gpuColumn, column{"xid", "Xid"}, value("When"))).
		WithPanel(ranking("Noisiest RDMA ports", "Ports with symbol errors now.", perSecond,
			`rate(gpunode_rdma_port_symbol_errors_total{NODES}[RATE]) > 0`, nodeColumn, column{"device", "Device"}, column{"port", "Port"}, value("Errors"))).
		WithRow(row("Upkeep")).
		WithPanel(list("Versions", "GPUs by model, driver and VBIOS.", count, `count by (model, driver_version, vbios_version) (gpunode_gpu_info{NODES})`,
			column{"model", "Model"}, column{"driver_version", "Driver"}, column{"vbios_version", "VBIOS"}, value("GPUs")).Span(third)).
		WithPanel(list("Advice", "Findings that raise no alert, and on how many nodes.", count,
			`count by (check) (group by (check, instance) (gpunode_finding{NODES, severity="advice"}))`, checkColumn, value("Nodes")).Span(third)).
		WithPanel(list("Checks that cannot run", "By node and reason.", count, `count by (instance, reason) (gpunode_check_unknown{NODES})`,
			nodeColumn, column{"reason", "Reason"}, value("Checks")).Span(third))
}
