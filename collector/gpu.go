package collector

import (
	"slices"
	"strconv"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/xid"
)

const (
	labelAddress = "pci_address"
	readRarely   = " Read every 30 s."
)

var gpuLabels = []string{"gpu", "UUID", labelAddress}

func gpuLabelValues(d *model.GPU) []string {
	return []string{strconv.Itoa(d.Index), d.UUID, d.Address}
}

func answeringGPUs(r *model.Evaluation) []*model.GPU {
	return slices.DeleteFunc(slices.Clone(r.GPU.Devices), func(d *model.GPU) bool { return d.Status != model.GPUAnswering })
}

func perGPU(rows ...row[*model.GPU]) table {
	return newTable(gpuLabels, answeringGPUs, gpuLabelValues, rows...)
}

// part is one of several parts of a GPU, such as a link or a MIG instance.
type part[T any] struct {
	labels []string
	of     T
}

// perPart makes a table over the parts of each GPU. parts calls add for each, with the values of names.
func perPart[T any](names []string, parts func(d *model.GPU, add func(T, ...string)), rows ...row[T]) table {
	wrapped := make([]row[part[T]], len(rows))
	for i, r := range rows {
		wrapped[i] = row[part[T]]{Metric: r.Metric, read: func(p part[T], s series) { r.read(p.of, s) }}
	}
	return newTable(slices.Concat(gpuLabels, names), func(r *model.Evaluation) (all []part[T]) {
		for _, d := range answeringGPUs(r) {
			parts(d, func(of T, labels ...string) { all = append(all, part[T]{append(gpuLabelValues(d), labels...), of}) })
		}
		return all
	}, func(p part[T]) []string { return p.labels }, wrapped...)
}

// nvmlFailed is false on a node that has no GPU or has released NVML.
func nvmlFailed(r *model.Evaluation) bool {
	switch r.GPU.State {
	case model.NVMLAttached:
		for address, up := range r.Health.Up {
			if onBus := r.PCI.Devices[address]; !up && (r.GPU.Device(address) != nil || onBus != nil && onBus.Driver == "nvidia") {
				return true
			}
		}
		return r.GPU.Slow || slices.ContainsFunc(r.GPU.Devices, func(d *model.GPU) bool { return d.Slow })
	case model.NVMLNoDriver, model.NVMLReleasing, model.NVMLReleased:
		return false
	default:
		return true
	}
}

