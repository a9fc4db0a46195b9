package nvml

import (
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/model"
)

const (
	// minSampleGap is a little over the 100 ms that GPM demands between two samples.
	minSampleGap = 110 * time.Millisecond
	// maxSampleAge keeps a mean over hours from passing for the present.
	maxSampleAge = 3 * time.Minute
	// wholeGPU takes the place of a GPU instance's id for a GPU without MIG.
	wholeGPU = -1
)

func mebi(v float64) float64 { return v * (1 << 20) }

var activityMetrics = []struct {
	id    nvml.GpmMetricId
	unit  unit
	field func(*model.Activity) **float64
}{
	{nvml.GPM_METRIC_SM_UTIL, percent, func(a *model.Activity) **float64 { return &a.SM }},
	{nvml.GPM_METRIC_SM_OCCUPANCY, percent, func(a *model.Activity) **float64 { return &a.Occupancy }},
	{nvml.GPM_METRIC_ANY_TENSOR_UTIL, percent, func(a *model.Activity) **float64 { return &a.Tensor }},
	{nvml.GPM_METRIC_DRAM_BW_UTIL, percent, func(a *model.Activity) **float64 { return &a.DRAM }},
	{nvml.GPM_METRIC_FP64_UTIL, percent, func(a *model.Activity) **float64 { return &a.FP64 }},
	{nvml.GPM_METRIC_FP32_UTIL, percent, func(a *model.Activity) **float64 { return &a.FP32 }},
	{nvml.GPM_METRIC_FP16_UTIL, percent, func(a *model.Activity) **float64 { return &a.FP16 }},
	{nvml.GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC, mebi, func(a *model.Activity) **float64 { return &a.NVLinkReceive }},
	{nvml.GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC, mebi, func(a *model.Activity) **float64 { return &a.NVLinkTransmit }},
}

// profiler keeps the samples of a GPU or a GPU instance. With two of them, one is
// always old enough to compare with, however close together two reads come.
type profiler struct {
	instance int
	// uuid tells a new instance from an old one that had its id.
	uuid                  string
	older, newer, scratch timedSample
}

type timedSample struct {
	sample nvml.GpmSample
	// at is zero while the sample holds nothing.
	at time.Time
}

func (s timedSample) usable() bool { return !s.at.IsZero() && time.Since(s.at) < maxSampleAge }

func (d *device) supportsProfiling(q *query) bool {
	support, ok := ask(q, "nvmlGpmQueryDeviceSupport", d.handle.GpmQueryDeviceSupport)
	return ok && support.IsSupportedDevice != 0 && d.lib.has("nvmlGpmSampleFree")
}

func (d *device) readActivity(q *query, v *model.GPUValues) {
	profilers := d.currentProfilers(v.MIGInstances)
	// First samples are all taken before any wait, so that the wait is shared.
	for _, p := range profilers {
		if !p.newer.usable() {
			p.older.at = time.Time{}
			d.takeSample(q, p.instance, &p.newer)
		}
	}
	v.Activity = d.measure(q, profilers[wholeGPU])
	measured := map[int]model.Activity{}
	for i := range v.MIGInstances {
		id := v.MIGInstances[i].GPUInstance
		if _, done := measured[id]; !done {
			measured[id] = d.measure(q, profilers[id])
		}
		v.MIGInstances[i].Activity = measured[id]
	}
}

// currentProfilers follows a reconfiguration of MIG.
func (d *device) currentProfilers(instances []model.MIGInstance) map[int]*profiler {
	wanted := map[int]string{wholeGPU: ""}
	for _, instance := range instances {
		wanted[instance.GPUInstance] += instance.UUID
	}
	for id, p := range d.profilers {
		if uuid, ok := wanted[id]; !ok || uuid != p.uuid {
			p.free()
			delete(d.profilers, id)
		}
	}
	for id, uuid := range wanted {
		if d.profilers[id] == nil {
			d.profilers[id] = &profiler{instance: id, uuid: uuid}
		}
	}
	return d.profilers
}

func (p *profiler) free() {
	for _, s := range []timedSample{p.older, p.newer, p.scratch} {
		if s.sample != nil {
			_ = s.sample.Free()
		}
	}
}

func (d *device) takeSample(q *query, instance int, into *timedSample) bool {
	into.at = time.Time{}
	if into.sample == nil {
		sample, ok := ask(q, "nvmlGpmSampleAlloc", d.lib.GpmSampleAlloc)
		if !ok {
			return false
		}
		into.sample = sample
	}
	symbol, call := "nvmlGpmSampleGet", func() nvml.Return { return into.sample.Get(d.handle) }
	if instance != wholeGPU {
		symbol, call = "nvmlGpmMigSampleGet", func() nvml.Return { return into.sample.MigGet(d.handle, instance) }
	}
	if q.run(symbol, call) {
		into.at = time.Now()
	}
	return !into.at.IsZero()
}

func (d *device) measure(q *query, p *profiler) (activity model.Activity) {
	if !p.newer.usable() {
		return activity
	}
	advance := time.Since(p.newer.at) >= max(d.config.ProfileWindow, minSampleGap)
	base := p.newer
	if !advance && p.older.usable() {
		base = p.older
	}
	time.Sleep(minSampleGap - time.Since(base.at))
	if !d.takeSample(q, p.instance, &p.scratch) {
		return activity
	}
	request := &nvml.GpmMetricsGetType{NumMetrics: uint32(len(activityMetrics)), Sample1: base.sample, Sample2: p.scratch.sample}
	for i, metric := range activityMetrics {
		request.Metrics[i] = nvml.GpmMetric{MetricId: uint32(metric.id), NvmlReturn: uint32(nvml.ERROR_NOT_SUPPORTED)}
	}
	if q.run("nvmlGpmMetricsGet", func() nvml.Return { return d.lib.GpmMetricsGet(request) }) {
		for i, metric := range activityMetrics {
			if result := request.Metrics[i]; nvml.Return(result.NvmlReturn) == nvml.SUCCESS && result.Value >= 0 {
				*metric.field(&activity) = finite(metric.unit(result.Value))
			}
		}
	}
	if advance {
		p.older, p.newer, p.scratch = p.newer, p.scratch, p.older
	}
	return activity
}
