package worker

import (
	"errors"
	"slices"
	"time"
)

// keptRounds bounds memory, and makes a long run's speed that of the GPU once it is hot.
const keptRounds = 4096

// budget ends a measurement at some rounds or some of the GPU's time, whichever comes first. A duration replaces both.
type budget struct {
	rounds   int
	seconds  float64
	duration time.Duration
}

// speed repeats a round that does an amount of work through rig.timed, and returns the median rate. The first round only warms up.
func (j *job) speed(b budget, amount float64, round func() error) (float64, error) {
	var times []float64
	var total float64
	for start, rounds := time.Now(), 0; ; rounds++ {
		if err := j.beat(); err != nil {
			return 0, err
		}
		if spent := rounds > b.rounds || total >= b.seconds; len(times) > 0 && (b.duration == 0 && spent || b.duration > 0 && time.Since(start) >= b.duration) {
			break
		}
		if err := round(); err != nil {
			return 0, err
		}
		seconds, err := j.gpu.elapsed()
		if err != nil {
			return 0, err
		}
		if rounds > 0 {
			times, total = append(times[max(0, len(times)+1-keptRounds):], seconds), total+seconds
		}
	}
	slices.Sort(times)
	median := times[(len(times)-1)/2]
	if !(median > 0) {
		return 0, errors.New("the GPU's clock gave no time")
	}
	return amount / median, nil
}
