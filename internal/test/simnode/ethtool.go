package simnode

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Ethtool is the directory of what an interface tells ethtool: its driver, its bus_info, and statistics with a name and a value on each line.
// Without it, the interface is in another network namespace.
func Ethtool(netdev string) string { return "ethtool/" + netdev }

// mlx5Statistics has 63 queues, as a large server does, and on Ethernet PFC on priority 3.
func mlx5Statistics(infiniBand bool) string {
	names := strings.Fields(`rx_bytes tx_bytes rx_out_of_buffer rx_crc_errors_phy rx_discards_phy tx_discards_phy rx_pcs_symbol_err_phy
		outbound_pci_stalled_rd outbound_pci_stalled_rd_events outbound_pci_stalled_wr_events`)
	for priority := range 8 {
		names = append(names, fmt.Sprintf("rx_prio%d_bytes", priority), fmt.Sprintf("rx_prio%d_discards", priority))
	}
	if !infiniBand {
		names = append(names, strings.Fields(`rx_prio3_pause rx_prio3_pause_duration tx_prio3_pause tx_prio3_pause_duration rx_prio3_pause_transition
			tx_pause_storm_warning_events tx_pause_storm_error_events`)...)
	}
	for queue := range 63 {
		for _, name := range strings.Fields("packets bytes csum_none csum_complete xdp_drop wqe_err buff_alloc_err cqe_compress_blks congst_umr recover") {
			names = append(names, fmt.Sprint("rx", queue, "_", name), fmt.Sprint("tx", queue, "_", name))
		}
	}
	return "rx_bytes_phy 1000000000\ntx_bytes_phy 1000000000\nrx_corrected_bits_phy 5000\nlink_down_events_phy 1\n" + strings.Join(names, " 0\n") + " 0"
}

// AddStatistics raises an interface's statistics by name, unless a fault has taken them away.
func (n *Node) AddStatistics(netdev string, amounts map[string]uint64) {
	file := Ethtool(netdev) + "/statistics"
	if info, err := os.Lstat(n.Path(file)); err != nil || !info.Mode().IsRegular() {
		return
	}
	lines := strings.Split(n.Read(file), "\n")
	for i, line := range lines {
		if name, value, _ := strings.Cut(line, " "); amounts[name] > 0 {
			lines[i] = fmt.Sprint(name, " ", must(strconv.ParseUint(value, 10, 64))+amounts[name])
		}
	}
	n.Write(file, strings.Join(lines, "\n"))
}

type ethtoolString [32]byte

func ethtoolStringOf(s string) (padded ethtoolString) {
	copy(padded[:], s)
	return padded
}

// answerEthtool knows the three commands of ethtool -S, as the kernel's linux/ethtool.h lays them out.
func (n *Node) answerEthtool(c call) error {
	request, err := load[struct {
		Name [unix.IFNAMSIZ]byte
		Data uint64
	}](c, c.arguments[2])
	if err != nil {
		return err
	}
	dir := n.Path(Ethtool(unix.ByteSliceToString(request.Name[:])))
	if _, err := os.Stat(dir); err != nil {
		return unix.ENODEV
	}
	content, err := os.ReadFile(dir + "/statistics")
	if err != nil {
		return unix.EIO
	}
	var names []ethtoolString
	var values []uint64
	for pair := range slices.Chunk(strings.Fields(string(content)), 2) {
		names, values = append(names, ethtoolStringOf(pair[0])), append(values, must(strconv.ParseUint(pair[1], 10, 64)))
	}
	label := func(file string) ethtoolString {
		content, _ := os.ReadFile(dir + "/" + file)
		return ethtoolStringOf(strings.TrimSpace(string(content)))
	}
	switch command, _ := load[uint32](c, request.Data); {
	case command == unix.ETHTOOL_GDRVINFO:
		return store(c, request.Data, unix.EthtoolDrvinfo{Cmd: command, Driver: label("driver"), Bus_info: label("bus_info"), N_stats: uint32(len(names))})
	case command == unix.ETHTOOL_GSTRINGS && len(names) > 0:
		return store(c, request.Data+12, names)
	case command == unix.ETHTOOL_GSTATS && len(names) > 0:
		return store(c, request.Data+8, values)
	default:
		return unix.EOPNOTSUPP
	}
}
