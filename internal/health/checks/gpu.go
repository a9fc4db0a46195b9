package checks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/cause"
	"gpu_node_exporter/internal/model/xid"
)

var gpuRecoveryActionCheck = &health.Check{
	Name: "gpu_recovery_action", Summary: "driver asks for recovery of the GPU",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.NVML}, CanRecur: true,
	Run:      eachGPU(recoveryAction, model.TopicRecovery),
	HiddenBy: []health.Cause{sameDevice.By(unusable...), sameDevice.By(xidCheck), health.InAlerts.By(gpuOffBusCheck, sxidCheck)},
	Meaning: "The driver says that the GPU needs a reset, a reboot or another recovery action. It is a warning for `drain_p2p` and `recover_imex_domain`, which end " +
		"with no reset.",
	Confirm: "`nvidia-smi -q -i ADDRESS | grep -i recovery`.",
	Remedies: []health.Remedy{
		{Action: action.ResetGPU, Advice: "Drain the GPU and reset it with `nvidia-smi -r -i ADDRESS`, or reboot."},
		{Action: action.RebootNode, Advice: "Drain the node and reboot it. If the fault returns, contact the vendor."},
		{Action: action.RestartApp, Advice: "Stop the jobs that use the GPU's NVLinks, and start them again once the action is none."},
		{Action: action.CheckFabric, Advice: "Restart `nvidia-imex`, and check that all nodes of its domain are up."},
		{Action: action.Investigate, Advice: "Look up the action's number in NVIDIA's documentation of NVML."},
	},
}

var confidentialNoPersistenceCheck = &health.Check{
	Name: "confidential_no_persistence", Summary: "confidential GPU lacks persistence mode",
	Category: health.Driver, Severity: model.Critical, Needs: []health.Need{health.NVML},
	Run:      eachGPU(confidentialWithoutPersistence, model.TopicModes),
	HiddenBy: []health.Cause{sameDevice.By(unusable...)},
	Meaning: "Confidential computing is on and persistence mode is off. Such a GPU starts once for each reset, so it is lost when its last client leaves. " +
		"The exporter stays attached meanwhile.",
	Confirm:  "`nvidia-smi conf-compute -f`, and `systemctl status nvidia-persistenced`.",
	Remedies: []health.Remedy{{Action: action.FixConfig, Advice: "Start `nvidia-persistenced --uvm-persistence-mode` before anything else uses the GPUs."}},
}

var gpuThermalSlowdownCheck = &health.Check{
	Name: "gpu_thermal_slowdown", Summary: "GPU slowed down by heat",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.NVML}, Slows: true,
	Run:      eachGPU(throttled(model.ReasonHardwareThermal, "because of heat"), model.TopicThrottling),
	HiddenBy: []health.Cause{sameDevice.By(unusable...)},
	Meaning:  "The hardware is throttling the GPU because of heat, or has done so within the last minute.",
	Confirm:  "`nvidia-smi -q -d PERFORMANCE,TEMPERATURE -i ADDRESS`.",
	Remedies: []health.Remedy{{Action: action.CheckCooling, Advice: "Check the fans or coolant, the airflow and the inlet. " +
		"One hot GPU among cool ones has a badly seated heat sink."}},
}

var gpuPowerBrakeCheck = &health.Check{
	Name: "gpu_power_brake", Summary: "GPU slowed down by the power supply",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.NVML}, Slows: true,
	Run:      eachGPU(throttled(model.ReasonPowerBrake, "because the power supply demands it"), model.TopicThrottling),
	HiddenBy: []health.Cause{sameDevice.By(unusable...)},
	Meaning:  "The power supply is making the GPU slow down, or has done so within the last minute.",
	Confirm:  "`nvidia-smi -q -d PERFORMANCE -i ADDRESS`, and the BMC's event log.",
	Remedies: []health.Remedy{{Action: action.CheckPower, Advice: "Look for a failed supply or feed, a loose cable, or a power cap on the chassis."}},
}

var gpuHardwareSlowdownCheck = &health.Check{
	Name: "gpu_hardware_slowdown", Summary: "GPU slowed down by its hardware",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.NVML}, Slows: true,
	Run:      checkSlowdown,
	HiddenBy: []health.Cause{sameDevice.By(unusable...)},
	Meaning:  "The hardware has been throttling the GPU at each reading for 10 s, and the reason is neither heat nor the power brake.",
	Confirm:  "`nvidia-smi -q -d PERFORMANCE -i ADDRESS`, and the BMC's event log.",
	Remedies: []health.Remedy{{Action: action.CheckPower, Advice: "Check the GPU's power cables and supplies, then its cooling."}},
}

