package simnode

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// NIC is a simulated RDMA device with one port.
type NIC struct {
	Name, Address, Netdev string
}

// Dir is the device's directory, and Port that of its port.
func (c NIC) Dir() string  { return "sys/class/infiniband/" + c.Name }
func (c NIC) Port() string { return c.Dir() + "/ports/1" }

// card is a model of NIC.
type card struct {
	vendor, device, class uint32
	driver                string
	model, board          string
	firmware              string
	rate                  string
	infiniBand            bool
	link                  link
	counters, hardware    []string
}

var (
	standardCounters = strings.Fields(`port_xmit_data port_rcv_data port_xmit_packets port_rcv_packets unicast_xmit_packets
		unicast_rcv_packets multicast_xmit_packets multicast_rcv_packets port_xmit_wait symbol_error port_rcv_errors
		port_rcv_remote_physical_errors port_rcv_switch_relay_errors port_xmit_discards VL15_dropped link_error_recovery link_downed
		port_xmit_constraint_errors port_rcv_constraint_errors local_link_integrity_errors excessive_buffer_overrun_errors`)
	mlx5Counters = strings.Fields(`rx_write_requests rx_read_requests rx_atomic_requests rx_dct_connect out_of_buffer out_of_sequence
		duplicate_request rnr_nak_retry_err packet_seq_err implied_nak_seq_err local_ack_timeout_err req_transport_retries_exceeded
		req_rnr_retries_exceeded req_cqe_error resp_cqe_error req_cqe_flush_error resp_cqe_flush_error req_remote_access_errors
		resp_remote_access_errors req_remote_invalid_request resp_local_length_error roce_adp_retrans roce_adp_retrans_to
		roce_slow_restart roce_slow_restart_cnps roce_slow_restart_trans np_ecn_marked_roce_packets np_cnp_sent rp_cnp_handled
		rp_cnp_ignored rx_icrc_encapsulated`)

	connectX7 = card{0x15b3, 0x1021, 0x020700, "mlx5_core", "MT4129", "MT_0000000838", "28.39.1002", "400 Gb/sec (4X NDR)", true, link{5, 16}, standardCounters, mlx5Counters}
	connectX6 = card{0x15b3, 0x101d, 0x020000, "mlx5_core", "MT4125", "MT_0000000359", "22.39.1002", "100 Gb/sec (2X HDR)", false, link{4, 16}, standardCounters, mlx5Counters}
	guestVF   = card{0x15b3, 0x101e, 0x020700, "mlx5_core", "MT4126", "MT_0000000838", "28.39.1002", "400 Gb/sec (4X NDR)", true, link{}, standardCounters, mlx5Counters}
	pvrdma    = card{0x15ad, 0x0820, 0x020000, "vmw_pvrdma", "VMW_PVRDMA-1.0.1.0-k", "1", "2.0.0", "2.5 Gb/sec (1X SDR)", false, link{}, nil, nil}
	efa       = card{0x1d0f, 0xefa1, 0x020000, "efa", "", "", "0.0.0.0", "100 Gb/sec (4X EDR)", false, link{4, 8}, nil, strings.Fields("tx_bytes rx_bytes tx_pkts rx_pkts rx_drops")}
)

func (c card) function(address string, numa int) function {
	return function{address: address, vendor: c.vendor, device: c.device, class: c.class, best: c.link, driver: c.driver, numa: numa}
}

func (n *Node) addNIC(parent string, c card, nic NIC, numa int) {
	function := n.addFunction(parent, c.function(nic.Address, numa))
	index := len(n.NICs)
	n.NICs = append(n.NICs, nic)
	dir := function + "/infiniband/" + nic.Name
	n.writeAll(dir, map[string]string{
		"node_type": "1: CA", "node_guid": fmt.Sprintf("a088:c203:%04x:%04x", n.Serial, index+1), "fw_ver": c.firmware,
		"ports/1/state": "4: ACTIVE", "ports/1/phys_state": "5: LinkUp", "ports/1/rate": c.rate,
	})
	if c.vendor == connectX7.vendor && c.link != (link{}) {
		n.write(function+"/vpd", vpd(c.model+" adapter", "PN", "MCX-"+c.model, "SN", fmt.Sprintf("MT2400X%02d%03d  ", n.Serial, index)))
		n.Write(fmt.Sprint("sys/bus/pci/slots/", 31+index, "/address"), strings.TrimSuffix(nic.Address, ".0"))
	}
	if c.model != "" {
		n.writeAll(dir, map[string]string{"hca_type": c.model, "board_id": c.board})
	}
	if c.infiniBand {
		n.writeAll(dir+"/ports/1", map[string]string{"link_layer": "InfiniBand", "lid": fmt.Sprintf("%#x", 0x31+index), "sm_lid": "0x1"})
		n.addUmad(nic, index)
	} else {
		n.writeAll(dir+"/ports/1", map[string]string{"link_layer": "Ethernet", "lid": "0x0", "sm_lid": "0x0"})
		n.addGIDs(dir+"/ports/1", nic, index)
	}
	for _, name := range c.counters {
		n.startCounter(dir + "/ports/1/counters/" + name)
	}
	for _, name := range c.hardware {
		n.startCounter(dir + "/ports/1/hw_counters/" + name)
		n.Write(dir+"/ports/1/hw_counters/lifespan", "10")
	}
	if nic.Netdev != "" {
		n.addNetdev(function, c, nic)
	}
	verbs := fmt.Sprint("uverbs", index)
	n.Write(function+"/infiniband_verbs/"+verbs+"/ibdev", nic.Name)
	n.Link("sys/class/infiniband_verbs/"+verbs, function+"/infiniband_verbs/"+verbs)
	n.Write("dev/infiniband/"+verbs, "")
	for _, module := range []string{"ib_core", "ib_uverbs", "mlx5_ib", c.driver} {
		n.mkdir("sys/module/" + module)
	}
	n.Link(dir+"/device", function)
	n.Link(nic.Dir(), dir)
}

