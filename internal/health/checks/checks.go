// Package checks is the catalogue of everything that can be wrong with a node. Each file holds a family of checks.
package checks

import (
	"gpu_node_exporter/internal/health"
)

// All lists every check, in the order in which findings are shown. A check must come after those that hide it.
// make generate writes the runbook, the alerts' selectors and inhibitions, and the table of privileges from it.
var All = health.Catalogue{
	// The GPU or its driver does not work.
	gpuOffBusCheck, gpuMissingCheck, gpuBARUnassignedCheck, gpuFirmwareMissingCheck, gpuInitFailedCheck, gpuDriverMissingCheck,
	gpuDriverHungCheck, gpuUnresponsiveCheck, driverVersionMismatchCheck,
	// The GPU or the host has reported a fatal error.
	xidCheck, sxidCheck, gpuRecoveryActionCheck, gpuUnavailableCheck, gpuUVMFatalCheck, hostMemoryUncorrectedCheck,
	gpuRowRemapFailedCheck, gpuMemoryFailingCheck, gpuECCUncorrectableCheck,
	// The host has failed.
	hostMemoryMissingCheck, hostCPUMissingCheck, diskFailedCheck, filesystemFailedCheck, hostTemperatureCheck, siteScriptCheck,
	// Jobs cannot start, or cannot reach other GPUs.
	fabricManagerDownCheck, fabricFailedCheck, fabricNotStartedCheck, imexDownCheck, confidentialNoPersistenceCheck,
	rdmaDriverMissingCheck, rdmaVerbsMissingCheck, rdmaPortDownCheck, rdmaPortNoSMCheck, nicHealthCheck, nicCommandTimeoutCheck, nicDriverHungCheck,
	// A GPU, a link or a NIC is degraded.
	gpuResetRequiredCheck, gpuRowRemapPendingCheck, gpuThermalSlowdownCheck, gpuPowerBrakeCheck, gpuHardwareSlowdownCheck,
	gpuInfoROMCorruptCheck, gpuModePendingCheck, confidentialNotReadyCheck, vgpuUnlicensedCheck,
	nvlinkDownCheck, nvlinkErrorCheck, fabricDegradedCheck, nvlinkBitErrorsCheck, c2cLinkDownCheck,
	pcieLinkDegradedCheck, pcieErrorsCheck, deviceInaccessibleCheck, iommuFaultCheck, acsRedirectCheck,
	rdmaPortSlowCheck, nicProbeFailedCheck, nicModuleErrorCheck, nicTemperatureCheck, nicQueueErrorsCheck,
	// The host is degraded.
	hostMemoryFailingCheck, mountUnavailableCheck, fanFailedCheck, powerSupplyFailedCheck,
	// The node is not set up well.
	persistenceModeOffCheck, powerLimitLoweredCheck, eccDisabledCheck, firmwareMixedCheck, rdmaCounterStuckCheck,
	gpudirectUnavailableCheck, iommuTranslatingCheck, atsDisabledCheck, rdmaMTUMismatchCheck, rdmaGIDMissingCheck, rdmaPortMovedCheck, bmcLogFullCheck,
	// These depend on the processes, the history and the site's configuration.
	gpuProcessStuckCheck, gpuProcessLeftoverCheck, repeatedFaultCheck, secondIncidentCheck, diagFailedCheck, uncleanRebootCheck, unexpectedSettingCheck,
	repairFailedCheck, repairUnfinishedCheck,
}

// unusable are the checks that make a GPU unusable. The first that finds something hides everything else about that GPU.
var unusable = []*health.Check{
	gpuOffBusCheck, gpuMissingCheck, gpuBARUnassignedCheck, gpuFirmwareMissingCheck, gpuInitFailedCheck, gpuDriverMissingCheck, gpuUnresponsiveCheck,
}
