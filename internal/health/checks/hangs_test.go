package checks

import (
	"time"

	"gpu_node_exporter/internal/model"
)

var (
	lockup     = logs("driver_hang", "", 0)
	nicStalled = logs("nic_health", "n1.0", 0)
)

// loggedAfterBoot gives the first fault an uptime, and the node the boot time that a clock shows which has since stepped.
func loggedAfterBoot(step time.Duration) func(*node) {
	return func(n *node) { n.Host.BootTime, n.Events.Entries[0].Active.Uptime = bootTime.Add(step), time.Second }
}

var survivalScenarios = map[string]scenario{
	"a lockup that the driver survives": {
		is(gpuDriverHungCheck.Name, lockup), is("gpu_driver_hung warning investigate", lockup).after(survivalTime),
		is("gpu_driver_hung warning investigate, many?released", lockup, detached(model.NVMLReleased)), is("", lockup).after(survivalNotice),
	},
	"one that it does not": {is(gpuDriverHungCheck.Name, lockup, allStuck).after(30 * day)},
	"one with a process that is still stuck": {
		is("gpu_driver_hung", lockup, func(n *node) {
			n.Owners = &model.OwnersReading{Processes: []model.Process{{Address: "gone", ExitingSince: bootTime}}}
		}).after(30 * day),
	},
	"an oops is never survived":         {is(gpuDriverHungCheck.Name, logs("driver_oops", "", 0)).after(30 * day)},
	"a step of the clock ages no fault": {is(gpuDriverHungCheck.Name, lockup, loggedAfterBoot(2*day)).after(2*day + time.Minute)},
	"a NIC that works on": {
		is("nic_health n1.0", nicStalled), is("nic_health n1.0 warning investigate", nicStalled).after(survivalTime), is("", nicStalled).after(survivalNotice),
	},
	"one that does not":            {is("nic_health n1.0", nicStalled, func(n *node) { n.useRoCE(); n.port(1).State, n.port(1).SetDown = model.PortDown, true }).after(30 * day)},
	"one whose port tells nothing": {is("nic_command_timeout n1.0", logs("nic_cmd_timeout", "n1.0", 0), func(n *node) { n.bus("n1.0").Driver = "efa" }).after(30 * day)},
}
