package probe

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// timedCall's name starts with its symbol.
type timedCall struct {
	name string
	call func() nvml.Return
}

func last[T any](_ T, ret nvml.Return) nvml.Return { return ret }

func plain[T any](call func() (T, nvml.Return)) func() nvml.Return {
	return func() nvml.Return { return last(call()) }
}

func bound[A, T any](call func(A) (T, nvml.Return), argument A) func() nvml.Return {
	return func() nvml.Return { return last(call(argument)) }
}

func mode[T any](call func() (T, T, nvml.Return)) func() nvml.Return {
	return func() nvml.Return {
		_, _, ret := call()
		return ret
	}
}

// deviceCalls are those that the exporter makes of a whole GPU. All of them only read.
func deviceCalls(d nvml.Device) []timedCall {
	return []timedCall{
		{"nvmlDeviceGetPciInfo_v3", plain(d.GetPciInfo)},
		{"nvmlDeviceGetUUID", plain(d.GetUUID)},
		{"nvmlDeviceGetName", plain(d.GetName)},
		{"nvmlDeviceGetSerial", plain(d.GetSerial)},
		{"nvmlDeviceGetVbiosVersion", plain(d.GetVbiosVersion)},
		{"nvmlDeviceGetMinorNumber", plain(d.GetMinorNumber)},
		{"nvmlDeviceGetVirtualizationMode", plain(d.GetVirtualizationMode)},
		{"nvmlDeviceGetSupportedEventTypes", plain(d.GetSupportedEventTypes)},
		{"nvmlDeviceGetPowerUsage", plain(d.GetPowerUsage)},
		{"nvmlDeviceGetEnforcedPowerLimit", plain(d.GetEnforcedPowerLimit)},
		{"nvmlDeviceGetTotalEnergyConsumption", plain(d.GetTotalEnergyConsumption)},
		{"nvmlDeviceGetUtilizationRates", plain(d.GetUtilizationRates)},
		{"nvmlDeviceGetMemoryInfo", plain(d.GetMemoryInfo)},
		{"nvmlDeviceGetMemoryInfo_v2", plain(d.GetMemoryInfo_v2)},
		{"nvmlDeviceGetClockInfo", bound(d.GetClockInfo, nvml.CLOCK_SM)},
		{"nvmlDeviceGetMaxClockInfo", bound(d.GetMaxClockInfo, nvml.CLOCK_SM)},
		{"nvmlDeviceGetTemperature", bound(d.GetTemperature, nvml.TEMPERATURE_GPU)},
		{"nvmlDeviceGetTemperatureV", plain(d.GetTemperatureV().V1)},
		{"nvmlDeviceGetTemperatureThreshold", bound(d.GetTemperatureThreshold, nvml.TEMPERATURE_THRESHOLD_SLOWDOWN)},
		{"nvmlDeviceGetMarginTemperature", plain(d.GetMarginTemperature)},
		{"nvmlDeviceGetFanSpeed", plain(d.GetFanSpeed)},
		{"nvmlDeviceGetPerformanceState", plain(d.GetPerformanceState)},
		{"nvmlDeviceGetCurrentClocksEventReasons", plain(d.GetCurrentClocksEventReasons)},
		{"nvmlDeviceGetCurrentClocksThrottleReasons", plain(d.GetCurrentClocksThrottleReasons)},
		{"nvmlDeviceGetViolationStatus", bound(d.GetViolationStatus, nvml.PERF_POLICY_POWER)},
		{"nvmlDeviceGetPersistenceMode", plain(d.GetPersistenceMode)},
		{"nvmlDeviceGetMigMode", mode(d.GetMigMode)},
		{"nvmlDeviceGetEccMode", mode(d.GetEccMode)},
		{"nvmlDeviceGetTotalEccErrors volatile", func() nvml.Return {
			return last(d.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_CORRECTED, nvml.VOLATILE_ECC))
		}},
		{"nvmlDeviceGetTotalEccErrors aggregate", func() nvml.Return {
			return last(d.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_CORRECTED, nvml.AGGREGATE_ECC))
		}},
		{"nvmlDeviceGetRemappedRows", func() nvml.Return {
			_, _, _, _, ret := d.GetRemappedRows()
			return ret
		}},
		{"nvmlDeviceGetComputeRunningProcesses", plain(d.GetComputeRunningProcesses)},
		{"nvmlDeviceGetPcieReplayCounter", plain(d.GetPcieReplayCounter)},
		{"nvmlDeviceGetCurrPcieLinkGeneration", plain(d.GetCurrPcieLinkGeneration)},
		{"nvmlDeviceGetCurrPcieLinkWidth", plain(d.GetCurrPcieLinkWidth)},
		{"nvmlDeviceGetMaxPcieLinkGeneration", plain(d.GetMaxPcieLinkGeneration)},
		{"nvmlDeviceGetMaxPcieLinkWidth", plain(d.GetMaxPcieLinkWidth)},
		{"nvmlDeviceGetPcieThroughput", bound(d.GetPcieThroughput, nvml.PCIE_UTIL_RX_BYTES)},
		{"nvmlDeviceGetNvLinkState", bound(d.GetNvLinkState, 0)},
		{"nvmlDeviceGetNvLinkErrorCounter", func() nvml.Return { return last(d.GetNvLinkErrorCounter(0, nvml.NVLINK_ERROR_DL_REPLAY)) }},
		{"nvmlDeviceGetGpuFabricInfo", plain(d.GetGpuFabricInfoV().V1)},
		{"nvmlDeviceGetGpuFabricInfoV 2", plain(d.GetGpuFabricInfoV().V2)},
		{"nvmlDeviceGetGpuFabricInfoV 3", plain(d.GetGpuFabricInfoV().V3)},
		{"nvmlGpmQueryDeviceSupport", plain(d.GpmQueryDeviceSupport)},
	}
}

