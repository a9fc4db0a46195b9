package collector

import (
	"slices"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/model"
)

type port struct {
	*model.Port
	device *model.RDMADevice
}

func ports(r *model.Evaluation) (all []port) {
	for _, d := range r.RDMA.Devices {
		for i := range d.Ports {
			all = append(all, port{&d.Ports[i], d})
		}
	}
	return all
}

// portCounters names the files of counters/.
var portCounters = []struct{ file, name, help string }{
	{"port_xmit_data", "transmit_bytes", "RDMA data sent."},
	{"port_rcv_data", "receive_bytes", "RDMA data received."},
	{"port_xmit_packets", "transmit_packets", "Packets sent."},
	{"port_rcv_packets", "receive_packets", "Packets received."},
	{"unicast_xmit_packets", "unicast_transmit_packets", "Unicast packets sent."},
	{"unicast_rcv_packets", "unicast_receive_packets", "Unicast packets received."},
	{"multicast_xmit_packets", "multicast_transmit_packets", "Multicast packets sent."},
	{"multicast_rcv_packets", "multicast_receive_packets", "Multicast packets received."},
	{"port_xmit_wait", "transmit_wait_ticks", "Ticks in which data was waiting and none was sent. A tick's length depends on the chip."},
	{"port_xmit_discards", "transmit_discards", "Packets not sent because the port was down or congested."},
	{"symbol_error", "symbol_errors", "Minor errors on the wire."},
	{"port_rcv_errors", "receive_errors", "Packets received with an error."},
	{"port_rcv_remote_physical_errors", "receive_remote_physical_errors", "Packets that an earlier hop had marked as bad."},
	{"port_rcv_switch_relay_errors", "receive_switch_relay_errors", "Packets that could not be passed on."},
	{"VL15_dropped", "vl15_dropped", "Management packets dropped."},
	{"link_error_recovery", "link_error_recoveries", "Times that the link retrained and stayed up."},
	{"link_downed", "link_downed", "Times that the link went down."},
	{"port_xmit_constraint_errors", "transmit_constraint_errors", "Packets not sent because of a partition or filter."},
	{"port_rcv_constraint_errors", "receive_constraint_errors", "Packets dropped because of a partition or filter."},
	{"local_link_integrity_errors", "local_link_integrity_errors", "Times that physical errors passed the port's threshold."},
	{"excessive_buffer_overrun_errors", "excessive_buffer_overrun_errors", "Times that buffer overruns passed the port's threshold."},
}

func portCounter(key string) func(port) *float64 {
	return func(p port) *float64 {
		if value, ok := p.Counters[key]; ok {
			return &value
		}
		return nil
	}
}

func portCounterRows() (rows []row[port]) {
	for _, c := range portCounters {
		rows = append(rows, counter("rdma_port_"+c.name+"_total", c.help+" From "+c.file+".", portCounter(c.file)))
	}
	return rows
}

func hasGID(scope model.GIDScope) func(port) *bool {
	return func(p port) *bool {
		if p.GID == nil {
			return nil
		}
		return new(*p.GID >= scope)
	}
}

