package nvml

import (
	"reflect"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
)

// virtualizationModes is indexed by nvmlGpuVirtualizationMode_t.
var virtualizationModes = []string{"none", model.Passthrough, model.VGPUGuest, model.VGPUHost, "vsga_host"}

// maxUtilizationAge keeps the last sample of an idle vGPU from being served for ever.
const maxUtilizationAge = 5 * time.Second

func (d *device) readVGPUs(q *query) []model.VGPU {
	instances, _ := ask(q, "nvmlDeviceGetActiveVgpus", d.handle.GetActiveVgpus)
	if len(instances) == 0 {
		return nil
	}
	utilization := d.readVGPUUtilization(q)
	vgpus := make([]model.VGPU, len(instances))
	for i, instance := range instances {
		v := &vgpus[i]
		v.ID = reflect.ValueOf(instance).Uint() // go-nvml hides the number by which samples name an instance
		v.UUID = q.text("nvmlVgpuInstanceGetUUID", instance.GetUUID)
		v.VM = q.text("nvmlVgpuInstanceGetVmID", func() (string, nvml.Return) {
			id, _, ret := instance.GetVmID()
			return id, ret
		})
		if kind, ok := ask(q, "nvmlVgpuInstanceGetType", instance.GetType); ok {
			v.Type = q.text("nvmlVgpuTypeGetName", kind.GetName)
			v.MemoryCapacity = number(q, "nvmlVgpuTypeGetFramebufferSize", whole, kind.GetFramebufferSize)
		}
		v.MemoryUsed = number(q, "nvmlVgpuInstanceGetFbUsage", whole, instance.GetFbUsage)
		v.Utilization = utilization[v.ID]
		if license, ok := ask(q, "nvmlVgpuInstanceGetLicenseInfo_v2", func() (nvml.VgpuLicenseInfo, nvml.Return) {
			info, ret := instance.GetLicenseInfo()
			if ret == nvml.ERROR_DRIVER_NOT_LOADED { // the guest's, which is not a fault of the host
				ret = nvml.ERROR_NO_DATA
			}
			return info, ret
		}); ok {
			v.Licensed = new(license.IsLicensed != 0)
		}
	}
	return vgpus
}

func (d *device) readVGPUUtilization(q *query) map[uint64]*float64 {
	latest, ratios := map[uint32]uint64{}, map[uint64]*float64{}
	q.run("nvmlDeviceGetVgpuUtilization", func() nvml.Return {
		kind, samples, ret := d.handle.GetVgpuUtilization(uint64(time.Now().Add(-maxUtilizationAge).UnixMicro()))
		for _, sample := range samples {
			if sample.TimeStamp >= latest[sample.VgpuInstance] {
				latest[sample.VgpuInstance] = sample.TimeStamp
				ratios[uint64(sample.VgpuInstance)] = scaled(decode(kind, sample.SmUtil), percent)
			}
		}
		return ret
	})
	return ratios
}

// readLicense relies on the features that are enabled: a guest lists others that it could be given.
func (d *device) readLicense(q *query) (license *model.License) {
	all, ok := ask(q, "nvmlDeviceGetGridLicensableFeatures_v4", d.handle.GetGridLicensableFeatures)
	if !ok || all.IsGridLicenseSupported == 0 {
		return nil
	}
	features := all.GridLicensableFeatures[:]
	for _, feature := range features[:min(int(all.LicensableFeaturesCount), len(features))] {
		if feature.FeatureEnabled == 0 || license != nil && license.Licensed {
			continue
		}
		license = &model.License{Product: cString(feature.ProductName[:]), Licensed: feature.FeatureState != 0}
		if e := feature.LicenseExpiry; e.Status == nvml.GRID_LICENSE_EXPIRY_VALID && e.Year <= 9000 {
			license.Expiry = time.Date(int(e.Year), time.Month(e.Month%13), int(e.Day%32), int(e.Hour), int(e.Min), int(e.Sec), 0, time.UTC)
		}
	}
	return license
}

func cString(chars []int8) string {
	raw := make([]byte, len(chars))
	for i, c := range chars {
		raw[i] = byte(c)
	}
	return text.Printable(unix.ByteSliceToString(raw))
}