// fieldCalls are the exporter's batches, with one field of each kind for NVLink errors.
func (l *library) fieldCalls() []timedCall {
	batch := func(name string, scopes []uint32, ids ...uint32) timedCall {
		var values []nvml.FieldValue
		for _, id := range ids {
			for _, scope := range scopes {
				values = append(values, nvml.FieldValue{FieldId: id, ScopeId: scope})
			}
		}
		return timedCall{fmt.Sprint("nvmlDeviceGetFieldValues ", ids, " ", name), func() nvml.Return { return l.readFields(values) }}
	}
	gpu := []uint32{0}
	calls := []timedCall{
		batch("PCIe bytes", gpu, nvml.FI_DEV_PCIE_COUNT_RX_BYTES, nvml.FI_DEV_PCIE_COUNT_TX_BYTES),
		batch("memory temperature", gpu, nvml.FI_DEV_MEMORY_TEMP),
		batch("throttling", gpu, nvml.FI_DEV_PERF_POLICY_POWER, nvml.FI_DEV_PERF_POLICY_SYNC_BOOST),
		batch("throttling", gpu, nvml.FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN, nvml.FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN,
			nvml.FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN),
		batch("recovery action", gpu, nvml.FI_DEV_GET_GPU_RECOVERY_ACTION),
		batch("retired pages", gpu, nvml.FI_DEV_RETIRED_SBE, nvml.FI_DEV_RETIRED_DBE, nvml.FI_DEV_RETIRED_PENDING),
		batch("NVLink count", gpu, nvml.FI_DEV_NVLINK_LINK_COUNT),
	}
	links := l.nvlinks()
	if len(links) == 0 {
		return calls
	}
	return append(calls,
		batch("NVLink traffic", []uint32{math.MaxUint32}, nvml.FI_DEV_NVLINK_THROUGHPUT_DATA_RX),
		batch("each NVLink's state", links, nvml.FI_DEV_NVLINK_GET_STATE),
		batch("each NVLink's speed", links, nvml.FI_DEV_NVLINK_GET_SPEED),
		batch("each NVLink's errors", links, nvml.FI_DEV_NVLINK_ERROR_DL_REPLAY),
		batch("each NVLink's errors", links, nvml.FI_DEV_NVLINK_COUNT_RCV_ERRORS),
	)
}

func (l *library) nvlinks() (links []uint32) {
	if !l.has("nvmlDeviceGetNvLinkState") {
		return nil
	}
	for link := range nvml.NVLINK_MAX_LINKS {
		if last(l.device.GetNvLinkState(link)) == nvml.SUCCESS {
			links = append(links, uint32(link))
		}
	}
	return links
}

// profilingCalls leaves its two samples for the end of the process to free.
func (l *library) profilingCalls() []timedCall {
	if !l.has("nvmlGpmSampleAlloc") || !l.has("nvmlGpmSampleGet") {
		return nil
	}
	first, firstRet := l.GpmSampleAlloc()
	second, secondRet := l.GpmSampleAlloc()
	if firstRet != nvml.SUCCESS || secondRet != nvml.SUCCESS {
		return nil
	}
	calls := []timedCall{{"nvmlGpmSampleGet", func() nvml.Return { return second.Get(l.device) }}}
	if first.Get(l.device) != nvml.SUCCESS {
		return calls
	}
	time.Sleep(150 * time.Millisecond) // GPM wants its samples over 100 ms apart
	request := &nvml.GpmMetricsGetType{NumMetrics: 1, Sample1: first, Sample2: second}
	request.Metrics[0].MetricId = uint32(nvml.GPM_METRIC_SM_UTIL)
	return append(calls, timedCall{"nvmlGpmMetricsGet", func() nvml.Return { return l.GpmMetricsGet(request) }})
}

func timeCalls(ctx context.Context, job Job, send func(...Result)) error {
	start := time.Now()
	l, err := openLibrary(job)
	if err != nil {
		return err
	}
	defer l.close()
	send(Result{Calls: []Call{{Name: "dlopen, nvmlInit and the first handle", Seconds: []float64{time.Since(start).Seconds()}}}})
	timeEach := func(calls []timedCall) {
		for _, call := range calls {
			send(Result{Calls: []Call{l.timeCall(ctx, call, job.Repeats)}})
		}
	}
	timeEach(deviceCalls(l.device))
	timeEach(l.fieldCalls())
	timeEach(l.profilingCalls())
	return nil
}

func (l *library) timeCall(ctx context.Context, c timedCall, repeats int) Call {
	result := Call{Name: c.name}
	if symbol, _, _ := strings.Cut(c.name, " "); !l.has(symbol) {
		result.Outcome = "the library lacks it"
		return result
	}
	for i := 0; i < repeats && ctx.Err() == nil; i++ {
		start := time.Now()
		ret := c.call()
		result.Seconds = append(result.Seconds, time.Since(start).Seconds())
		if ret != nvml.SUCCESS {
			result.Outcome = fmt.Sprintf("NVML error %d, %s", int(ret), ret.Error())
		}
	}
	return result
}
