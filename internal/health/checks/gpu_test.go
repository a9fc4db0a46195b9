package checks

import (
	"time"

	"gpu_node_exporter/internal/model"
)

func sets(change func(*model.GPUValues)) func(*node) { return func(n *node) { change(n.values(1)) } }

func recovery(number int) func(*node) {
	return sets(func(v *model.GPUValues) { v.RecoveryAction = &number })
}

func fabric(state string) func(*node) {
	return sets(func(v *model.GPUValues) { v.Fabric.State = state })
}

func fails(topic model.Topic, reason model.Reason) func(*node) {
	return func(n *node) { n.gpu(1).FailedTopics = map[model.Topic]model.Reason{topic: reason} }
}

func braked(seconds float64) func(*node) {
	return sets(func(v *model.GPUValues) { v.ThrottledSeconds[model.ReasonPowerBrake] = seconds })
}

func remapPending(n *node) { n.values(1).RowRemapPending = new(true) }
func eccError(n *node)     { n.values(1).VolatileECC[model.Uncorrected] = 1 }
func nvlinkLost(n *node)   { n.values(1).NVLink.Links[0].Up = false }
func noNVLinkUp(n *node)   { n.values(1).NVLink.Links = []model.NVLink{{Number: 0}, {Number: 1}} }
func noLog(n *node)        { n.Events.LogFailure = model.NewProblem(model.NoPrivilege, "denied") }

func noNVLinkListed(n *node) { n.values(1).NVLink.Links = nil }
func sramWorn(n *node)       { n.values(1).Wear.SRAMThresholdExceeded = new(true) }
func fabricDegraded(n *node) { n.values(1).Fabric.Problems = []string{"degraded bandwidth"} }
func slowed(n *node)         { n.values(1).ThrottledNow = []string{model.ReasonHardware} }
func confidential(n *node)   { n.GPU.Confidential = true }

func limitedTo(watts float64) func(*node) {
	return sets(func(v *model.GPUValues) { v.PowerLimitWatts, v.DefaultPowerLimitWatts = &watts, new(700.0) })
}

func bitErrors(ratio float64) func(*node) {
	return sets(func(v *model.GPUValues) { v.Wear.BitErrorRatio = map[string]float64{model.BitErrorsEffective: ratio} })
}

func cliques(ids ...uint32) func(*node) {
	return func(n *node) {
		for i, id := range ids {
			n.values(i).Fabric.Clique = &id
		}
	}
}

func c2cLinks(up ...int) func(*node) {
	return func(n *node) {
		for i, count := range up {
			n.values(i).C2CLinks = []model.C2CLink{{Number: 0, Up: count > 0}, {Number: 1, Up: count > 1}}
		}
	}
}

func noNVSwitch(n *node) {
	for _, d := range n.GPU.Devices {
		d.Values.Fabric = nil
	}
}

func driverUnloaded(n *node) {
	n.GPU.State = model.NVMLNoDriver
	for i := range nodeSize {
		n.silence(i, model.GPUUnlisted, time.Time{})
	}
}

const withoutLog = "many?no_privilege"

var xid119 = logs("xid", "g1.0", 119)