var rdmaCollector = &Collector{
	Name: "rdma", Help: "InfiniBand, RoCE and EFA devices and ports.", Needs: model.Sources{model.SourceRDMA},
	failed: func(r *model.Evaluation) bool { return r.RDMA.Failure != nil },
	tables: []table{
		newTable([]string{"device"}, func(r *model.Evaluation) []*model.RDMADevice { return r.RDMA.Devices }, func(d *model.RDMADevice) []string { return []string{d.Name} },
			flag("rdma_device_up", "1 if the device's files answered in time.", func(d *model.RDMADevice) *bool { return new(d.Failure == nil) }),
			info("rdma_device_info", "The device's identity and its driver, whose origin is ofed, out_of_tree or inbox.",
				[]string{labelAddress, "node_guid", "model", "board_id", "firmware_version", "driver", "driver_version", "driver_origin"},
				func(d *model.RDMADevice) []string {
					if d.Failure != nil {
						return nil
					}
					return []string{d.PCIAddress, d.NodeGUID, d.Model, d.BoardID, d.Firmware, d.Driver.Name, d.Driver.Version, d.Driver.Origin}
				}),
			labeled(typeCounter, "counter", "rdma_device_hw_events_total", "The counts in the device's own hw_counters/.", func(d *model.RDMADevice) map[string]float64 { return d.Hardware.Events }),
			labeled(typeGauge, "counter", "rdma_device_hw_level", "The values in hw_counters/ that can go up and down.", func(d *model.RDMADevice) map[string]float64 { return d.Hardware.Levels }),
		),
		newTable([]string{"device", "port"}, ports, func(p port) []string { return []string{p.device.Name, p.Number} }, slices.Concat([]row[port]{
			info("rdma_port_info", "The port's link layer and network interface.", []string{labelAddress, "link_layer", "netdev"},
				func(p port) []string { return []string{p.device.PCIAddress, p.LinkLayer, p.Netdev} }),
			stateSet("rdma_port_state", "The port's logical state. Only an active one carries data.", model.PortStates, func(p port) string { return p.State }),
			info("rdma_port_physical_state_info", "The state of the port's link: "+strings.Join(model.PhysicalStates, ", ")+".", []string{"state"},
				func(p port) []string { return known(p.PhysicalState) }),
			gauge("rdma_port_rate_bytes_per_second", "The port's rate. The rate of a port that is down is meaningless.", func(p port) *float64 { return p.Rate }),
			gauge("rdma_port_lid", "The port's local identifier. InfiniBand only.", func(p port) *uint64 { return p.LID }),
			gauge("rdma_port_subnet_manager_lid", "The subnet manager's local identifier. It may remain after the manager has stopped.", func(p port) *uint64 { return p.SubnetManagerLID }),
			counter("rdma_port_netdev_transmit_bytes_total", "Bytes sent through the port's network interface, as TCP's are.", func(p port) *uint64 { return p.NetdevTransmitted }),
			counter("rdma_port_netdev_receive_bytes_total", "Bytes received through the port's network interface.", func(p port) *uint64 { return p.NetdevReceived }),
			gauge("rdma_port_netdev_mtu_bytes", "Its MTU.", func(p port) *uint64 { return p.MTU }),
			custom(typeCounter, "rdma_port_carrier_losses_total", "Times that the port's interface, or each member of a bond, lost its carrier. Ethernet only.", []string{"netdev"},
				func(p port, s series) {
					for _, i := range p.Interfaces {
						if i.CarrierLosses != nil {
							s.add(float64(*i.CarrierLosses), i.Name)
						}
					}
				}),
			flag("rdma_port_roce_v2_gid_present", "1 if an active Ethernet port has a RoCE v2 GID.", hasGID(model.LinkLocalGID)),
			flag("rdma_port_roce_v2_gid_routable", "1 if the port has a RoCE v2 GID that is not link-local. That requires an IP address.", hasGID(model.RoutableGID)),
			counter("rdma_port_retries_total", "Timeouts, sequence errors and resends, whatever the vendor calls them. EFA has counters of its own.", portCounter(model.Retries)),
			counter("rdma_port_efa_resends_total", "Packets that an EFA port sent again. Some are normal.", portCounter(model.EFAResends)),
			counter("rdma_port_efa_timeouts_total", "Times that an EFA port timed out waiting for an acknowledgment.", portCounter(model.EFATimeouts)),
			counter("rdma_port_retries_exhausted_total", "Times that a connection failed because it ran out of retries.", portCounter(model.RetriesExhausted)),
			counter("rdma_port_congestion_notices_total", "Congestion notices (CNPs) that told the port to slow down.", portCounter(model.CongestionNotices)),
			labeled(typeCounter, "counter", "rdma_port_hw_events_total", "The counts in hw_counters/, under the driver's own names.", func(p port) map[string]float64 { return p.Hardware.Events }),
			labeled(typeGauge, "counter", "rdma_port_hw_level", "The values in hw_counters/ that can go up and down.", func(p port) map[string]float64 { return p.Hardware.Levels }),
			custom(typeGauge, "rdma_port_counter_saturated", "1 for each file of counters/ that is stuck at its maximum, and so shows no rate.", []string{"counter"},
				func(p port, s series) {
					for _, name := range p.StuckCounters {
						s.add(1, name)
					}
				}),
		}, portCounterRows())...),
		newTable([]string{"device", "port"}, func(r *model.Evaluation) []model.CabledPort { return r.Health.Cables }, func(p model.CabledPort) []string { return []string{p.Device, p.Port} },
			info("rdma_port_far_end_info", "Where an InfiniBand port's cable ends, or ended before its link was lost. Needs --rdma.far-end.",
				[]string{"switch", "switch_guid", "switch_port"}, func(p model.CabledPort) []string {
					return []string{p.SwitchPort.Name, p.SwitchPort.GUID, strconv.Itoa(p.SwitchPort.Port)}
				}),
		),
	},
}
