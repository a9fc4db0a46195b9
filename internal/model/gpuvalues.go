package model

import "time"

// GPUValues holds a GPU's readings in base units. Nil, or a missing key, is unreported.
type GPUValues struct {
	PowerWatts             *float64 `json:"power_watts,omitempty"`
	PowerLimitWatts        *float64 `json:"power_limit_watts,omitempty"`
	DefaultPowerLimitWatts *float64 `json:"default_power_limit_watts,omitempty"`
	// ModulePowerWatts is that of a Grace module, its CPU included.
	ModulePowerWatts *float64 `json:"module_power_watts,omitempty"`
	EnergyJoules     *float64 `json:"energy_joules,omitempty"`

	Celsius               *float64 `json:"celsius,omitempty"`
	MemoryCelsius         *float64 `json:"memory_celsius,omitempty"`
	SlowdownMarginCelsius *float64 `json:"slowdown_margin_celsius,omitempty"`
	FanRatio              *float64 `json:"fan_ratio,omitempty"`

	Utilization       *float64 `json:"utilization,omitempty"`
	MemoryUtilization *float64 `json:"memory_utilization,omitempty"`
	// PerformanceState runs from 0, the fastest, to 15.
	PerformanceState *float64  `json:"performance_state,omitempty"`
	Memory           GPUMemory `json:"memory,omitzero"`
	Activity         Activity  `json:"activity,omitzero"`

	// ClockHertz and MaxClockHertz are by clock: "sm" and "memory".
	ClockHertz    map[string]float64 `json:"clock_hertz,omitempty"`
	MaxClockHertz map[string]float64 `json:"max_clock_hertz,omitempty"`
	// ThrottledSeconds is by reason.
	ThrottledSeconds map[string]float64 `json:"throttled_seconds,omitempty"`
	// ThrottledNow lists the hardware's reasons that hold at this instant.
	ThrottledNow []string `json:"throttled_now,omitempty"`

	// These four are by Corrected and Uncorrected.
	VolatileECC  map[string]float64 `json:"volatile_ecc,omitempty"`
	LifetimeECC  map[string]float64 `json:"lifetime_ecc,omitempty"`
	RemappedRows map[string]float64 `json:"remapped_rows,omitempty"`
	RetiredPages map[string]float64 `json:"retired_pages,omitempty"`

	RowRemapPending       *bool `json:"row_remap_pending,omitempty"`
	RowRemapFailed        *bool `json:"row_remap_failed,omitempty"`
	PageRetirementPending *bool `json:"page_retirement_pending,omitempty"`

	Wear         Wear  `json:"wear,omitzero"`
	InfoROMValid *bool `json:"inforom_valid,omitempty"`
	// AcceptsWork is read only under confidential computing, where CUDA fails until the GPUs are set ready.
	AcceptsWork *bool `json:"accepts_work,omitempty"`

	// RecoveryAction is the driver's number; 0 is none.
	RecoveryAction *int     `json:"recovery_action,omitempty"`
	PCIeReplays    *float64 `json:"pcie_replays,omitempty"`

	Persistence *bool `json:"persistence,omitempty"`
	ECCMode     *Mode `json:"ecc_mode,omitempty"`
	MIGMode     *Mode `json:"mig_mode,omitempty"`

	NVLink       NVLinks       `json:"nvlink,omitzero"`
	C2CLinks     []C2CLink     `json:"c2c_links,omitempty"`
	Fabric       *Fabric       `json:"fabric,omitempty"`
	MIGInstances []MIGInstance `json:"mig_instances,omitempty"`
	VGPUs        []VGPU        `json:"vgpus,omitempty"`
	// License is a vGPU guest's own.
	License *License `json:"license,omitempty"`
	// PIDs are the processes that compute on the GPU.
	PIDs []uint32 `json:"pids,omitempty"`
	// Processes are the same, MPS clients among them. Some drivers count more than they name.
	Processes    []GPUProcess `json:"processes,omitempty"`
	ProcessCount *int         `json:"process_count,omitempty"`
}

type GPUProcess struct {
	PID         uint32   `json:"pid"`
	GPUInstance string   `json:"gpu_instance,omitempty"`
	MemoryUsed  *float64 `json:"memory_used_bytes,omitempty"`
}

// VacantBytes is more memory than an unused GPU shows, and less than a CUDA context takes.
const VacantBytes = 64 << 20

// Keys of GPUValues' maps that others test for.
const (
	Corrected   = "corrected"
	Uncorrected = "uncorrected"

	ReasonHardwareThermal = "hw_thermal"
	ReasonPowerBrake      = "hw_power_brake"
	// ReasonHardware is in ThrottledNow when the hardware gives neither of those reasons.
	ReasonHardware = "hw_slowdown"
)

// Topic is a group of values that a check rests on.
type Topic string

const (
	TopicECC          Topic = "ecc"
	TopicRemapping    Topic = "remapping"
	TopicRecovery     Topic = "recovery"
	TopicThrottling   Topic = "throttling"
	TopicModes        Topic = "modes"
	TopicNVLink       Topic = "nvlink"
	TopicFabric       Topic = "fabric"
	TopicLicense      Topic = "license"
	TopicWear         Topic = "wear"
	TopicBitErrors    Topic = "bit_errors"
	TopicInfoROM      Topic = "inforom"
	TopicPower        Topic = "power"
	TopicC2C          Topic = "c2c"
	TopicProcesses    Topic = "processes"
	TopicMIG          Topic = "mig"
	TopicConfidential Topic = "confidential"
)

