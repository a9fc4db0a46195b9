package simnode

import (
	"fmt"
	"path/filepath"
	"strings"
)

// Net is the directory of a network interface.
func Net(netdev string) string { return "sys/class/net/" + netdev }

// addNetdev gives a card its interface. A bond gets a member on each of the card's two functions.
func (n *Node) addNetdev(function string, c card, nic NIC) {
	if !strings.HasPrefix(nic.Netdev, "bond") {
		n.addInterface(function, c, nic.Netdev)
		return
	}
	bond := "sys/devices/virtual/net/" + nic.Netdev
	n.addInterfaceFiles(bond, nic.Netdev, "9000")
	n.mkdir(bond + "/bonding")
	for i := range 2 {
		member, function := fmt.Sprintf("ens7f%dnp%[1]d", i), fmt.Sprint(strings.TrimSuffix(function, "0"), i)
		n.addInterface(function, c, member)
		n.Link(bond+"/lower_"+member, function+"/net/"+member)
	}
}

func (n *Node) addInterface(function string, c card, name string) {
	dir, driver, mtu := function+"/net/"+name, c.driver, "9000"
	if c.infiniBand {
		driver, mtu = driver+"[ib_ipoib]", "4092"
	}
	n.addInterfaceFiles(dir, name, mtu)
	n.Link(dir+"/device", function)
	statistics := ""
	// A VF has no sensors, and its port's counters stay at zero.
	if c.driver == connectX7.driver && c.device != guestVF.device {
		statistics = mlx5Statistics(c.infiniBand)
		n.writeAll(function+"/hwmon/hwmon0", map[string]string{"temp1_input": "52000", "temp1_label": "asic", "temp2_input": "47500", "temp2_label": "Module0"})
	} else if c.driver == connectX7.driver {
		statistics = "rx_bytes 1000\nrx_bytes_phy 0\ntx_bytes_phy 0\nrx_discards_phy 0"
	}
	n.writeAll(Ethtool(name), map[string]string{"driver": driver, "bus_info": filepath.Base(function), "statistics": statistics})
}

func (n *Node) addInterfaceFiles(dir, name, mtu string) {
	n.writeAll(dir, map[string]string{"dev_port": "0", "mtu": mtu, "carrier_down_count": "1"})
	n.startCounter(dir + "/statistics/rx_bytes")
	n.startCounter(dir + "/statistics/tx_bytes")
	n.Link(Net(name), dir)
}

// addGIDs fills a port's table as the kernel does: a link-local GID and one for the IPv4 address, each in both versions.
func (n *Node) addGIDs(port string, nic NIC, index int) {
	linkLocal, address := fmt.Sprintf("fe80:0000:0000:0000:a288:c2ff:fe00:%04x", index), fmt.Sprintf("0000:0000:0000:0000:0000:ffff:c000:02%02x", index+1)
	for slot, gid := range []string{linkLocal, linkLocal, address, address} {
		n.writeAll(port, map[string]string{
			fmt.Sprint("gids/", slot): gid, fmt.Sprint("gid_attrs/types/", slot): []string{"IB/RoCE v1", "RoCE v2"}[slot%2], fmt.Sprint("gid_attrs/ndevs/", slot): nic.Netdev,
		})
	}
}

// RemoveAddress takes the IP address from a RoCE port's interface, and so empties two slots of its GID table.
func (n *Node) RemoveAddress(nic NIC) {
	for _, slot := range []string{"2", "3"} {
		n.Refuse(nic.Port() + "/gid_attrs/types/" + slot)
		n.Refuse(nic.Port() + "/gid_attrs/ndevs/" + slot)
		n.Write(nic.Port()+"/gids/"+slot, "0000:0000:0000:0000:0000:0000:0000:0000")
	}
}

// RoCERails is the kind of node that has enough like RoCE ports for one to be the odd one.
const RoCERails = "roce-rails"

// buildRoCERails has two GPUs, each with two RoCE cards on its switch.
func (n *Node) buildRoCERails() {
	n.addChipset()
	n.loadDriver("580.82.07", 13000)
	n.mkdir("sys/module/nvidia_peermem")
	for numa, bus := range []int{0x30, 0xb0} {
		ports := n.addSwitch(0, bus, link{4, 16}, numa, bus+3, bus+4, bus+5)
		n.addGPU(ports[0], l40s, address(0, bus+3, 0), numa)
		for i, port := range ports[1:] {
			n.addNIC(port, connectX6, NIC{fmt.Sprint("mlx5_", 2*numa+i), address(0, bus+4+i, 0), fmt.Sprint("rail", 2*numa+i)}, numa)
		}
	}
}
