package child

import (
	"slices"
	"strconv"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/gpu"
)

var clocks = map[string]nvml.ClockType{"sm": nvml.CLOCK_SM, "memory": nvml.CLOCK_MEM}

// recoveryActions is indexed by nvmlDeviceGpuRecoveryAction_t, which keeps growing.
var recoveryActions = []string{
	gpu.RecoveryNone, "gpu_reset", "node_reboot", "drain_p2p", "drain_and_reset", "recover_imex_domain", "bus_reset", "system_reboot",
}

func (d *device) readValues(q *query) gpu.Values {
	h := d.handle
	v := gpu.Values{
		PowerWatts:      number(q, "nvmlDeviceGetPowerUsage", milli, h.GetPowerUsage),
		PowerLimitWatts: number(q, "nvmlDeviceGetEnforcedPowerLimit", milli, h.GetEnforcedPowerLimit),
		EnergyJoules:    number(q, "nvmlDeviceGetTotalEnergyConsumption", milli, h.GetTotalEnergyConsumption),
		FanRatio:        number(q, "nvmlDeviceGetFanSpeed", percent, h.GetFanSpeed),
		PCIeReplays:     number(q, "nvmlDeviceGetPcieReplayCounter", whole, h.GetPcieReplayCounter),
		MaxClockHertz:   d.maxClockHertz,
	}
	if busy, ok := ask(q, "nvmlDeviceGetUtilizationRates", h.GetUtilizationRates); ok {
		v.Utilization, v.MemoryUtilization = new(percent(float64(busy.Gpu))), new(percent(float64(busy.Memory)))
	}
	for name, clock := range clocks {
		put(&v.ClockHertz, name, number(q, "nvmlDeviceGetClockInfo", mega, with(h.GetClockInfo, clock)))
	}
	f := q.fields(h, nvml.FI_DEV_MEMORY_TEMP, nvml.FI_DEV_GET_GPU_RECOVERY_ACTION)
	if action, ok := f[nvml.FI_DEV_GET_GPU_RECOVERY_ACTION]; ok {
		v.RecoveryAction = enumName(recoveryActions, int(action))
	}
	// No running GPU has memory at 0 °C: that stands for a missing sensor.
	if f[nvml.FI_DEV_MEMORY_TEMP] != 0 {
		v.MemoryCelsius = f.get(nvml.FI_DEV_MEMORY_TEMP, whole)
	}
	d.readTemperature(q, &v)
	d.readThrottling(q, &v)
	v.MemoryUsedBytes, v.MemoryReservedBytes, v.MemoryCapacityBytes = readMemory(q, h)
	d.readMemoryErrors(q, &v)
	return v
}

// enumName passes a number that is newer than our list through.
func enumName(names []string, n int) string {
	if n >= 0 && n < len(names) {
		return names[n]
	}
	return strconv.Itoa(n)
}

func (d *device) readTemperature(q *query, v *gpu.Values) {
	h := d.handle
	if t, ok := ask(q, "nvmlDeviceGetTemperatureV", h.GetTemperatureV().V1); ok {
		v.Celsius = new(float64(t.Temperature))
	} else {
		v.Celsius = number(q, "nvmlDeviceGetTemperature", whole, with(h.GetTemperature, nvml.TEMPERATURE_GPU))
	}
	if margin, ok := ask(q, "nvmlDeviceGetMarginTemperature", h.GetMarginTemperature); ok {
		v.SlowdownMarginCelsius = new(float64(margin.MarginTemperature))
	} else if v.Celsius != nil && d.slowdownCelsius != nil {
		v.SlowdownMarginCelsius = new(*d.slowdownCelsius - *v.Celsius)
	}
}

func readMemory(q *query, h nvml.Device) (used, reserved, capacity *float64) {
	if m, ok := ask(q, "nvmlDeviceGetMemoryInfo_v2", h.GetMemoryInfo_v2); ok {
		return new(float64(m.Used)), new(float64(m.Reserved)), new(float64(m.Total))
	}
	// The first version counts reserved memory as used. After a passing failure of
	// the second, that would show as a jump.
	if _, failed := q.problems["nvmlDeviceGetMemoryInfo_v2"]; !failed {
		if m, ok := ask(q, "nvmlDeviceGetMemoryInfo", h.GetMemoryInfo); ok {
			return new(float64(m.Used)), nil, new(float64(m.Total))
		}
	}
	return nil, nil, nil
}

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
		{gpu.ReasonHardwareThermal, nvml.FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN, nil},
		{gpu.ReasonPowerBrake, nvml.FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN, nil},
	})
	olderReasons = slices.Concat(commonReasons, []throttleReason{
		{"thermal", nvml.FI_DEV_PERF_POLICY_THERMAL, new(nvml.PERF_POLICY_THERMAL)},
	})
)

func (d *device) readThrottling(q *query, v *gpu.Values) {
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
