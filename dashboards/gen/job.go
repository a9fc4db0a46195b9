package gen

import (
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

const (
	// onJobNodes survives the job, since what kills it may be seen only afterwards.
	onJobNodes = ` and on (job, instance) last_over_time(instance_workload:gpunode_gpu_owner:count{WORKLOAD}[5m])`
	onJobGPUs  = ` and on (job, instance, pci_address) gpu_workload:gpunode_gpu_owner:info{WORKLOAD}`
	onJobPorts = ` and on (job, instance, device) (gpunode_gpu_nic_path_info{MEMBERS}` + onJobGPUs + `)`

	// jobIncidents are the starts of those since the job began, which the rules notice up to a minute late.
	jobIncidents = `((gpunode_last_incident_start_timestamp_seconds{MEMBERS}` + onJobNodes + `)
		>= on (job) group_left () min by (job) (last_over_time(workload:gpunode_first_seen_timestamp_seconds:min{WORKLOAD}[5m])) - 60)`
	// earliestIncidents looks over the whole range, since a part's later incident takes the place of its earlier one.
	earliestIncidents = `min_over_time(` + jobIncidents + `[$__range:30s] @ end())`
	// Faults that began together are all first.
	firstIncident = `(` + earliestIncidents + ` == on () group_left () min(` + earliestIncidents + `))`
	// justBegun is wide enough for an incident of no length to be drawn.
	justBegun = ` > time() - 120 - $__interval_ms / 1000`
)

func job() *builder {
	workloads := variable("workload", "Slurm job or workload", `label_values(workload:gpunode_first_seen_timestamp_seconds:min{job=~"$job"}, workload)`).Multi(false)
	// With no pattern for All, Grafana lists the job's nodes, so that no query reads the whole fleet.
	// The name is not "instance", since a hidden variable follows the address too, and the other dashboards' links carry that one.
	nodes := variable("members", "Node", expand(`label_values(instance_workload:gpunode_gpu_owner:count{WORKLOAD}, instance)`))
	board := newBoard("Job", "Why a job is stuck or slow. It needs the recording rules.").Time("now-6h", "now").Link(siblings()).
		WithVariable(workloads).WithVariable(orAll(nodes).AllValue("").Hide(dashboard.VariableHideHideVariable)).
		Annotation(dashboard.NewAnnotationQueryBuilder().Name("First incident").Datasource(source).Enable(true).IconColor("red").
			Expr(expand("1000 * " + firstIncident)).UseValueForTime(true).Step("30s").TitleFormat("First: {{check}}").TextFormat("{{instance}} {{device}}"))
	for _, add := range []func(*builder){jobHistory, jobGPUs, jobPorts} {
		add(board)
	}
	return board
}

func jobHistory(board *builder) {
	total := func(name string) string {
		return `sum(max_over_time(workload:gpunode_` + name + `{WORKLOAD}[$__range]))`
	}
	board.
		WithPanel(timeline("Incidents on its nodes", "Each fault while it lasted, and each exporter that was down. The first incident is most often the cause.",
			[2]state{{"fault", "orange"}, {"first", "red"}}, line("{{instance}} {{check}} {{device}}",
				`group by (instance, check, device) (`+firstIncident+justBegun+` and `+firstIncident+` <= time())
				or 0 * group by (instance, check, device) (`+jobIncidents+justBegun+`
				or (gpunode_finding{MEMBERS, severity!="advice"} or label_replace(up{MEMBERS} == 0, "check", "exporter_down", "", ""))`+onJobNodes+`)`)).
			Height(10).NoValue("No incident")).
		WithPanel(list("Incidents in order", "Each part's first incident of each check since the job began, by the nodes' own clocks.", dateTime,
			`1000 * (label_replace(`+firstIncident+`, "order", "first", "", "") or ignoring (order) `+earliestIncidents+`)`,
			column{"order", "Order"}, nodeColumn, partColumn, checkColumn, value("When")).Height(10).SortBy(sortBy(value("When"), false))).
		WithPanel(number("GPUs", "The most GPUs that the job used.", count, total("gpus:sum")).Span(quarter)).
		WithPanel(number("GPU-hours", "The time since the job began.", count, total("gpu_hours:total")).Span(quarter)).
		WithPanel(number("Idle GPU-hours", "The hours in which a GPU ran almost no kernel.", count, total("gpu_idle_hours:total")).Span(quarter)).
		WithPanel(number("Energy", "The energy that the job's GPUs used.", kilowattHours, total("gpu_energy_joules:total")+" / 3.6e6").Span(quarter))
}

// againstMedian draws each part, and the job's median as a thick line.
func againstMedian(title, description, unit, legend, series string) *timeseries.PanelBuilder {
	return graph(title, description, unit, line(legend, series), line("median", "quantile(0.5, "+series+")")).Span(third).
		OverrideByName("median", []dashboard.DynamicConfigValue{{Id: "custom.lineWidth", Value: 4}})
}

func ofMedian(series string) string {
	return "(" + series + ") / on () group_left () (quantile(0.5, " + series + ") > 0)"
}

func jobGPUs(board *builder) {
	const clock = `gpunode_gpu_clock_hertz{MEMBERS, clock="sm"}` + onJobGPUs
	share := value("Of the median")
	board.WithRow(row("GPUs against the job's median")).
		WithPanel(list("Slowest GPUs", "Each GPU's clock at the end of the time range.", ratio, ofMedian(clock), nodeColumn, gpuColumn, share).
			Span(third).SortBy(sortBy(share, false))).
		WithPanel(againstMedian("SM clock", "The slowest GPU sets the pace.", hertz, byAddress, clock)).
		WithPanel(againstMedian("Power", "A GPU that only waits draws little, however busy it looks.", watts, byAddress, `gpunode_gpu_power_watts{MEMBERS}`+onJobGPUs)).
		WithPanel(againstMedian("Utilization", "In a hung job, the GPU at zero is the one that the others wait for.", ratio, byAddress,
			`gpunode_gpu_utilization_ratio{MEMBERS}`+onJobGPUs).Max(1)).
		WithPanel(againstMedian("Temperature", "The temperature of each GPU.", celsius, byAddress, `gpunode_gpu_temperature_celsius{MEMBERS}`+onJobGPUs)).
		WithPanel(againstMedian("NVLink sent", "Payload over all of a GPU's links.", bytesPerSecond, byAddress,
			`rate(gpunode_gpu_nvlink_bytes_total{MEMBERS, direction="tx"}[RATE])`+onJobGPUs))
}

func jobPorts(board *builder) {
	const sent = `rate(gpunode_rdma_port_transmit_bytes_total{MEMBERS}[RATE])` + onJobPorts
	share := value("Of the median")
	board.WithRow(row("Ports against the job's median")).
		WithPanel(list("Slowest ports", "What each port nearest to the job's GPUs sends at the end of the time range.", ratio, ofMedian(sent),
			nodeColumn, column{"device", "Device"}, column{"port", "Port"}, share).Span(third).SortBy(sortBy(share, false))).
		WithPanel(againstMedian("Sent", "Data sent by each port.", bytesPerSecond, byPort, sent)).
		WithPanel(againstMedian("Link rate", "The rate of a port that is down is meaningless.", bytesPerSecond, byPort, `gpunode_rdma_port_rate_bytes_per_second{MEMBERS}`+onJobPorts)).
		WithPanel(errorGraph("Link losses", "Times that the link went down.", count, byPort,
			`(`+linkLosses("MEMBERS")+onJobPorts+`)`).Decimals(0)).
		WithPanel(errorGraph("Retries", "Timeouts, lost packets and resends.", perSecond, byPort, `(`+retries("MEMBERS")+onJobPorts+`)`))
}
