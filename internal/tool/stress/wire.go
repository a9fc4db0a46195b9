package stress

import "time"

// Each GPU has a child, which is the same binary. It reads a Setup and then Orders,
// as JSON, from standard input, and stops when that is closed. It sends Messages on
// a descriptor of their own, because the library may print to standard output.
const (
	// ChildCommand is the argument that makes the binary act as the child.
	ChildCommand = "cuda-child"
	MessageFD    = 3
	// StopGrace is how long a child has to finish the copies that it has queued.
	StopGrace = 3 * time.Second
	// ProbeBytes is the size of the copy whose latency is measured.
	ProbeBytes = 4096
)

// Setup tells a child what to prepare.
type Setup struct {
	Library, Address string
	Directions       []Direction
	Size             int64
	MaxStreams       int
}

// Order is one phase. With no streams, only the latency is measured.
type Order struct {
	Streams  int
	Duration time.Duration
}

// Message answers a Setup or an Order if Done or Failure is set, and otherwise says that copies still move.
type Message struct {
	Done    bool   `json:",omitempty"`
	Failure string `json:",omitempty"`
	// Copies is in the order of Setup.Directions.
	Copies []Copies `json:",omitempty"`
}

// Copies is what one Order moved in one direction, less the small copies.
type Copies struct {
	Bytes   int64
	Took    time.Duration
	Latency *Latency
}
