package simnode

import (
	"encoding/binary"
	"fmt"
	"os"
	"strings"
)

const cudaFile = "nvidia/libcuda.so.1"

// InstallCUDA puts the stand-ins for libcuda and cuBLAS beside that for NVML, where stress and diag find them, and returns the path of the first.
func (n *Node) InstallCUDA() string {
	n.write(cudaFile, compile("-Wl,-soname,libcuda.so.1", "control.c", "cuda.c", "cuda_memory.c"))
	n.write("nvidia/libcublas.so.12", compile("-DCUBLAS", "cublas.c"))
	for _, g := range n.GPUs {
		if strings.HasSuffix(n.nvml[g.key("name")], "B200") {
			n.SetGPU(g, "cuda.pace.memory", "2.3", "cuda.pace.tensor", "2")
		}
	}
	for numa := range 2 {
		n.Write(fmt.Sprintf("sys/devices/system/node/node%d/cpulist", numa), "0-1023")
	}
	return n.Path(cudaFile)
}

// InstallNCCL puts the stand-in for libnccl beside that for libcuda, and returns its path.
func (n *Node) InstallNCCL() string {
	const file = "nvidia/libnccl.so.2"
	n.write(file, compile("-DNCCL", "nccl.c"))
	return n.Path(file)
}

// Vacate ends a GPU's work, so that stress takes it without force.
func (n *Node) Vacate(g GPU) {
	n.SetGPU(g, "utilization", "0", "memory_used", "1048576", "pids", "")
	n.Raise(g, "pcie.0", Traffic{})
	n.Raise(g, "pcie.1", Traffic{})
}

func (n *Node) VacateAll() {
	for _, g := range n.GPUs {
		n.Vacate(g)
	}
}

// Copied returns the bytes that the stand-in for libcuda has moved into a GPU and out of it.
func (n *Node) Copied(g GPU) (bytes [2]uint64) {
	const header = 32 // of struct shared in fixtures/nvml/control.h
	must(binary.Decode(must(os.ReadFile(n.Path(sharedFile)))[header+binary.Size(bytes)*g.Index:], binary.NativeEndian, &bytes))
	return bytes
}
