// Package repair resets GPUs and reboots the node, and proves it fit before it returns. No other package changes the node.
package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/sys/text"
)

// waitInterval is the time between two looks at a node that is not yet free.
const waitInterval = 10 * time.Second

// Scheduler is Slurm or Kubernetes. Each error says what keeps the repair from going on.
type Scheduler interface {
	// CheckIdle fails if the node could be given work or still has some. A reboot also ends the work that uses no GPU.
	CheckIdle(ctx context.Context, reboot bool) error
	// TakeTurn fails if too many other nodes are repairing themselves or are unhealthy. With dryRun it takes nothing.
	TakeTurn(ctx context.Context, dryRun bool) error
	EndTurn(ctx context.Context) error
	// Return puts the node back in service, if that is ours to do.
	Return(ctx context.Context) error
}

// Clients are the site's own users of NVML, such as dcgm-exporter, which block a reset and may be paused for it.
type Clients interface {
	Running(ctx context.Context) ([]string, error)
	Pause(ctx context.Context, names []string) error
	Resume(ctx context.Context, names []string) error
}

// Options says what a repair may do, and how.
type Options struct {
	AllowReset, AllowReboot, DryRun bool
	// Unattended is set if no person has asked for this run. It then does nothing during maintenance or after a failed repair, and records a refusal as a failure.
	Unattended bool
	// Wait is how long to wait for the node to be free, and for its turn.
	Wait                                       time.Duration
	ResetTimeout, SettleTimeout, DiagTimeout   time.Duration
	StateDir, ReleaseFile, Procfs, NVMLLibrary string
	// SMI is the command that runs nvidia-smi.
	SMI []string
	// Scheduler and Clients are nil if there are none.
	Scheduler Scheduler
	Clients   Clients
	Reboot    func(context.Context) error
	// Read checks the node, and has released NVML when it returns.
	Read func() (*monitor.Evaluation, error)
	// Diag fails unless the GPUs at some addresses are fit. None stands for all of them, and the ports too.
	Diag func(ctx context.Context, gpus []string) error
	// Tell is given a line as each step starts.
	Tell func(string)
}

// repairer is one run of the command.
type repairer struct {
	Options
	lock    *os.File
	repairs model.Repairs
	// latest is the last reading of the node.
	latest *monitor.Evaluation
}

// Run returns an error only if it could not look at the node or its own file. When ctx ends, it undoes its changes and leaves the attempt unfinished.
func Run(ctx context.Context, options Options) (_ *Result, err error) {
	r := &repairer{Options: options}
	if !r.DryRun {
		if r.lock, err = state.LockRepairs(r.StateDir); err != nil {
			return nil, err
		}
		defer func() { _ = r.lock.Close() }()
	}
	if err := r.read(); err != nil {
		return nil, err
	}
	if failure := cmp.Or(r.latest.Health.Work.Failure, r.latest.Health.History.Failure); failure != nil {
		return nil, fmt.Errorf("earlier repairs and incidents cannot be counted: %s", failure.Text)
	}
	r.repairs = r.latest.Health.Work.Repairs
	if err := r.undoEarlierRun(ctx); err != nil {
		return nil, err
	}
	for end := time.Now().Add(r.Wait); ; {
		attempt, obstacles := r.prepare(ctx)
		switch {
		case len(obstacles) == 0 && len(attempt.Steps) == 0:
			return r.nothingToDo(), nil
		case r.DryRun:
			return r.notCarriedOut(attempt, obstacles), nil
		case len(obstacles) == 0:
			return r.carryOut(ctx, attempt)
		case time.Now().After(end) || ctx.Err() != nil || slices.ContainsFunc(obstacles, func(o obstacle) bool { return o.kind == permanent }):
			return r.notCarriedOut(attempt, obstacles), r.recordRefusal(ctx, attempt, obstacles)
		}
		r.Tell("Waiting: " + text.Printable(obstacles[0].reason))
		if err := pause(ctx, min(waitInterval, time.Until(end))); err == nil {
			if err := r.read(); err != nil {
				return nil, err
			}
		}
	}
}

