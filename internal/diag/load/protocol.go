package load

import (
	"time"

	"gpu_node_exporter/internal/sys/subproc"
)

// Program is the process that loads libcuda, cuBLAS and NCCL. Each GPU has its own, but a test between GPUs has one for all.
var Program = subproc.Program[Setup, Request, Message]{Command: "cuda-child", Library: "CUDA", StopGrace: StopGrace}

// Setup tells a child where things are.
type Setup struct {
	Library, Sysfs string
	// BLAS and NCCL list the files to try.
	BLAS, NCCL []string
}

// Request is one test of one GPU, or one phase of stress.
type Request struct {
	Test, Address string
	NUMANode      *int
	// Peer is the GPU that is copied to.
	Peer string
	// Duration is zero for the test's usual amount of work.
	Duration time.Duration
	// Stress is set in place of Test. With no Duration, the child only prepares for it.
	Stress *Stress
	// AllReduce is set for that test.
	AllReduce *AllReduce
}

// AllReduce takes two requests to a new child. The first has no Ranks, and only prepares.
type AllReduce struct {
	GPUs []string
	// Environment holds NCCL's settings, which it reads once in a process.
	Environment map[string]string
	// FirstRank is that of the first GPU. The process that has rank 0 makes the ID.
	FirstRank, Ranks int
	ID               []byte
	Bytes            int64
}

// Transports counts the connections that NCCL has made, by their kind.
type Transports struct {
	// SharedMemory and RDMAThroughHost go through the host's memory.
	SharedMemory, TCP, RDMAThroughHost, GPUDirectRDMA int
}

// ProbeBytes is the size of the copy whose latency stress measures.
const ProbeBytes = 4096

type Direction string

// The directions, as users spell them.
const (
	HostToDevice Direction = "h2d"
	DeviceToHost Direction = "d2h"
)

// Stress says how to load a GPU's link. Only Streams may differ between the requests to one child.
type Stress struct {
	Directions []Direction
	Size       int64
	// With no Streams, only the latency is measured.
	Streams, MaxStreams int
}

// Copies is what one phase of stress moved in one direction, without the small copies.
type Copies struct {
	Bytes   int64
	Took    time.Duration
	Latency *Latency
}

// Latency is that of the small copies.
type Latency struct {
	Copies int     `json:"copies"`
	Median float64 `json:"median_seconds"`
	P99    float64 `json:"p99_seconds"`
	Max    float64 `json:"max_seconds"`
}

// Stage is what a child is doing, which tells whose fault it is if the child hangs or crashes.
type Stage uint8

const (
	// Working waits for the GPU.
	Working Stage = iota
	// Opening loads a library, or makes a context or pins memory, and has given the GPU no work.
	Opening
	// Compiling is a first product or all-reduce, which the GPU works out only after the host has loaded its kernel and made its connections.
	Compiling
)

// Message answers a Request if it has a Measurement, and otherwise says that the test moves on.
type Message struct {
	Stage       Stage        `json:",omitempty"`
	Measurement *Measurement `json:",omitempty"`
}

// Measurement is what a child found.
type Measurement struct {
	// Fault is wrong data or an error of the hardware. Error is any other in mid-work, whose cause may be the GPU or the software.
	Fault, Error string
	// SkipReason is why the test could not run, and NoPeerAccess is set if that is the reason.
	SkipReason   string
	NoPeerAccess bool
	// ContextLost is set if the child can do no more.
	ContextLost bool
	// Value is in bytes, or bytes or operations per second.
	Value float64
	Note  string
	// Caveat is why the speed may be too low through no fault of the GPU.
	Caveat string
	// LinkRank and NVLink describe the path to the Peer.
	LinkRank int
	NVLink   bool
	// Copies is in the order of Stress.Directions.
	Copies []Copies
	// NoNCCL is set if that library is the reason for a skip. ID and Bytes answer the first request of an all-reduce, and Transports the second.
	NoNCCL     bool
	ID         []byte
	Bytes      int64
	Transports Transports
}
