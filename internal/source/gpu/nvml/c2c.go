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

var c2cErrors = map[string]uint32{
	"crc": nvml.FI_DEV_C2C_LINK_ERROR_INTR, "replay": nvml.FI_DEV_C2C_LINK_ERROR_REPLAY, "back_to_back_replay": nvml.FI_DEV_C2C_LINK_ERROR_REPLAY_B2B,
}

func (d *device) readC2CLinks(q *query) []model.C2CLink {
	ofEachLink := func(field uint32) []*float64 {
		values := make([]nvml.FieldValue, d.c2cLinks)
		for link := range values {
			values[link] = nvml.FieldValue{FieldId: field, ScopeId: uint32(link)}
		}
		return q.fieldValues(d.handle, values)
	}
	statuses, speeds, counts := ofEachLink(nvml.FI_DEV_C2C_LINK_GET_STATUS), ofEachLink(nvml.FI_DEV_C2C_LINK_GET_MAX_BW), map[string][]*float64{}
	for name, field := range c2cErrors {
		counts[name] = ofEachLink(field)
	}
	var links []model.C2CLink
	for number, status := range statuses {
		if status == nil {
			continue
		}
		link := model.C2CLink{Number: number, Up: *status != 0}
		if link.Up {
			link.Speed = scaled(speeds[number], mega)
		}
		for name, values := range counts {
			put(&link.Errors, name, values[number])
		}
		links = append(links, link)
	}
	return links
}

func (d *device) readModulePower(q *query) *float64 {
	if !model.OrZero(d.identity.C2C) {
		return nil
	}
	return scaled(q.fieldValues(d.handle, []nvml.FieldValue{{FieldId: nvml.FI_DEV_POWER_AVERAGE, ScopeId: nvml.POWER_SCOPE_MODULE}})[0], milli)
}