func (n *Node) addEFA(parent string, bus, numa int) {
	nic := NIC{Name: fmt.Sprintf("rdmap%ds0", bus), Address: address(0, bus, 0)}
	n.addNIC(parent, efa, nic, numa)
	n.Write(nic.Port()+"/link_layer", "Unknown")
	n.Remove(nic.Port() + "/gid_attrs")
}

func (n *Node) setUncabled(nic NIC) {
	n.writeAll(nic.Port(), map[string]string{"state": "1: DOWN", "phys_state": "3: Disabled", "rate": "40 Gb/sec (4X QDR)"})
}

func isTraffic(name string) bool {
	return strings.HasSuffix(name, "_data") || strings.HasSuffix(name, "_packets") || strings.HasSuffix(name, "_bytes")
}

func (n *Node) startCounter(name string) {
	if info, err := os.Lstat(n.Path(name)); err == nil && info.Mode().IsRegular() && n.keepCounters && isTraffic(name) {
		return
	}
	if strings.HasSuffix(name, "_data") {
		n.Write(name, "250000000")
	} else {
		n.Write(name, "0")
	}
}

// Add raises a counter, unless a fault has taken it away.
func (n *Node) Add(name string, amount uint64) {
	if info, err := os.Lstat(n.Path(name)); err == nil && info.Mode().IsRegular() {
		if count, err := strconv.ParseUint(n.Read(name), 10, 64); err == nil {
			n.Write(name, fmt.Sprint(count+amount))
		}
	}
}

// MoveTraffic counts what the active ports carry in that many seconds: 20 GB/s each way.
func (n *Node) MoveTraffic(seconds float64) {
	bytes := uint64(20e9 * seconds)
	for _, nic := range n.NICs {
		if info, err := os.Lstat(n.Path(nic.Port() + "/state")); err != nil || !info.Mode().IsRegular() || n.Read(nic.Port()+"/state") != "4: ACTIVE" {
			continue
		}
		for _, way := range []string{"xmit", "rcv"} {
			n.Add(nic.Port()+"/counters/port_"+way+"_data", bytes/4)
			n.Add(nic.Port()+"/counters/port_"+way+"_packets", bytes/4096)
		}
		n.Add("sys/class/net/"+nic.Netdev+"/statistics/tx_bytes", bytes/1e6)
		n.Add("sys/class/net/"+nic.Netdev+"/statistics/rx_bytes", bytes/1e6)
		n.AddStatistics(nic.Netdev, map[string]uint64{"rx_bytes_phy": bytes, "tx_bytes_phy": bytes})
	}
}

// SetPortDown takes a port's link away.
func (n *Node) SetPortDown(nic NIC) {
	n.writeAll(nic.Port(), map[string]string{"state": "1: DOWN", "phys_state": "2: Polling", "rate": "10 Gb/sec (4X SDR)"})
}

// RemoveRDMA takes a card's RDMA device away, as unloading its driver does.
func (n *Node) RemoveRDMA(nic NIC) { n.Remove(nic.Dir(), Device(nic.Address)+"/infiniband") }

// AddSMI gives a card the management device of a multi-plane port, which has no verbs device.
func (n *Node) AddSMI(nic NIC, name string) {
	n.addSubdevice(Device(nic.Address), name, 4, "4: ACTIVE")
}

// AddSubfunction gives a card a subfunction that nobody uses.
func (n *Node) AddSubfunction(nic NIC, name string) {
	n.addSubdevice(Device(nic.Address)+"/mlx5_core.sf.2", name, 1, "1: DOWN")
}

func (n *Node) addSubdevice(parent, name string, ports int, state string) {
	dir := parent + "/infiniband/" + name
	for port := range ports {
		n.writeAll(fmt.Sprint(dir, "/ports/", port+1), map[string]string{"state": state, "link_layer": "InfiniBand"})
	}
	target, err := filepath.EvalSymlinks(n.Path(parent))
	check(err)
	check(os.Symlink(target, n.Path(dir+"/device")))
	n.Link(NIC{Name: name}.Dir(), dir)
}
