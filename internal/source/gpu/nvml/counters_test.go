package nvml

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"gpu_node_exporter/internal/model/pcie"
)

func TestWrappingCountersNeverGiveAWrongRate(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 200 {
		differ, rate, start := counterDiffer{ceiling: pcie.Capacity(5, 16)}, random.Float64()*60e9, time.Now()
		elapsed, offset := time.Duration(0), random.Uint64()
		for i := range 100 {
			gap := 20 * time.Millisecond
			stalled := random.IntN(10) == 0
			if stalled {
				gap = time.Duration(69+random.IntN(500)) * time.Millisecond
			}
			elapsed += gap
			count := (offset + uint64(rate*elapsed.Seconds())) & math.MaxUint32
			windows := differ.next(counterReading{start.Add(elapsed), start.Add(elapsed), [2]uint64{count, 0}})
			if (len(windows) == 0) != (stalled || i == 0) {
				t.Fatalf("%d windows after %s", len(windows), gap)
			}
			if len(windows) > 0 && math.Abs(float64(windows[0].Bytes)-rate*gap.Seconds()) > 2 {
				t.Fatalf("%+v at %g B/s", windows[0], rate)
			}
		}
	}
}
