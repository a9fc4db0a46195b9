package nvml

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/source/gpu"
	"gpu_node_exporter/internal/sys/inflight"
)

// device is one GPU. The parent has one read outstanding at most, so only what the sampler shares needs a lock.
type device struct {
	*server
	index int

	// handle is nil until the GPU has been found.
	handle   nvml.Device
	identity model.GPUIdentity
	// identified is set once every fixed fact was either read or is unsupported.
	identified    bool
	maxClockHertz map[string]float64
	// slowdownCelsius is the lowest threshold, for drivers that give no margin.
	slowdownCelsius   *float64
	defaultPowerLimit *float64

	wear     wearCache
	infoROM  infoROM
	allLocks inflight.Slot[allLocksValues]

	nvlinks  nvlinks
	c2cLinks int
	// countFailed keeps links that could not be counted from passing for none.
	countFailed bool
	// profilers is by GPU instance, and nil without GPM.
	profilers map[int]*profiler

	watchingXids bool
	sampling     bool
	samplerTries int
	samples      sampleBuffer
	usage        usage
	// counterSampler is nil for a GPU without byte counters.
	counterSampler atomic.Pointer[counterSampler]
}

func (d *device) read(ctx context.Context) *gpu.Response {
	response := &gpu.Response{Identity: model.GPUIdentity{Index: d.index}}
	if ret := d.lib.outstanding.track(d.find); ret != nvml.SUCCESS {
		response.Failure, response.Denied = d.lib.describe(ret), stateAfter(ret) == model.NVMLDenied
		return response
	}
	if !d.identified {
		d.identify()
	}
	response.Identity = d.identity

	q := d.lib.newQuery()
	if d.countFailed {
		q.failedTopics[model.TopicNVLink] = model.Unreadable
	}
	values := d.readValues(q)
	response.ResetRequired = q.resetRequired
	if q.gone() {
		response.Failure = q.failure
		return response
	}
	response.Values, response.Problems, response.FailedTopics = values, q.problems, q.failedTopics

	if !d.watchingXids {
		d.watchingXids = d.events.watch(ctx, d.handle, d.identity.Address)
	}
	response.WatchingXids = d.watchingXids
	if d.config.Traffic && !d.sampling {
		d.sampling = d.startSampler(ctx)
	}
	return response
}

func (d *device) find() nvml.Return {
	if d.handle != nil {
		return nvml.SUCCESS
	}
	handle, ret := d.lib.DeviceGetHandleByIndex(d.index)
	if ret != nvml.SUCCESS {
		return ret
	}
	pci, ret := handle.GetPciInfo()
	if ret != nvml.SUCCESS {
		return ret
	}
	d.handle = handle
	d.identity = model.GPUIdentity{Index: d.index, Address: fmt.Sprintf("%04x:%02x:%02x.0", pci.Domain, pci.Bus, pci.Device)}
	return nvml.SUCCESS
}

func (d *device) identify() {
	q, h, id := d.lib.newQuery(), d.handle, &d.identity
	// Another try fills gaps, and must not open new ones.
	id.UUID = cmp.Or(id.UUID, q.text("nvmlDeviceGetUUID", h.GetUUID))
	id.Model = cmp.Or(id.Model, q.text("nvmlDeviceGetName", h.GetName))
	id.Serial = cmp.Or(id.Serial, q.text("nvmlDeviceGetSerial", h.GetSerial))
	id.VBIOS = cmp.Or(id.VBIOS, q.text("nvmlDeviceGetVbiosVersion", h.GetVbiosVersion))
	id.PartNumber = cmp.Or(id.PartNumber, q.text("nvmlDeviceGetBoardPartNumber", h.GetBoardPartNumber))
	id.InfoROM = cmp.Or(id.InfoROM, q.text("nvmlDeviceGetInforomImageVersion", h.GetInforomImageVersion))
	if module, ok := ask(q, "nvmlDeviceGetModuleId", h.GetModuleId); ok {
		id.ModuleID = module
	}
	// Only the trays of a rack have a chassis serial.
	if platform, ok := ask(q, "nvmlDeviceGetPlatformInfo", h.GetPlatformInfo); ok {
		if serial := chassisSerial(platform.ChassisSerialNumber); serial != "" {
			id.Rack, id.ModuleID = model.Rack{Chassis: serial, Slot: int(platform.SlotNumber), Tray: int(platform.TrayIndex)}, cmp.Or(id.ModuleID, int(platform.ModuleId))
		}
	}
	if minor, ok := ask(q, "nvmlDeviceGetMinorNumber", h.GetMinorNumber); ok {
		id.Minor = strconv.Itoa(minor)
	}
	for name, clock := range clocks {
		put(&d.maxClockHertz, name, number(q, "nvmlDeviceGetMaxClockInfo", mega, with(h.GetMaxClockInfo, clock)))
	}
	for _, threshold := range []nvml.TemperatureThresholds{nvml.TEMPERATURE_THRESHOLD_SLOWDOWN, nvml.TEMPERATURE_THRESHOLD_GPU_MAX} {
		celsius := number(q, "nvmlDeviceGetTemperatureThreshold", whole, with(h.GetTemperatureThreshold, threshold))
		// Newer GPUs keep these as small signed offsets, which are not temperatures.
		if celsius != nil && *celsius > 40 && *celsius < 150 && (d.slowdownCelsius == nil || *celsius < *d.slowdownCelsius) {
			d.slowdownCelsius = celsius
		}
	}
	if mode, ok := ask(q, "nvmlDeviceGetVirtualizationMode", h.GetVirtualizationMode); ok {
		id.Virtualization = enumName(virtualizationModes, int(mode))
	}
	d.defaultPowerLimit = cmp.Or(d.defaultPowerLimit, number(q, "nvmlDeviceGetPowerManagementDefaultLimit", milli, h.GetPowerManagementDefaultLimit))
	d.identifyC2C(q)
	if d.nvlinks.count == 0 {
		d.nvlinks = nvlinks{count: d.countLinks(q), speeds: map[int]*float64{}, lastErrors: map[string]map[int]float64{}}
	}
	if d.config.Profiling && d.profilers == nil && d.supportsProfiling(q) {
		d.profilers = map[int]*profiler{}
	}
	d.countFailed = d.nvlinks.count == 0 && (q.failure != "" || q.abandoned())
	d.identified = q.failure == "" && !q.abandoned()
}
