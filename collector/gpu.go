package collector

import (
	"slices"
	"strconv"

	"gpu_node_exporter/internal/model/xid"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/source/gpu"
)

const labelAddress = "pci_address"

var gpuLabels = []string{"gpu", "UUID", labelAddress}

func gpuLabelValues(d *gpu.Device) []string {
	return []string{strconv.Itoa(d.Index), d.UUID, d.Address}
}

func answeringGPUs(r *monitor.Report) []*gpu.Device {
	return slices.DeleteFunc(slices.Clone(r.GPU.Devices), func(d *gpu.Device) bool { return d.Status != gpu.Answering })
}

func perGPU(rows ...row[*gpu.Device]) table {
	return over(gpuLabels, answeringGPUs, gpuLabelValues, rows...)
}

// part is one of several things of a GPU, such as a link or a MIG instance.
type part[T any] struct {
	labels []string
	of     T
}

// perPart makes a table over the parts of each GPU. parts calls add for each, with the values of names.
func perPart[T any](names []string, parts func(d *gpu.Device, add func(T, ...string)), rows ...row[T]) table {
	wrapped := make([]row[part[T]], len(rows))
	for i, r := range rows {
		wrapped[i] = row[part[T]]{Metric: r.Metric, read: func(p part[T], s series) { r.read(p.of, s) }}
	}
	return over(slices.Concat(gpuLabels, names), func(r *monitor.Report) (all []part[T]) {
		for _, d := range answeringGPUs(r) {
			parts(d, func(of T, labels ...string) { all = append(all, part[T]{append(gpuLabelValues(d), labels...), of}) })
		}
		return all
	}, func(p part[T]) []string { return p.labels }, wrapped...)
}

// nvmlFailed is false on a node that has no GPU or has been told to let go.
func nvmlFailed(r *monitor.Report) bool {
	switch r.GPU.State {
	case gpu.Attached:
		for address, up := range r.Health.Up {
			if onBus := r.PCI.Devices[address]; !up && (r.GPU.Device(address) != nil || onBus != nil && onBus.Driver == "nvidia") {
				return true
			}
		}
		return false
	case gpu.NoDriver, gpu.Releasing, gpu.Released:
		return false
	default:
		return true
	}
}

