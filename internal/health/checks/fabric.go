package checks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/cause"
	"gpu_node_exporter/internal/model/kernlog"
)

var fabricManagerDownCheck = &health.Check{
	Name: "fabric_manager_down", Summary: "fabric manager is not running",
	Category: health.Fabric, Severity: model.Critical, Needs: []health.Need{health.NVML},
	Run:      checkFabricManager,
	HiddenBy: []health.Cause{health.InAlerts.By(gpuOffBusCheck, gpuMissingCheck, sxidCheck)},
	Meaning: "The node has NVSwitches, and `nvidia-fabricmanager` has stopped, never started, or has been starting for 30 s. CUDA then fails with error 802. " +
		"The driver is asked through a private interface. If that does not answer, the kernel log and the GPUs' registration decide; GPUs before Hopper have none, so " +
		"the check is then unknown. No manager is needed if all GPUs are under MIG, or if NVLink is switched off with `NVreg_NvLinkDisable`.",
	Confirm: "`systemctl status nvidia-fabricmanager`.",
	Remedies: []health.Remedy{{Action: action.CheckFabric, Advice: "Start `nvidia-fabricmanager`, whose version must be the driver's. " +
		"If it does not start, read its log, and reset all GPUs or reboot."}},
}

var fabricFailedCheck = &health.Check{
	Name: "fabric_failed", Summary: "GPU could not join the NVLink fabric",
	Category: health.Fabric, Severity: model.Critical, Needs: []health.Need{health.NVML}, Forgettable: true,
	Run:      eachGPU(fabricFailed, model.TopicFabric),
	HiddenBy: []health.Cause{sameDevice.By(unusable...), health.InAlerts.By(gpuOffBusCheck, gpuMissingCheck, sxidCheck)},
	Meaning: "The GPU could not join the NVSwitch fabric, or the driver rates its fabric unhealthy: a route has failed, an access timed out, or its set-up is wrong " +
		"or has no partition. CUDA will not start on it. Or it had joined a rack's fabric before, and now has none.",
	Confirm:  "`nvidia-smi -q -i ADDRESS | grep -A8 Fabric`, and `journalctl -u nvidia-fabricmanager`.",
	Remedies: []health.Remedy{{Action: action.CheckFabric, Advice: "Stop `nvidia-fabricmanager`, reset the GPUs and start it again, or reboot.", InRack: checkRack}},
}

var fabricNotStartedCheck = &health.Check{
	Name: "fabric_not_started", Summary: "NVLink fabric has not started",
	Category: health.Fabric, Severity: model.Critical, Needs: []health.Need{health.NVML},
	Run:      checkRegistration,
	HiddenBy: []health.Cause{sameDevice.By(unusable...), wholeNode.By(fabricManagerDownCheck), health.InAlerts.By(gpuOffBusCheck, gpuMissingCheck, sxidCheck)},
	Meaning:  "The GPU's registration with the fabric has not started, or has been in progress for 30 s. That is normal for a few minutes after a boot.",
	Confirm:  "`systemctl status nvidia-fabricmanager`.",
	Remedies: []health.Remedy{{Action: action.CheckFabric, Advice: "Start `nvidia-fabricmanager`. Its version must be the driver's.", InRack: checkRack}},
}

var fabricDegradedCheck = &health.Check{
	Name: "fabric_degraded", Summary: "NVLink fabric degraded",
	Category: health.Fabric, Severity: model.Warning, Needs: []health.Need{health.NVML}, Cause: cause.Setup,
	Run: checkFabricHealth,
	HiddenBy: []health.Cause{
		sameDevice.By(unusable...), sameDevice.By(fabricFailedCheck, fabricNotStartedCheck, nvlinkDownCheck),
		health.InAlerts.By(gpuOffBusCheck, gpuMissingCheck, sxidCheck),
	},
	Meaning: "The GPU is on the fabric, but the driver reports less bandwidth, routes that are recovering or a lost global fabric manager. " +
		"Or it is in another clique than most GPUs of the node, so it cannot reach them by NVLink. With no device, the node is split evenly between cliques, or the driver has failed to discover NVLinks within the " +
		"last ten minutes, or has said within the last hour that its view of the fabric is out of date, which makes NVLink multicast fail.",
	Confirm: "`nvidia-smi -q -i ADDRESS | grep -A16 Fabric`.",
	Remedies: []health.Remedy{{Action: action.CheckFabric, Advice: "Read the log of the fabric manager or the NVLink switch, and check the partition and its trunk " +
		"links. If the driver's view is out of date, drain the node, reset its GPUs and restart the fabric manager.", InRack: checkRack}},
}

const checkRack = "Check the rack's switch trays and this tray's partition in the NVLink manager (NMX), then reset the GPUs or reboot. " +
	"A compute tray runs no fabric manager."

// registrationGrace allows for several tries, which come every 5 s from each start of a GPU.
const registrationGrace = 30 * time.Second

