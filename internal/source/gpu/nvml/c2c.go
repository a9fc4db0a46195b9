package nvml

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/model"
)

func (d *device) identifyC2C(q *query) {
	mode, ok := ask(q, "nvmlDeviceGetC2cModeInfoV", d.handle.GetC2cModeInfoV().V1)
	if !ok {
		return
	}
	d.identity.C2C = new(mode.IsC2cEnabled != 0)
	if *d.identity.C2C {
		d.c2cLinks = min(int(q.fields(d.handle, nvml.FI_DEV_C2C_LINK_COUNT)[nvml.FI_DEV_C2C_LINK_COUNT]), maxListed)
	}
}

func (d *device) readC2CLinks(q *query) (links []model.C2CLink) {
	var values []nvml.FieldValue
	for link := range uint32(d.c2cLinks) {
		values = append(values,
			nvml.FieldValue{FieldId: nvml.FI_DEV_C2C_LINK_GET_STATUS, ScopeId: link}, nvml.FieldValue{FieldId: nvml.FI_DEV_C2C_LINK_GET_MAX_BW, ScopeId: link})
	}
	results := q.fieldValues(d.handle, values)
	for number := range d.c2cLinks {
		switch status, speed := results[2*number], results[2*number+1]; {
		case status == nil:
		case *status == 0:
			links = append(links, model.C2CLink{Number: number})
		default:
			links = append(links, model.C2CLink{Number: number, Up: true, Speed: scaled(speed, mega)})
		}
	}
	return links
}
