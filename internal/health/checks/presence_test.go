package checks

import (
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
)

func logs(kind kernlog.Kind, address string, code int) func(*node) {
	return func(n *node) { n.log(kind, address, code) }
}

func detached(state model.NVMLState) func(*node) { return func(n *node) { n.detach(state) } }
func unplugged(address string) func(*node)       { return func(n *node) { n.unplug(address) } }
func expectsGPUs(count int) func(*node)          { return func(n *node) { n.options.ExpectGPUs = count } }

// These are about GPU 1.
func lost(n *node)     { n.silence(1, model.GPULost, time.Time{}) }
func stuck(n *node)    { n.silence(1, model.GPUStuck, bootTime) }
func unlisted(n *node) { n.unlist(1) }
func dead(n *node) {
	*n.bus("g1.0") = model.PCIDevice{Address: "g1.0", Kind: model.KindGPU, Driver: "nvidia", Dead: true}
}
func onVFIO(n *node) { boundTo("vfio-pci")(n) }

func boundTo(driver string) func(*node) {
	return func(n *node) {
		n.unlist(1)
		n.bus("g1.0").Driver = driver
	}
}

func allStuck(n *node) {
	for i := range nodeSize {
		n.silence(i, model.GPUStuck, bootTime)
	}
}

func starting(n *node) { n.GPU = &model.GPUReading{State: model.NVMLStarting, SilentSince: bootTime} }

func noGPUs(n *node) {
	for i := range nodeSize {
		n.unplug(gpuAddress(i))
	}
}

func onlyPCI(n *node) { n.GPU, n.RDMA, n.Events = nil, nil, nil }
func noBus(n *node)   { n.PCI = &model.PCIReading{Failures: model.Failures{Failure: unreadable()}} }

func anotherMachine(n *node) {
	n.Host.BootID = "another"
	for _, d := range n.GPU.Devices {
		d.UUID += "-other"
	}
	for _, d := range n.RDMA.Devices {
		d.NodeGUID += "-other"
	}
}

func emptyMachine(machineID string) func(*node) {
	return func(n *node) {
		n.Host.Boot = model.Boot{BootID: "next", MachineID: machineID}
		n.PCI, n.RDMA, n.GPU = &model.PCIReading{Listed: []string{"r0"}}, &model.RDMAReading{}, &model.GPUReading{State: model.NVMLNoDriver}
	}
}

func oneGPU(n *node) {
	n.Host.MachineID = "machine"
	for i := range nodeSize {
		n.unplug(nicAddress(i))
		if i > 0 {
			n.unplug(gpuAddress(i))
		}
	}
}

