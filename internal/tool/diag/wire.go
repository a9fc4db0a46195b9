package diag

import (
	"time"

	"gpu_node_exporter/internal/sys/subproc"
	"gpu_node_exporter/internal/tool/load"
)

// Child is the process that holds libcuda and cuBLAS. Each GPU has its own, but the copies between GPUs share one.
var Child = subproc.Program[Setup, Order, Message]{Command: "diag-child", Library: "CUDA", StopGrace: load.StopGrace}

// Setup tells a child where things are.
type Setup struct {
	Library, Sysfs string
	// BLAS lists the files to try.
	BLAS []string
}

// Order is one test of one GPU.
type Order struct {
	Test, Address string
	NUMANode      *int
	// Peer is the GPU that is copied to.
	Peer string
	// Duration is zero for the test's usual amount of work.
	Duration time.Duration
}

// Message answers an Order if it has a Measurement, and otherwise says that the test moves on.
type Message struct {
	// Preparing is set before a call that waits for the host and not the GPU, so that a hang in it is not the GPU's fault.
	Preparing   bool         `json:",omitempty"`
	Measurement *Measurement `json:",omitempty"`
}

// Measurement is what a child found.
type Measurement struct {
	// Fault is wrong data or an error of the hardware. Obstacle is why the test could not be made.
	Fault, Obstacle string
	// ContextLost is set if the child can do no more.
	ContextLost bool
	// Value is in bytes, or bytes or operations per second.
	Value float64
	Note  string
	// Doubt is why the speed may be too low through no fault of the GPU.
	Doubt string
	// LinkRank and NVLink describe the path to the Peer.
	LinkRank int
	NVLink   bool
}
