package nvml

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/model"
)

var eccErrorTypes = map[string]nvml.MemoryErrorType{
	model.Corrected:   nvml.MEMORY_ERROR_TYPE_CORRECTED,
	model.Uncorrected: nvml.MEMORY_ERROR_TYPE_UNCORRECTED,
}

// readRemapping knows that a GPU either remaps rows (Ampere and later) or retires pages.
func (d *device) readRemapping(q *query, v *model.GPUValues) {
	if !d.readRemappedRows(q, v) {
		d.readRetiredPages(q, v)
	}
}

func (d *device) readECC(q *query, v *model.GPUValues) {
	// With ECC off, the counts can succeed without meaning anything.
	if v.ECCMode == nil || !v.ECCMode.Current {
		return
	}
	for name, errorType := range eccErrorTypes {
		count := func(counter nvml.EccCounterType) *float64 {
			return number(q, "nvmlDeviceGetTotalEccErrors", whole, func() (uint64, nvml.Return) {
				return d.handle.GetTotalEccErrors(errorType, counter)
			})
		}
		put(&v.VolatileECC, name, count(nvml.VOLATILE_ECC))
		put(&v.LifetimeECC, name, count(nvml.AGGREGATE_ECC))
	}
}

func (d *device) readRemappedRows(q *query, v *model.GPUValues) bool {
	return q.run("nvmlDeviceGetRemappedRows", func() nvml.Return {
		corrected, uncorrected, pending, failed, ret := d.handle.GetRemappedRows()
		if ret == nvml.SUCCESS {
			v.RemappedRows = map[string]float64{model.Corrected: float64(corrected), model.Uncorrected: float64(uncorrected)}
			v.RowRemapPending, v.RowRemapFailed = &pending, &failed
		}
		return ret
	})
}

func (d *device) readRetiredPages(q *query, v *model.GPUValues) {
	f := q.fields(d.handle, nvml.FI_DEV_RETIRED_SBE, nvml.FI_DEV_RETIRED_DBE, nvml.FI_DEV_RETIRED_PENDING)
	put(&v.RetiredPages, model.Corrected, f.get(nvml.FI_DEV_RETIRED_SBE, whole))
	put(&v.RetiredPages, model.Uncorrected, f.get(nvml.FI_DEV_RETIRED_DBE, whole))
	if pending, ok := f[nvml.FI_DEV_RETIRED_PENDING]; ok {
		v.PageRetirementPending = new(pending != 0)
	}
}