var gpuModePendingCheck = &health.Check{
	Name: "gpu_mode_pending", Summary: "GPU mode change waits for a reset",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.NVML},
	Run:      eachGPU(modePending, model.TopicModes, model.TopicMIG),
	HiddenBy: []health.Cause{sameDevice.By(unusable...)},
	Meaning:  "A change of MIG or ECC mode waits for a reset.",
	Confirm:  "`nvidia-smi --query-gpu=mig.mode.current,mig.mode.pending,ecc.mode.current,ecc.mode.pending --format=csv`.",
	Remedies: []health.Remedy{{Action: action.ResetGPU, Advice: "Reset the GPU with `nvidia-smi -r -i ADDRESS`, or set the mode back."}},
}

var confidentialNotReadyCheck = &health.Check{
	Name: "confidential_not_ready", Summary: "confidential GPU not set ready",
	Category: health.Driver, Severity: model.Warning, Needs: []health.Need{health.NVML}, Cause: cause.Setup,
	Run:      eachGPU(confidentialNotReady, model.TopicConfidential),
	HiddenBy: []health.Cause{sameDevice.By(unusable...)},
	Meaning:  "Confidential computing is on and the GPUs have not been set ready, so CUDA fails. That is normal until attestation has run.",
	Confirm:  "`nvidia-smi conf-compute -grs`.",
	Remedies: []health.Remedy{{Action: action.FixConfig, Advice: "Attest the GPUs, or run `nvidia-smi conf-compute -srs 1`."}},
}

var vgpuUnlicensedCheck = &health.Check{
	Name: "vgpu_unlicensed", Summary: "vGPU has no license",
	Category: health.Driver, Severity: model.Warning, Needs: []health.Need{health.NVML}, Slows: true,
	Run:      eachGPU(unlicensed, model.TopicLicense),
	HiddenBy: []health.Cause{sameDevice.By(unusable...)},
	Meaning:  "This vGPU guest holds no license, so the driver will slow it down.",
	Confirm:  "`nvidia-smi -q | grep -i licens`, and `journalctl -u nvidia-gridd`.",
	Remedies: []health.Remedy{{Action: action.CheckLicense, Advice: "Check the client token, the clock and the route to the license server, then restart " +
		"`nvidia-gridd`."}},
}

var persistenceModeOffCheck = &health.Check{
	Name: "persistence_mode_off", Summary: "persistence mode off",
	Category: health.Driver, Severity: model.Advice, Needs: []health.Need{health.NVML},
	Run:      eachGPU(persistenceOff, model.TopicModes),
	HiddenBy: []health.Cause{sameDevice.By(unusable...), sameDevice.By(confidentialNoPersistenceCheck)},
	Meaning:  "The GPU is initialized again each time that a program opens it, which delays jobs and clears its volatile counts.",
	Confirm:  "`nvidia-smi --query-gpu=persistence_mode --format=csv`.",
	Remedies: []health.Remedy{{Action: action.FixConfig, Advice: "Enable and start `nvidia-persistenced`."}},
}

var powerLimitLoweredCheck = &health.Check{
	Name: "power_limit_lowered", Summary: "GPU power limit lowered",
	Category: health.Hardware, Severity: model.Advice, Needs: []health.Need{health.NVML},
	Run:      eachGPU(powerLimitLowered, model.TopicPower),
	HiddenBy: []health.Cause{sameDevice.By(unusable...)},
	Meaning:  "The GPU's power limit is below its default, so it slows jobs down under load.",
	Confirm:  "`nvidia-smi -q -d POWER -i ADDRESS`.",
	Remedies: []health.Remedy{{Action: action.FixConfig, Advice: "Unless the limit is intended, raise it with `nvidia-smi -pl WATTS -i ADDRESS` or in the BMC."}},
}

// throttleWindow is how long throttling counts as growing after it was last seen to.
const throttleWindow = time.Minute

const slowdownGrace = 10 * time.Second

// gpuCheck checks one GPU that answers. It returns nil if all is well, and need fill in only the evidence.
type gpuCheck func(*health.View, *model.GPU) *model.Finding

