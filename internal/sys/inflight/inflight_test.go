package inflight

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestCallersShareOneReadAndALateAnswerIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slot Slot[int32]
		var reads atomic.Int32
		taking := func(d time.Duration) func() (int32, error) {
			return func() (int32, error) {
				n := reads.Add(1)
				time.Sleep(d)
				return n, nil
			}
		}
		do := func(d time.Duration) (value int32, waited time.Duration, err error) {
			start := time.Now()
			value, err = slot.Do(t.Context(), taking(d))
			return value, time.Since(start), err
		}
		for _, value := range Map(make([]int, 5), func(int) int32 { value, _, _ := do(time.Second); return value }) {
			if value != 1 {
				t.Errorf("a caller got read %d", value)
			}
		}
		var stuck *StuckError
		for _, want := range []time.Duration{ReadTimeout, 0, 0} {
			if _, waited, err := do(time.Minute); waited != want || !errors.As(err, &stuck) || reads.Load() != 2 {
				t.Errorf("waited %s for %v, with %d reads begun", waited, err, reads.Load())
			}
		}
		time.Sleep(time.Minute)
		if value, _, err := do(0); value != 3 || err != nil {
			t.Errorf("once well again: %d, %v", value, err)
		}
	})
}

func TestAPanicIsOneReadsError(t *testing.T) {
	if _, err := new(Slot[int]).Do(t.Context(), func() (int, error) { panic("odd") }); err == nil {
		t.Error("no error")
	}
}
