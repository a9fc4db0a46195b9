package report

import (
	"cmp"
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
	// GPUs names, for a figure of the worst GPU, which one that is. A name is empty where none stands out.
	GPUs []string `json:"gpus,omitempty"`

	label string
	unit  unit
}

// The ways in which a run's devices make one figure.
const (
	ofAll   = "total"
	onMean  = "mean"
	highest = "max"
	lowest  = "min"
)

const faultsMetric = "faults"

type figure struct {
	Compared
	// One of these is set. The figure of ofGPU is that of the worst GPU.
	of    func(*Run) *float64
	ofGPU func(*GPU) *float64
}

func figures() []figure {
	ofRun := func(metric, statistic, label string, u unit, of func(*Run) *float64) figure {
		return figure{Compared: Compared{Metric: metric, Statistic: statistic, label: label, unit: u}, of: of}
	}
	ofWorst := func(metric, statistic, label string, u unit, of func(*GPU) *float64) figure {
		f := ofRun(metric, statistic, label, u, nil)
		f.ofGPU = of
		return f
	}
	all := []figure{
		ofRun("duration_seconds", ofAll, "Duration", inSeconds, func(r *Run) *float64 { return &r.Duration }),
		ofRun("gpus", ofAll, "GPUs", unit{size: 1}, func(r *Run) *float64 { return new(float64(len(r.GPUs))) }),
		ofRun("energy_joules", ofAll, "Energy", kilojoules, func(r *Run) *float64 { return r.Energy }),
		ofWorst("throttled_seconds", highest, "Throttled, worst GPU", inSeconds, func(g *GPU) *float64 { return g.Throttled }),
		ofWorst(recording.PCIeRxNearCapacity.String(), highest, "PCIe in near capacity, worst GPU", inSeconds, nearCapacity("rx")),
		ofWorst(recording.PCIeTxNearCapacity.String(), highest, "PCIe out near capacity, worst GPU", inSeconds, nearCapacity("tx")),
		ofRun(faultsMetric, ofAll, "Faults", unit{size: 1}, (*Run).faultCount),
		ofWorst("slowest_gpu_sm_clock_hertz", lowest, "Mean SM clock, slowest GPU", megahertz, busyMean(recording.SMClock)),
		ofWorst("hottest_gpu_temperature_celsius", highest, "Mean temperature, hottest GPU", celsius, busyMean(recording.Temperature)),
		ofWorst("peak_gpu_temperature_celsius", highest, "Peak temperature", celsius, func(g *GPU) *float64 {
			if s, known := g.summary(recording.Temperature); known {
				return &s.Max
			}
			return nil
		}),
	}
	for _, m := range metrics {
		statistic, label := onMean, m.label+", mean"
		if m.kind == peak {
			statistic, label = highest, m.label
		}
		all = append(all, ofRun(m.measure.String(), statistic, label, m.unit, m.across))
	}
	return all
}

func compare(runs []*Run) (comparison []Compared) {
	if len(runs) < 2 {
		return nil
	}
	for _, f := range figures() {
		for _, run := range runs {
			if f.of != nil {
				f.Values = append(f.Values, f.of(run))
			} else {
				value, name := f.worst(run)
				f.Values, f.GPUs = append(f.Values, value), append(f.GPUs, name)
			}
			f.Changes = append(f.Changes, change(f.Values[0], f.Values[len(f.Values)-1]))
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
	count := len(faults(r.Conclusion.Problems))
	if r.Faults == nil && count == 0 {
		return nil
	}
	return new(float64(count))
}

func nearCapacity(direction string) func(*GPU) *float64 {
	return func(g *GPU) *float64 {
		if value, known := g.NearCapacity[direction]; known {
			return &value
		}
		return nil
	}
}

// busyMean leaves out an idle GPU, whose clock is low by design.
func busyMean(m recording.Measure) func(*GPU) *float64 {
	return func(g *GPU) *float64 {
		if s, known := g.summary(m); known && !g.idle() {
			return &s.Mean
		}
		return nil
	}
}

// worst gives no name if all the GPUs are about the same.
func (f figure) worst(r *Run) (value *float64, name string) {
	gpus := slices.DeleteFunc(slices.Clone(r.GPUs), func(g *GPU) bool { return f.ofGPU(g) == nil })
	if len(gpus) == 0 {
		return nil, ""
	}
	byValue := func(a, b *GPU) int { return cmp.Compare(*f.ofGPU(a), *f.ofGPU(b)) }
	worst, best := slices.MaxFunc(gpus, byValue), slices.MinFunc(gpus, byValue)
	if f.Statistic == lowest {
		worst, best = best, worst
	}
	if value = f.ofGPU(worst); f.unit.apart(*f.ofGPU(best), *value) {
		name = worst.name()
	}
	return value, name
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
