package simnode

import "fmt"

// DriveAddress is that of the HGX node's second drive.
const DriveAddress = "0000:c1:00.0"

// addHost gives the node two sockets of 1 TiB and four cores, two drives and a memory controller.
func (n *Node) addHost() {
	for socket := range 2 {
		n.SetMemory(socket, 1024)
		n.Write(fmt.Sprintf("sys/devices/system/node/node%d/cpulist", socket), fmt.Sprintf("%d-%d", 4*socket, 4*socket+3))
	}
	for cpu := range 16 {
		n.Write(fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu), fmt.Sprintf("%d,%d", cpu%8, cpu%8+8))
	}
	for i, address := range []string{"0000:c0:00.0", DriveAddress} {
		n.writeAll(fmt.Sprint("sys/class/nvme/nvme", i), map[string]string{
			"address": address, "state": "live", "model": "Simulated NVMe 3.84TB                   ", "serial": fmt.Sprintf("S64G%03d%03d          ", n.Serial, i),
		})
	}
	n.writeAll("sys/devices/system/edac/mc/mc0", map[string]string{"ce_count": "2", "ue_count": "0"})
}

// SetMemory sets that of a NUMA node, in GiB.
func (n *Node) SetMemory(node, gibibytes int) {
	n.Write(fmt.Sprintf("sys/devices/system/node/node%d/meminfo", node), fmt.Sprintf("Node %d MemTotal:       %d kB\nNode %[1]d MemFree:        1024 kB", node, gibibytes<<20))
}
