package record

import (
	"cmp"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/tool/recording"
)

// windowDelay is more than a window can take to reach us.
const windowDelay = 3 * time.Second

var pcieMeasures = [2]struct{ mean, peak, nearCapacity recording.Measure }{
	model.Receive:  {recording.PCIeRx, recording.PCIeRxPeak, recording.PCIeRxNearCapacity},
	model.Transmit: {recording.PCIeTx, recording.PCIeTxPeak, recording.PCIeTxNearCapacity},
}

// flowTracker follows one direction of a GPU's link from row to row.
type flowTracker struct {
	last model.Flow
	// peak is the highest rate since the last row, among the windows that ended by seen.
	peak float64
	seen time.Time
}

func (t *tracker) notePeaks(n *node.Node) {
	traces := n.Traces(t.peaksNoted.Add(-windowDelay))
	t.peaksNoted = time.Now()
	for address, trace := range traces {
		for direction, points := range trace {
			f := &t.gpu(address).flows[direction]
			for _, point := range points {
				if point.End().After(f.seen) {
					f.peak, f.seen = max(f.peak, float64(point.Rate)), point.End()
				}
			}
		}
	}
}

func (g *gpuTracker) putPCIe(row *recording.Row, traffic *model.Traffic) {
	first := !g.answered
	if g.answered = true; traffic == nil {
		return
	}
	row.Put(recording.PCIeCapacity, traffic.Capacity)
	for direction, flow := range traffic.Flows {
		f, m := &g.flows[direction], pcieMeasures[direction]
		last, peak := f.last, f.peak
		if flow.Seconds <= last.Seconds {
			continue
		}
		f.last, f.peak = flow, 0
		if first { // what came before the first row is not the run's
			continue
		}
		mean := (flow.Bytes - last.Bytes) / (flow.Seconds - last.Seconds)
		// A window's own rate allows for a reading that was delayed, which the totals leave to the next window.
		if flow.Windows == last.Windows+1 {
			mean = flow.RateSum - last.RateSum
		}
		row.Set(m.mean, rounded(mean))
		row.Set(m.peak, rounded(max(peak, mean)))
		if flow.NearCapacitySeconds != nil {
			row.Set(m.nearCapacity, *flow.NearCapacitySeconds-*cmp.Or(last.NearCapacitySeconds, new(0.0)))
		}
	}
}
