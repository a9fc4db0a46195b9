package simnode

import (
	"fmt"
	"maps"
)

// buildB200 is a cloud guest with two GPUs and two RoCE VFs on each emulated switch.
func (n *Node) buildB200() {
	n.loadDriver("580.105.08", 13000)
	n.Write("proc/cpuinfo", "processor\t: 0\nflags\t\t: fpu sse2 hypervisor")
	vf := guestVF
	vf.class, vf.infiniBand = 0x020000, false
	for i, bus := range []int{0x8f, 0x96, 0xc4, 0xcb} {
		ports := n.addSwitch(0, bus-3, link{5, 16}, i/2, bus, bus+1, bus+2, bus+3)
		for j := range 2 {
			n.setTraffic(n.addGPU(ports[j], b200, address(0, bus+j, 0), i/2), 850e3)
			n.addNIC(ports[2+j], vf, NIC{fmt.Sprint("mlx5_", 2*i+j), address(0, bus+2+j, 0), fmt.Sprint("gpu", 2*i+j, "rdma0")}, i/2)
		}
	}
}

// buildGB200 is an Arm guest with EFA. The two GPUs of a module share a serial, and move nothing over PCIe.
func (n *Node) buildGB200() {
	n.loadDriver("580.173.02", 13000)
	n.makeArm("Amazon EC2", "p6e-gb200.36xlarge")
	for i, bus := range []int{0x29, 0x3f, 0x9c, 0xb2} {
		ports := n.addSwitch(0, bus-4, link{5, 16}, i/2, bus-1, bus)
		g := n.addGPU(ports[1], gb200, address(0, bus, 0), i/2)
		n.nvml[g.key("serial")] = n.nvml[n.GPUs[i/2*2].key("serial")]
		n.setTraffic(g, 0)
		n.addEFA(ports[0], bus-1, i/2)
	}
}

// NVL72 is the kind of a rack's compute tray. Those whose Serial is below TraysInRack are of one rack, the next of another, and so on.
const NVL72, TraysInRack = "nvl72", 18

func (n *Node) buildTray() {
	n.buildGB200()
	rack, tray := n.Serial/TraysInRack, n.Serial%TraysInRack
	for i, g := range n.GPUs {
		// The nine switch trays sit in the middle.
		words := fmt.Sprintf("chassis=18210000%05d tray=%d chassis_slot=%d module_id=%d fabric_cluster=%d fabric_clique=32766", rack, tray, 1+tray+tray/8*9-tray/16*9, []int{2, 1, 4, 3}[i], rack+1)
		maps.Copy(n.nvml, parseSettings(g.key(""), words))
	}
}

// LoseSwitchTray takes the two links down by which each GPU reaches it.
func (n *Node) LoseSwitchTray() {
	var words []string
	for _, g := range n.GPUs {
		for _, key := range []string{"nvlink.0", "nvlink.1", "field.165.0", "field.165.1"} {
			words = append(words, g.key(key), "0")
		}
	}
	n.Set(words...)
}

// buildSpark has its GPU on the chip, below a root port that shows no link. Only the first of its two ports is cabled.
func (n *Node) buildSpark() {
	n.loadDriver("580.142", 13000)
	n.makeArm("NVIDIA", "NVIDIA_DGX_Spark")
	port := n.addBridge(rootBus(0xf, 0), address(0xf, 0, 0), rootPortType, link{5, 16}, -1, 1, 1)
	g := n.addGPU(port, gb10, address(0xf, 1, 0), -1)
	n.TrainLink(g.Address, 1, 1)
	n.writeAll(port, map[string]string{"current_link_speed": "Unknown", "current_link_width": "0"})
	n.nvml[g.key("width")] = "1"
	delete(n.nvml, g.key("pcie.0"))
	delete(n.nvml, g.key("pcie.1"))

	card := connectX7
	card.class, card.infiniBand, card.rate, card.link = 0x020000, false, "200 Gb/sec (2X NDR)", link{5, 4}
	for domain, place := range []string{0: "p1s0", 2: "P2p1s0"} {
		if place == "" {
			continue
		}
		slot := n.addBridge(rootBus(domain, 0), address(domain, 0, 0), rootPortType, card.link, -1, 1, 1)
		for function := range 2 {
			name := fmt.Sprint(place, "f", function)
			n.addNIC(slot, card, NIC{"roce" + name, fmt.Sprintf("%04x:01:00.%d", domain, function), "en" + name}, -1)
		}
		n.setUncabled(n.NICs[len(n.NICs)-1])
	}
}

func (n *Node) makeArm(vendor, product string) {
	n.Write("proc/cpuinfo", "processor\t: 0\nFeatures\t: fp asimd")
	n.writeAll("sys/class/dmi/id", map[string]string{"sys_vendor": vendor, "product_name": product})
}
