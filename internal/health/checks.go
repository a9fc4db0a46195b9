package health

// Check names one thing that can be wrong. Each has an entry in docs/runbook.md.
type Check string

// The checks. Users alert on these names, so none is ever changed.
const (
	GPUOffBus             Check = "gpu_off_bus"
	GPUMissing            Check = "gpu_missing"
	GPUBARUnassigned      Check = "gpu_bar_unassigned"
	GPUFirmwareMissing    Check = "gpu_firmware_missing"
	GPUInitFailed         Check = "gpu_init_failed"
	GPUDriverMissing      Check = "gpu_driver_missing"
	GPUUnresponsive       Check = "gpu_unresponsive"
	DriverVersionMismatch Check = "driver_version_mismatch"
	Xid                   Check = "xid"
	SXid                  Check = "sxid"

	GPURecoveryAction   Check = "gpu_recovery_action"
	GPURowRemapFailed   Check = "gpu_row_remap_failed"
	GPUECCUncorrectable Check = "gpu_ecc_uncorrectable"
	GPURowRemapPending  Check = "gpu_row_remap_pending"
	GPUThermalSlowdown  Check = "gpu_thermal_slowdown"
	GPUPowerBrake       Check = "gpu_power_brake"
	GPUModePending      Check = "gpu_mode_pending"
	VGPUUnlicensed      Check = "vgpu_unlicensed"

	FabricFailed     Check = "fabric_failed"
	FabricNotStarted Check = "fabric_not_started"
	NVLinkDown       Check = "nvlink_down"

	PCIeLinkDegraded Check = "pcie_link_degraded"
	PCIeErrors       Check = "pcie_errors"
	ACSRedirect      Check = "acs_redirect"

	RDMAPortDown      Check = "rdma_port_down"
	RDMAPortNoSM      Check = "rdma_port_no_sm"
	RDMAPortSlow      Check = "rdma_port_slow"
	RDMADriverMissing Check = "rdma_driver_missing"
	RDMAVerbsMissing  Check = "rdma_verbs_missing"
	NICHealth         Check = "nic_health"
	NICModuleError    Check = "nic_module_error"
	NICTemperature    Check = "nic_temperature"

	PersistenceModeOff   Check = "persistence_mode_off"
	FirmwareMixed        Check = "firmware_mixed"
	RDMACounterStuck     Check = "rdma_counter_stuck"
	GPUDirectUnavailable Check = "gpudirect_unavailable"
	IOMMUTranslating     Check = "iommu_translating"
	ATSDisabled          Check = "ats_disabled"
)

// Severity says how soon a finding needs attention.
type Severity string

// The severities. Advice never changes a verdict.
const (
	Critical Severity = "critical"
	Warning  Severity = "warning"
	Advice   Severity = "advice"
)

// Definition is a check and its usual severity.
type Definition struct {
	Check    Check
	Severity Severity
}

// Checks lists every check, in the order in which findings are shown.
var Checks = []Definition{
	{GPUOffBus, Critical}, {GPUMissing, Critical}, {GPUBARUnassigned, Critical}, {GPUFirmwareMissing, Critical},
	{GPUInitFailed, Critical}, {GPUDriverMissing, Critical}, {GPUUnresponsive, Critical}, {DriverVersionMismatch, Critical},
	{Xid, Critical}, {SXid, Critical}, {GPURecoveryAction, Critical}, {GPURowRemapFailed, Critical},
	{GPUECCUncorrectable, Critical}, {FabricFailed, Critical}, {FabricNotStarted, Critical},
	{RDMADriverMissing, Critical}, {RDMAVerbsMissing, Critical}, {RDMAPortDown, Critical}, {RDMAPortNoSM, Critical}, {NICHealth, Critical},

	{GPURowRemapPending, Warning}, {GPUThermalSlowdown, Warning}, {GPUPowerBrake, Warning}, {GPUModePending, Warning},
	{VGPUUnlicensed, Warning}, {NVLinkDown, Warning}, {PCIeLinkDegraded, Warning}, {PCIeErrors, Warning}, {ACSRedirect, Warning},
	{RDMAPortSlow, Warning}, {NICModuleError, Warning}, {NICTemperature, Warning},

	{PersistenceModeOff, Advice}, {FirmwareMixed, Advice}, {RDMACounterStuck, Advice},
	{GPUDirectUnavailable, Advice}, {IOMMUTranslating, Advice}, {ATSDisabled, Advice},
}

// judges make the checks. One that uses another's findings comes after it.
var judges = []func(*evaluation){
	(*evaluation).judgeOffBus,
	(*evaluation).judgeMissing,
	(*evaluation).judgeDriver,
	(*evaluation).judgeUnresponsive,
	(*evaluation).judgeXids,
	(*evaluation).judgeGPUValues,
	(*evaluation).judgeLinks,
	(*evaluation).judgePCIeErrors,
	(*evaluation).judgeRDMADrivers,
	(*evaluation).judgePorts,
	(*evaluation).judgeNICLog,
	(*evaluation).judgeFirmware,
	(*evaluation).judgeGPUDirect,
}

// Reason says why a check could not be made.
type Reason string

// The reasons.
const (
	NoPrivilege     Reason = "no_privilege"
	NoLibrary       Reason = "no_library"
	NoDriver        Reason = "no_driver"
	VersionMismatch Reason = "version_mismatch"
	Released        Reason = "released"
	Starting        Reason = "starting"
	NoAnswer        Reason = "no_answer"
	Unreadable      Reason = "unreadable"

	// notLooked keeps a finding without calling its check unknown.
	notLooked Reason = "not_looked"
)
