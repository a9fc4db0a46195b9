package gpu

import (
	"bufio"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// Parent and child are the same binary and talk in lines of JSON: one Config
// and then Requests down, Messages up. They use descriptors of their own,
// because the library may print to standard output.
const (
	// ChildCommand is the argument that makes the binary act as the child.
	ChildCommand = "nvml-child"
	RequestFD    = 3
	MessageFD    = 4
	LockFD       = 5

	maxLineBytes = 4 << 20
	// maxDevices is far above any real node's count.
	maxDevices = 1024
)

// Config tells the child what to do.
type Config struct {
	// Libraries are tried in order.
	Libraries []string
	Wants
}

// Wants spares the driver the calls whose answers nobody would use.
type Wants struct {
	// Traffic runs the PCIe sampler.
	Traffic bool
	// LoadOnly leaves out the GPU's health and set-up, for reads in quick succession.
	LoadOnly bool
	// Profiling measures activity since an earlier read that is at least ProfileWindow old.
	Profiling     bool
	ProfileWindow time.Duration
	EachNVLink    bool
	Processes     bool
}

// Request asks for one Report.
type Request struct {
	Index int
}

// Message has exactly one field set.
type Message struct {
	Hello   *Hello    `json:",omitempty"`
	Report  *Report   `json:",omitempty"`
	Xid     *XidEvent `json:",omitempty"`
	Samples *Samples  `json:",omitempty"`
}

// Hello is the child's first message. Unless State is Attached, it is also its last.
type Hello struct {
	State         State
	Reason        string
	DriverVersion string
	CUDAVersion   string
	Count         int
}

// Report answers a Request. Identity.Address is empty if the GPU could not be identified.
type Report struct {
	Identity Identity
	// Failure is set when the GPU is lost.
	Failure       string
	Denied        bool
	ResetRequired bool
	WatchingXids  bool
	Values        Values
	Problems      map[string]string `json:",omitempty"`
	FailedTopics  []Topic           `json:",omitempty"`
}

// XidEvent is an Xid as NVML's event set reports it.
type XidEvent struct {
	Address string
	Code    int
}

// Samples carries what the PCIe sampler saw of one GPU since its last Samples.
type Samples struct {
	Address string
	Source  TrafficSource
	Windows Windows
}

// Window is a stretch of time, about 20 ms, in which all traffic in one direction was seen.
type Window struct {
	Direction Direction
	// Age is the time from the window's end to its sending.
	Age    time.Duration
	Length time.Duration
	// Slack is how much longer than Length the window may really have been.
	Slack time.Duration
	Bytes uint64
	// Capacity is the link's, in bytes per second, or zero if unknown.
	Capacity uint64
}

// Windows travel as varints in base64: there are 800 a second, and as JSON they would cost more than the sampling.
type Windows []Window

// MarshalText implements encoding.TextMarshaler.
func (windows Windows) MarshalText() ([]byte, error) {
	packed := make([]byte, 0, 24*len(windows))
	for _, w := range windows {
		for _, n := range [...]uint64{uint64(w.Direction), uint64(w.Age), uint64(w.Length), uint64(w.Slack), w.Bytes, w.Capacity} {
			packed = binary.AppendUvarint(packed, n)
		}
	}
	return base64.StdEncoding.AppendEncode(nil, packed), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (windows *Windows) UnmarshalText(text []byte) error {
	packed, err := base64.StdEncoding.AppendDecode(nil, text)
	*windows = make(Windows, 0, len(packed)/16)
	for err == nil && len(packed) > 0 {
		var n [6]uint64
		for i := range n {
			var size int
			if n[i], size = binary.Uvarint(packed); size <= 0 {
				return errors.New("a window is cut short")
			}
			packed = packed[size:]
		}
		*windows = append(*windows, Window{Direction(n[0]), time.Duration(n[1]), time.Duration(n[2]), time.Duration(n[3]), n[4], n[5]})
	}
	return err
}

// Decoder reads the lines that the other process sends.
type Decoder struct {
	lines *bufio.Scanner
}

// NewDecoder returns a Decoder that refuses lines no healthy peer would send.
func NewDecoder(r io.Reader) Decoder {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLineBytes)
	return Decoder{lines}
}

// Decode reads the next line. It returns io.EOF once the peer has closed its end.
func Decode[T Config | Request | Message](d Decoder) (T, error) {
	var value T
	if !d.lines.Scan() {
		if err := d.lines.Err(); err != nil {
			return value, fmt.Errorf("reading from the other process: %w", err)
		}
		return value, io.EOF
	}
	if err := json.Unmarshal(d.lines.Bytes(), &value); err != nil {
		return value, fmt.Errorf("garbled message: %w", err)
	}
	return value, nil
}
