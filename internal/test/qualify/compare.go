package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/test/qualify/smi"
)

const absent = "absent"

func (t tolerance) admits(value, low, high float64) bool {
	slack := t.absolute + t.relative*max(math.Abs(low), math.Abs(high))
	return value >= low-slack && value <= high+slack
}

func (t tolerance) String() string {
	return fmt.Sprintf("±%g ±%g %%", t.absolute, t.relative*100)
}

func formatNumber(value float64) string { return strconv.FormatFloat(value, 'g', 6, 64) }

// compare rates a scrape that was taken between two readings of nvidia-smi.
func (f field) compare(s gpuScrape, before, after smi.GPU) row {
	first, second := f.read(before), f.read(after)
	r := row{name: f.name(), ours: absent, reference: strings.Join(slices.Compact([]string{first.Text, second.Text}), " to ")}
	value, present := s.value(f.metric, f.labels)
	if f.textLabel != "" {
		label := s.label(f.metric, f.textLabel)
		r.ours, present = cmp.Or(label, absent), label != ""
	} else if present {
		r.ours = formatNumber(value)
	}
	switch {
	case first.State == smi.Garbled || second.State == smi.Garbled:
		return r.with(fail, "nvidia-smi's value is not understood")
	case first.State != second.State:
		return r.with(fail, "nvidia-smi gave a value only once")
	case first.State == smi.Missing:
		return r.with(skip, "this nvidia-smi does not print it")
	case first.State == smi.NotAvailable:
		return r.judged(!present, "what nvidia-smi gives as N/A must be absent")
	case !present:
		return f.judgeAbsence(s, r)
	case f.textLabel != "":
		return r.judged(r.ours == first.Text || r.ours == second.Text, "they differ")
	}
	low, high := min(first.Number, second.Number), max(first.Number, second.Number)
	return r.judged(f.tolerance.admits(value, low, high), fmt.Sprintf("%g is not within %g to %g, %s", value, low, high, f.tolerance))
}

func (f field) judgeAbsence(s gpuScrape, r row) row {
	_, merged := s.value(f.metric, labels{"reason": "thermal"})
	switch {
	case strings.HasPrefix(f.metric, "pcie_link_") && len(s.series("pcie_link_info", nil)) == 0:
		return r.with(skip, "sysfs shows no link for this GPU")
	case merged && f.labels["reason"] != "sw_power_cap" && f.labels["reason"] != "sync_boost":
		return r.with(skip, "before driver 580.82 the exporter has one reason, thermal")
	default:
		return r.with(fail, "nvidia-smi has a value")
	}
}
