package gpu

import (
	"encoding/binary"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/subproc"
)

const (
	// StopGrace is how long a child has to shut NVML down before it is killed.
	StopGrace = 2 * time.Second
	// maxDevices is far above any real node's count.
	maxDevices = 1024
)

// Child is the process that holds NVML.
var Child = subproc.Program[Config, Request, Message]{
	Command: "nvml-child", Library: "NVML", StopGrace: StopGrace,
	// Calls into the library run in parallel regardless. More threads would only take cores from the node's jobs.
	Env: []string{"GOMAXPROCS=1"},
}

// Config tells the child what to do.
type Config struct {
	// Libraries are tried in order.
	Libraries []string
	Devfs     string
	model.Wants
}

// Request asks for one Response.
type Request struct {
	Index int
	// FabricManager asks for that field of Message instead.
	FabricManager bool `json:",omitempty"`
}

// Message has exactly one field set.
type Message struct {
	Hello         *Hello                    `json:",omitempty"`
	Response      *Response                 `json:",omitempty"`
	Xid           *XidEvent                 `json:",omitempty"`
	Samples       *Samples                  `json:",omitempty"`
	FabricManager *model.FabricManagerState `json:",omitempty"`
}

// Hello is the child's first message. Unless State is Attached, it is also its last.
type Hello struct {
	State         model.NVMLState
	Reason        string
	DriverVersion string
	CUDAVersion   string
	Count         int
	// Library is the file that was loaded, or the name under which the loader found it.
	Library      string
	Confidential bool
}

// Response answers a Request. Identity.Address is empty if the GPU could not be identified.
type Response struct {
	Identity model.GPUIdentity
	// Failure is set when the GPU is lost.
	Failure       string
	Denied        bool
	ResetRequired bool
	WatchingXids  bool
	Values        model.GPUValues
	Problems      map[string]*model.Problem    `json:",omitempty"`
	FailedTopics  map[model.Topic]model.Reason `json:",omitempty"`
}

// XidEvent is an Xid as NVML's event set reports it.
type XidEvent struct {
	Address string
	Code    int
	// GPUInstance is the MIG instance that it came from, if any.
	GPUInstance string `json:",omitempty"`
	// Unavailable is set, with no code, for the event by which the driver gives a GPU up.
	Unavailable bool `json:",omitempty"`
	// MaxAge is how long the event may have waited for the child.
	MaxAge time.Duration
}

// Samples carries what the PCIe sampler saw of one GPU since its last Samples.
type Samples struct {
	Address string
	Source  model.TrafficSource
	Windows Windows
	// Idle is the GPU's state now. Spent is the sampler's time inside NVML.
	Idle  bool `json:",omitempty"`
	Spent time.Duration
}

// Window is a stretch of time, about 20 ms, in which all traffic in one direction was seen.
type Window struct {
	Direction model.Direction
	// Age is the time from the window's end to its sending.
	Age    time.Duration
	Length time.Duration
	// Slack is how much longer than Length the window may really have been.
	Slack time.Duration
	Bytes uint64
	// Capacity is the link's, in bytes per second, or zero if unknown.
	Capacity uint64
	// Idle marks a window of a GPU that nothing used. It may be a second long.
	Idle bool
}

// Windows are packed as varints: there are 800 a second, and as JSON they would cost more than the sampling.
type Windows []byte

func (windows Windows) Append(w Window) Windows {
	var idle uint64
	if w.Idle {
		idle = 1
	}
	for _, n := range [...]uint64{uint64(w.Direction), uint64(w.Age), uint64(w.Length), uint64(w.Slack), w.Bytes, w.Capacity, idle} {
		windows = binary.AppendUvarint(windows, n)
	}
	return windows
}

// All yields each window, up to one that is cut short.
func (windows Windows) All(yield func(Window) bool) {
	for {
		var n [7]uint64
		for i := range n {
			var size int
			if n[i], size = binary.Uvarint(windows); size <= 0 {
				return
			}
			windows = windows[size:]
		}
		if !yield(Window{model.Direction(n[0]), time.Duration(n[1]), time.Duration(n[2]), time.Duration(n[3]), n[4], n[5], n[6] != 0}) {
			return
		}
	}
}
