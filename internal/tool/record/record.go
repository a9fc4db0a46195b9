// Package record writes a node's readings to a recording, for a time or while a command runs.
package record

import (
	"context"
	"fmt"
	"time"

	"gpu_node_exporter/internal/model"

	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/tool/recording"
)

// Sources are those that a recording reads.
var Sources = model.Sources{model.SourceGPU, model.SourceRDMA, model.SourceEvents}

const (
	// MinInterval is the length of one PCIe window.
	MinInterval = model.SampleInterval

	// flushInterval keeps what a kill takes with it under a second.
	flushInterval = 500 * time.Millisecond
	// startLimit is how long a benchmark is kept waiting for NVML.
	startLimit = 5 * time.Second
	// edgeLimit is the time that the first and the last reading get, whatever the interval.
	edgeLimit = time.Second
	// faultDelay is the time for the fault that ended a benchmark to reach us.
	faultDelay = 300 * time.Millisecond
)

// Wants asks NVML for what is recorded, and no more.
func Wants(interval time.Duration) model.Wants {
	// Under the interval, so that an early read still starts a new window.
	return model.Wants{Traffic: true, SampleIdleGPUs: true, LoadOnly: true, Profiling: true, ProfileWindow: interval / 2}
}

// Recorder makes one recording.
type Recorder struct {
	Node     *node.Node
	File     *File
	Interval time.Duration
	// Duration is zero for no limit.
	Duration time.Duration
	// Warn is told at the start what the recording will lack.
	Warn func(error)

	start time.Time
	rows  *tracker
}

// Run records until ctx ends, the duration has passed or a write fails, and closes the file.
// It calls started once the first rows are read.
func (r *Recorder) Run(ctx context.Context, started func()) (err error) {
	defer func() {
		// A crash here would lose the benchmark's exit status.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v", cause)
		}
		if closeErr := r.File.Close(); err == nil {
			err = closeErr
		}
	}()
	_ = r.File.Flush() // the header; the next flush tells of a failure
	r.awaitNode(ctx)
	r.rows = newTracker(r.Interval)
	r.warnOf(r.sample(edgeLimit))
	started()
	if r.Duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, r.start.Add(r.Duration))
		defer cancel()
	}
	if err := r.keepPace(ctx); err != nil {
		return err
	}
	last := r.sample(edgeLimit)
	if err := r.File.Flush(); err != nil {
		return err
	}
	time.Sleep(faultDelay)
	r.write(last.Time, r.rows.logged(r.read(model.Sources{model.SourceEvents}, edgeLimit)))
	return nil
}

// awaitNode lets NVML attach and the kernel log be replayed, so that the first row has values and old faults are known as old.
func (r *Recorder) awaitNode(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for ctx.Err() == nil {
		if s := r.Node.Read(ctx, Sources); s.GPU.State != model.NVMLStarting && !s.Events.Replaying() {
			return
		}
		time.Sleep(MinInterval)
	}
}

func (r *Recorder) warnOf(first *model.Snapshot) {
	if first.GPU.Failure != nil {
		r.Warn(fmt.Errorf("no GPU is recorded until NVML answers: %s", first.GPU.Failure))
	} else if len(first.GPU.Devices) == 0 {
		r.Warn(fmt.Errorf("no GPU is recorded for now: NVML lists none, and its state is %s", first.GPU.State))
	}
	if failure := first.LogFailure(); failure != nil {
		r.Warn(fmt.Errorf("of the kernel's faults, only the Xids that NVML reports are recorded: %s", failure))
	}
}

// keepPace samples on a grid from the start. A tick that was missed is skipped, not made up for.
func (r *Recorder) keepPace(ctx context.Context) error {
	due := r.start.Add(r.Interval)
	var flushed time.Time
	for {
		// The next read may take until the tick after it, and no row waits for that.
		if due.Add(r.Interval).Sub(flushed) > flushInterval {
			if err := r.File.Flush(); err != nil {
				return err
			}
			flushed = time.Now()
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(time.Until(due), flushInterval)):
		}
		end, limited := ctx.Deadline()
		switch now := time.Now(); {
		case limited && !now.Before(end): // the last rows are due at the same moment
			return nil
		case now.Before(due):
			// However long the interval, faults are written as they come, and PCIe windows taken before they expire.
			r.rows.notePeaks(r.Node)
			r.write(now, r.rows.logged(r.read(model.Sources{model.SourceEvents}, edgeLimit)))
		default:
			due = r.start.Add((now.Sub(r.start) + r.Interval/2).Truncate(r.Interval) + r.Interval)
			// A device that is slow keeps its read, and the next tick takes the answer.
			r.sample(time.Until(due))
		}
	}
}

// sample adds a row for each device.
func (r *Recorder) sample(limit time.Duration) *model.Snapshot {
	s := r.read(Sources, limit)
	if r.start.IsZero() {
		r.start = s.Time
	}
	r.rows.notePeaks(r.Node)
	r.write(s.Time, r.rows.of(s))
	return s
}

func (r *Recorder) read(sources model.Sources, limit time.Duration) *model.Snapshot {
	ctx, cancel := context.WithTimeout(context.Background(), min(limit, inflight.ReadTimeout))
	defer cancel()
	return r.Node.Read(ctx, sources)
}

func (r *Recorder) write(at time.Time, rows []recording.Row) {
	for i := range rows {
		rows[i].Time, rows[i].Elapsed = at, at.Sub(r.start).Seconds()
	}
	r.File.Add(rows)
}