var gpuCollector = &Collector{
	Name: "gpu", Help: "Power, temperature, load, memory and memory errors, from NVML.", Needs: node.GPU | node.PCI, failed: nvmlFailed,
	tables: []table{
		once(
			custom(typeGauge, "gpu_up", "1 while the GPU answers, 0 when it is lost. Absent while it cannot be asked, as when released or on vfio-pci.",
				[]string{labelAddress}, func(r *monitor.Report, s series) {
					for address, up := range r.Health.Up {
						s.add(oneIf(up), address)
					}
				}),
			stateSet("nvml_state", "How things stand between the exporter and NVML.", gpu.States, func(r *monitor.Report) gpu.State { return r.GPU.State }),
			counter("nvml_restarts_total", "Times that the NVML process was replaced after it had attached.", func(r *monitor.Report) *uint64 { return &r.GPU.Restarts }),
			custom(typeGauge, "gpu_info", "The GPU's identity and its driver's version.",
				slices.Concat(gpuLabels, []string{"model", "serial", "vbios_version", "minor_number", "driver_version", "cuda_version", "virtualization"}),
				func(r *monitor.Report, s series) {
					for _, d := range answeringGPUs(r) {
						s.add(1, append(gpuLabelValues(d), d.Model, d.Serial, d.VBIOS, d.Minor, r.GPU.DriverVersion, r.GPU.CUDAVersion, d.Virtualization)...)
					}
				}),
		),
		perGPU(
			gauge("gpu_power_watts", "Power drawn. Most GPUs give the mean of the last second.", func(d *gpu.Device) *float64 { return d.Values.PowerWatts }),
			gauge("gpu_power_limit_watts", "The power limit in force.", func(d *gpu.Device) *float64 { return d.Values.PowerLimitWatts }),
			counter("gpu_energy_joules_total", "Energy used since the driver loaded.", func(d *gpu.Device) *float64 { return d.Values.EnergyJoules }),
			gauge("gpu_temperature_celsius", "Temperature of the GPU.", func(d *gpu.Device) *float64 { return d.Values.Celsius }),
			gauge("gpu_memory_temperature_celsius", "Temperature of the memory.", func(d *gpu.Device) *float64 { return d.Values.MemoryCelsius }),
			gauge("gpu_slowdown_margin_celsius", "Degrees left until the GPU slows down for heat.", func(d *gpu.Device) *float64 { return d.Values.SlowdownMarginCelsius }),
			gauge("gpu_fan_speed_ratio", "The fan's intended speed, as a share of its usual maximum.", func(d *gpu.Device) *float64 { return d.Values.FanRatio }),
			gauge("gpu_utilization_ratio", "Share of the last second or less in which any kernel ran.", func(d *gpu.Device) *float64 { return d.Values.Utilization }),
			gauge("gpu_memory_utilization_ratio", "Share of that time in which memory was read or written.", func(d *gpu.Device) *float64 { return d.Values.MemoryUtilization }),
			gauge("gpu_memory_used_bytes", "Memory allocated. Before driver 510 it includes the reserved part.", func(d *gpu.Device) *float64 { return d.Values.Memory.Used }),
			gauge("gpu_memory_reserved_bytes", "Memory kept by the driver and firmware.", func(d *gpu.Device) *float64 { return d.Values.Memory.Reserved }),
			gauge("gpu_memory_capacity_bytes", "All the GPU's memory.", func(d *gpu.Device) *float64 { return d.Values.Memory.Capacity }),
			by(typeGauge, "clock", "gpu_clock_hertz", "Speed of the sm and memory clocks.", func(d *gpu.Device) map[string]float64 { return d.Values.ClockHertz }),
			by(typeGauge, "clock", "gpu_max_clock_hertz", "Top speed of those clocks.", func(d *gpu.Device) map[string]float64 { return d.Values.MaxClockHertz }),
			by(typeCounter, "reason", "gpu_throttled_seconds_total",
				"Time that clocks were held down: sw_power_cap, sync_boost, sw_thermal, hw_thermal, hw_power_brake. Before driver 580.82 the last three are one, thermal.",
				func(d *gpu.Device) map[string]float64 { return d.Values.ThrottledSeconds }),
			by(typeCounter, "type", "gpu_ecc_volatile_errors_total", "ECC errors since the last reset, corrected and uncorrected.", func(d *gpu.Device) map[string]float64 { return d.Values.VolatileECC }),
			by(typeCounter, "type", "gpu_ecc_lifetime_errors_total", "ECC errors over the GPU's life.", func(d *gpu.Device) map[string]float64 { return d.Values.LifetimeECC }),
			by(typeCounter, "type", "gpu_remapped_rows_total", "Memory rows remapped, by the type of error. Ampere and later.", func(d *gpu.Device) map[string]float64 { return d.Values.RemappedRows }),
			flag("gpu_row_remap_pending", "1 if a remapping waits for a reset.", func(d *gpu.Device) *bool { return d.Values.RowRemapPending }),
			flag("gpu_row_remap_failed", "1 if a remapping has ever failed.", func(d *gpu.Device) *bool { return d.Values.RowRemapFailed }),
			by(typeCounter, "type", "gpu_retired_pages_total", "Memory pages retired, by the type of error. Before Ampere.", func(d *gpu.Device) map[string]float64 { return d.Values.RetiredPages }),
			flag("gpu_page_retirement_pending", "1 if a retirement waits for a reset.", func(d *gpu.Device) *bool { return d.Values.PageRetirementPending }),
			modeRow("gpu_ecc_enabled", "1 if ECC is on, in the current mode and in the one pending for the next reset.", func(d *gpu.Device) *gpu.Mode { return d.Values.ECCMode }),
			flag("gpu_persistence_enabled", "1 if persistence mode is on.", func(d *gpu.Device) *bool { return d.Values.Persistence }),
			info("gpu_recovery_action_info", "What the driver says the GPU needs: none, gpu_reset, node_reboot and others, or the driver's number.", []string{"action"},
				func(d *gpu.Device) []string {
					if d.Values.RecoveryAction == nil {
						return nil
					}
					name, _ := xid.Recovery(*d.Values.RecoveryAction)
					return known(name)
				}),
			counter("gpu_pcie_replays_total", "PCIe packets that the GPU had to send again.", func(d *gpu.Device) *float64 { return d.Values.PCIeReplays }),
		),
	},
}

func modeRow(name, help string, get func(*gpu.Device) *gpu.Mode) row[*gpu.Device] {
	return custom(typeGauge, name, help, []string{"mode"}, func(d *gpu.Device, s series) {
		if mode := get(d); mode != nil {
			s.add(oneIf(mode.Current), "current")
			s.add(oneIf(mode.Pending), "pending")
		}
	})
}
