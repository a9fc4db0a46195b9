package nvml

import (
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/model"
)

type throttleReason struct {
	name  string
	field uint32
	// policy is the older way to the same counter.
	policy *nvml.PerfPolicyType
}

var (
	commonReasons = []throttleReason{
		{"sw_power_cap", nvml.FI_DEV_PERF_POLICY_POWER, new(nvml.PERF_POLICY_POWER)},
		{"sync_boost", nvml.FI_DEV_PERF_POLICY_SYNC_BOOST, new(nvml.PERF_POLICY_SYNC_BOOST)},
	}
	currentReasons = slices.Concat(commonReasons, []throttleReason{
		{"sw_thermal", nvml.FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN, nil},
		{model.ReasonHardwareThermal, nvml.FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN, nil},
		{model.ReasonPowerBrake, nvml.FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN, nil},
	})
	olderReasons = slices.Concat(commonReasons, []throttleReason{
		{"thermal", nvml.FI_DEV_PERF_POLICY_THERMAL, new(nvml.PERF_POLICY_THERMAL)},
	})
)

func (d *device) readThrottling(q *query, v *model.GPUValues) {
	reasons := olderReasons
	// Before 580.82 the newer reasons' ids stood for other things.
	if d.lib.driverAtLeast(580, 82) {
		reasons = currentReasons
	}
	ids := make([]uint32, len(reasons))
	for i, reason := range reasons {
		ids[i] = reason.field
	}
	f := q.fields(d.handle, ids...)
	for _, reason := range reasons {
		seconds := f.get(reason.field, nano)
		if seconds == nil && reason.policy != nil {
			if t, ok := ask(q, "nvmlDeviceGetViolationStatus", with(d.handle.GetViolationStatus, *reason.policy)); ok {
				seconds = new(nano(float64(t.ViolationTime)))
			}
		}
		put(&v.ThrottledSeconds, reason.name, seconds)
	}
}

// readThrottledNow is all that drivers before 580 report about the hardware's reasons.
func (d *device) readThrottledNow(q *query) (reasons []string) {
	bits, ok := ask(q, "nvmlDeviceGetCurrentClocksEventReasons", d.handle.GetCurrentClocksEventReasons)
	if !ok {
		bits, ok = ask(q, "nvmlDeviceGetCurrentClocksThrottleReasons", d.handle.GetCurrentClocksThrottleReasons)
	}
	if ok && bits&nvml.ClocksThrottleReasonHwThermalSlowdown != 0 {
		reasons = append(reasons, model.ReasonHardwareThermal)
	}
	if ok && bits&nvml.ClocksThrottleReasonHwPowerBrakeSlowdown != 0 {
		reasons = append(reasons, model.ReasonPowerBrake)
	}
	if ok && bits&nvml.ClocksThrottleReasonHwSlowdown != 0 && reasons == nil {
		reasons = append(reasons, model.ReasonHardware)
	}
	return reasons
}
