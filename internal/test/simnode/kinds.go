package simnode

import (
	"fmt"
	"maps"
)

// HGX is the kind of node that most tests use.
const HGX = "hgx"

// Kinds builds each kind of node.
var Kinds = map[string]func(*Node){
	HGX:          (*Node).buildHGX,
	"a100-mig":   (*Node).buildA100,
	"rtx3090":    (*Node).buildWorkstation,
	"roce":       (*Node).buildRoCE,
	RoCERails:    (*Node).buildRoCERails,
	"vgpu-host":  (*Node).buildVGPUHost,
	"vgpu-guest": (*Node).buildVGPUGuest,
	"b200":       (*Node).buildB200,
	NVL72:        (*Node).buildTray,
	"gb200":      (*Node).buildGB200,
	"dgx-spark":  (*Node).buildSpark,
	"empty":      (*Node).addChipset,
}

// addChipset adds the functions that are none of our business, a display among them.
func (n *Node) addChipset() {
	for slot := range 24 {
		n.addFunction(rootBus(0, 0xfe), function{address: address(0, 0xfe, slot), vendor: 0x8086, device: 0x3250, class: 0x088000})
	}
	n.addFunction(rootBus(0, 0), function{address: address(0, 0, 0x1c), vendor: 0x1a03, device: 0x2000, class: 0x030000, driver: "ast"})
}

// buildHGX follows the published listings of an 8-GPU HGX H100 server. They give no
// bridges, so three NICs have moved to buses that a switch's range can hold.
func (n *Node) buildHGX() {
	n.addChipset()
	n.addHost()
	n.loadDriver("580.82.07", 13000)
	n.mkdir("sys/module/nvidia_peermem")
	n.mkdir("sys/module/mlx_compat")
	n.Write("sys/module/mlx5_core/version", "24.10-1.1.4")
	for tray := range max(n.Trays, 1) {
		for i, buses := range [][2]int{{0x18, 0x19}, {0x2a, 0x2b}, {0x3a, 0x3b}, {0x5d, 0x5c}, {0x9a, 0x9b}, {0xab, 0xac}, {0xba, 0xbb}, {0xdb, 0xda}} {
			numa, index := i/4, 8*tray+i
			ports := n.addSwitch(tray, min(buses[0], buses[1])-3, link{5, 16}, numa, buses[0], buses[1])
			n.addGPU(ports[0], h100, address(tray, buses[0], 0), numa)
			name := fmt.Sprint("mlx5_", index+2*min(index, 1))
			n.addNIC(ports[1], connectX7, NIC{name, address(tray, buses[1], 0), fmt.Sprint("ib", index)}, numa)
		}
	}
	for i, port := range n.addSwitch(0, 0, link{4, 16}, 0, 5, 6, 7, 8) {
		n.addFunction(port, function{address: address(0, 5+i, 0), vendor: 0x10de, device: 0x22a3, class: 0x068000, best: link{4, 16}, now: link{3, 2}, driver: "nvidia-nvswitch"})
	}
	n.SetFabricManager(ManagerReady)
	// A bond is one RDMA device for two functions.
	slot := n.addSlot(0x47, link{4, 16}, 0)
	n.addNIC(slot, connectX6, NIC{"mlx5_bond_0", "0000:47:00.0", "bond0"}, 0)
	n.addFunction(slot, connectX6.function("0000:47:00.1", 0))
	n.addVFs(n.NICs[0])
}

func (n *Node) addVFs(physical NIC) {
	path, cards := n.PCIPath(physical.Address), len(n.NICs)
	parent := fmt.Sprintf("%s/%s/%s/%s", rootBus(0, 0x15), path[0], path[1], path[2])
	for i := range n.VFs {
		vf := NIC{Name: fmt.Sprint("mlx5_vf", i), Address: fmt.Sprintf("0000:19:%02x.%d", 1+i/8, i%8)}
		n.Link(parent+"/"+vf.Address+"/physfn", parent+"/"+physical.Address)
		n.addNIC(parent, guestVF, vf, 0)
	}
	n.NICs = n.NICs[:cards]
}

