// Package gpu reads NVIDIA GPUs through NVML, which it keeps in a child process.
//
// NVML's calls can hang for good, a fault in the library kills its process, only
// a new process picks up an upgraded library, and an attached process blocks a
// GPU reset. This package is the parent's side; package nvml is the other.
package gpu

import "time"

// State says how things stand between the exporter and NVML.
type State string

// The states, as users see them.
const (
	Attached  State = "attached"
	Starting  State = "starting"
	Releasing State = "releasing"
	Released  State = "released"
	NoDriver  State = "no_driver"
	NoLibrary State = "no_library"
	// Denied is for lack of privilege.
	Denied State = "denied"
	// Mismatch is for a library whose version is not the kernel module's.
	Mismatch State = "version_mismatch"
	// Failed is for a library that crashed or refused to start.
	Failed State = "failed"
	Hung   State = "hung"
)

// States lists every State.
var States = []State{Attached, Starting, Releasing, Released, NoDriver, NoLibrary, Denied, Mismatch, Failed, Hung}

// Reading is what NVML says of the node now.
type Reading struct {
	State State
	// Err explains a State that is a fault.
	Err error
	// SilentSince is when NVML was first asked something it has yet to answer,
	// where we cannot tell which GPU that concerns. It is zero otherwise.
	SilentSince time.Time
	// Restricted is set when this process is kept from some GPUs, as in a container.
	Restricted    bool
	Restarts      uint64
	DriverVersion string
	CUDAVersion   string
	// WatchingXids is set while NVML's Xid events reach us.
	WatchingXids bool
	// Devices holds the GPUs that NVML knows now or knew earlier in this process, by address.
	Devices []*Device
}

// Device returns the GPU at a PCI address, or nil.
func (r *Reading) Device(address string) *Device {
	for _, device := range r.Devices {
		if device.Address == address {
			return device
		}
	}
	return nil
}

// Status says how one GPU responded.
type Status string

// The ways in which a GPU responds.
const (
	Answering Status = "answering"
	// Lost is NVML's own verdict.
	Lost Status = "lost"
	// Stuck GPUs have a call outstanding.
	Stuck Status = "stuck"
	// Unlisted GPUs are known only from an earlier attachment.
	Unlisted Status = "unlisted"
)

// Device is one GPU. Values and Traffic are set only while it is Answering.
type Device struct {
	Identity
	Status Status
	// Err explains a Status other than Answering.
	Err         error
	SilentSince time.Time
	// ResetRequired is set when NVML refuses calls until the GPU is reset.
	ResetRequired bool
	Values        Values
	Traffic       *Traffic
	// Problems holds the calls that failed for a reason other than lack of support.
	Problems     map[string]string
	FailedTopics []Topic
}

// Identity is what cannot change while NVML stays attached. Empty is unknown.
type Identity struct {
	Index   int
	Address string
	UUID    string
	Model   string
	Serial  string
	VBIOS   string
	Minor   string
	// Virtualization is "none", Passthrough, VGPUGuest, VGPUHost or the like.
	Virtualization string
}
