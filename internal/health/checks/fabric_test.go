package checks

import (
	"time"

	"gpu_node_exporter/internal/model"
)

func nvswitches(n *node) { n.PCI.NVSwitches = []string{"s0.0", "s1.0"} }

func manager(state model.FabricManagerState) func(*node) {
	return func(n *node) { n.GPU.FabricManager = state }
}

// eachIs gives every GPU a model, and some links that are up.
func eachIs(name string, links int) func(*node) {
	return func(n *node) {
		for _, d := range n.GPU.Devices {
			d.Model, d.Values.NVLink.Links = name, nil
			for number := range links {
				d.Values.NVLink.Links = append(d.Values.NVLink.Links, model.NVLink{Number: number, Up: true})
			}
		}
	}
}

func nvlinkDisabled(n *node) { n.Host.NVLinkDisabled = true }

var (
	managerStopped = logs("fabric_manager_stopped", "", 0)
	noneRegistered = everyGPU(func(v *model.GPUValues) { v.Fabric.State = model.FabricNotStarted })
	allUnderMIG    = everyGPU(func(v *model.GPUValues) { v.MIGMode = &model.Mode{Current: true, Pending: true} })
)

var switchedScenarios = map[string]scenario{
	"a manager that dies, and comes back": {
		is("", nvswitches, manager(model.FabricManagerReady)), is(fabricManagerDownCheck.Name, nvswitches, manager(model.FabricManagerAbsent)),
		is(fabricManagerDownCheck.Name, nvswitches, onlyPCI), is("", nvswitches, managerStopped, manager(model.FabricManagerReady)),
	},
	"one that never started is one finding": {
		is(fabricManagerDownCheck.Name, nvswitches, manager(model.FabricManagerAbsent), noneRegistered),
		is(fabricManagerDownCheck.Name, nvswitches, manager(model.FabricManagerAbsent), noNVSwitch, eachIs("NVIDIA A100-SXM4-80GB", 0)),
	},
	"one that is starting": {
		is("fabric_manager_down?starting", nvswitches, manager(model.FabricManagerStarting)).after(time.Minute),
		is(fabricManagerDownCheck.Name, nvswitches, manager(model.FabricManagerStarting)).after(time.Minute + registrationGrace),
	},
	"none is needed": {
		is("", manager(model.FabricManagerAbsent)), is("", nvswitches, manager(model.FabricManagerNotNeeded)),
		is("", nvswitches, manager(model.FabricManagerAbsent), allUnderMIG), is("", nvswitches, manager(model.FabricManagerAbsent), nvlinkDisabled),
	},
	"a driver that does not tell": {
		is("", nvswitches), is("fabric_manager_down?unreadable", nvswitches, noNVSwitch), is(fabricManagerDownCheck.Name, nvswitches, managerStopped),
		is(fabricManagerDownCheck.Name, nvswitches, noneRegistered),
	},
	"NVSwitches and no GPU": {is("gpu_missing", nvswitches, noGPUs), is("", nvswitches, noGPUs, func(n *node) { n.Host.Virtual = true })},

	"every GPU has lost its links":       {is(onAll("nvlink_down g%d.0"), eachIs("NVIDIA GB200", 0))},
	"every GPU has lost one switch":      {is(onAll("nvlink_down g%d.0"), eachIs("NVIDIA H100 80GB HBM3", 14)), is("", eachIs("NVIDIA H100 80GB HBM3", 18))},
	"also with no fabric state":          {is(onAll("nvlink_down g%d.0"), nvswitches, manager(model.FabricManagerReady), noNVSwitch, eachIs("NVIDIA A100-SXM4-80GB", 10))},
	"a model that is built with fewer":   {is("", eachIs("NVIDIA H800", 8))},
	"links that are switched off":        {healthy, is("", eachIs("NVIDIA H100 80GB HBM3", 0), nvlinkDisabled).rebooted()},
	"a guest's only GPU, which has none": {is("", oneGPU, eachIs("NVIDIA H100 80GB HBM3", 0))},
}
