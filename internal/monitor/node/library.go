package node

// NVMLLibrary returns the file that NVML is loaded from, beside which the driver's other libraries lie.
func (n *Node) NVMLLibrary() string { return n.gpu.Library() }
