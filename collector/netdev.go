package collector

import "gpu_node_exporter/internal/model"

// statistic is a counter that is named after its kind.
func statistic(kind model.StatisticKind, help string, labels ...string) row[model.Netdev] {
	return custom(typeCounter, "netdev_"+string(kind)+"_total", help, labels, func(n model.Netdev, s series) {
		for _, statistic := range n.Statistics {
			if statistic.Kind == kind {
				s.add(statistic.Value, statistic.Labels...)
			}
		}
	})
}

var netdevCollector = &Collector{
	Name: "netdev", Help: "Pauses, discards, bit errors and temperatures of the RDMA ports' cards, from ethtool and hwmon.",
	Needs:  model.Sources{model.SourceRDMA, model.SourceNetdev},
	failed: func(r *model.Evaluation) bool { return r.Netdev.Failure != nil },
	tables: []table{newTable([]string{"device", "port", "netdev"},
		func(r *model.Evaluation) []model.Netdev { return r.Netdev.Interfaces }, func(n model.Netdev) []string { return []string{n.Device, n.Port, n.Name} },
		statistic(model.PauseSeconds, "Time paused: rx by the switch, tx by this port. The priority is 0 to 7 for PFC, or global.", "direction", "priority"),
		statistic(model.PauseFrames, "Pause frames received and sent.", "direction", "priority"),
		statistic(model.PauseStorms, "Times that this port paused the switch for too long. At the level error, the card stopped pausing.", "level"),
		statistic(model.Discards, "Undamaged packets that the port dropped: rx for lack of buffer, tx mostly while the link was down.", "direction"),
		statistic(model.LosslessDiscards, "Packets dropped on receipt in a priority that has PFC.", "priority"),
		statistic(model.CRCErrors, "Packets received with a bad checksum."),
		statistic(model.BitErrors, "Bits that forward error correction corrected, and symbols that it left uncorrected.", "type"),
		statistic(model.LinkDownEvents, "Times that the link went down, as the card counts them."),
		statistic(model.PCIeStallSeconds, "Seconds in which the card lacked PCIe credits for over 30 % of the time, to read or to write.", "operation"),
		statistic(model.WireBytes, "All bytes on the wire: RDMA, TCP, and the traffic of VFs.", "direction"),
		labeled(typeGauge, "sensor", "netdev_temperature_celsius", "The temperature of the card and of its module, under the firmware's names.",
			func(n model.Netdev) map[string]float64 { return n.Temperatures }),
		custom(typeGauge, "netdev_values_age_seconds", "The age of these values. See --collector.netdev.interval.", nil, func(n model.Netdev, s series) {
			if len(n.Statistics)+len(n.Temperatures) > 0 {
				s.add(n.Age.Seconds())
			}
		}),
		custom(typeGauge, "netdev_statistic_missing", "1 for each statistic, or all, that is unavailable, with the reason.", []string{"statistic", "reason"},
			func(n model.Netdev, s series) {
				for kind, reason := range n.Missing {
					s.add(1, string(kind), string(reason))
				}
			}),
	)},
}