// eachGPU makes a check of a gpuCheck. A GPU that passes is unknown instead if a call about the topics failed.
func eachGPU(check gpuCheck, topics ...model.Topic) func(*health.View, *health.Report) {
	return func(v *health.View, r *health.Report) {
		for _, g := range v.ManagedGPUs() {
			if !g.Answering() {
				r.Unknown(g.Device(), v.UnavailableReason(g))
				continue
			}
			if f := check(v, g.NVML); f != nil {
				f.Device, f.PCIAddress = g.Device(), g.Address
				r.Add(*f)
				continue
			}
			for _, topic := range topics {
				if reason, failed := g.NVML.FailedTopics[topic]; failed {
					r.Unknown(g.Device(), reason)
				}
			}
		}
	}
}

// findingIf is for a gpuCheck that has only one thing to say.
func findingIf(faulty bool, evidence string) *model.Finding {
	if !faulty {
		return nil
	}
	return &model.Finding{Evidence: evidence}
}

func recoveryAction(_ *health.View, d *model.GPU) *model.Finding {
	if d.ResetRequired {
		return &model.Finding{Action: action.ResetGPU, Evidence: "NVML refuses calls until the GPU is reset"}
	}
	if model.OrZero(d.Values.RecoveryAction) == 0 {
		return nil
	}
	name, todo := xid.Recovery(*d.Values.RecoveryAction)
	f := &model.Finding{Action: todo, Evidence: "the driver's recovery action is " + name}
	f.JobsCanFinish = *d.Values.RecoveryAction == xid.DrainAndReset
	if todo == action.RestartApp || todo == action.CheckFabric {
		f.Severity = model.Warning
	}
	return f
}

func throttled(reason, why string) gpuCheck {
	return func(v *health.View, d *model.GPU) *model.Finding {
		seconds, counted := d.Values.ThrottledSeconds[reason]
		remembered := v.Remembered(d.Address)
		growing := counted && v.Within(throttleWindow, remembered.Throttling(reason).At)
		if !growing && !slices.Contains(d.Values.ThrottledNow, reason) {
			return nil
		}
		evidence := "the hardware is slowing it down " + why
		if counted {
			evidence += fmt.Sprintf(", for %.1f s so far", seconds)
		}
		return &model.Finding{Evidence: evidence}
	}
}

// checkSlowdown asks for repeats, since the hardware also sets this reason for an instant when clocks change.
func checkSlowdown(v *health.View, r *health.Report) {
	eachGPU(func(v *health.View, d *model.GPU) *model.Finding {
		since := v.Remembered(d.Address).SlowedSince
		if v.Within(slowdownGrace, since) {
			r.Skip(model.PCIDeviceAt(d.Address))
			return nil
		}
		return findingIf(!since.IsZero(), "the hardware keeps slowing it down, and gives no reason")
	}, model.TopicThrottling)(v, r)
}

func modePending(_ *health.View, d *model.GPU) *model.Finding {
	var changes []string
	describe := func(name string, mode model.Mode) {
		if mode.Pending && !mode.Current {
			changes = append(changes, name+" on")
		} else if mode.Current && !mode.Pending {
			changes = append(changes, name+" off")
		}
	}
	describe("MIG", model.OrZero(d.Values.MIGMode))
	describe("ECC", model.OrZero(d.Values.ECCMode))
	return findingIf(len(changes) > 0, "turning "+strings.Join(changes, " and ")+" waits for a reset")
}

func unlicensed(_ *health.View, d *model.GPU) *model.Finding {
	license := d.Values.License
	if license == nil || license.Licensed {
		return nil
	}
	return &model.Finding{Evidence: strings.TrimSpace(license.Product + " is unlicensed, so the driver will slow it down")}
}

func isFalse(value *bool) bool { return value != nil && !*value }

func powerLimitLowered(v *health.View, d *model.GPU) *model.Finding {
	limit, usual := model.OrZero(d.Values.PowerLimitWatts), model.OrZero(d.Values.DefaultPowerLimitWatts)
	return findingIf(v.Options.Expect.PowerLimitWatts == 0 && limit > 0 && limit < usual, fmt.Sprintf("its power is limited to %g W, of a default %g W", limit, usual))
}

func confidentialWithoutPersistence(v *health.View, d *model.GPU) *model.Finding {
	return findingIf(v.GPU.Confidential && isFalse(d.Values.Persistence),
		"confidential computing is on and persistence mode is off, so it will need a reset once its last client leaves")
}

func confidentialNotReady(_ *health.View, d *model.GPU) *model.Finding {
	return findingIf(isFalse(d.Values.AcceptsWork), "confidential computing is on and it has not been set ready, so CUDA fails")
}

func persistenceOff(_ *health.View, d *model.GPU) *model.Finding {
	return findingIf(isFalse(d.Values.Persistence), "persistence mode is off, so the GPU is initialized again each time that a program opens it")
}
