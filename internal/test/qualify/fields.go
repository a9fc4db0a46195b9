package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"

	"gpu_node_exporter/internal/model/pcie"
	"gpu_node_exporter/internal/test/qualify/smi"
)

// field pairs a series with its value in nvidia-smi -q -x.
type field struct {
	metric string
	labels labels
	// textLabel holds the value of a field that is text.
	textLabel model.LabelName
	read      reader
	tolerance tolerance
}

type reader func(smi.GPU) smi.Value

// tolerance is how far ours may lie outside nvidia-smi's readings.
type tolerance struct{ absolute, relative float64 }

var (
	exact       = tolerance{}
	degrees     = tolerance{absolute: 2}
	percentage  = tolerance{absolute: 0.03}
	mebibyte    = tolerance{absolute: 1 << 20}
	millisecond = tolerance{absolute: 1e-3}
)

var fields = []field{
	textField("gpu_info", "gpu", func(g smi.GPU) smi.Value { return smi.Value{State: smi.Present, Text: strconv.Itoa(g.Index)} }),
	textField("gpu_info", "UUID", text("uuid")),
	textField("gpu_info", "model", text("product_name")),
	textField("gpu_info", "serial", text("serial")),
	textField("gpu_info", "vbios_version", text("vbios_version")),
	textField("gpu_info", "minor_number", text("minor_number")),
	textField("gpu_info", "driver_version", text("driver_version")),
	textField("gpu_info", "cuda_version", text("cuda_version")),
	textField("gpu_info", "virtualization", keyword("gpu_virtualization_mode/virtualization_mode", map[string]string{
		"pass-through": "passthrough", "vgpu": "vgpu_guest", "host_vgpu": "vgpu_host", "host_vsga": "vsga_host",
	})),
	textField("gpu_recovery_action_info", "action", keyword("gpu_recovery_action", map[string]string{
		"reset": "gpu_reset", "reboot": "node_reboot",
	})),
	textField("gpu_fabric_state", "state", fabricState),

	numberField("gpu_power_watts", nil, tolerance{2, 0.03}, powerDraw),
	numberField("gpu_power_limit_watts", nil, tolerance{absolute: 0.01},
		number("gpu_power_readings/current_power_limit", "power_readings/enforced_power_limit")),
	numberField("gpu_temperature_celsius", nil, degrees, number("temperature/gpu_temp")),
	numberField("gpu_memory_temperature_celsius", nil, degrees, number("temperature/memory_temp")),
	numberField("gpu_slowdown_margin_celsius", nil, degrees, slowdownMargin),
	numberField("gpu_fan_speed_ratio", nil, percentage, number("fan_speed")),
	numberField("gpu_utilization_ratio", nil, percentage, number("utilization/gpu_util")),
	numberField("gpu_memory_utilization_ratio", nil, percentage, number("utilization/memory_util")),
	numberField("gpu_memory_used_bytes", nil, tolerance{absolute: 4 << 20}, number("fb_memory_usage/used")),
	numberField("gpu_memory_reserved_bytes", nil, mebibyte, number("fb_memory_usage/reserved")),
	numberField("gpu_memory_capacity_bytes", nil, mebibyte, number("fb_memory_usage/total")),
	numberField("gpu_clock_hertz", labels{"clock": "sm"}, tolerance{relative: 0.03}, number("clocks/sm_clock")),
	numberField("gpu_clock_hertz", labels{"clock": "memory"}, exact, number("clocks/mem_clock")),
	numberField("gpu_max_clock_hertz", labels{"clock": "sm"}, exact, number("max_clocks/sm_clock")),
	numberField("gpu_max_clock_hertz", labels{"clock": "memory"}, exact, number("max_clocks/mem_clock")),

	throttleField("sw_power_cap", "sw_power_cap"),
	throttleField("sync_boost", "sync_boost"),
	throttleField("sw_thermal", "sw_therm_slowdown"),
	throttleField("hw_thermal", "hw_therm_slowdown"),
	throttleField("hw_power_brake", "hw_power_brake"),

	numberField("gpu_ecc_volatile_errors_total", corrected, exact, correctedErrors("ecc_errors/volatile/")),
	numberField("gpu_ecc_volatile_errors_total", uncorrected, exact, uncorrectedErrors("ecc_errors/volatile/")),
	numberField("gpu_ecc_lifetime_errors_total", corrected, exact, correctedErrors("ecc_errors/aggregate/")),
	numberField("gpu_ecc_lifetime_errors_total", uncorrected, exact, uncorrectedErrors("ecc_errors/aggregate/")),
	numberField("gpu_remapped_rows_total", corrected, exact, remapped("remapped_row_corr")),
	numberField("gpu_remapped_rows_total", uncorrected, exact, remapped("remapped_row_unc")),
	numberField("gpu_row_remap_pending", nil, exact, remapped("remapped_row_pending")),
	numberField("gpu_row_remap_failed", nil, exact, remapped("remapped_row_failure")),
	numberField("gpu_retired_pages_total", corrected, exact, number("retired_pages/multiple_single_bit_retirement/retired_count")),
	numberField("gpu_retired_pages_total", uncorrected, exact, number("retired_pages/double_bit_retirement/retired_count")),
	numberField("gpu_page_retirement_pending", nil, exact, number("retired_pages/pending_retirement")),

	numberField("gpu_ecc_enabled", labels{"mode": "current"}, exact, number("ecc_mode/current_ecc")),
	numberField("gpu_ecc_enabled", labels{"mode": "pending"}, exact, number("ecc_mode/pending_ecc")),
	numberField("gpu_mig_enabled", labels{"mode": "current"}, exact, number("mig_mode/current_mig")),
	numberField("gpu_mig_enabled", labels{"mode": "pending"}, exact, number("mig_mode/pending_mig")),
	numberField("gpu_persistence_enabled", nil, exact, number("persistence_mode")),
	numberField("gpu_pcie_replays_total", nil, exact, number("pci/replay_counter")),
	numberField("pcie_link_width_lanes", nil, exact, number(linkWidthPath)),
	numberField("pcie_link_speed_transfers_per_second", nil, exact, linkSpeed),
}

