package simnode

import "fmt"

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
