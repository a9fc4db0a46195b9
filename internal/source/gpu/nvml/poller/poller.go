// Package poller reads GPUs' PCIe byte counters from a loop in C.
//
// Each time that Go wakes, its runtime wakes further threads, which costs several times what the calls do. So the
// rounds in which nothing is to be decided run here. The loop decides nothing: it ends at the first unusual reading.
package poller

/*
#cgo LDFLAGS: -ldl -lpthread
#include "poller.h"
*/
import "C"

import (
	"os"
	"sync/atomic"
	"time"

	"gpu_node_exporter/internal/sys/inflight"

	"golang.org/x/sys/unix"
)

// MaxRounds is the length of the longest run.
const MaxRounds = C.MAX_ROUNDS

// boot is when the clock of the C code stood at zero.
var boot = time.Now().Add(-time.Duration(C.poller_now()))

// GPU is NVML's handle.
type GPU uintptr

// Open needs NVML to have been loaded globally, and initialized.
func Open(index int) (gpu GPU, ok bool) {
	gpu = GPU(C.poller_open(C.uint(index)))
	return gpu, gpu != 0
}

// Reading is both byte counters, by direction, read at some moment between Before and After.
type Reading struct {
	Before, After time.Time
	Bytes         [2]uint64
	OK            bool
}

// Took is the length of the call.
func (r Reading) Took() time.Duration { return r.After.Sub(r.Before) }

// Moment is the best guess at when the counters were read.
func (r Reading) Moment() time.Time { return r.Before.Add(r.Took() / 2) }

func (g GPU) Read() Reading { return readingOf(C.poller_read(C.uintptr_t(g))) }

func readingOf(r C.struct_reading) Reading {
	return Reading{boot.Add(time.Duration(r.before)), boot.Add(time.Duration(r.after)), [2]uint64{uint64(r.bytes[0]), uint64(r.bytes[1])}, bool(r.ok)}
}

// Request asks for a GPU to be read in each round of a run.
type Request struct {
	GPU  GPU
	Last Reading
	// A reading is unusual if it fails, takes more than MaxCost, or finds a counter more than MaxBytes further.
	MaxCost  time.Duration
	MaxBytes uint64
}

// Buffer holds one GPU's readings of one run. It may be read while the run lasts, by one goroutine at a time.
type Buffer struct {
	shared *C.struct_buffer
	taken  uint32
}

func (l *Buffer) state() *uint32 { return (*uint32)(&l.shared.state) }

// Close ends the run. No call begins in this buffer afterwards.
func (l *Buffer) Close() { atomic.OrUint32(l.state(), C.CLOSED) }

// Calling reports whether a call is under way.
func (l *Buffer) Calling() bool { return atomic.LoadUint32(l.state())&C.CALLING != 0 }

// Next returns each usual reading once.
func (l *Buffer) Next() (Reading, bool) {
	if l.taken == atomic.LoadUint32((*uint32)(&l.shared.count)) {
		return Reading{}, false
	}
	l.taken++
	return readingOf(l.shared.readings[l.taken]), true
}

// Unusual returns the reading that ended the run, if it was in this buffer. It follows the usual ones.
func (l *Buffer) Unusual() (Reading, bool) {
	if atomic.LoadUint32(l.state())&C.UNUSUAL == 0 {
		return Reading{}, false
	}
	return readingOf(l.shared.readings[l.shared.count+1]), true
}

// Timing is that of every run.
type Timing struct {
	Interval time.Duration
	// A GPU misses a round that comes less than MinSpacing after its last reading.
	MinSpacing time.Duration
	// StuckAfter is how long after its time a round must have ended.
	StuckAfter time.Duration
}

// Poller has one run at a time, besides those that are stuck.
type Poller struct {
	// Stuck signals a round that has not ended in time. The round may have ended since, or belong to an earlier run.
	Stuck  <-chan struct{}
	timing Timing
	alarm  int
}

// New makes a Poller that lasts as long as the process.
func New(timing Timing) (*Poller, error) {
	// The loop keeps putting the alarm off, so that watching for a stuck call wakes nobody.
	alarm, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	stuck := make(chan struct{}, 1)
	go func() {
		file := os.NewFile(uintptr(alarm), "alarm")
		for {
			var expirations [8]byte
			if _, err := file.Read(expirations[:]); err != nil {
				return
			}
			inflight.Wake(stuck)
		}
	}()
	return &Poller{Stuck: stuck, timing: timing, alarm: alarm}, nil
}

// Prepare returns a buffer for each request, and the run that fills them. That blocks until the round after its last is due.
func (p *Poller) Prepare(first time.Time, rounds int, requests []Request) (buffers []*Buffer, run func()) {
	shared := make([]C.struct_buffer, len(requests))
	for i, o := range requests {
		shared[i].device, shared[i].max_cost, shared[i].max_bytes = C.uintptr_t(o.GPU), C.int64_t(o.MaxCost), C.uint64_t(o.MaxBytes)
		shared[i].readings[0] = C.struct_reading{before: C.int64_t(o.Last.Before.Sub(boot)), bytes: [2]C.uint64_t{C.uint64_t(o.Last.Bytes[0]), C.uint64_t(o.Last.Bytes[1])}}
		buffers = append(buffers, &Buffer{shared: &shared[i]})
	}
	schedule := C.struct_schedule{
		first: C.int64_t(first.Sub(boot)), rounds: C.int(min(rounds, MaxRounds)), alarm: C.int(p.alarm),
		interval: C.int64_t(p.timing.Interval), min_spacing: C.int64_t(p.timing.MinSpacing), stuck_after: C.int64_t(p.timing.StuckAfter),
	}
	return buffers, func() { C.poller_run(schedule, &shared[0], C.int(len(shared))) }
}

// Disarm is called when a run is over, or given up.
func (p *Poller) Disarm() { _ = unix.TimerfdSettime(p.alarm, 0, &unix.ItimerSpec{}, nil) }
