package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/model"
)

// lastMinute summarizes what a GPU was doing, as a label and a value for each line.
func lastMinute(minute model.LastMinute) (fields [][2]string) {
	for _, reading := range minute.Readings {
		fields = append(fields, [2]string{"Reading", stamp(reading.At) + " " + describe(&reading.Values)})
	}
	for _, direction := range slices.Sorted(maps.Keys(minute.Traffic)) {
		fields = append(fields, [2]string{"PCIe " + direction, summarize(minute.Traffic[direction])})
	}
	for _, address := range slices.Sorted(maps.Keys(minute.GPUs)) {
		fields = append(append(fields, [2]string{"GPU", address}), lastMinute(minute.GPUs[address])...)
	}
	return fields
}

func describe(v *model.GPUValues) string {
	var values []string
	add := func(format string, value *float64, unit float64) {
		if value != nil {
			values = append(values, fmt.Sprintf(format, *value/unit))
		}
	}
	add("%.0f %% busy", v.Utilization, 0.01)
	add("%.0f W", v.PowerWatts, 1)
	add("%.0f °C", v.Celsius, 1)
	add("memory %.0f °C", v.MemoryCelsius, 1)
	add("%.0f MHz", model.ValueOf(v.ClockHertz, "sm"), 1e6)
	add("%.1f GiB used", v.Memory.Used, 1<<30)
	add("%.0f PCIe replays", v.PCIeReplays, 1)
	return strings.Join(append(values, v.ThrottledNow...), ", ")
}

func summarize(trace model.SavedTrace) string {
	count := min(len(trace.UnixMillis), len(trace.BytesPerSecond))
	if count == 0 {
		return ""
	}
	rates, last := trace.BytesPerSecond[:count], time.UnixMilli(trace.UnixMillis[count-1])
	return fmt.Sprintf("%d windows in %s, up to %s: median %.2f GB/s, peak %.2f, last %.2f", count, last.Sub(time.UnixMilli(trace.UnixMillis[0])).Round(time.Second/10),
		last.UTC().Format("15:04:05.000"), slices.Sorted(slices.Values(rates))[count/2]/1e9, slices.Max(rates)/1e9, rates[count-1]/1e9)
}