func (n *Node) buildA100() {
	n.addChipset()
	n.loadDriver("535.183.01", 12020)
	g := n.addGPU(n.addSlot(0x07, link{4, 16}, 0), a100, address(0, 0x07, 0), 0)
	maps.Copy(n.nvml, g.migSettings(0, 2, "3g.20gb", 20, ""))
	maps.Copy(n.nvml, g.migSettings(1, 3, "2g.10gb", 10, ""))
	maps.Copy(n.nvml, g.migSettings(3, 9, "1g.5gb", 5, ""))
	n.addEFA(n.addSlot(0x11, link{4, 16}, 0), 0x11, 0)
}

// buildWorkstation has the oldest driver that is supported, and a GPU that is idle.
func (n *Node) buildWorkstation() {
	n.addChipset()
	n.loadDriver("470.256.02", 11040)
	slot := n.addSlot(0x0a, link{4, 16}, -1)
	g := n.addGPU(slot, rtx3090, address(0, 0x0a, 0), -1)
	n.addFunction(slot, function{address: "0000:0a:00.1", vendor: 0x10de, device: 0x1aef, class: 0x040300, best: link{4, 16}, driver: "snd_hda_intel", numa: -1})
	n.TrainLink(g.Address, 1, 16)
	n.nvml[g.key("generation")] = "1"
	n.setTraffic(g, 5e5)
}

// buildRoCE has two GPUs and a NIC on each switch, and second ports that were never cabled.
func (n *Node) buildRoCE() {
	n.addChipset()
	n.loadDriver("580.82.07", 13000)
	for numa, bus := range []int{0x30, 0xb0} {
		ports := n.addSwitch(0, bus, link{4, 16}, numa, bus+3, bus+4, bus+5)
		n.addGPU(ports[0], l40s, address(0, bus+3, 0), numa)
		n.addGPU(ports[1], l40s, address(0, bus+4, 0), numa)
		for function := range 2 {
			index := 2*numa + function
			n.addNIC(ports[2], connectX6, NIC{fmt.Sprint("mlx5_", index), fmt.Sprintf("0000:%02x:00.%d", bus+5, function), fmt.Sprint("roce", index)}, numa)
		}
		n.setUncabled(n.NICs[2*numa+1])
	}
}

func (n *Node) buildVGPUHost() {
	n.addChipset()
	n.loadDriver("580.82.07", 13000)
	g := n.addGPU(n.addSlot(0x21, link{4, 16}, 0), l40s, address(0, 0x21, 0), 0)
	n.nvml[g.key("virtualization")] = "3"
	// The second guest has not loaded its driver yet.
	for i, licensed := range []string{"1", "!9"} {
		maps.Copy(n.nvml, parseSettings(fmt.Sprintf("vgpu%d.", i+1), fmt.Sprintf(
			"uuid=00000000-0000-4000-9000-%012d vm=00000000-0000-4000-a000-%012[1]d type=NVIDIA_L40S-12Q memory_total=%d memory_used=%d utilization=%d licensed=%s",
			i+1, 12<<30, (1-i)<<32, 55*(1-i), licensed)))
	}
}

// buildVGPUGuest has emulated ports whose links mean nothing.
func (n *Node) buildVGPUGuest() {
	n.loadDriver("580.82.07", 13000)
	n.Write("proc/cpuinfo", "processor\t: 0\nflags\t\t: fpu sse2 hypervisor")
	n.Write("sys/class/dmi/id/sys_vendor", "VMware, Inc.")
	n.addGPU(rootBus(0, 0), guestGPU, address(0, 0, 0x10), -1)
	n.addNIC(rootBus(0, 0), pvrdma, NIC{"vmw_pvrdma0", "0000:00:11.1", "ens192"}, -1)
	passedThrough := guestVF
	passedThrough.link = link{5, 16}
	n.addNIC(n.addSlot(0x05, link{4, 32}, -1), passedThrough, NIC{"mlx5_0", address(0, 5, 0), "ib0"}, -1)
	n.TrainLink(address(0, 5, 0), 1, 1)
	n.SetControl(address(0, 4, 1), 0x1d)
}