var presenceScenarios = map[string]scenario{
	"a node with nothing":   {is("", emptyMachine(""))},
	"registers of all ones": {is("gpu_off_bus g1.0", dead, lost), is("gpu_off_bus g1.0", dead, onlyPCI), healthy},
	"a fall in the log, until the GPU answers": {
		is("gpu_off_bus g1.0", lost, logs("fallen_off_bus", "g1.0", 0)), is("", logs("fallen_off_bus", "g1.0", 0)),
		is("gpu_unresponsive g1.0", lost, logs("fallen_off_bus", "g1.0", 0)),
	},
	"a fall holds while the log is not read": {
		is("gpu_off_bus g1.0", unplugged("g1.0"), logs("fallen_off_bus", "g1.0", 0)), is("gpu_off_bus g1.0", unplugged("g1.0"), onlyPCI),
	},
	"a fall of a GPU that a guest has": {is("", onVFIO, logs("fallen_off_bus", "g1.0", 0))},
	"a fall that is forgotten": {
		is("gpu_off_bus g1.0", unplugged("g1.0"), logs("fallen_off_bus", "g1.0", 0)),
		is("", unplugged("g1.0"), logs("fallen_off_bus", "g1.0", 0), forgets("G1.0")), is("", unplugged("g1.0"), logs("fallen_off_bus", "g1.0", 0)),
	},

	"a GPU that goes is named across a reboot, until forgotten": {
		healthy, is("gpu_missing g1.0", unplugged("g1.0")), is("gpu_missing g1.0", unplugged("g1.0")).rebooted(),
		is("", unplugged("g1.0"), forgets("GPU-1")), is("", unplugged("g1.0")).rebooted(),
	},
	"a count overrides the memory": {healthy, is("", unplugged("g1.0"), expectsGPUs(3)), is("gpu_missing, gpu_missing g1.0", unplugged("g1.0"), expectsGPUs(5))},
	"a GPU that has moved":         {is("", unplugged("g1.0")), is("", unplugged("g0.0"), func(n *node) { n.gpu(1).UUID = "GPU-0" }).rebooted()},
	"one that may have moved, while NVML cannot tell": {
		is("", unplugged("g1.0")), is("many?no_privilege", unplugged("g0.0"), detached(model.NVMLDenied)).rebooted(),
	},
	"a cloned image":                     {healthy, is("", unplugged("g1.0"), unplugged("n2.0"), anotherMachine).rebooted()},
	"a lone GPU that vanishes":           {is("", oneGPU), is("gpu_missing g0.0", emptyMachine("machine")).rebooted()},
	"an image of it on a node with none": {is("", oneGPU), is("", emptyMachine("another")).rebooted()},
	"one that vanishes where only root could recognize the machine": {
		is("", oneGPU), is("gpu_missing?no_privilege", emptyMachine("")).rebooted(), is("", emptyMachine(""), forgets("all")),
	},
	"a state that cannot be told from a clone yet": {
		is("", oneGPU), is("gpu_missing?unreadable", emptyMachine("machine"), func(n *node) { n.PCI.Failure = unreadable() }).rebooted(),
	},
	"a bus that cannot be listed": {healthy, is("gpu_missing g1.0", unplugged("g1.0")), is("gpu_missing g1.0, many?unreadable", unlisted, noBus)},
	"a function that does not say what it is": {healthy, is("gpu_off_bus?unreadable, pcie_link_degraded?unreadable, pcie_errors?unreadable",
		unplugged("g1.0"), func(n *node) { n.PCI.Unidentified = []string{"g1.0"} })},

	"no address range": {is("gpu_bar_unassigned g1.0", boundTo(""), logs("bar_unassigned", "g1.0", 0), logs("probe_failed", "g1.0", 0))},
	"no firmware":      {is("gpu_firmware_missing g1.0", unlisted, logs("firmware_load_failed", "g1.0", 0), logs("init_failed", "g1.0", 0))},
	"firmware that the driver does without": {
		is("many?no_library", detached(model.NVMLNoLibrary), logs("firmware_load_failed", "g1.0", 0)), is("", logs("firmware_load_failed", "g1.0", 0)),
	},
	"a failed start":                   {is("gpu_init_failed g1.0", unlisted, logs("init_failed", "g1.0", 0)), is("gpu_init_failed g1.0", onlyPCI), healthy},
	"one that names no GPU":            {is("gpu_init_failed g1.0", unlisted, logs("init_failed", "", 0))},
	"one of a GPU that came up anyway": {is("gpu_unresponsive g1.0", lost, logs("init_failed", "g1.0", 0))},
	"no driver, or another":            {is("gpu_driver_missing g1.0", boundTo("")), is("gpu_driver_missing g1.0", boundTo("nouveau")), is("", onVFIO)},

	"a GPU that NVML does not list": {is("gpu_unresponsive g1.0", unlisted)},
	"one that the driver takes after NVML has attached": {
		is("", onVFIO), is("many?starting", unlisted), is("many?starting", unlisted), is("gpu_unresponsive g1.0", unlisted, func(n *node) { n.GPU.Restarts++ }),
	},
	"one that is plugged in meanwhile":   {is("", unplugged("g1.0")), is("many?starting", unlisted), healthy},
	"one that a container was not given": {is("many?no_privilege", unlisted, func(n *node) { n.GPU.Restricted = true })},
	"one that needs a reset":             {is("gpu_unresponsive g1.0 reset_gpu", lost, func(n *node) { n.gpu(1).ResetRequired = true })},
	"one that is silent for long enough": {
		is("many?no_answer", stuck).after(health.DefaultUnresponsiveAfter - time.Second), is("gpu_unresponsive g1.0", stuck).after(health.DefaultUnresponsiveAfter), healthy,
	},
	"a driver that hangs is one finding": {
		is("many?no_answer", allStuck).after(health.DefaultUnresponsiveAfter - time.Second), is("gpu_unresponsive", allStuck).after(health.DefaultUnresponsiveAfter),
		is("gpu_unresponsive, driver_version_mismatch?released", detached(model.NVMLReleased)), is("gpu_unresponsive g1.0", stuck), healthy,
	},
	"a late GPU beside one that hung before it told its address": {is("gpu_unresponsive g1.0, many?no_answer", unlisted, func(n *node) {
		n.GPU.SilentSince = bootTime
		n.silence(2, model.GPUStuck, n.Time)
	}).after(time.Minute)},
	"beside the GPU that fell off the bus": {is("gpu_off_bus g1.0, gpu_unresponsive", allStuck, dead).after(time.Minute)},
	"a start may take two minutes": {
		is("many?starting", starting).after(model.StartTimeout - time.Second), is("gpu_unresponsive, driver_version_mismatch?starting", starting).after(model.StartTimeout),
	},
	"device nodes that nobody has made": {
		is("many?no_device_nodes", detached(model.NVMLNoDeviceNodes)), is("many?no_device_nodes", unlisted, func(n *node) { n.GPU.LacksDeviceNodes = true }),
	},
	"every GPU gone, and RDMA late": {
		healthy, is("gpu_missing?unreadable", noGPUs, withoutRDMA(0, 1, 2, 3), func(n *node) { n.Host.BootID = "next" }).rebooted(),
		is("gpu_missing g0.0, gpu_missing g1.0, gpu_missing g2.0, gpu_missing g3.0", noGPUs),
	},
	"a library of another version": {
		is("driver_version_mismatch, many?version_mismatch", detached(model.NVMLMismatch)), is("driver_version_mismatch", onlyPCI), healthy,
	},
	"one that only the log tells of": {is("driver_version_mismatch, many?no_library", detached(model.NVMLNoLibrary), logs("api_mismatch", "", 0))},
}
