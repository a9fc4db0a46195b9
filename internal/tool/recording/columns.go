// Package recording defines the file that record writes and report reads.
//
// Every later release must open it. Within a version, columns and kinds of row may be added, and none may change.
package recording

import "slices"

// Version is in the first cell of every row.
const Version = 1

// The columns that say what a row is about.
const (
	VersionColumn = "format_version"
	TimeColumn    = "time_utc"
	ElapsedColumn = "elapsed_seconds"
	KindColumn    = "kind"
	DeviceColumn  = "device"
	GPUColumn     = "gpu"
	UUIDColumn    = "uuid"
	ModelColumn   = "model"
	StatusColumn  = "status"
	FaultColumn   = "fault"
)

// The columns of a Detail. They follow the measures.
const (
	PCIDeviceColumn = "pci_device"
	PartColumn      = "part"
	SummaryColumn   = "summary"
	EvidenceColumn  = "evidence"
	ActionColumn    = "action"
)

// Measure is a column of numbers. Its String is the column's name.
type Measure int

// The measures, in the order of their columns.
const (
	Power Measure = iota
	PowerLimit
	Energy
	Temperature
	MemoryTemperature
	SMClock
	MemoryClock
	Utilization
	MemoryUtilization
	MemoryUsed
	SMActive
	SMOccupancy
	TensorActive
	DRAMActive
	FP64Active
	FP32Active
	FP16Active
	ThrottledPowerCap
	ThrottledSyncBoost
	ThrottledSoftwareThermal
	ThrottledHardwareThermal
	ThrottledPowerBrake
	ThrottledThermal
	PCIeRx
	PCIeTx
	PCIeRxPeak
	PCIeTxPeak
	PCIeRxNearCapacity
	PCIeTxNearCapacity
	PCIeCapacity
	NVLinkRx
	NVLinkTx
	RDMARx
	RDMATx
	FaultCode
	FaultCount
	// These have no column: only other tools' logs report them.
	ThrottledHardware
	GraphicsActive
	CorrectedECC
	UncorrectedECC

	Measures = iota
	// Columns is how many measures are written.
	Columns = FaultCount + 1
)

var names = [Measures]string{
	Power:                    "power_watts",
	PowerLimit:               "power_limit_watts",
	Energy:                   "energy_joules",
	Temperature:              "temperature_celsius",
	MemoryTemperature:        "memory_temperature_celsius",
	SMClock:                  "sm_clock_hertz",
	MemoryClock:              "memory_clock_hertz",
	Utilization:              "utilization_ratio",
	MemoryUtilization:        "memory_utilization_ratio",
	MemoryUsed:               "memory_used_bytes",
	SMActive:                 "sm_active_ratio",
	SMOccupancy:              "sm_occupancy_ratio",
	TensorActive:             "tensor_active_ratio",
	DRAMActive:               "dram_active_ratio",
	FP64Active:               "fp64_active_ratio",
	FP32Active:               "fp32_active_ratio",
	FP16Active:               "fp16_active_ratio",
	ThrottledPowerCap:        "throttled_sw_power_cap_seconds",
	ThrottledSyncBoost:       "throttled_sync_boost_seconds",
	ThrottledSoftwareThermal: "throttled_sw_thermal_seconds",
	ThrottledHardwareThermal: "throttled_hw_thermal_seconds",
	ThrottledPowerBrake:      "throttled_hw_power_brake_seconds",
	ThrottledThermal:         "throttled_thermal_seconds",
	PCIeRx:                   "pcie_rx_bytes_per_second",
	PCIeTx:                   "pcie_tx_bytes_per_second",
	PCIeRxPeak:               "pcie_rx_peak_bytes_per_second",
	PCIeTxPeak:               "pcie_tx_peak_bytes_per_second",
	PCIeRxNearCapacity:       "pcie_rx_near_capacity_seconds",
	PCIeTxNearCapacity:       "pcie_tx_near_capacity_seconds",
	PCIeCapacity:             "pcie_capacity_bytes_per_second",
	NVLinkRx:                 "nvlink_rx_bytes_per_second",
	NVLinkTx:                 "nvlink_tx_bytes_per_second",
	RDMARx:                   "rdma_rx_bytes_per_second",
	RDMATx:                   "rdma_tx_bytes_per_second",
	FaultCode:                "fault_code",
	FaultCount:               "fault_count",
	ThrottledHardware:        "throttled_hw_slowdown_seconds",
	GraphicsActive:           "graphics_active_ratio",
	CorrectedECC:             "corrected_ecc_errors",
	UncorrectedECC:           "uncorrected_ecc_errors",
}

func (m Measure) String() string { return names[m] }

// ThrottleReasons gives the measure of each reason, as the exporter's metrics spell it.
var ThrottleReasons = map[string]Measure{
	"sw_power_cap":   ThrottledPowerCap,
	"sync_boost":     ThrottledSyncBoost,
	"sw_thermal":     ThrottledSoftwareThermal,
	"hw_thermal":     ThrottledHardwareThermal,
	"hw_power_brake": ThrottledPowerBrake,
	"thermal":        ThrottledThermal,
	"hw_slowdown":    ThrottledHardware,
}

func Header() []string {
	return slices.Concat([]string{
		VersionColumn, TimeColumn, ElapsedColumn, KindColumn, DeviceColumn, GPUColumn, UUIDColumn, ModelColumn, StatusColumn, FaultColumn,
	}, names[:Columns], []string{PCIDeviceColumn, PartColumn, SummaryColumn, EvidenceColumn, ActionColumn})
}
