package nvml

import (
	"strconv"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/model"
)

var clocks = map[string]nvml.ClockType{"sm": nvml.CLOCK_SM, "memory": nvml.CLOCK_MEM}

func (d *device) readValues(q *query) model.GPUValues {
	v := d.readLoad(q)
	if !d.config.LoadOnly {
		d.readCondition(q, &v)
	}
	d.readNVLinkTraffic(q, &v.NVLink)
	if d.config.Processes {
		q.about(model.TopicProcesses, func() { d.readProcesses(q, &v) })
	}
	if d.profilers != nil {
		d.readActivity(q, &v)
	}
	return v
}

// readLoad reads what changes with the GPU's work.
func (d *device) readLoad(q *query) model.GPUValues {
	h := d.handle
	v := model.GPUValues{
		PowerWatts:             number(q, "nvmlDeviceGetPowerUsage", milli, h.GetPowerUsage),
		DefaultPowerLimitWatts: d.defaultPowerLimit,
		EnergyJoules:           number(q, "nvmlDeviceGetTotalEnergyConsumption", milli, h.GetTotalEnergyConsumption),
		Memory:                 readMemory(q, h),
		MaxClockHertz:          d.maxClockHertz,
	}
	q.about(model.TopicPower, func() {
		v.PowerLimitWatts = number(q, "nvmlDeviceGetEnforcedPowerLimit", milli, h.GetEnforcedPowerLimit)
	})
	if busy, ok := ask(q, "nvmlDeviceGetUtilizationRates", h.GetUtilizationRates); ok {
		v.Utilization, v.MemoryUtilization = new(percent(float64(busy.Gpu))), new(percent(float64(busy.Memory)))
	}
	for name, clock := range clocks {
		put(&v.ClockHertz, name, number(q, "nvmlDeviceGetClockInfo", mega, with(h.GetClockInfo, clock)))
	}
	d.readTemperature(q, &v)
	q.about(model.TopicThrottling, func() { d.readThrottling(q, &v) })
	return v
}

// readCondition reads the GPU's health and set-up.
func (d *device) readCondition(q *query, v *model.GPUValues) {
	h := d.handle
	v.FanRatio = number(q, "nvmlDeviceGetFanSpeed", percent, h.GetFanSpeed)
	v.PCIeReplays = number(q, "nvmlDeviceGetPcieReplayCounter", whole, h.GetPcieReplayCounter)
	if state, ok := ask(q, "nvmlDeviceGetPerformanceState", h.GetPerformanceState); ok && state != nvml.PSTATE_UNKNOWN {
		v.PerformanceState = new(float64(state))
	}
	q.about(model.TopicThrottling, func() { v.ThrottledNow = d.readThrottledNow(q) })
	q.about(model.TopicModes, func() {
		if mode, ok := ask(q, "nvmlDeviceGetPersistenceMode", h.GetPersistenceMode); ok {
			v.Persistence = new(mode == nvml.FEATURE_ENABLED)
		}
		q.about(model.TopicMIG, func() { v.MIGMode = readMode(q, "nvmlDeviceGetMigMode", h.GetMigMode) })
		q.about(model.TopicECC, func() { v.ECCMode = readMode(q, "nvmlDeviceGetEccMode", h.GetEccMode) })
	})
	q.about(model.TopicECC, func() { d.readECC(q, v) })
	q.about(model.TopicRemapping, func() { d.readRemapping(q, v) })
	d.readWear(q, v)
	q.about(model.TopicInfoROM, func() { v.InfoROMValid = d.readInfoROM(q) })
	q.about(model.TopicC2C, func() { v.C2CLinks = d.readC2CLinks(q) })
	v.ModulePowerWatts = d.readModulePower(q)
	if d.lib.isConfidential {
		q.about(model.TopicConfidential, func() {
			if ready, ok := ask(q, "nvmlSystemGetConfComputeGpusReadyState", d.lib.SystemGetConfComputeGpusReadyState); ok {
				v.AcceptsWork = new(ready != nvml.CC_ACCEPTING_CLIENT_REQUESTS_FALSE)
			}
		})
	}
	q.about(model.TopicFabric, func() { v.Fabric = d.readFabric(q) })
	if v.MIGMode != nil && v.MIGMode.Current {
		v.MIGInstances = d.readMIGInstances(q)
	}
	switch d.identity.Virtualization {
	case model.VGPUHost:
		v.VGPUs = d.readVGPUs(q)
	case model.VGPUGuest:
		q.about(model.TopicLicense, func() { v.License = d.readLicense(q) })
	}
	if !q.lost {
		d.readUnderAllLocks(q, v)
	}
	d.readLinkSpeeds(q, &v.NVLink)
	d.readLinkErrors(q, &v.NVLink)
}

func readMode[T int | nvml.EnableState](q *query, symbol string, call func() (current, pending T, ret nvml.Return)) *model.Mode {
	mode, ok := ask(q, symbol, func() (model.Mode, nvml.Return) {
		current, pending, ret := call()
		return model.Mode{Current: current != 0, Pending: pending != 0}, ret
	})
	if !ok {
		return nil
	}
	return &mode
}

// enumName passes a number that is newer than our list through.
func enumName(names []string, n int) string {
	if n >= 0 && n < len(names) {
		return names[n]
	}
	return strconv.Itoa(n)
}

func (d *device) readTemperature(q *query, v *model.GPUValues) {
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
	// No running GPU has memory at 0 °C: that stands for a missing sensor.
	if f := q.fields(h, nvml.FI_DEV_MEMORY_TEMP); f[nvml.FI_DEV_MEMORY_TEMP] != 0 {
		v.MemoryCelsius = f.get(nvml.FI_DEV_MEMORY_TEMP, whole)
	}
}

func readMemory(q *query, h nvml.Device) model.GPUMemory {
	if m, ok := ask(q, "nvmlDeviceGetMemoryInfo_v2", h.GetMemoryInfo_v2); ok {
		return model.GPUMemory{Used: new(float64(m.Used)), Reserved: new(float64(m.Reserved)), Capacity: new(float64(m.Total))}
	}
	// The first version counts reserved memory as used. After a passing failure of
	// the second, that would show as a jump.
	if _, failed := q.problems["nvmlDeviceGetMemoryInfo_v2"]; !failed {
		if m, ok := ask(q, "nvmlDeviceGetMemoryInfo", h.GetMemoryInfo); ok {
			return model.GPUMemory{Used: new(float64(m.Used)), Capacity: new(float64(m.Total))}
		}
	}
	return model.GPUMemory{}
}
