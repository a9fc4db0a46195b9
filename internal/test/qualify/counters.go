package main

import (
	"context"
	"fmt"
	"math"
	"math/bits"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/test/qualify/probe"
)

// exporterKilobyte is what the exporter takes the throughput call's KB for.
const exporterKilobyte = 1024

func (n *node) surveyCounters(ctx context.Context, t *table) error {
	if err := n.requirePCIe(); err != nil {
		return err
	}
	for _, d := range directions {
		job := probe.Job{Task: probe.Survey, Direction: d, Duration: n.scaled(3 * time.Second)}
		result, err := n.probe(ctx, "counters-"+copyNames[d], job)
		if err != nil {
			return err
		}
		t.add(judgeWidth(d, result.Counters), judgeCounterDirection(d, result.Counters))
		t.add(judgeCallDirection(d, result.Throughput), judgeKilobyte(d, result.Throughput))
	}
	return nil
}

const noCounters = "the GPU has no byte counters"

func judgeWidth(d model.Direction, readings []probe.Counters) row {
	r := row{name: fmt.Sprintf("width of the %s counter", d), ours: "32 bits or more"}
	if len(readings) < 2 {
		return r.with(skip, noCounters)
	}
	var highest uint64
	wraps := 0
	for i, reading := range readings {
		highest = max(highest, reading.Bytes[d])
		if i > 0 && reading.Bytes[d] < readings[i-1].Bytes[d] {
			wraps++
		}
	}
	width := bits.Len64(highest)
	r.detail = fmt.Sprintf("went back %d times in %d readings, of which the highest was %#x", wraps, len(readings), highest)
	switch {
	case wraps == 0 && width <= 32:
		return r.with(skip, "it neither wrapped nor passed 32 bits")
	case wraps == 0:
		r.reference = fmt.Sprintf("%d bits or more", width)
	default:
		r.reference = fmt.Sprintf("%d bits", width)
	}
	return r.judged(width >= 32, "the exporter would miscount")
}

// counted allows for one wrap of 32 bits.
func counted(d model.Direction, before, after probe.Counters) float64 {
	if after.Bytes[d] < before.Bytes[d] {
		return float64(uint32(after.Bytes[d] - before.Bytes[d]))
	}
	return float64(after.Bytes[d] - before.Bytes[d])
}

func judgeCounterDirection(copied model.Direction, readings []probe.Counters) row {
	r := row{name: "counter of " + copyNames[copied] + " copies", ours: copied.String()}
	if len(readings) < 2 {
		return r.with(skip, noCounters)
	}
	var rates [2]float64
	seconds := readings[len(readings)-1].Seconds - readings[0].Seconds
	for _, d := range directions {
		for i := 1; i < len(readings); i++ {
			rates[d] += counted(d, readings[i-1], readings[i]) / seconds
		}
	}
	return judgeDirection(r, copied, rates)
}

func judgeCallDirection(copied model.Direction, calls []probe.Throughput) row {
	r := row{name: "throughput call of " + copyNames[copied] + " copies", ours: copied.String()}
	var rates [2][]float64
	for _, call := range calls {
		rates[call.Direction] = append(rates[call.Direction], call.Kilobytes*exporterKilobyte)
	}
	if rates[model.Receive] == nil || rates[model.Transmit] == nil {
		return r.with(skip, "the GPU has no throughput call")
	}
	return judgeDirection(r, copied, [2]float64{mean(rates[model.Receive]), mean(rates[model.Transmit])})
}

func judgeDirection(r row, copied model.Direction, rates [2]float64) row {
	r.reference = fmt.Sprintf("rx %s, tx %s", formatRate(rates[model.Receive]), formatRate(rates[model.Transmit]))
	return r.judged(rates[copied] > 2*rates[opposite(copied)], "the copies do not show in this direction")
}

// judgeKilobyte divides the counter's rate around each call by the call's result. Both count the same overhead.
func judgeKilobyte(d model.Direction, calls []probe.Throughput) row {
	r := row{name: fmt.Sprintf("KB of the %s throughput call", d), ours: fmt.Sprint(exporterKilobyte)}
	var sizes []float64
	for _, call := range calls {
		if call.Direction == d && call.Before != nil && call.After != nil && call.Kilobytes > 0 {
			sizes = append(sizes, counted(d, *call.Before, *call.After)/(call.After.Seconds-call.Before.Seconds)/call.Kilobytes)
		}
	}
	if len(sizes) == 0 {
		return r.with(skip, "it takes both the byte counters and the throughput call")
	}
	size, lower, upper := quantile(sizes, 0.5), quantile(sizes, 0.25), quantile(sizes, 0.75)
	r.reference = fmt.Sprintf("%.1f", size)
	r.detail = fmt.Sprintf("the middle half of %d calls gave %.1f to %.1f", len(sizes), lower, upper)
	// This is a third of the way from 1024 to 1000.
	const margin = 8
	if spread := upper - lower; spread > 3*margin && math.Abs(size-exporterKilobyte) < 2*spread {
		return r.with(skip, "too noisy to tell 1000 from 1024")
	}
	return r.judged(math.Abs(size-exporterKilobyte) <= margin, "traffic from the throughput call would be off by this ratio")
}
