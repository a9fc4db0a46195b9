package report

import (
	"slices"

	"gpu_node_exporter/internal/tool/recording"
)

// Compared is one figure of every run, in their order. It is null for a run that lacks it.
type Compared struct {
	Metric    string     `json:"metric"`
	Statistic string     `json:"statistic"`
	Values    []*float64 `json:"values"`
	// Changes are from the first run, as shares of it.
	Changes []*float64 `json:"change_ratios"`

	label string
	unit  unit
}

// The ways in which a run's devices make one figure.
const (
	ofAll   = "total"
	onMean  = "mean"
	highest = "max"
)

type figure struct {
	Compared
	of func(*Run) *float64
}

func figures() []figure {
	named := func(metric, statistic, label string, u unit) Compared {
		return Compared{Metric: metric, Statistic: statistic, label: label, unit: u}
	}
	all := []figure{
		{named("duration_seconds", ofAll, "Duration", inSeconds), func(r *Run) *float64 { return &r.Duration }},
		{named("gpus", ofAll, "GPUs", unit{size: 1}), func(r *Run) *float64 { return new(float64(len(r.GPUs))) }},
		{named("energy_joules", ofAll, "Energy", kilojoules), func(r *Run) *float64 { return r.Energy }},
		{named("throttled_seconds", highest, "Throttled, worst GPU", inSeconds), worst(func(g *GPU) *float64 { return g.Throttled })},
		{named(recording.PCIeRxNearCapacity.String(), highest, "PCIe in near capacity, worst GPU", inSeconds), worst(nearCapacity("rx"))},
		{named(recording.PCIeTxNearCapacity.String(), highest, "PCIe out near capacity, worst GPU", inSeconds), worst(nearCapacity("tx"))},
		{named("faults", ofAll, "Faults", unit{size: 1}), (*Run).faultCount},
	}
	for _, m := range metrics {
		statistic, label := onMean, m.label+", mean"
		if m.kind == peak {
			statistic, label = highest, m.label
		}
		all = append(all, figure{named(m.measure.String(), statistic, label, m.unit), m.across})
	}
	return all
}

func compare(runs []*Run) (comparison []Compared) {
	if len(runs) < 2 {
		return nil
	}
	for _, f := range figures() {
		first := f.of(runs[0])
		for _, run := range runs {
			value := f.of(run)
			f.Values, f.Changes = append(f.Values, value), append(f.Changes, change(first, value))
		}
		if slices.ContainsFunc(f.Values, func(value *float64) bool { return value != nil }) {
			comparison = append(comparison, f.Compared)
		}
	}
	return comparison
}

func change(from, to *float64) *float64 {
	const tiny = 1e-9
	if from == nil || to == nil || *from < tiny {
		return nil
	}
	return new(tidy((*to - *from) / *from))
}

func (r *Run) faultCount() *float64 {
	if r.Faults == nil {
		return nil
	}
	return new(countFaults(r.Faults))
}

func nearCapacity(direction string) func(*GPU) *float64 {
	return func(g *GPU) *float64 {
		if value, known := g.NearCapacity[direction]; known {
			return &value
		}
		return nil
	}
}

func worst(of func(*GPU) *float64) func(*Run) *float64 {
	return func(r *Run) (most *float64) {
		for _, g := range r.GPUs {
			if value := of(g); value != nil && (most == nil || *value > *most) {
				most = value
			}
		}
		return most
	}
}

// across is the mean of the devices' means, or the highest of their peaks.
func (m metric) across(r *Run) *float64 {
	var values []float64
	for _, d := range r.combinable(m) {
		if s, known := d.summary(m.measure); known && m.kind == peak {
			values = append(values, s.Max)
		} else if known {
			values = append(values, s.Mean)
		}
	}
	if values == nil {
		return nil
	}
	return new(tidy(m.combine(values)))
}

// combine makes one value of those of several devices.
func (m metric) combine(values []float64) float64 {
	var sum, most float64
	for _, value := range values {
		sum, most = sum+value, max(most, value)
	}
	if m.kind == peak {
		return most
	}
	return sum / float64(max(len(values), 1))
}

type namedDevice struct {
	*Device
	name string
	// place is among the GPUs and their instances, or among the ports.
	place int
}

func (r *Run) devices() (all []namedDevice) {
	for i, g := range r.GPUs {
		all = append(all, namedDevice{&g.Device, g.name(), i})
	}
	for i, p := range r.Instances {
		all = append(all, namedDevice{&p.Device, p.Name, len(r.GPUs) + i})
	}
	for i, p := range r.Ports {
		all = append(all, namedDevice{&p.Device, p.Name, i})
	}
	return all
}

// combinable leaves out the MIG instances where a GPU has the metric, which would count them twice.
func (r *Run) combinable(m metric) []namedDevice {
	all := r.devices()
	if slices.ContainsFunc(r.GPUs, func(g *GPU) bool { _, known := g.summary(m.measure); return known }) {
		return slices.Delete(all, len(r.GPUs), len(r.GPUs)+len(r.Instances))
	}
	return all
}
