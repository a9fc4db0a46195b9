package gen

const (
	criticalGPUs = `instance:gpunode_gpus_expected:critical{NODES}`
	lostHours    = `sum_over_time(` + criticalGPUs + `[7d:1m]) / 60`
	// failures counts the nodes that have become critical in each minute, and three or more as one, as fleet history does.
	failedNodes   = `count(` + criticalGPUs + ` unless ` + criticalGPUs + ` offset 1m)`
	failures      = `sum_over_time((` + failedNodes + ` < 3 or ` + failedNodes + ` ^ 0)[7d:1m])`
	observedHours = `sum(sum_over_time(gpunode_gpus_expected{NODES}[7d:5m])) / 12`
	orZero        = ` or 0 * count(gpunode_build_info{NODES})`

	// weeksIncidents goes by the times of their starts, since increase() misses the incident with which a series is born.
	incidentStarts = `gpunode_last_incident_start_timestamp_seconds{NODES, check!="repeated_fault"}[7d]`
	weeksIncidents = `(changes(` + incidentStarts + `) + (min_over_time(` + incidentStarts + `) > bool time() - 7 * 86400) > 0)`
	// partModels gives each GPU's and NIC's model by the name that its findings use, which for a port is that of its device.
	partModels = `topk by (job, instance, device) (1, label_replace(gpunode_part_info{NODES}, "device", "$1", "pci_address", "(.*)") or gpunode_rdma_device_info{NODES})`
)

// week has the figures of fleet history, whatever the dashboard's time range.
func week(board *builder) *builder {
	byDevice := `sum by (job, instance, device) (label_replace(sum by (job, instance, part) (label_replace(` + weeksIncidents + `, "part", "$1", "device", "([^/]*).*")), "device", "$1", "part", "(.*)"))`
	return board.WithRow(row("The last 7 days")).
		WithPanel(number("GPU-hours observed", "The time in which the exporters answered, times their GPUs.", count, observedHours).Span(quarter)).
		WithPanel(number("GPU-hours lost", "The time in which nodes had a critical finding, times all their GPUs. This needs the recording rules.", count,
			`sum(`+lostHours+`)`+orZero).Span(quarter)).
		WithPanel(number("Failures", "How often a node became critical. Three or more in one minute count as one.", count, failures+orZero).Span(quarter)).
		WithPanel(number("Time between failures of 1,000 GPUs", "The mean, from the GPU-hours that were observed. There is none without a failure.", inHours,
			observedHours+` / 1000 / `+failures).Span(quarter)).
		WithPanel(ranking("Incidents by kind", "Unlike fleet history, this counts each incident of a shared event, and those that follow from another.", count,
			`sum by (check) `+weeksIncidents, checkColumn, value("Incidents"))).
		WithPanel(ranking("Incidents by model", "Those of GPUs, NICs and ports.", count,
			`sum by (model) (`+byDevice+` * on (job, instance, device) group_left (model) `+partModels+`)`, column{"model", "Model"}, value("Incidents"))).
		WithPanel(ranking("Incidents by node", "The nodes with the most.", count, `sum by (instance) `+weeksIncidents, nodeColumn, value("Incidents"))).
		WithPanel(ranking("GPU-hours lost by node", "This needs the recording rules.", count, `sum by (instance) (`+lostHours+`)`, nodeColumn, value("GPU-hours"))).
		WithPanel(list("Parts to return", "The parts whose remedy is the vendor, or that fail again and again.", count,
			inWords(`gpunode_finding{NODES, severity!="advice", pci_address!="", action="contact_vendor"} or gpunode_finding{NODES, check="repeated_fault", pci_address!=""}`),
			nodeColumn, column{"part", "Where"}, column{"summary", "Why"}).Span(third).Height(10)).
		WithPanel(ranking("Slowest in diag", "How far a part was below the median of each test, in its node's last diag.", ratio,
			belowMedian("gpunode_diag_bandwidth_bytes_per_second")+" or "+belowMedian("gpunode_diag_flops"), nodeColumn, partColumn, column{"test", "Test"}, value("Slower by")))
}

// belowMedian compares only the nodes that have the same model of GPU.
func belowMedian(metric string) string {
	speeds := `(` + metric + `{NODES} * on (job, instance) group_left (model) topk by (job, instance) (1, gpunode_gpu_info{NODES}))`
	return `(1 - ` + speeds + ` / on (test, model) group_left quantile by (test, model) (0.5, ` + speeds + `) >= 0)`
}
