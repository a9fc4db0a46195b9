package collector

import (
	"strconv"

	"gpu_node_exporter/internal/model"
)

const eachLink = " Needs --collector.nvlink.each-link."

var nvlinkCollector = &Collector{
	Name: "nvlink", Help: "NVLink state, traffic and errors, the NVSwitch fabric, and the C2C links to a Grace CPU.", Needs: model.Sources{model.SourceGPU}, failed: nvmlFailed,
	tables: []table{
		perGPU(
			gauge("gpu_nvlink_slowest_speed_bytes_per_second", "Speed of the slowest link that is up, in one direction.", func(d *model.GPU) *float64 { return d.Values.NVLink.SlowestSpeed }),
			labeled(typeCounter, "direction", "gpu_nvlink_bytes_total", "Payload moved over all links.", func(d *model.GPU) map[string]float64 { return d.Values.NVLink.Bytes }),
			labeled(typeCounter, "type", "gpu_nvlink_errors_total",
				"Errors on all links. Up to Hopper: replay, recovery, crc, and on some crc_data. From Blackwell: receive, symbol, link_integrity, transmit_discard, "+
					"recovery, recovery_failed, malformed_packet, buffer_overrun, receive_remote, receive_general, effective.",
				func(d *model.GPU) map[string]float64 { return d.Values.NVLink.Errors }),
			labeled(typeGauge, "type", "gpu_nvlink_bit_error_ratio", "Bit errors of the worst link, effective (after correction) and symbol. From Blackwell."+readRarely,
				func(d *model.GPU) map[string]float64 { return d.Values.Wear.BitErrorRatio }),
			info("gpu_fabric_info", "GPUs reach each other over NVLink if they share both labels.", []string{"cluster_uuid", "clique"}, func(d *model.GPU) []string {
				if fabric := model.OrZero(d.Values.Fabric); fabric.Clique != nil {
					return []string{fabric.Cluster, strconv.FormatUint(uint64(*fabric.Clique), 10)}
				}
				return nil
			}),
			custom(typeGauge, "gpu_fabric_problem", "1 for each problem that the fabric reports: degraded_mode, degraded_bandwidth, limited_capacity, route_recovery, "+
				"route_unhealthy, access_timeout_recovery, no_partition, global_fabric_manager_disconnected, and incorrect_configuration with its cause.", []string{"problem"}, func(d *model.GPU, s series) {
				for _, problem := range model.OrZero(d.Values.Fabric).Problems {
					s.add(1, problem)
				}
			}),
			flag("gpu_c2c_enabled", "1 if the GPU reaches its CPU over NVLink-C2C. Its PCIe link is then not checked.", func(d *model.GPU) *bool { return d.C2C }),
			stateSet("gpu_fabric_state", "The GPU's registration with the NVSwitch fabric.", model.FabricStates, func(d *model.GPU) string {
				if d.Values.Fabric == nil {
					return ""
				}
				return d.Values.Fabric.State
			}),
		),
		perPart([]string{"link"}, func(d *model.GPU, add func(*model.NVLink, ...string)) {
			for i, link := range d.Values.NVLink.Links {
				add(&d.Values.NVLink.Links[i], strconv.Itoa(link.Number))
			}
		},
			flag("gpu_nvlink_up", "1 if the link can carry traffic, or is asleep.", func(l *model.NVLink) *bool { return &l.Up }),
			gauge("gpu_nvlink_link_speed_bytes_per_second", "Speed of the link in one direction."+eachLink, func(l *model.NVLink) *float64 { return l.Speed }),
			labeled(typeCounter, "direction", "gpu_nvlink_link_bytes_total", "Payload moved over the link."+eachLink, func(l *model.NVLink) map[string]float64 { return l.Bytes }),
			labeled(typeCounter, "type", "gpu_nvlink_link_errors_total", "Errors on the link."+eachLink, func(l *model.NVLink) map[string]float64 { return l.Errors }),
		),
		perPart([]string{"link"}, func(d *model.GPU, add func(model.C2CLink, ...string)) {
			for _, link := range d.Values.C2CLinks {
				add(link, strconv.Itoa(link.Number))
			}
		},
			flag("gpu_c2c_link_up", "1 if the C2C link is active.", func(l model.C2CLink) *bool { return &l.Up }),
			labeled(typeCounter, "type", "gpu_c2c_link_errors_total", "Errors on the C2C link: crc, replay and back_to_back_replay.", func(l model.C2CLink) map[string]float64 { return l.Errors }),
			gauge("gpu_c2c_link_speed_bytes_per_second", "Speed of a C2C link that is active.", func(l model.C2CLink) *float64 { return l.Speed }),
		),
	},
}