// Wear holds what changes rarely, and so is not asked for at each reading.
type Wear struct {
	Age                   time.Duration `json:"age_ns"`
	SRAMThresholdExceeded *bool         `json:"sram_threshold_exceeded,omitempty"`
	Unrepairable          *bool         `json:"unrepairable,omitempty"`
	// RepairPending is 0 or 1 by what waits for a reset: "channel", "tpc" or "bank".
	RepairPending map[string]float64 `json:"repair_pending,omitempty"`
	// ExhaustedBanks have no spare row left.
	ExhaustedBanks *float64 `json:"exhausted_banks,omitempty"`
	// BitErrorRatio is that of the worst NVLink, by BitErrorsEffective and "symbol".
	BitErrorRatio map[string]float64 `json:"bit_error_ratio,omitempty"`
}

// BitErrorsEffective are those that are left after error correction.
const BitErrorsEffective = "effective"

// GPUMemory is in bytes.
type GPUMemory struct {
	Used     *float64 `json:"used,omitempty"`
	Reserved *float64 `json:"reserved,omitempty"`
	Capacity *float64 `json:"capacity,omitempty"`
}

// Activity is what GPM measured between two samples: ratios, and NVLink's rates in bytes per second.
type Activity struct {
	SM             *float64 `json:"sm,omitempty"`
	Occupancy      *float64 `json:"occupancy,omitempty"`
	Tensor         *float64 `json:"tensor,omitempty"`
	DRAM           *float64 `json:"dram,omitempty"`
	FP64           *float64 `json:"fp64,omitempty"`
	FP32           *float64 `json:"fp32,omitempty"`
	FP16           *float64 `json:"fp16,omitempty"`
	NVLinkReceive  *float64 `json:"nvlink_receive,omitempty"`
	NVLinkTransmit *float64 `json:"nvlink_transmit,omitempty"`
}

// Mode is a setting that takes effect at the next reset.
type Mode struct {
	Current bool `json:"current"`
	Pending bool `json:"pending"`
}

// NVLinks holds a GPU's links, and their sums.
type NVLinks struct {
	Links []NVLink `json:"links,omitempty"`
	// SlowestSpeed is that of a link that is up, in bytes per second.
	SlowestSpeed *float64 `json:"slowest_speed,omitempty"`
	// Bytes is payload by Direction.String; Errors is by type, which differs between generations.
	Bytes  map[string]float64 `json:"bytes,omitempty"`
	Errors map[string]float64 `json:"errors,omitempty"`
}

// NVLink is one link. Speed, Bytes and Errors are set only if Wants.EachNVLink is.
type NVLink struct {
	Number int `json:"number"`
	// Up includes asleep, but not a link that is active and may carry no traffic.
	Up bool `json:"up,omitempty"`
	// Speed is in bytes per second.
	Speed  *float64           `json:"speed,omitempty"`
	Bytes  map[string]float64 `json:"bytes,omitempty"`
	Errors map[string]float64 `json:"errors,omitempty"`
}

// C2CLink is one of the links between a GPU and its CPU.
type C2CLink struct {
	Number int  `json:"number"`
	Up     bool `json:"up"`
	// Speed is in bytes per second, and known only while the link is up.
	Speed *float64 `json:"speed,omitempty"`
	// Errors is by "crc", "replay" and "back_to_back_replay".
	Errors map[string]float64 `json:"errors,omitempty"`
}

// Fabric is a GPU's registration with the NVSwitch fabric.
type Fabric struct {
	// State is one of FabricStates.
	State string `json:"state,omitempty"`
	// Failure explains FabricFailed.
	Failure string `json:"failure,omitempty"`
	// Problems names what degrades a fabric that has not failed.
	Problems []string `json:"problems,omitempty"`
	// GPUs reach each other if they share a cluster and a clique. Clique is nil until registration has completed.
	Cluster string  `json:"cluster,omitempty" redact:"uuid"`
	Clique  *uint32 `json:"clique,omitempty"`
}

const (
	FabricNotStarted = "not_started"
	FabricInProgress = "in_progress"
	FabricCompleted  = "completed"
	FabricFailed     = "failed"
)

var FabricStates = []string{FabricNotStarted, FabricInProgress, FabricCompleted, FabricFailed}

// MIGInstance is one compute instance. Those of one GPU instance share its memory and activity.
type MIGInstance struct {
	GPUInstance     int    `json:"gpu_instance"`
	ComputeInstance int    `json:"compute_instance"`
	UUID            string `json:"uuid,omitempty" redact:"uuid"`
	Profile         string `json:"profile,omitempty"`
	// FirstSlice is where its GPU instance starts in the GPU's memory. Only root may ask.
	FirstSlice *int      `json:"first_slice,omitempty"`
	Memory     GPUMemory `json:"memory,omitzero"`
	Activity   Activity  `json:"activity,omitzero"`
}

// VGPU is a virtual GPU as its host sees it.
type VGPU struct {
	ID             uint64   `json:"id"`
	UUID           string   `json:"uuid,omitempty" redact:"uuid"`
	Type           string   `json:"type,omitempty"`
	VM             string   `json:"vm,omitempty" redact:"vm"`
	MemoryUsed     *float64 `json:"memory_used,omitempty"`
	MemoryCapacity *float64 `json:"memory_capacity,omitempty"`
	Utilization    *float64 `json:"utilization,omitempty"`
	Licensed       *bool    `json:"licensed,omitempty"`
}

// License is the license of a vGPU guest.
type License struct {
	Product  string `json:"product,omitempty"`
	Licensed bool   `json:"licensed"`
	// Expiry is zero if there is none, or it is unknown.
	Expiry time.Time `json:"expiry,omitzero"`
}
