package report

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/tool/recording"
)

type metricKind uint8

const (
	level metricKind = iota
	rate
	peak
)

// unit is how people read a value in base units.
type unit struct {
	name string
	size float64
}

var (
	watts      = unit{"W", 1}
	celsius    = unit{"°C", 1}
	megahertz  = unit{"MHz", 1e6}
	percent    = unit{"%", 0.01}
	gibibytes  = unit{"GiB", 1 << 30}
	gigabytes  = unit{"GB/s", 1e9}
	kilojoules = unit{"kJ", 1e3}
	inSeconds  = unit{"s", 1}
)

// metric is a column that has a mean, a median and so on.
type metric struct {
	measure recording.Measure
	label   string
	unit    unit
	kind    metricKind
	plotted bool
}

var metrics = []metric{
	{recording.Power, "Power", watts, level, true},
	{recording.PowerLimit, "Power limit", watts, level, false},
	{recording.Temperature, "Temperature", celsius, level, true},
	{recording.MemoryTemperature, "Memory temperature", celsius, level, false},
	{recording.SMClock, "SM clock", megahertz, level, true},
	{recording.MemoryClock, "Memory clock", megahertz, level, false},
	{recording.Utilization, "Utilization", percent, level, true},
	{recording.MemoryUtilization, "Memory utilization", percent, level, false},
	{recording.MemoryUsed, "Memory used", gibibytes, level, true},
	{recording.GraphicsActive, "Graphics engine activity", percent, level, true},
	{recording.SMActive, "SM activity", percent, level, true},
	{recording.SMOccupancy, "SM occupancy", percent, level, false},
	{recording.TensorActive, "Tensor activity", percent, level, true},
	{recording.DRAMActive, "DRAM activity", percent, level, true},
	{recording.FP64Active, "FP64 activity", percent, level, false},
	{recording.FP32Active, "FP32 activity", percent, level, false},
	{recording.FP16Active, "FP16 activity", percent, level, false},
	{recording.PCIeRx, "PCIe in", gigabytes, rate, true},
	{recording.PCIeTx, "PCIe out", gigabytes, rate, true},
	{recording.PCIeRxPeak, "PCIe in, 20 ms peak", gigabytes, peak, true},
	{recording.PCIeTxPeak, "PCIe out, 20 ms peak", gigabytes, peak, true},
	{recording.PCIeCapacity, "PCIe capacity", gigabytes, level, false},
	{recording.NVLinkRx, "NVLink in", gigabytes, rate, true},
	{recording.NVLinkTx, "NVLink out", gigabytes, rate, true},
	{recording.RDMARx, "RDMA in", gigabytes, rate, true},
	{recording.RDMATx, "RDMA out", gigabytes, rate, true},
}

var throttleMeasures = slices.Sorted(maps.Values(recording.ThrottleReasons))

func metricOf(measure recording.Measure) metric {
	return metrics[slices.IndexFunc(metrics, func(m metric) bool { return m.measure == measure })]
}

func (m metric) title() string { return m.label + inBrackets(m.unit.name) }

func (d *Device) summary(m recording.Measure) (Summary, bool) {
	s, ok := d.Metrics[m.String()]
	return s, ok
}

// number has four digits or so, and no exponent.
func (u unit) number(value float64) string {
	value /= u.size
	decimals := 3
	if size := math.Abs(value); size >= 1000 {
		decimals = 0
	} else if size >= 10 || u == percent {
		decimals = 1
	} else if size >= 1 {
		decimals = 2
	}
	scale := math.Pow10(decimals)
	return strconv.FormatFloat(math.Round(value*scale)/scale+0, 'f', -1, 64)
}

func (u unit) format(value float64) string { return strings.TrimSpace(u.number(value) + " " + u.name) }

func seconds(value float64) string { return inSeconds.format(value) }

// tidy drops the noise that sums of floating-point numbers gather.
func tidy(value float64) float64 {
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 11, 64), 64)
	return value
}
