package simnode

import (
	"encoding/binary"
	"os"
)

const cudaFile = "nvidia/libcuda.so.1"

// InstallCUDA puts the stand-in for libcuda beside that for NVML, where stress finds it, and returns its path.
func (n *Node) InstallCUDA() string {
	n.write(cudaFile, compile("-DCUDA", "control.c", "cuda.c"))
	return n.Path(cudaFile)
}

// Vacate ends a GPU's work, so that stress takes it without force.
func (n *Node) Vacate(g GPU) {
	n.SetGPU(g, "utilization", "0", "memory_used", "1048576", "pids", "")
	n.Raise(g, "pcie.0", Traffic{})
	n.Raise(g, "pcie.1", Traffic{})
}

// Copied returns the bytes that the stand-in for libcuda has moved into a GPU and out of it.
func (n *Node) Copied(g GPU) (bytes [2]uint64) {
	const header = 32 // of struct shared in fixtures/nvml/control.h
	must(binary.Decode(must(os.ReadFile(n.Path(sharedFile)))[header+binary.Size(bytes)*g.Index:], binary.NativeEndian, &bytes))
	return bytes
}
