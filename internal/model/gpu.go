package model

import "time"

// NVMLState says how things stand between the exporter and NVML.
type NVMLState string

// The states, as users see them.
const (
	NVMLAttached  NVMLState = "attached"
	NVMLStarting  NVMLState = "starting"
	NVMLReleasing NVMLState = "releasing"
	NVMLReleased  NVMLState = "released"
	NVMLNoDriver  NVMLState = "no_driver"
	NVMLNoLibrary NVMLState = "no_library"
	// NVMLDenied is for lack of privilege.
	NVMLDenied NVMLState = "denied"
	// NVMLMismatch is for a library whose version is not the kernel module's.
	NVMLMismatch NVMLState = "version_mismatch"
	// NVMLFailed is for a library that crashed or refused to start.
	NVMLFailed NVMLState = "failed"
	NVMLHung   NVMLState = "hung"
	// NVMLNoDeviceNodes is for a driver whose /dev/nvidiactl nobody has made.
	NVMLNoDeviceNodes NVMLState = "no_device_nodes"
	// NVMLConfidential is for a one-shot command that avoids GPUs that may need a reset once it detaches.
	NVMLConfidential NVMLState = "confidential"
)

// StartTimeout is how long NVML may take to attach. Without persistence mode it boots each GPU in turn.
const StartTimeout = 2 * time.Minute

var NVMLStates = []NVMLState{
	NVMLAttached, NVMLStarting, NVMLReleasing, NVMLReleased, NVMLNoDriver, NVMLNoLibrary, NVMLDenied, NVMLMismatch, NVMLFailed, NVMLHung,
	NVMLNoDeviceNodes, NVMLConfidential,
}

// Reason is why a GPU tells nothing while NVML is in this state.
func (s NVMLState) Reason() Reason {
	switch s {
	case NVMLStarting:
		return Starting
	case NVMLReleasing, NVMLReleased:
		return Released
	case NVMLNoDriver:
		return NoDriver
	case NVMLNoLibrary:
		return NoLibrary
	case NVMLDenied:
		return NoPrivilege
	case NVMLMismatch:
		return VersionMismatch
	case NVMLNoDeviceNodes:
		return NoDeviceNodes
	case NVMLConfidential:
		return Confidential
	default:
		return NoAnswer
	}
}

// GPUReading is what NVML says of the node.
type GPUReading struct {
	State NVMLState `json:"state"`
	// Failure explains a State that is a fault.
	Failure *Problem `json:"failure,omitempty"`
	// SilentSince is when NVML was first asked something it has yet to answer,
	// where we cannot tell which GPU that concerns. It is zero otherwise.
	SilentSince time.Time `json:"silent_since,omitzero"`
	// Restricted is set when this process is kept from some GPUs, as in a container.
	Restricted bool `json:"restricted,omitempty"`
	// LacksDeviceNodes is set when /dev has a node only for each GPU that NVML lists.
	LacksDeviceNodes bool `json:"lacks_device_nodes,omitempty"`
	// Slow is set when a GPU that has not told its address missed this reading, but has not been silent for long.
	Slow bool `json:"slow,omitempty"`
	// DriverUnloadedAt is when this process last saw the driver go.
	DriverUnloadedAt time.Time `json:"driver_unloaded_at,omitzero"`
	// Confidential is set when confidential computing is on.
	Confidential  bool   `json:"confidential,omitempty"`
	Restarts      uint64 `json:"restarts"`
	DriverVersion string `json:"driver_version,omitempty"`
	CUDAVersion   string `json:"cuda_version,omitempty"`
	// FabricManager is empty if the driver did not tell.
	FabricManager FabricManagerState `json:"fabric_manager,omitempty"`
	// WatchingXids is set while NVML's Xid events reach us.
	WatchingXids bool `json:"watching_xids"`
	// Devices holds the GPUs that NVML knows now or knew earlier in this process, in the order of their addresses.
	Devices []*GPU `json:"devices,omitempty"`
}

// FabricManagerState is what the driver knows of nvidia-fabricmanager.
type FabricManagerState string

