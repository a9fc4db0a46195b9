package netdev

import (
	"fmt"
	"strings"

	"gpu_node_exporter/internal/model"
)

// driver holds one driver's names for the statistics that are exported. They are those of Linux 6.12.
type driver struct {
	// port are counted for the whole port. priority have %d in their names, and the priority as their last label.
	port, priority []counter
	// listsEveryPriority is set if a priority has statistics whether or not PFC is on for it.
	listsEveryPriority bool
	// discards names the count of a priority's discards on receipt, and is nil if there is none.
	discards func(values map[string]uint64, priority int) string
}

type counter struct {
	name   string
	kind   model.StatisticKind
	labels []string
}

func count(name string, kind model.StatisticKind, labels string) counter {
	return counter{name, kind, strings.Fields(labels)}
}

// drivers is by the name that ethtool -i shows.
var drivers = map[string]driver{"mlx5_core": mlx5, "mlx5e_rep": mlx5, "bnxt_en": bnxt, "ice": ice, "e1000": e1000}

// mlx5 follows drivers/net/ethernet/mellanox/mlx5/core/en_stats.c.
var mlx5 = driver{
	port: []counter{
		count("rx_global_pause_duration", model.PauseSeconds, "rx global"),
		count("tx_global_pause_duration", model.PauseSeconds, "tx global"),
		count("rx_global_pause", model.PauseFrames, "rx global"),
		count("tx_global_pause", model.PauseFrames, "tx global"),
		count("tx_pause_storm_warning_events", model.PauseStorms, "warning"),
		count("tx_pause_storm_error_events", model.PauseStorms, "error"),
		count("rx_discards_phy", model.Discards, "rx"),
		count("tx_discards_phy", model.Discards, "tx"),
		count("rx_crc_errors_phy", model.CRCErrors, ""),
		count("rx_corrected_bits_phy", model.BitErrors, "corrected"),
		count("rx_pcs_symbol_err_phy", model.BitErrors, "uncorrected"),
		count("link_down_events_phy", model.LinkDownEvents, ""),
		count("outbound_pci_stalled_rd_events", model.PCIeStallSeconds, "read"),
		count("outbound_pci_stalled_wr_events", model.PCIeStallSeconds, "write"),
		count("rx_bytes_phy", model.WireBytes, "rx"),
		count("tx_bytes_phy", model.WireBytes, "tx"),
	},
	priority: []counter{
		count("rx_prio%d_pause_duration", model.PauseSeconds, "rx"),
		count("tx_prio%d_pause_duration", model.PauseSeconds, "tx"),
		count("rx_prio%d_pause", model.PauseFrames, "rx"),
		count("tx_prio%d_pause", model.PauseFrames, "tx"),
	},
	discards: func(_ map[string]uint64, priority int) string { return fmt.Sprintf("rx_prio%d_discards", priority) },
}

// bnxt follows drivers/net/ethernet/broadcom/bnxt/bnxt_ethtool.c.
var bnxt = driver{
	port: []counter{
		count("rx_pause_frames", model.PauseFrames, "rx global"),
		count("tx_pause_frames", model.PauseFrames, "tx global"),
		count("continuous_roce_pause_events", model.PauseStorms, "error"),
		count("rx_stat_discard", model.Discards, "rx"),
		count("tx_stat_discard", model.Discards, "tx"),
		count("rx_fcs_err_frames", model.CRCErrors, ""),
		count("rx_corrected_bits", model.BitErrors, "corrected"),
		count("rx_pcs_symbol_err", model.BitErrors, "uncorrected"),
		count("link_down_events", model.LinkDownEvents, ""),
		count("rx_bytes", model.WireBytes, "rx"),
		count("tx_bytes", model.WireBytes, "tx"),
	},
	priority: []counter{
		count("pfc_pri%d_rx_duration_us", model.PauseSeconds, "rx"),
		count("pfc_pri%d_tx_duration_us", model.PauseSeconds, "tx"),
		count("rx_pfc_ena_frames_pri%d", model.PauseFrames, "rx"),
		count("tx_pfc_ena_frames_pri%d", model.PauseFrames, "tx"),
	},
	listsEveryPriority: true,
	discards:           bnxtDiscards,
}

// bnxtDiscards finds a priority's queue, by which the card counts discards. The driver shows that queue's bytes as the priority's.
func bnxtDiscards(values map[string]uint64, priority int) string {
	bytes := values[fmt.Sprint("rx_bytes_pri", priority)]
	for queue := range priorities {
		if bytes > 0 && values[fmt.Sprint("rx_bytes_cos", queue)] == bytes {
			return fmt.Sprint("rx_discard_packets_cos", queue)
		}
	}
	return ""
}

// ice follows drivers/net/ethernet/intel/ice/ice_ethtool.c.
var ice = driver{
	port: []counter{
		count("link_xoff_rx.nic", model.PauseFrames, "rx global"),
		count("link_xoff_tx.nic", model.PauseFrames, "tx global"),
		count("rx_dropped.nic", model.Discards, "rx"),
		count("tx_dropped_link_down.nic", model.Discards, "tx"),
		count("rx_crc_errors.nic", model.CRCErrors, ""),
		count("rx_bytes.nic", model.WireBytes, "rx"),
		count("tx_bytes.nic", model.WireBytes, "tx"),
	},
	priority: []counter{
		count("rx_priority_%d_xoff.nic", model.PauseFrames, "rx"),
		count("tx_priority_%d_xoff.nic", model.PauseFrames, "tx"),
	},
	listsEveryPriority: true,
}

// e1000 is the card that virtual machines emulate, on which Soft-RoCE can run.
var e1000 = driver{
	port: []counter{
		count("rx_flow_control_xoff", model.PauseFrames, "rx global"),
		count("tx_flow_control_xoff", model.PauseFrames, "tx global"),
		count("rx_missed_errors", model.Discards, "rx"),
		count("rx_crc_errors", model.CRCErrors, ""),
		count("rx_bytes", model.WireBytes, "rx"),
		count("tx_bytes", model.WireBytes, "tx"),
	},
}