var gpuScenarios = map[string]scenario{
	"an Xid holds though the GPU answers":   {is("xid g1.0", xid119), is("xid g1.0", onlyPCI), is("xid g1.0", xid119).restarted(), healthy.rebooted()},
	"several take the strongest action":     {is("xid g1.0 reboot_node", xid119, logs("xid", "g1.0", 79), logs("xid", "g1.0", 120))},
	"a reset that NVML shows":               {is("xid g1.0", xid119, recovery(1)), is("", xid119), is("xid g1.0", xid119, logs("xid", "g1.0", 120))},
	"an Xid just after that reset":          {is("xid g1.0", xid119, recovery(1)), is("xid g1.0", xid119, logs("xid", "g1.0", 120))},
	"a recovery action that ends by itself": {is("xid g1.0", xid119, recovery(3)), is("xid g1.0", xid119), is("xid g1.0", xid119, recovery(5)), is("xid g1.0", xid119)},
	"a reset that the user vouches for": {
		is("xid g1.0", xid119), is("xid g1.0", xid119, forgets("all")), is("", xid119, forgets("GPU-1")), is("", xid119).restarted(),
	},
	"the release file clears nothing": {
		is("gpu_ecc_uncorrectable g1.0", eccError), is("gpu_ecc_uncorrectable g1.0, many?released", detached(model.NVMLReleased)), healthy,
	},
	"an Xid to look into hides nothing": {
		is("nvlink_down g1.0, xid g1.0 warning investigate", logs("xid", "g1.0", 92), nvlinkLost), is("xid g1.0", logs("xid", "g1.0", 92), logs("xid", "g1.0", 175)),
	},
	"a GPU that the driver gave up": {is("gpu_unavailable g1.0", logs("gpu_unavailable", "g1.0", 0)), is("xid g1.0", logs("gpu_unavailable", "g1.0", 0), xid119)},
	"a reload between two readings": {
		is("xid g1.0, "+withoutLog, noLog, xid119),
		is("xid g2.0, "+withoutLog, noLog, xid119, func(n *node) {
			n.GPU.DriverUnloadedAt = bootTime.Add(time.Second)
			n.log("xid", "g2.0", 48).Active.At = n.Time
		}),
	},
	"a reset after Xid 154": {is("", xid119, logs("xid", "g1.0", 154))},
	"a reload that the log cannot show": {
		is("xid g1.0, sxid s0.0, "+withoutLog, noLog, xid119, logs("sxid", "s0.0", 20034)),
		is("xid g1.0, sxid s0.0, many?no_driver, "+withoutLog, noLog, xid119, logs("sxid", "s0.0", 20034), driverUnloaded),
		is(withoutLog, noLog, xid119, logs("sxid", "s0.0", 20034)),
	},
	"each recovery action": {
		is("gpu_recovery_action g1.0", recovery(1)), is("gpu_recovery_action g1.0 reboot_node", recovery(2)),
		is("gpu_recovery_action g1.0 warning restart_app", recovery(3)), is("gpu_recovery_action g1.0 warning check_fabric", recovery(5)),
		is("gpu_recovery_action g1.0 investigate", recovery(99)), is("gpu_recovery_action g1.0", func(n *node) { n.gpu(1).ResetRequired = true }),
	},

	"a failed remap":     {is("gpu_row_remap_failed g1.0", sets(func(v *model.GPUValues) { v.RowRemapFailed = new(true) }))},
	"a pending remap":    {is("gpu_row_remap_pending g1.0", remapPending), is("gpu_row_remap_pending g1.0", sets(func(v *model.GPUValues) { v.PageRetirementPending = new(true) }))},
	"an ECC error holds": {is("gpu_ecc_uncorrectable g1.0", eccError), is("gpu_ecc_uncorrectable g1.0", fails(model.TopicECC, model.Unreadable)), healthy},
	"a refused call":     {is("gpu_row_remap_failed?no_privilege, gpu_memory_failing?no_privilege, gpu_row_remap_pending?no_privilege", fails(model.TopicRemapping, model.NoPrivilege))},

	"memory that is past repair": {
		is("gpu_memory_failing g1.0", sramWorn), is("gpu_memory_failing g1.0", sets(func(v *model.GPUValues) { v.Wear.Unrepairable = new(true) })),
		is("gpu_memory_failing g1.0", sets(func(v *model.GPUValues) { v.RemappedRows = map[string]float64{model.Uncorrected: 512} })),
		is("gpu_memory_failing g1.0", sets(func(v *model.GPUValues) {
			v.RetiredPages = map[string]float64{model.Corrected: 60, model.Uncorrected: 3}
		})),
		is("", sets(func(v *model.GPUValues) {
			v.RemappedRows = map[string]float64{model.Corrected: 600, model.Uncorrected: 511}
		})),
	},
	"a pending repair":  {is("gpu_row_remap_pending g1.0", sets(func(v *model.GPUValues) { v.Wear.RepairPending = map[string]float64{"channel": 0, "tpc": 1} }))},
	"a corrupt InfoROM": {is("gpu_inforom_corrupt g1.0", sets(func(v *model.GPUValues) { v.InfoROMValid = new(false) }))},
	"ECC that is off":   {is("ecc_disabled g1.0", sets(func(v *model.GPUValues) { v.ECCMode = &model.Mode{} }))},
	"a power limit":     {is("power_limit_lowered g1.0", limitedTo(500)), is("", limitedTo(700)), is("", limitedTo(750))},
	"confidential computing": {
		is("", confidential), is("confidential_no_persistence g1.0", confidential, sets(func(v *model.GPUValues) { v.Persistence = new(false) })),
		is("confidential_not_ready g1.0", confidential, sets(func(v *model.GPUValues) { v.AcceptsWork = new(false) })),
	},

	"a slowdown with no reason must last": {
		is("", slowed), healthy, is("", slowed).after(time.Minute), is("gpu_hardware_slowdown g1.0", slowed).after(time.Minute + slowdownGrace),
		is("gpu_hardware_slowdown g1.0", slowed).restarted(), healthy,
	},
	"heat at this instant": {is("gpu_thermal_slowdown g1.0", sets(func(v *model.GPUValues) { v.ThrottledNow = []string{model.ReasonHardwareThermal} })), healthy},
	"a power brake holds for a minute": {
		healthy, is("gpu_power_brake g1.0", braked(6)).after(time.Minute),
		is("gpu_power_brake g1.0", braked(6)).after(2*time.Minute - time.Second), is("", braked(6)).after(2 * time.Minute),
	},
	"one since an old state file is not growing": {healthy, is("", braked(6)).restarted(), is("gpu_power_brake g1.0", braked(7))},

	"modes that wait for a reset": {
		is("gpu_mode_pending g1.0", sets(func(v *model.GPUValues) { v.MIGMode.Pending = true })),
		is("gpu_mode_pending g1.0", sets(func(v *model.GPUValues) { v.ECCMode.Pending = false })),
	},
	"a license": {
		is("vgpu_unlicensed g1.0", sets(func(v *model.GPUValues) { v.License = &model.License{} })),
		is("", sets(func(v *model.GPUValues) { v.License = &model.License{Licensed: true} })),
	},
	"persistence": {is("persistence_mode_off g1.0", sets(func(v *model.GPUValues) { v.Persistence = new(false) }))},
	"firmware": {
		is("firmware_mixed g1.0, firmware_mixed n2.0", func(n *node) { n.gpu(1).VBIOS, n.card(2).Firmware = "97.0", "20.0" }),
		is("firmware_mixed g1.0, firmware_mixed n2.0", onlyPCI), is("", func(n *node) { n.gpu(1).VBIOS, n.gpu(1).Model = "97.0", "B200" }),
	},

	"the fabric": {is("fabric_failed g1.0", fabric(model.FabricFailed)), is("fabric_not_started g1.0", fabric(model.FabricNotStarted))},
	"one that is still registering": {
		is("fabric_not_started?starting", fabric(model.FabricInProgress)).after(time.Minute),
		is("fabric_not_started g1.0", fabric(model.FabricInProgress)).after(time.Minute + registrationGrace),
		is("fabric_not_started g1.0", fabric(model.FabricInProgress)).restarted(), healthy,
	},
	"one that is degraded": {is("fabric_degraded g1.0", fabricDegraded)},
	"a discovery that fails": {
		is("fabric_degraded", logs("nvlink_discovery_failed", "", 0)), is("", logs("nvlink_discovery_failed", "", 0)).after(10 * time.Minute),
	},
	"cliques":          {is("fabric_degraded g1.0", cliques(7, 8, 7, 7)), is("fabric_degraded", cliques(7, 7, 8, 8))},
	"bit errors":       {is("nvlink_bit_errors g1.0", bitErrors(2e-12)), is("", bitErrors(1e-12))},
	"links to the CPU": {is("", c2cLinks(1, 1, 1, 1)), is("c2c_link_down g1.0", c2cLinks(2, 1, 2, 2))},
	"no link left, and none listed": {
		is("nvlink_down g1.0", noNVLinkListed), is("", noNVSwitch), is("nvlink_down g1.0 warning", noNVSwitch, noNVLinkListed),
	},
	"none on a board that has no fabric state": {is("nvlink_down g1.0", noNVSwitch, noNVLinkUp, func(n *node) {
		for _, d := range n.GPU.Devices {
			d.Model = "NVIDIA A100-SXM4-80GB"
		}
	})},
	"none, where MIG may be on":          {healthy, is("gpu_mode_pending?unreadable, nvlink_down?unreadable", noNVLinkUp, fails(model.TopicMIG, model.Unreadable))},
	"fewer NVLinks than comparable GPUs": {is("nvlink_down g1.0", nvlinkLost)},
	"a card that may have no bridge":     {is("", noNVSwitch, noNVLinkUp), is("nvlink_down g1.0", noNVLinkUp)},
	"a bridge that goes on purpose":      {is("", noNVSwitch), is("nvlink_down g1.0 warning", noNVSwitch, noNVLinkUp), is("", noNVSwitch, noNVLinkUp, forgets("g1.0"))},
	"MIG, which takes the links down":    {healthy, is("", noNVLinkUp, sets(func(v *model.GPUValues) { v.MIGMode = &model.Mode{Current: true, Pending: true} }))},
}
