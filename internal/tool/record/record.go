// Package record writes a node's readings to a recording, for a time or while a command runs.
package record

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"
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
	// startLimit is how long a benchmark is kept waiting for NVML and the checks.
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

type Recorder struct {
	Node *node.Node
	// Monitor checks the node's health. It has an NVML of its own, so that its slow calls cost no row its values.
	Monitor *monitor.Monitor
	// KnowsParts is that of the monitor's configuration.
	KnowsParts bool
	// LacksConfig is set if the checks go without a configuration file that has an error.
	LacksConfig bool
	File        *File
	Interval    time.Duration
	// Duration is zero for no limit.
	Duration time.Duration
	// Command is nil if there is none.
	Command *Command
	// Warn is told at the start what is wrong with the node, and what the recording will lack.
	Warn func(error)

	start   time.Time
	rows    *tracker
	checks  *checker
	updates <-chan monitor.Update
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
	_ = r.File.Flush() // the header; the next flush reports a failure
	r.rows = newTracker(r.Interval)
	r.rows.lacksConfig = r.LacksConfig
	r.begin(ctx)
	started()
	r.checks = startChecker(r.Monitor)
	defer r.checks.stop()
	if r.Duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, r.start.Add(r.Duration))
		defer cancel()
	}
	if err := r.keepPace(ctx); err != nil {
		return err
	}
	last := r.sample(edgeLimit)
	r.write(last.Time, r.Command.rows())
	if err := r.File.Flush(); err != nil {
		return err
	}
	time.Sleep(faultDelay)
	r.write(last.Time, r.rows.logged(r.read(model.Sources{model.SourceEvents}, edgeLimit)))
	if err := r.File.Flush(); err != nil { // a hung device holds up the last check
		return err
	}
	r.checks.check()
	r.write(last.Time, r.rows.checked(<-r.updates))
	return nil
}

// Stop ends both users of NVML at once, for as long as ctx allows.
func (r *Recorder) Stop(ctx context.Context) {
	var stopped sync.WaitGroup
	stopped.Go(func() { r.Monitor.Stop(ctx) })
	r.Node.Stop(ctx)
	stopped.Wait()
}

// begin checks the node, and writes the first rows.
func (r *Recorder) begin(ctx context.Context) {
	var checking sync.WaitGroup
	checking.Go(func() { r.Monitor.WaitUntilStable(ctx, startLimit) })
	r.awaitNode(ctx)
	checking.Wait()
	r.updates = r.Monitor.Subscribe()
	update := <-r.updates
	result := update.Health
	r.rows.learn(result)
	first := r.sample(edgeLimit)
	inventory := recording.Unknown
	if r.KnowsParts {
		inventory = recording.OK
	}
	whose := recording.Row{Kind: recording.Source, Device: recording.Inventory, Status: inventory}
	whose.Evidence = update.Host.Name
	r.write(first.Time, slices.Concat([]recording.Row{whose}, r.Command.rows(), r.rows.checked(update)))
	r.warnOf(first, result)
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

func (r *Recorder) warnOf(first *model.Snapshot, result *model.Result) {
	for _, f := range result.Findings {
		if f.Severity != model.Advice {
			r.Warn(fmt.Errorf("%s before the start: %s: %s (%s)", f.Severity, cmp.Or(f.Where, f.Device.String(), "the node"), f.Summary, f.Evidence))
		}
	}
	if result.Status == model.StatusUnknown {
		r.Warn(fmt.Errorf("the node's health is unknown: %s", describeUnknown(result)))
	}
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
		case update := <-r.updates:
			r.write(time.Now(), r.rows.checked(update))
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
	if r.checks != nil && slices.ContainsFunc(rows, callsForCheck) {
		r.checks.prompt()
	}
}