func fabricFailed(v *health.View, d *model.GPU) *model.Finding {
	_, unread := d.FailedTopics[model.TopicFabric]
	if d.Values.Fabric == nil && !unread && v.PartOf(model.FindingAt(d.Address, "")).Rack.Domain != "" && !v.Host.NVLinkDisabled && !v.GPUAt(d.Address).UnderMIG() {
		return &model.Finding{Evidence: "it was part of a rack's fabric, and the driver now says that it has none"}
	}
	fabric := model.OrZero(d.Values.Fabric)
	return findingIf(fabric.State == model.FabricFailed, "it could not join the NVSwitch fabric: "+fabric.Failure)
}

// checkFabricManager asks for one only where the switches are the node's own: those of a rack or of a guest's host are managed elsewhere.
func checkFabricManager(v *health.View, r *health.Report) {
	gpus := v.ManagedGPUs()
	if v.Host.NVLinkDisabled || !slices.ContainsFunc(gpus, func(g *inventory.GPU) bool { return !g.UnderMIG() }) {
		return
	}
	stopped := v.UnresolvedFaults(kernlog.FabricManagerStopped)
	switch state := v.GPU.FabricManager; {
	case state == model.FabricManagerReady, state == model.FabricManagerNotNeeded:
	case len(stopped) > 0 && state != model.FabricManagerStarting:
		r.Add(loggedFinding("", stopped[0]))
	case len(v.PCI.NVSwitches) == 0:
	case state == model.FabricManagerAbsent:
		r.Fault("", "the node has NVSwitches, and the driver says that no fabric manager is running")
	case state == model.FabricManagerStarting && v.Within(registrationGrace, v.ManagerStartingSince()):
		r.Unknown(model.WholeNode, model.Starting)
	case state == model.FabricManagerStarting:
		r.Fault("", "the fabric manager is running, but has not finished starting")
	default:
		checkManagerByGPUs(v, r, gpus)
	}
}

// checkManagerByGPUs is for a driver that does not tell. Before Hopper, the GPUs do not tell either.
func checkManagerByGPUs(v *health.View, r *health.Report, gpus []*inventory.GPU) {
	reason, waiting := model.Unreadable, 0
	for _, g := range gpus {
		switch fabric := model.OrZero(g.NVML).Values.Fabric; {
		case !g.Answering():
			reason = v.UnavailableReason(g)
		case fabric == nil:
		case fabric.State == model.FabricCompleted || fabric.State == model.FabricFailed:
			// A manager did start. Only the kernel log would show that it has stopped.
			if v.Events == nil {
				r.Skip(model.WholeNode)
			} else {
				noteUnreadLog(v, r, true)
			}
			return
		case v.Within(registrationGrace, v.Remembered(g.Address).RegisteringSince):
			reason = model.Starting
		default:
			waiting++
		}
	}
	if waiting == len(gpus) {
		r.Fault("", "the node has NVSwitches, and none of its GPUs has joined their fabric")
	} else {
		r.Unknown(model.WholeNode, reason)
	}
}

// checkRegistration includes "in progress", where a GPU stays while no fabric manager answers.
func checkRegistration(v *health.View, r *health.Report) {
	eachGPU(func(v *health.View, d *model.GPU) *model.Finding {
		if v.Within(registrationGrace, v.Remembered(d.Address).RegisteringSince) {
			r.Unknown(model.PCIDeviceAt(d.Address), model.Starting)
			return nil
		}
		state := model.OrZero(d.Values.Fabric).State
		return findingIf(state == model.FabricNotStarted || state == model.FabricInProgress, "it has not joined the NVSwitch fabric, whose state is "+state)
	}, model.TopicFabric)(v, r)
}

func checkFabricHealth(v *health.View, r *health.Report) {
	if v.Events == nil {
		r.Skip(model.WholeNode)
	}
	for _, entry := range v.UnresolvedFaults(kernlog.NVLinkDiscovery, kernlog.FabricOutOfSync) {
		r.Add(loggedFinding("", entry))
	}
	eachGPU(func(v *health.View, d *model.GPU) *model.Finding {
		fabric := model.OrZero(d.Values.Fabric)
		if len(fabric.Problems) > 0 {
			return &model.Finding{Evidence: "the driver reports these problems of its fabric: " + strings.Join(fabric.Problems, ", ")}
		}
		if fabric.Clique == nil {
			return nil
		}
		gpus, sameClique, unread := v.ManagedGPUs(), 0, 0
		for _, g := range gpus {
			switch other := model.OrZero(model.OrZero(g.NVML).Values.Fabric); {
			case other.Clique == nil:
				unread++
			case other.Cluster == fabric.Cluster && *other.Clique == *fabric.Clique:
				sameClique++
			}
		}
		if 2*sameClique < len(gpus) && unread > 0 {
			r.Skip(model.PCIDeviceAt(d.Address))
		}
		if 2*sameClique == len(gpus) && unread == 0 {
			r.Fault("", "only half of its GPUs are in one clique, so they cannot all reach each other by NVLink")
		}
		return findingIf(2*(sameClique+unread) < len(gpus), fmt.Sprintf("it is in clique %d, apart from most GPUs of the node", *fabric.Clique))
	}, model.TopicFabric)(v, r)
}
