package nvml

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/pcie"
	"gpu_node_exporter/internal/source/gpu/nvml/poller"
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
			windows := differ.next(poller.Reading{Before: start.Add(elapsed), After: start.Add(elapsed), Bytes: [2]uint64{count, 0}})
			if (len(windows) == 0) != (stalled || i == 0) {
				t.Fatalf("%d windows after %s", len(windows), gap)
			}
			if len(windows) > 0 && math.Abs(float64(windows[0].Bytes)-rate*gap.Seconds()) > 2 {
				t.Fatalf("%+v at %g B/s", windows[0], rate)
			}
		}
	}
}

func TestWhichStepsOfACounterAreObserved(t *testing.T) {
	const wrap = 1 << 32
	for name, c := range map[string]struct {
		generation int
		gap        time.Duration
		// counts are three readings, and bytes is what is observed between the last two; zero for no window.
		counts [3]uint64
		bytes  uint64
	}{
		"a reset at rest":                   {5, 20 * ms, [3]uint64{3e9, 3e9, 0}, 0},
		"a reset that the link could carry": {5, 20 * ms, [3]uint64{4e9, 4e9 + 17e3, 9e3}, 0},
		"a reset under light traffic":       {5, 20 * ms, [3]uint64{3.5e9, 3.52e9, 15e6}, 0},
		"a reset of a wide counter":         {5, 20 * ms, [3]uint64{9e9, 9e9, 0}, 0},
		"a wrap at rest":                    {5, 20 * ms, [3]uint64{wrap - 20e3, wrap - 10e3, 0}, 10e3},
		"a wrap to zero at a steady rate":   {5, 20 * ms, [3]uint64{wrap - 2e9, wrap - 1e9, 0}, 1e9},
		"a wrap as a burst begins":          {5, 20 * ms, [3]uint64{wrap - 5e8, wrap - 5e8, 3e8}, 8e8},
		"a lump beyond the link's rate":     {5, 20 * ms, [3]uint64{0, 0, 1.4e9}, 1.4e9},
		"a full Gen6 link":                  {6, 20 * ms, [3]uint64{0, 2.4e9, 4.8e9 - wrap}, 2.4e9},
		"Gen6, 15 ms late":                  {6, 35 * ms, [3]uint64{0, 1e9, 2e9}, 1e9},
		"Gen6, 16 ms late":                  {6, 36 * ms, [3]uint64{0, 1e9, 2e9}, 0},
		"Gen5, 16 ms late":                  {5, 36 * ms, [3]uint64{0, 1e9, 2e9}, 1e9},
	} {
		t.Run(name, func(t *testing.T) {
			differ, now := counterDiffer{ceiling: pcie.Capacity(c.generation, 16)}, time.Now()
			var bytes uint64
			for _, count := range c.counts {
				now, bytes = now.Add(c.gap), 0
				for _, w := range differ.next(poller.Reading{Before: now, After: now, Bytes: [2]uint64{model.Receive: count}}) {
					bytes += w.Bytes
					if rate := float64(w.Bytes) / (w.Length + w.Slack).Seconds(); rate > differ.ceiling {
						t.Errorf("%g B/s is more than the link carries", rate)
					}
				}
			}
			if bytes != c.bytes {
				t.Errorf("observed %d bytes", bytes)
			}
		})
	}
}

func TestBurstsAreNotTakenForResets(t *testing.T) {
	const rate, burst, seconds = 40e9, 60 * ms, 1000
	for phase := time.Duration(0); phase < 20*ms; phase += 3 * ms {
		differ, start, observed := counterDiffer{ceiling: pcie.Capacity(5, 16)}, time.Now(), 0.0
		for at := time.Second/2 + phase; at < seconds*time.Second+time.Second/2; at += 20 * ms {
			busy := at/time.Second*burst + min(at%time.Second, burst)
			reading := poller.Reading{Before: start.Add(at), After: start.Add(at), Bytes: [2]uint64{uint64(rate*busy.Seconds()) & math.MaxUint32}}
			for _, w := range differ.next(reading) {
				observed += float64(w.Bytes)
			}
		}
		if share := observed / (rate * burst.Seconds() * seconds); share < 0.995 || share > 1.000001 {
			t.Errorf("sampled %s into each burst, %.1f %% of the bytes were observed", phase, 100*share)
		}
	}
}
