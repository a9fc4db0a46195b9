package netdev

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestEachDriversNamesBecomeTheSame(t *testing.T) {
	for name, c := range map[string]struct {
		driver        driver
		infiniBand    bool
		values        map[string]uint64
		want, missing string
	}{
		"mlx5 with PFC": {
			driver: mlx5,
			values: map[string]uint64{
				"rx_bytes": 1, "rx_bytes_phy": 900, "rx0_bytes": 1, "rx_prio3_pause_duration": 2500000, "tx_prio3_pause": 0, "rx_prio3_discards": 4, "rx_prio0_discards": 9,
				"tx_pause_storm_error_events": 1, "outbound_pci_stalled_wr": 55, "outbound_pci_stalled_wr_events": 6, "rx_corrected_bits_phy": 70, "rx_pcs_symbol_err_phy": 0,
			},
			want: "bit_errors[corrected]=70 bit_errors[uncorrected]=0 lossless_discards[3]=4 pause_frames[tx 3]=0 pause_seconds[rx 3]=2.5 " +
				"pause_storms[error]=1 pcie_stall_seconds[write]=6 wire_bytes[rx]=900",
			missing: "crc_errors discards link_down_events",
		},
		"mlx5 with global pause": {
			driver: mlx5, values: map[string]uint64{"tx_bytes_phy": 1, "tx_global_pause_duration": 500000, "rx_prio3_discards": 4},
			want:    "pause_seconds[tx global]=0.5 wire_bytes[tx]=1",
			missing: "bit_errors crc_errors discards link_down_events pause_frames pause_storms pcie_stall_seconds",
		},
		"mlx5 on InfiniBand": {
			driver: mlx5, infiniBand: true, values: map[string]uint64{"rx_bytes_phy": 5, "rx_corrected_bits_phy": 7, "rx_discards_phy": 0},
			want: "bit_errors[corrected]=7 wire_bytes[rx]=5",
		},
		"a VF of mlx5": {driver: mlx5, values: map[string]uint64{"rx_bytes": 5, "rx_bytes_phy": 0, "rx_discards_phy": 0}, missing: "all"},
		"bnxt_en, with priority 3 in queue 1": {
			driver: bnxt,
			values: map[string]uint64{
				"rx_bytes": 900, "pfc_pri3_rx_duration_us": 1500000, "rx_pfc_ena_frames_pri3": 2, "pfc_pri0_rx_duration_us": 0, "rx_pfc_ena_frames_pri0": 0,
				"rx_bytes_pri3": 800, "rx_bytes_cos1": 800, "rx_bytes_cos3": 100, "rx_discard_packets_cos1": 4, "rx_discard_packets_cos3": 9, "link_down_events": 2,
			},
			want:    "link_down_events[]=2 lossless_discards[3]=4 pause_frames[rx 3]=2 pause_seconds[rx 3]=1.5 wire_bytes[rx]=900",
			missing: "bit_errors crc_errors discards pause_storms pcie_stall_seconds",
		},
		"ice": {
			driver:  ice,
			values:  map[string]uint64{"rx_bytes": 1, "rx_bytes.nic": 900, "rx_priority_0_xoff.nic": 0, "rx_priority_5_xoff.nic": 0, "tx_priority_5_xoff.nic": 8, "rx_crc_errors.nic": 3, "rx_dropped.nic": 0},
			want:    "crc_errors[]=3 discards[rx]=0 pause_frames[rx 5]=0 pause_frames[tx 5]=8 wire_bytes[rx]=900",
			missing: "bit_errors link_down_events lossless_discards pause_seconds pause_storms pcie_stall_seconds",
		},
	} {
		statistics, missing := c.driver.translate(c.values, c.infiniBand)
		var got []string
		for _, s := range statistics {
			got = append(got, fmt.Sprintf("%s%v=%g", s.Kind, s.Labels, s.Value))
		}
		slices.Sort(got)
		if strings.Join(got, " ") != c.want || fmt.Sprint(slices.Sorted(maps.Keys(missing))) != "["+c.missing+"]" {
			t.Errorf("%s: got %s, and missing %v", name, got, missing)
		}
	}
}