func (r *repairer) read() error {
	e, err := r.Read()
	if err == nil {
		r.latest = e
	}
	return err
}

// undoEarlierRun restores what a run that was killed has left changed.
func (r *repairer) undoEarlierRun(ctx context.Context) error {
	a := r.repairs.Last()
	if r.DryRun || !changed(a.Changes) {
		return nil
	}
	if err := r.restore(ctx, &a); err != nil { // which the next restore tries again
		r.Tell(text.Printable(err.Error()))
	}
	return cmp.Or(r.save(a), r.read())
}

// prepare returns the attempt to start or to go on with, and what keeps it from that.
func (r *repairer) prepare(ctx context.Context) (a model.Attempt, obstacles []obstacle) {
	failed, gaveUp := r.latest.Health.Work.GaveUp(r.latest.Health.History)
	switch maintenance := r.latest.InMaintenance(); {
	case r.Unattended && maintenance != nil:
		return a, []obstacle{{model.StepCheck, model.WholeNode, "the node is " + maintenance.String(), forNow}}
	case r.Unattended && gaveUp:
		return a, []obstacle{{model.StepCheck, model.WholeNode, "an earlier repair gave up: " + failed.Summary(), forNow}}
	}
	if a = r.repairs.Last(); a.Result == model.RepairUnfinished {
		a = r.resumed(a)
	} else if a, obstacles = r.plan(ctx, gaveUp); len(a.Steps) == 0 {
		return a, obstacles
	}
	if next := nextAction(a); next != "" {
		obstacles = append(obstacles, r.obstaclesTo(ctx, next, a)...)
		if r.Scheduler != nil && (len(obstacles) == 0 || r.DryRun) && (a.ID == 0 || next != model.StepDiag) {
			if err := r.Scheduler.TakeTurn(ctx, r.DryRun); err != nil {
				obstacles = append(obstacles, obstacle{next, model.WholeNode, err.Error(), forNow})
			}
		}
	}
	return a, obstacles
}

// recordRefusal lets a person know, where none has seen the output.
func (r *repairer) recordRefusal(ctx context.Context, a model.Attempt, obstacles []obstacle) error {
	if !r.Unattended || slices.ContainsFunc(obstacles, func(o obstacle) bool { return o.kind == forNow }) || ctx.Err() != nil {
		return ctx.Err()
	}
	r.begin(&a)
	a.Steps = withRefusals(a.Steps, obstacles)
	return r.end(ctx, &a, model.RepairGaveUp, obstacles[0].reason)
}

// begin gives a new attempt its id, which is above that of any that the history has settled, even if the file has been lost.
func (r *repairer) begin(a *model.Attempt) {
	if a.ID == 0 {
		last := r.repairs.Last()
		a.ID, a.Start, a.Result = max(last.ID, r.latest.Health.History.SettledRepair)+1, time.Now().UTC(), model.RepairUnfinished
		a.Changes, a.BootID = last.Changes, cmp.Or(a.BootID, r.latest.Host.BootID)
	}
}

func (r *repairer) end(ctx context.Context, a *model.Attempt, result model.RepairResult, reason string) error {
	if r.Scheduler != nil {
		if err := r.Scheduler.EndTurn(context.WithoutCancel(ctx)); err != nil {
			return fmt.Errorf("the repair has ended, but its turn could not be given back, so run it again: %w", errors.Join(err, r.save(*a)))
		}
	}
	a.Result, a.Reason, a.End = result, text.Printable(reason), time.Now().UTC()
	if r.repairs.Totals == nil {
		r.repairs.Totals = map[model.RepairResult]uint64{}
	}
	r.repairs.Totals[result]++
	return r.save(*a)
}

func (r *repairer) save(a model.Attempt) error {
	r.repairs.Attempts = append(slices.DeleteFunc(slices.Clone(r.repairs.Attempts), func(other model.Attempt) bool { return other.ID == a.ID }), a)
	if err := state.SaveRepairs(r.StateDir, r.repairs); err != nil {
		return fmt.Errorf("the repair cannot be recorded: %w", err)
	}
	return nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
