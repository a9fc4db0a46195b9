package gpu

import "time"

// Values holds a GPU's readings in base units. Nil, or a missing key, is unreported.
type Values struct {
	PowerWatts      *float64 `json:",omitempty"`
	PowerLimitWatts *float64 `json:",omitempty"`
	EnergyJoules    *float64 `json:",omitempty"`

	Celsius               *float64 `json:",omitempty"`
	MemoryCelsius         *float64 `json:",omitempty"`
	SlowdownMarginCelsius *float64 `json:",omitempty"`
	FanRatio              *float64 `json:",omitempty"`

	Utilization       *float64 `json:",omitempty"`
	MemoryUtilization *float64 `json:",omitempty"`
	// PerformanceState runs from 0, the fastest, to 15.
	PerformanceState *float64 `json:",omitempty"`
	Memory           Memory   `json:",omitzero"`
	Activity         Activity `json:",omitzero"`

	// ClockHertz and MaxClockHertz are by clock: "sm" and "memory".
	ClockHertz    map[string]float64 `json:",omitempty"`
	MaxClockHertz map[string]float64 `json:",omitempty"`
	// ThrottledSeconds is by reason.
	ThrottledSeconds map[string]float64 `json:",omitempty"`
	// ThrottledNow lists the hardware's reasons that hold at this instant.
	ThrottledNow []string `json:",omitempty"`

	// These four are by Corrected and Uncorrected.
	VolatileECC  map[string]float64 `json:",omitempty"`
	LifetimeECC  map[string]float64 `json:",omitempty"`
	RemappedRows map[string]float64 `json:",omitempty"`
	RetiredPages map[string]float64 `json:",omitempty"`

	RowRemapPending       *bool `json:",omitempty"`
	RowRemapFailed        *bool `json:",omitempty"`
	PageRetirementPending *bool `json:",omitempty"`

	// RecoveryAction is the driver's number; 0 is none.
	RecoveryAction *int     `json:",omitempty"`
	PCIeReplays    *float64 `json:",omitempty"`

	Persistence *bool `json:",omitempty"`
	ECCMode     *Mode `json:",omitempty"`
	MIGMode     *Mode `json:",omitempty"`

	NVLink       NVLink        `json:",omitzero"`
	Fabric       *Fabric       `json:",omitempty"`
	MIGInstances []MIGInstance `json:",omitempty"`
	VGPUs        []VGPU        `json:",omitempty"`
	// License is a vGPU guest's own.
	License *License `json:",omitempty"`
	// PIDs are the processes that compute on the GPU.
	PIDs []uint32 `json:",omitempty"`
}

// Keys of Values' maps that others test for.
const (
	Corrected   = "corrected"
	Uncorrected = "uncorrected"

	ReasonHardwareThermal = "hw_thermal"
	ReasonPowerBrake      = "hw_power_brake"
)

// Topic is a group of values that a check rests on.
type Topic string

// The topics.
const (
	TopicECC        Topic = "ecc"
	TopicRemapping  Topic = "remapping"
	TopicRecovery   Topic = "recovery"
	TopicThrottling Topic = "throttling"
	TopicModes      Topic = "modes"
	TopicNVLink     Topic = "nvlink"
	TopicFabric     Topic = "fabric"
	TopicLicense    Topic = "license"
)

// Memory is in bytes.
type Memory struct {
	Used     *float64 `json:",omitempty"`
	Reserved *float64 `json:",omitempty"`
	Capacity *float64 `json:",omitempty"`
}

// Activity is what GPM measured between two samples: ratios, and NVLink's rates in bytes per second.
type Activity struct {
	SM             *float64 `json:",omitempty"`
	Occupancy      *float64 `json:",omitempty"`
	Tensor         *float64 `json:",omitempty"`
	DRAM           *float64 `json:",omitempty"`
	FP64           *float64 `json:",omitempty"`
	FP32           *float64 `json:",omitempty"`
	FP16           *float64 `json:",omitempty"`
	NVLinkReceive  *float64 `json:",omitempty"`
	NVLinkTransmit *float64 `json:",omitempty"`
}

// Mode is a setting that takes effect at the next reset.
type Mode struct {
	Current, Pending bool
}

// NVLink holds a GPU's links, and their sums.
type NVLink struct {
	Links []Link `json:",omitempty"`
	// SlowestSpeed is that of a link that is up, in bytes per second.
	SlowestSpeed *float64 `json:",omitempty"`
	// Bytes is payload by Direction.String; Errors is by type, which differs between generations.
	Bytes  map[string]float64 `json:",omitempty"`
	Errors map[string]float64 `json:",omitempty"`
}

// Link is one NVLink. Speed, Bytes and Errors are set only if Wants.EachNVLink is.
type Link struct {
	Number int
	// Up includes asleep.
	Up bool `json:",omitempty"`
	// Speed is in bytes per second.
	Speed  *float64           `json:",omitempty"`
	Bytes  map[string]float64 `json:",omitempty"`
	Errors map[string]float64 `json:",omitempty"`
}

// Fabric is a GPU's registration with the NVSwitch fabric.
type Fabric struct {
	// State is one of FabricStates.
	State string
	// Failure explains FabricFailed.
	Failure string `json:",omitempty"`
}

// The states of a Fabric.
const (
	FabricNotStarted = "not_started"
	FabricInProgress = "in_progress"
	FabricCompleted  = "completed"
	FabricFailed     = "failed"
)

// FabricStates lists every state of a Fabric.
var FabricStates = []string{FabricNotStarted, FabricInProgress, FabricCompleted, FabricFailed}

// MIGInstance is one compute instance. Those of one GPU instance share its memory and activity.
type MIGInstance struct {
	GPUInstance, ComputeInstance int
	UUID, Profile                string
	Memory                       Memory   `json:",omitzero"`
	Activity                     Activity `json:",omitzero"`
}

// VGPU is a virtual GPU as its host sees it.
type VGPU struct {
	ID                         uint64
	UUID, Type, VM             string
	MemoryUsed, MemoryCapacity *float64 `json:",omitempty"`
	Utilization                *float64 `json:",omitempty"`
	Licensed                   *bool    `json:",omitempty"`
}

// License is the licence of a vGPU guest.
type License struct {
	Product  string
	Licensed bool
	// Expiry is zero if there is none, or it is unknown.
	Expiry time.Time `json:",omitzero"`
}

// The values of Identity.Virtualization that others test for.
const (
	Passthrough = "passthrough"
	VGPUGuest   = "vgpu_guest"
	VGPUHost    = "vgpu_host"
)
