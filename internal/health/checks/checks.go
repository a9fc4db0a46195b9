// Package checks is the catalogue of everything that can be wrong with a node. Each file holds a family of checks.
package checks

import (
	"slices"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
)

// All lists every check, in the order in which findings are shown. A check must come after those that hide it.
// make generate writes the runbook, the alerts' selectors and inhibitions, and the table of privileges from it.
var All = health.Catalogue{
	gpuOffBusCheck,
	gpuMissingCheck,
	gpuBARUnassignedCheck,
	gpuFirmwareMissingCheck,
	gpuInitFailedCheck,
	gpuDriverMissingCheck,
	gpuDriverHungCheck,
	gpuUnresponsiveCheck,
	driverVersionMismatchCheck,
	xidCheck,
	sxidCheck,
	gpuRecoveryActionCheck,
	gpuUnavailableCheck,
	gpuUVMFatalCheck,
	hostMemoryUncorrectedCheck,
	gpuRowRemapFailedCheck,
	gpuMemoryFailingCheck,
	gpuECCUncorrectableCheck,
	fabricManagerDownCheck,
	fabricFailedCheck,
	fabricNotStartedCheck,
	confidentialNoPersistenceCheck,
	rdmaDriverMissingCheck,
	rdmaVerbsMissingCheck,
	rdmaPortDownCheck,
	rdmaPortNoSMCheck,
	nicHealthCheck,
	nicCommandTimeoutCheck,
	gpuResetRequiredCheck,
	gpuRowRemapPendingCheck,
	gpuThermalSlowdownCheck,
	gpuPowerBrakeCheck,
	gpuHardwareSlowdownCheck,
	gpuInfoROMCorruptCheck,
	gpuModePendingCheck,
	confidentialNotReadyCheck,
	vgpuUnlicensedCheck,
	nvlinkDownCheck,
	fabricDegradedCheck,
	nvlinkBitErrorsCheck,
	c2cLinkDownCheck,
	pcieLinkDegradedCheck,
	pcieErrorsCheck,
	deviceInaccessibleCheck,
	iommuFaultCheck,
	acsRedirectCheck,
	rdmaPortSlowCheck,
	nicModuleErrorCheck,
	nicTemperatureCheck,
	nicQueueErrorsCheck,
	persistenceModeOffCheck,
	powerLimitLoweredCheck,
	eccDisabledCheck,
	firmwareMixedCheck,
	rdmaCounterStuckCheck,
	gpudirectUnavailableCheck,
	iommuTranslatingCheck,
	atsDisabledCheck,
	rdmaMTUMismatchCheck,
	rdmaGIDMissingCheck,
	rdmaPortMovedCheck,
	gpuProcessStuckCheck,
	gpuProcessLeftoverCheck,
	repeatedFaultCheck,
	secondIncidentCheck,
	diagFailedCheck,
	unexpectedSettingCheck,
}

// These names are used in more than one place, mostly as the cause that hides another finding.
const (
	gpuOffBus           = "gpu_off_bus"
	gpuMissing          = model.CheckGPUMissing
	gpuBARUnassigned    = "gpu_bar_unassigned"
	gpuFirmwareMissing  = "gpu_firmware_missing"
	gpuInitFailed       = "gpu_init_failed"
	gpuDriverMissing    = "gpu_driver_missing"
	gpuDriverHung       = "gpu_driver_hung"
	gpuUnavailable      = "gpu_unavailable"
	nicHealth           = "nic_health"
	nicCommandTimeout   = "nic_command_timeout"
	gpuUnresponsive     = model.CheckUnresponsive
	gpuXid              = model.CheckXid
	sxid                = model.CheckSXid
	gpuRecoveryAction   = "gpu_recovery_action"
	gpuRowRemapFailed   = "gpu_row_remap_failed"
	gpuECCUncorrectable = "gpu_ecc_uncorrectable"
	fabricManagerDown   = "fabric_manager_down"
	gpuFabricFailed     = "fabric_failed"
	gpuFabricNotStarted = "fabric_not_started"
	noPersistence       = "confidential_no_persistence"
	nvlinkDown          = "nvlink_down"
	rdmaDriverMissing   = "rdma_driver_missing"
	rdmaPortDown        = model.CheckPortDown
	gpuProcessStuck     = "gpu_process_stuck"
	repeatedFault       = model.CheckRepeatedFault
	secondIncident      = "second_incident"
	diagFailed          = "diag_failed"
)

// unusable are the checks that make a GPU unusable. The first that finds something hides everything else about that GPU.
var unusable = []string{gpuOffBus, gpuMissing, gpuBARUnassigned, gpuFirmwareMissing, gpuInitFailed, gpuDriverMissing, gpuUnresponsive}

func unusableBefore(check string) health.Cause {
	return sameDevice.By(unusable[:slices.Index(unusable, check)]...)
}
