// Package slurm drains and resumes a node by its verdict.
package slurm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/verdict"
)

// reasonPrefix begins the reason of each drain that is ours to lift.
const reasonPrefix = "gpu_node_exporter: "

// processChecks find a process that the next job must not meet.
var processChecks = []string{"gpu_process_leftover", "gpu_process_stuck"}

type Node struct {
	Name       string
	Controller Controller
	Policy     verdict.Policy
	Brake      Brake
	// ResumeAfter is how long a node that we drained must be healthy.
	ResumeAfter time.Duration
	// StateDir holds what one run leaves for the next.
	StateDir string
	// DryRun changes nothing, in Slurm or in the state directory.
	DryRun bool
	// Tell is given a sentence for each step that the brake or a dry run prevents.
	Tell func(sentence string)
}

func (n *Node) save(p state.SlurmProgress) error {
	if n.DryRun {
		return nil
	}
	return state.SaveSlurmProgress(n.StateDir, p)
}

// HealthCheck drains an unhealthy node, and lifts that drain, and no other, once it has been healthy for long enough.
// It returns an error if it cannot tell.
func (n *Node) HealthCheck(ctx context.Context, v verdict.Verdict) error {
	// Slurm is asked after the check, so that a drain made meanwhile is seen.
	r, err := n.Controller.Show(ctx, n.Name)
	if err != nil {
		return err
	}
	earlier, decision := state.LoadSlurmProgress(n.StateDir), v.Decide(n.Policy)
	if decision.State == verdict.Unhealthy && r.ours(earlier.Refused) {
		held, err := n.drain(ctx, r, decision, earlier)
		return errors.Join(err, n.save(state.SlurmProgress{DrainedFor: decision.Findings[0].Check, Brake: held, Refused: err != nil && earlier.Refused}))
	}
	// A hook that was killed has left its claim.
	if r.claimed() && !n.DryRun {
		if err := n.Controller.Update(ctx, n.Name, r.withoutClaim()); err != nil {
			return err
		}
	}
	switch drained := r.drained() && r.Reason != ""; {
	case !r.ours(earlier.Refused):
		return n.save(state.SlurmProgress{})
	case decision.State == verdict.Unknown:
		var kept state.SlurmProgress
		if drained {
			kept = stillDrained(earlier)
		}
		if v.Maintenance != nil {
			return n.save(kept)
		}
		return errors.Join(fmt.Errorf("%s is left as it is: %s", n.Name, decision.Summary), n.save(kept))
	case !drained:
		return n.save(state.SlurmProgress{})
	default:
		return n.resume(ctx, v, earlier)
	}
}

// stillDrained keeps why the node was drained, and starts the wait for its return again.
func stillDrained(p state.SlurmProgress) state.SlurmProgress {
	return state.SlurmProgress{DrainedFor: p.DrainedFor, Refused: p.Refused}
}

// resume lifts the drain of a healthy node, or notes since when it has been healthy.
func (n *Node) resume(ctx context.Context, v verdict.Verdict, earlier state.SlurmProgress) error {
	if err := notDisproved(v, earlier.DrainedFor); err != nil {
		return errors.Join(fmt.Errorf("%s stays drained, since %w", n.Name, err), n.save(stillDrained(earlier)))
	}
	if n.DryRun {
		n.Tell(fmt.Sprintf("Would resume %s once it has been healthy for %s.", n.Name, n.ResumeAfter))
		return nil
	}
	// The time of the boot moves with a reboot, and with each step of the clock.
	now := time.Now()
	if earlier.HealthySince.IsZero() || earlier.HealthySince.After(now) || !earlier.BootTime.Equal(v.BootTime) {
		earlier.HealthySince, earlier.BootTime = now, v.BootTime
	}
	// The exporter's history has the faults that were transient between two of our runs.
	if now.Sub(earlier.HealthySince) < n.ResumeAfter || now.Sub(v.QuietSince).Abs() < n.ResumeAfter {
		return n.save(earlier)
	}
	// RESUME would also bring back a node that Slurm has set down.
	if err := n.Controller.Update(ctx, n.Name, "State=UNDRAIN"); err != nil {
		return err
	}
	return n.save(state.SlurmProgress{})
}

// notDisproved returns an error if the node counts as healthy, although the cause of its drain may still be there.
func notDisproved(v verdict.Verdict, check string) error {
	if slices.ContainsFunc(v.Unknown, func(u verdict.Unchecked) bool { return u.Check == check }) {
		return errors.New("the check " + check + " could not run")
	}
	if len(leftovers(v)) > 0 {
		return errors.New("a process is left on a GPU")
	}
	return nil
}

func leftovers(v verdict.Verdict) []verdict.Finding {
	return slices.DeleteFunc(slices.Clone(v.Findings), func(f verdict.Finding) bool {
		return !slices.Contains(processChecks, f.Check) || f.Severity == model.Advice
	})
}

// Refuse reports whether the prolog of an unhealthy node should fail. It drains the node first, so that the reason is ours.
//
// It leaves the job to Slurm. The last task of an array has the array's own ID, and requeueing that would restart every task.
func (n *Node) Refuse(ctx context.Context, d verdict.Decision) (bool, error) {
	earlier := state.LoadSlurmProgress(n.StateDir)
	held, err := n.drainUnlessTaken(ctx, d, earlier)
	// Slurm drains a node whose prolog fails, which would get around the brake.
	refused := held == nil
	return refused, errors.Join(err, n.save(state.SlurmProgress{DrainedFor: d.Findings[0].Check, Refused: refused, Brake: held}))
}

// Epilog drains the node for a process that is left on a GPU, or if it is unhealthy.
func (n *Node) Epilog(ctx context.Context, v verdict.Verdict) error {
	decision := v.Decide(n.Policy)
	if left := leftovers(v); decision.State != verdict.Unhealthy && len(left) > 0 {
		decision = verdict.Because(left)
	}
	if decision.State != verdict.Unhealthy {
		return nil
	}
	earlier := state.LoadSlurmProgress(n.StateDir)
	held, err := n.drainUnlessTaken(ctx, decision, earlier)
	return errors.Join(err, n.save(state.SlurmProgress{DrainedFor: decision.Findings[0].Check, Refused: earlier.Refused, Brake: held}))
}
