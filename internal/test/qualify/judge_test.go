package main

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/qualify/probe"
	"gpu_node_exporter/internal/test/qualify/smi"
)

// scrapeAt takes a second, and series whose labels lack the GPU's address and the opening brace.
func scrapeAt(t *testing.T, second int64, series ...[2]string) gpuScrape {
	var text []byte
	for _, s := range series {
		text = fmt.Appendf(text, "gpunode_%s{pci_address=\"a\",%s\n", s[0], s[1])
	}
	s := harness.Must(parseScrape(text))(t)
	s.end = time.Unix(second, 0)
	return gpuScrape{s, "a"}
}

func TestJudgements(t *testing.T) {
	power := func(ours, before, after string) row {
		reading := func(text string) smi.GPU {
			document := "<nvidia_smi_log><gpu><pci><pci_bus_id>0:1:0</pci_bus_id></pci><w>" + text + "</w></gpu></nvidia_smi_log>"
			return harness.Must(smi.ParseQuery([]byte(document)))(t)[0]
		}
		f := numberField("w", nil, tolerance{absolute: 2}, number("w"))
		return f.compare(scrapeAt(t, 0, [2]string{"w", "} " + ours}), reading(before), reading(after))
	}
	totals := func(source string, bytes, seconds float64) row {
		at := func(second int64, bytes, seconds float64) gpuScrape {
			return scrapeAt(t, second, [2]string{"gpu_pcie_source_info", `source="` + source + `"} 1`},
				[2]string{"gpu_pcie_observed_bytes_total", fmt.Sprint(`direction="rx"} `, bytes)},
				[2]string{"gpu_pcie_observed_seconds_total", fmt.Sprint(`direction="rx"} `, seconds)})
		}
		return judgeTotals(model.Receive, probe.Transfer{Bytes: 100}, at(0, 0, 0), at(4, bytes, seconds))[0]
	}
	peak := func(rate string) row {
		s := scrapeAt(t, 0, [2]string{"gpu_pcie_peak_bytes_per_second", `direction="rx"} ` + rate})
		return judgePeak([]probe.Transfer{{Bytes: 5, Seconds: 0.05}}, s)
	}
	counters := func(values ...uint64) (readings []probe.Counters) {
		for i, value := range values {
			readings = append(readings, probe.Counters{Seconds: float64(i), Bytes: [2]uint64{model.Receive: value}})
		}
		return readings
	}
	kilobyte := func(sizes ...uint64) row {
		var calls []probe.Throughput
		for _, size := range sizes {
			around := counters(1<<32-5, 1000*size-5)
			calls = append(calls, probe.Throughput{Kilobytes: 1000, Before: &around[0], After: &around[1]})
		}
		return judgeKilobyte(model.Receive, calls)
	}
	slowdown := func(percents ...float64) row {
		var rounds []round
		for _, percent := range percents {
			rounds = append(rounds, round{stopped: {launches: 100 + percent}, running: {launches: 100}})
		}
		return judgeSlowdown(launches, running, rounds)
	}
	unreadable := func(check string, h hidden) row {
		return judgeUnknown(model.Unknown{Check: check, Reason: model.Unreadable}, h)
	}
	gone := errors.New("gone")
	outward := []probe.Throughput{{Direction: model.Receive, Kilobytes: 10}, {Direction: model.Transmit, Kilobytes: 100}}

	for name, c := range map[string]struct {
		got  row
		want status
	}{
		"between the readings":       {power("150", "200 W", "100 W"), pass},
		"just outside them":          {power("202", "100 W", "200 W"), pass},
		"far outside them":           {power("203", "100 W", "200 W"), fail},
		"zero for N/A":               {power("0", "N/A", "N/A"), fail},
		"unknown unit":               {power("0", "0 kW", "0 kW"), fail},
		"totals with overhead":       {totals("byte_counters", 115, 4), pass},
		"totals with a gap":          {totals("byte_counters", 90, 3), fail},
		"totals counted twice":       {totals("byte_counters", 200, 4), fail},
		"totals of half the time":    {totals("throughput_call", 55, 2), pass},
		"peak of the burst":          {peak("110"), pass},
		"peak of the second":         {peak("5"), fail},
		"peak too high":              {peak("200"), fail},
		"32 bits":                    {judgeWidth(model.Receive, counters(1<<32-9, 5)), pass},
		"64 bits":                    {judgeWidth(model.Receive, counters(1, 1<<33)), pass},
		"31 bits":                    {judgeWidth(model.Receive, counters(1<<31-9, 5)), fail},
		"no wrap seen":               {judgeWidth(model.Receive, counters(1, 5)), skip},
		"no counters":                {judgeWidth(model.Receive, nil), skip},
		"counters in order":          {judgeCounterDirection(model.Receive, counters(1<<32-9, 5)), pass},
		"counters swapped":           {judgeCounterDirection(model.Transmit, counters(1, 500)), fail},
		"counters still":             {judgeCounterDirection(model.Receive, counters(1, 1)), fail},
		"calls in order":             {judgeCallDirection(model.Transmit, outward), pass},
		"calls swapped":              {judgeCallDirection(model.Receive, outward), fail},
		"KB of 1024":                 {kilobyte(1020, 1024, 1027), pass},
		"KB of 1000":                 {kilobyte(998, 1000, 1003), fail},
		"KB in noise":                {kilobyte(900, 1024, 1100), skip},
		"no slowdown":                {slowdown(0.1, 0.2, 0), pass},
		"slowdown":                   {slowdown(0.9, 1, 1.1), fail},
		"slowdown in noise":          {slowdown(-2, 2, 0), skip},
		"Xids with a hidden log":     {unreadable("xid", hidden{kernelLog: gone}), skip},
		"Xids with a readable log":   {unreadable("xid", hidden{sysfs: gone}), fail},
		"NVML check with all hidden": {unreadable("gpu_ecc_uncorrectable", hidden{gone, gone}), fail},
	} {
		if c.got.status != c.want {
			t.Errorf("%s: want %s, got %+v", name, c.want, c.got)
		}
	}
}
