package health

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/source/gpu"
	"gpu_node_exporter/internal/sys/text"
)

// throttleWindow is how long throttling counts as growing after it was last seen to.
const throttleWindow = time.Minute

// valueChecks judge one answering GPU each. judge returns nil if all is well.
var valueChecks = []struct {
	check Check
	topic gpu.Topic
	judge func(*evaluation, *gpu.Device) *Finding
}{
	{GPURecoveryAction, gpu.TopicRecovery, recoveryAction},
	{GPURowRemapFailed, gpu.TopicRemapping, rowRemapFailed},
	{GPUECCUncorrectable, gpu.TopicECC, eccUncorrectable},
	{GPURowRemapPending, gpu.TopicRemapping, rowRemapPending},
	{GPUThermalSlowdown, gpu.TopicThrottling, throttled(gpu.ReasonHardwareThermal, action.CheckCooling, "for heat")},
	{GPUPowerBrake, gpu.TopicThrottling, throttled(gpu.ReasonPowerBrake, action.CheckPower, "at the power supply's demand")},
	{GPUModePending, gpu.TopicModes, modePending},
	{VGPUUnlicensed, gpu.TopicLicense, unlicensed},
	{FabricFailed, gpu.TopicFabric, fabricFailed},
	{FabricNotStarted, gpu.TopicFabric, fabricNotStarted},
	{NVLinkDown, gpu.TopicNVLink, nvlinkDown},
	{PersistenceModeOff, gpu.TopicModes, persistenceOff},
}

func (e *evaluation) judgeGPUValues() {
	for _, g := range e.ours() {
		for _, c := range valueChecks {
			if !g.answering() {
				e.cannot(g.address, e.whySilent(g), c.check)
			} else if f := c.judge(e, g.nvml); f != nil {
				f.Check, f.Device, f.PCIAddress = c.check, g.address, g.address
				e.add(*f)
			} else if slices.Contains(g.nvml.FailedTopics, c.topic) {
				e.cannot(g.address, Unreadable, c.check)
			}
		}
	}
}

func isSet(flag *bool) bool { return flag != nil && *flag }

func rowRemapFailed(_ *evaluation, d *gpu.Device) *Finding {
	if !isSet(d.Values.RowRemapFailed) {
		return nil
	}
	return &Finding{Action: action.ContactVendor, Evidence: "a bad memory row could not be remapped"}
}

func eccUncorrectable(_ *evaluation, d *gpu.Device) *Finding {
	count := d.Values.VolatileECC[gpu.Uncorrected]
	if count == 0 {
		return nil
	}
	return &Finding{Action: action.ResetGPU, Evidence: text.Count(count, "uncorrectable ECC error") + " since the last reset"}
}

func rowRemapPending(_ *evaluation, d *gpu.Device) *Finding {
	switch {
	case isSet(d.Values.RowRemapPending):
		return &Finding{Action: action.ResetGPU, Evidence: "a bad memory row stays in use until the next reset"}
	case isSet(d.Values.PageRetirementPending):
		return &Finding{Action: action.ResetGPU, Evidence: "a bad memory page stays in use until the next reset"}
	}
	return nil
}

func throttled(reason string, todo action.Action, why string) func(*evaluation, *gpu.Device) *Finding {
	return func(e *evaluation, d *gpu.Device) *Finding {
		evidence := "the hardware is slowing it down " + why
		seconds, counted := d.Values.ThrottledSeconds[reason]
		if counted {
			evidence += fmt.Sprintf(", for %.1f s so far", seconds)
		}
		growing := counted && e.within(throttleWindow, e.grewAt(d.Address+" "+reason, seconds, time.Time{}))
		if !growing && !slices.Contains(d.Values.ThrottledNow, reason) {
			return nil
		}
		return &Finding{Action: todo, Evidence: evidence}
	}
}

func modePending(_ *evaluation, d *gpu.Device) *Finding {
	var changes []string
	describe := func(name string, mode *gpu.Mode) {
		if mode != nil && mode.Pending && !mode.Current {
			changes = append(changes, name+" on")
		} else if mode != nil && mode.Current && !mode.Pending {
			changes = append(changes, name+" off")
		}
	}
	describe("MIG", d.Values.MIGMode)
	describe("ECC", d.Values.ECCMode)
	if len(changes) == 0 {
		return nil
	}
	return &Finding{Action: action.ResetGPU, Evidence: "turning " + strings.Join(changes, " and ") + " waits for a reset"}
}

func unlicensed(_ *evaluation, d *gpu.Device) *Finding {
	license := d.Values.License
	if license == nil || license.Licensed {
		return nil
	}
	return &Finding{Action: action.CheckLicense, Evidence: strings.TrimSpace(license.Product + " is unlicensed, so the driver will slow it down")}
}

func persistenceOff(_ *evaluation, d *gpu.Device) *Finding {
	if d.Values.Persistence == nil || *d.Values.Persistence {
		return nil
	}
	return &Finding{Action: action.FixConfig, Evidence: "persistence mode is off, so the GPU starts afresh whenever nothing holds it"}
}
