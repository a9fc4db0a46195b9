package simnode

import (
	"fmt"
)

// AddDataDirect adds to a gb200 node a GPU and a ConnectX-8 as bare metal has them, and returns the card's DMA function.
// That shares a switch with the GPU, while the NIC is below another root port. They take up this PCI domain and the next.
func (n *Node) AddDataDirect(domain int) (g GPU, nic NIC, dma string) {
	l := link{5, 16}
	root := n.addBridge(rootBus(domain, 0), address(domain, 0, 0), rootPortType, l, 0, 1, 6)
	upstream := n.addBridge(root, address(domain, 1, 0), upstreamType, l, 0, 2, 6)
	dma = address(domain, 3, 0)
	n.addFunction(n.addBridge(upstream, address(domain, 2, 0), downstreamType, l, 0, 3, 3),
		function{address: dma, vendor: 0x15b3, device: 0x2100, class: 0x080100, best: l})
	toGPU := n.addBridge(upstream, address(domain, 2, 1), downstreamType, l, 0, 4, 6)
	inner := n.addBridge(toGPU, address(domain, 4, 0), upstreamType, l, 0, 5, 6)
	g = n.addGPU(n.addBridge(inner, address(domain, 5, 0), downstreamType, l, 0, 6, 6), gb200, address(domain, 6, 0), 0)
	// NVIDIA asks for these ACS values, each of which redirects.
	n.SetControl(address(domain, 2, 0), 0x19)
	n.SetControl(address(domain, 2, 1), 0x15)

	card := connectX7
	card.device, card.model = 0x1023, "MT4131"
	nic = NIC{fmt.Sprint("mlx5_", len(n.NICs)), address(domain+1, 3, 0), fmt.Sprint("ib", len(n.NICs))}
	n.addNIC(n.addSwitch(domain+1, 0, l, 0, 3)[0], card, nic, 0)
	for _, function := range []string{dma, nic.Address} {
		n.write(Device(function)+"/vpd", vpd("ConnectX-8", "EC", "A1", "V3", fmt.Sprintf("%032x", domain)))
	}
	n.installNVML()
	return g, nic, dma
}