const (
	linkWidthPath      = "pci/pci_gpu_link_info/link_widths/current_link_width"
	linkGenerationPath = "pci/pci_gpu_link_info/pcie_gen/"
)

var corrected, uncorrected = labels{"type": "corrected"}, labels{"type": "uncorrected"}

var powerDraw = number("gpu_power_readings/average_power_draw", "gpu_power_readings/instant_power_draw",
	"gpu_power_readings/power_draw", "power_readings/power_draw")

func textField(metric string, label model.LabelName, read reader) field {
	return field{metric: metric, textLabel: label, read: read}
}

func numberField(metric string, l labels, t tolerance, read reader) field {
	return field{metric: metric, labels: l, tolerance: t, read: read}
}

func throttleField(reason model.LabelValue, element string) field {
	path := "clocks_event_reasons_counters/clocks_event_reasons_counters_" + element
	return numberField("gpu_throttled_seconds_total", labels{"reason": reason}, millisecond, number(path))
}

func (f field) name() string {
	name := strings.TrimSpace(f.metric + " " + string(f.textLabel))
	for _, value := range f.labels {
		name += " " + string(value)
	}
	return name
}

func text(path string) reader { return func(g smi.GPU) smi.Value { return g.Text(path) } }

func number(paths ...string) reader { return func(g smi.GPU) smi.Value { return g.Number(paths...) } }

// keyword spells nvidia-smi's words as a label does.
func keyword(path string, renamed map[string]string) reader {
	return func(g smi.GPU) smi.Value {
		value := g.Text(path)
		if value.State == smi.Present {
			value.Text = strings.ReplaceAll(strings.ToLower(value.Text), " ", "_")
		}
		if name, ok := renamed[value.Text]; ok {
			value.Text = name
		}
		return value
	}
}

func fabricState(g smi.GPU) smi.Value {
	state, outcome := keyword("fabric/state", nil)(g), g.Text("fabric/status")
	switch {
	case state.Text != "completed":
		return state
	case outcome.State != smi.Present:
		return outcome
	case outcome.Text != "Success" || g.Text("fabric/health/summary").Text == "Unhealthy":
		state.Text = "failed"
	}
	return state
}

// slowdownMargin is the distance to the lowest threshold on GPUs that have no T.Limit.
func slowdownMargin(g smi.GPU) smi.Value {
	margin, celsius := g.Number("temperature/gpu_temp_tlimit"), g.Number("temperature/gpu_temp")
	lowest := math.Inf(1)
	for _, path := range []string{"temperature/gpu_temp_slow_threshold", "temperature/gpu_temp_max_gpu_threshold"} {
		if threshold := g.Number(path); threshold.State == smi.Present {
			lowest = min(lowest, threshold.Number)
		}
	}
	if margin.State == smi.Present || celsius.State != smi.Present || math.IsInf(lowest, 1) {
		return margin
	}
	return smi.Value{State: smi.Present, Text: fmt.Sprintf("%g C - %s", lowest, celsius.Text), Number: lowest - celsius.Number}
}

func correctedErrors(parent string) reader {
	return func(g smi.GPU) smi.Value { return g.Sum(parent+"sram_correctable", parent+"dram_correctable") }
}

func uncorrectedErrors(parent string) reader {
	sram := parent + "sram_uncorrectable"
	return func(g smi.GPU) smi.Value {
		return g.Sum(sram, sram+"_parity", sram+"_secded", parent+"dram_uncorrectable")
	}
}

// remapped knows that a GPU without remapping has one N/A for the whole section.
func remapped(element string) reader { return number("remapped_rows/"+element, "remapped_rows") }

func linkSpeed(g smi.GPU) smi.Value {
	transfersPerSecond := map[float64]float64{1: 2.5e9, 2: 5e9, 3: 8e9, 4: 16e9, 5: 32e9, 6: 64e9}
	value := g.Number(linkGenerationPath + "current_link_gen")
	if value.State == smi.Present {
		value.Text, value.Number = "Gen"+value.Text, transfersPerSecond[value.Number]
	}
	return value
}

// linkCapacity takes the highest generation, which an idle GPU returns to under traffic.
func linkCapacity(g smi.GPU) smi.Value {
	generation, width := g.Number(linkGenerationPath+"max_link_gen"), g.Number(linkWidthPath)
	if generation.State != smi.Present {
		return generation
	}
	if width.State == smi.Present {
		width.Text, width.Number = "Gen"+generation.Text+" "+width.Text, pcie.Capacity(int(generation.Number), int(width.Number))
	}
	return width
}