var gpuCollector = &Collector{
	Name: "gpu", Help: "Power, temperature, load, memory and memory errors, from NVML.", Needs: model.Sources{model.SourceGPU, model.SourcePCI}, failed: nvmlFailed,
	tables: []table{
		nodeTable(
			custom(typeGauge, "gpu_up", "1 while the GPU answers, 0 when it is lost or silent. Absent while it cannot be asked or is only slow.",
				[]string{labelAddress}, func(r *model.Evaluation, s series) {
					for address, up := range r.Health.Up {
						s.add(oneIf(up), address)
					}
				}),
			stateSet("nvml_state", "The state of the connection to NVML.", model.NVMLStates, func(r *model.Evaluation) model.NVMLState { return r.GPU.State }),
			gauge("nvml_rare_values_age_seconds", "The age of the oldest of the values that are read every 30 s.", func(r *model.Evaluation) (oldest *float64) {
				for _, d := range answeringGPUs(r) {
					oldest = new(max(model.OrZero(oldest), d.Values.Wear.Age.Seconds()))
				}
				return oldest
			}),
			counter("nvml_restarts_total", "Times that the NVML process was replaced after it had attached.", func(r *model.Evaluation) *uint64 { return &r.GPU.Restarts }),
			custom(typeGauge, "gpu_info", "The GPU's identity and its driver's version.",
				slices.Concat(gpuLabels, []string{"model", "serial", "vbios_version", "minor_number", "driver_version", "cuda_version", "virtualization"}),
				func(r *model.Evaluation, s series) {
					for _, d := range answeringGPUs(r) {
						s.add(1, append(gpuLabelValues(d), d.Model, d.Serial, d.VBIOS, d.Minor, r.GPU.DriverVersion, r.GPU.CUDAVersion, d.Virtualization)...)
					}
				}),
		),
		perGPU(
			gauge("gpu_power_watts", "Power drawn. Most GPUs give the mean of the last second.", func(d *model.GPU) *float64 { return d.Values.PowerWatts }),
			gauge("gpu_power_limit_watts", "The power limit in force.", func(d *model.GPU) *float64 { return d.Values.PowerLimitWatts }),
			gauge("gpu_default_power_limit_watts", "The GPU's default power limit.", func(d *model.GPU) *float64 { return d.Values.DefaultPowerLimitWatts }),
			gauge("gpu_module_power_watts", "Power drawn by a Grace module, its CPU included. All its GPUs report the same value.", func(d *model.GPU) *float64 { return d.Values.ModulePowerWatts }),
			counter("gpu_energy_joules_total", "Energy used since the driver loaded.", func(d *model.GPU) *float64 { return d.Values.EnergyJoules }),
			gauge("gpu_temperature_celsius", "Temperature of the GPU.", func(d *model.GPU) *float64 { return d.Values.Celsius }),
			gauge("gpu_memory_temperature_celsius", "Temperature of the memory.", func(d *model.GPU) *float64 { return d.Values.MemoryCelsius }),
			gauge("gpu_slowdown_margin_celsius", "Degrees left until the GPU is throttled for heat.", func(d *model.GPU) *float64 { return d.Values.SlowdownMarginCelsius }),
			gauge("gpu_fan_speed_ratio", "The fan's intended speed, as a share of its usual maximum.", func(d *model.GPU) *float64 { return d.Values.FanRatio }),
			gauge("gpu_utilization_ratio", "Share of the last second or less in which any kernel ran.", func(d *model.GPU) *float64 { return d.Values.Utilization }),
			gauge("gpu_memory_utilization_ratio", "Share of that time in which memory was read or written.", func(d *model.GPU) *float64 { return d.Values.MemoryUtilization }),
			gauge("gpu_memory_used_bytes", "Memory allocated. Before driver 510 it includes the reserved part.", func(d *model.GPU) *float64 { return d.Values.Memory.Used }),
			gauge("gpu_memory_reserved_bytes", "Memory kept by the driver and firmware.", func(d *model.GPU) *float64 { return d.Values.Memory.Reserved }),
			gauge("gpu_memory_capacity_bytes", "The GPU's total memory.", func(d *model.GPU) *float64 { return d.Values.Memory.Capacity }),
			labeled(typeGauge, "clock", "gpu_clock_hertz", "Speed of the sm and memory clocks.", func(d *model.GPU) map[string]float64 { return d.Values.ClockHertz }),
			labeled(typeGauge, "clock", "gpu_max_clock_hertz", "Maximum speed of the sm and memory clocks.", func(d *model.GPU) map[string]float64 { return d.Values.MaxClockHertz }),
			labeled(typeCounter, "reason", "gpu_throttled_seconds_total",
				"Time that the clocks were throttled: sw_power_cap, sync_boost, sw_thermal, hw_thermal, hw_power_brake. Before driver 580.82 the last three are one, thermal.",
				func(d *model.GPU) map[string]float64 { return d.Values.ThrottledSeconds }),
			labeled(typeCounter, "type", "gpu_ecc_volatile_errors_total", "ECC errors since the last reset, corrected and uncorrected.", func(d *model.GPU) map[string]float64 { return d.Values.VolatileECC }),
			labeled(typeCounter, "type", "gpu_ecc_lifetime_errors_total", "ECC errors over the GPU's life.", func(d *model.GPU) map[string]float64 { return d.Values.LifetimeECC }),
			labeled(typeCounter, "type", "gpu_remapped_rows_total", "Memory rows remapped, by the type of error. Ampere and later.", func(d *model.GPU) map[string]float64 { return d.Values.RemappedRows }),
			flag("gpu_row_remap_pending", "1 if a remapping waits for a reset.", func(d *model.GPU) *bool { return d.Values.RowRemapPending }),
			flag("gpu_row_remap_failed", "1 if a remapping has ever failed.", func(d *model.GPU) *bool { return d.Values.RowRemapFailed }),
			labeled(typeCounter, "type", "gpu_retired_pages_total", "Memory pages retired, by the type of error. Before Ampere.", func(d *model.GPU) map[string]float64 { return d.Values.RetiredPages }),
			flag("gpu_page_retirement_pending", "1 if a retirement waits for a reset.", func(d *model.GPU) *bool { return d.Values.PageRetirementPending }),
			flag("gpu_sram_threshold_exceeded", "1 if uncorrectable SRAM errors have passed the threshold for returning the GPU to the vendor."+readRarely, func(d *model.GPU) *bool { return d.Values.Wear.SRAMThresholdExceeded }),
			flag("gpu_memory_unrepairable", "1 if memory has a fault that cannot be repaired."+readRarely, func(d *model.GPU) *bool { return d.Values.Wear.Unrepairable }),
			labeled(typeGauge, "type", "gpu_repair_pending", "1 if the repair of a channel, tpc or bank waits for a reset."+readRarely, func(d *model.GPU) map[string]float64 { return d.Values.Wear.RepairPending }),
			gauge("gpu_exhausted_memory_banks", "Memory banks that have no spare row left."+readRarely, func(d *model.GPU) *float64 { return d.Values.Wear.ExhaustedBanks }),
			flag("gpu_inforom_valid", "1 if the InfoROM's checksums are right. Read hourly.", func(d *model.GPU) *bool { return d.Values.InfoROMValid }),
			flag("gpu_confidential_ready", "Under confidential computing, 1 if the GPU accepts work.", func(d *model.GPU) *bool { return d.Values.AcceptsWork }),
			modeRow("gpu_ecc_enabled", "1 if ECC is on, in the current mode and in the one pending for the next reset.", func(d *model.GPU) *model.Mode { return d.Values.ECCMode }),
			flag("gpu_persistence_enabled", "1 if persistence mode is on.", func(d *model.GPU) *bool { return d.Values.Persistence }),
			info("gpu_recovery_action_info", "What the driver says the GPU needs: none, gpu_reset, node_reboot and others, or the driver's number.", []string{"action"},
				func(d *model.GPU) []string {
					if d.Values.RecoveryAction == nil {
						return nil
					}
					name, _ := xid.Recovery(*d.Values.RecoveryAction)
					return known(name)
				}),
			counter("gpu_pcie_replays_total", "PCIe packets that the GPU had to send again.", func(d *model.GPU) *float64 { return d.Values.PCIeReplays }),
		),
	},
}

func modeRow(name, help string, get func(*model.GPU) *model.Mode) row[*model.GPU] {
	return custom(typeGauge, name, help, []string{"mode"}, func(d *model.GPU, s series) {
		if mode := get(d); mode != nil {
			s.add(oneIf(mode.Current), "current")
			s.add(oneIf(mode.Pending), "pending")
		}
	})
}