const (
	FabricManagerNotNeeded FabricManagerState = "not_needed"
	FabricManagerAbsent    FabricManagerState = "absent"
	FabricManagerStarting  FabricManagerState = "starting"
	FabricManagerReady     FabricManagerState = "ready"
)

// Device returns the GPU at a PCI address, or nil.
func (r *GPUReading) Device(address string) *GPU {
	for _, device := range r.Devices {
		if device.Address == address {
			return device
		}
	}
	return nil
}

// GPUStatus says how one GPU responded.
type GPUStatus string

// The ways in which a GPU responds.
const (
	GPUAnswering GPUStatus = "answering"
	// GPULost is NVML's own verdict.
	GPULost GPUStatus = "lost"
	// GPUStuck is for one with a call outstanding.
	GPUStuck GPUStatus = "stuck"
	// GPUUnlisted is for one that is known only from an earlier attachment.
	GPUUnlisted GPUStatus = "unlisted"
)

// GPU is one GPU as NVML shows it. Values and Traffic are set only while it answers.
type GPU struct {
	GPUIdentity
	Status GPUStatus `json:"status"`
	// Failure explains a Status other than GPUAnswering.
	Failure *Problem `json:"failure,omitempty"`
	// SilentSince is since when it has been asked and shown no sign of life. A late answer and a PCIe sample are both such signs.
	SilentSince time.Time `json:"silent_since,omitzero"`
	// Slow is set for one that missed this reading, but has not been silent for long.
	Slow bool `json:"slow,omitempty"`
	// ResetRequired is set when NVML refuses calls until the GPU is reset.
	ResetRequired bool      `json:"reset_required,omitempty"`
	Values        GPUValues `json:"values,omitzero"`
	Traffic       *Traffic  `json:"traffic,omitempty"`
	// Problems holds, by name, the calls that failed for a reason other than lack of support.
	Problems map[string]*Problem `json:"problems,omitempty"`
	// FailedTopics keeps a check from taking a failed call for a healthy GPU.
	FailedTopics map[Topic]Reason `json:"failed_topics,omitempty"`
}

// GPUIdentity is what cannot change while NVML stays attached. Empty is unknown.
type GPUIdentity struct {
	Index      int    `json:"index"`
	Address    string `json:"pci_address"`
	UUID       string `json:"uuid,omitempty" redact:"uuid"`
	Model      string `json:"model,omitempty"`
	Serial     string `json:"serial,omitempty" redact:"serial"`
	VBIOS      string `json:"vbios,omitempty"`
	Minor      string `json:"minor,omitempty"`
	PartNumber string `json:"part_number,omitempty"`
	InfoROM    string `json:"inforom,omitempty"`
	// ModuleID is the GPU's place on a baseboard, counted from 1. A PCIe card has 0 or 1.
	ModuleID int `json:"module_id,omitempty"`
	// Rack lacks its Domain, which can change.
	Rack Rack `json:"rack,omitzero"`
	// Virtualization is "none", Passthrough, VGPUGuest, VGPUHost or the like.
	Virtualization string `json:"virtualization,omitempty"`
	// C2C says whether the GPU reaches its CPU over NVLink-C2C, as on Grace, rather than over PCIe.
	C2C *bool `json:"c2c,omitempty"`
}

// The values of GPUIdentity.Virtualization that others test for.
const (
	Passthrough = "passthrough"
	VGPUGuest   = "vgpu_guest"
	VGPUHost    = "vgpu_host"
)

// Wants avoids the calls to the driver whose answers nobody would use.
type Wants struct {
	// Traffic runs the PCIe sampler.
	Traffic bool
	// SamplerBudget is the share of the time that the sampler may spend inside NVML. Zero is DefaultSamplerBudget.
	SamplerBudget float64
	// SampleIdleGPUs keeps a GPU that nothing uses at SampleInterval, so that a burst is seen from its first moment.
	SampleIdleGPUs bool
	// LoadOnly leaves out the GPU's health and set-up, for reads in quick succession.
	LoadOnly bool
	// Profiling measures activity since an earlier read that is at least ProfileWindow old.
	Profiling     bool
	ProfileWindow time.Duration
	EachNVLink    bool
	Processes     bool
}
