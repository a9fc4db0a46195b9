package slurm

import (
	"context"
	"errors"
	"fmt"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/verdict"
)

// drainUnlessTaken is drain for a node that somebody else may have taken out, or may be about to reboot.
func (n *Node) drainUnlessTaken(ctx context.Context, d verdict.Decision, earlier state.SlurmProgress) (held *state.DrainCount, err error) {
	switch r, err := n.Controller.Show(ctx, n.Name); {
	case err != nil:
		return earlier.Brake, err
	case r.ours(earlier.Refused):
		return n.drain(ctx, r, d, earlier)
	case r.drained():
		return nil, nil
	default:
		return n.heldBy(ctx, r, earlier.Brake)
	}
}

// drain returns the count by which the brake keeps the node in service, or nil. If Slurm does not answer, the earlier count stands.
func (n *Node) drain(ctx context.Context, r Record, d verdict.Decision, earlier state.SlurmProgress) (held *state.DrainCount, err error) {
	reason := reasonPrefix + d.Reason()
	fields := []string{"State=DRAIN", "Reason=" + reason}
	// While a node repairs itself, its reason keeps the fault, and what Slurm has added about a reboot.
	if r.drained() && r.Reason == reason || r.drainedByUs() && d.Findings[0].Check == model.CheckRepairUnfinished {
		return nil, nil
	}
	if !r.drained() {
		if held, err = n.heldBy(ctx, r, earlier.Brake); held == nil && err == nil && !n.DryRun {
			if held, err = n.takePlace(ctx, r); held != nil || err != nil {
				err = errors.Join(err, n.Controller.Update(ctx, n.Name, r.withoutClaim()))
			}
		}
		fields = append(fields, r.withoutClaim())
	}
	switch {
	case held != nil:
		n.Tell(fmt.Sprintf("The drain brake is engaged, so %s stays in service: %s", n.Name, d.Reason()))
		return held, err
	case err != nil:
		return earlier.Brake, err
	case n.DryRun:
		n.Tell(fmt.Sprintf("Would drain %s: %s", n.Name, d.Reason()))
		return nil, nil
	default:
		return nil, n.Controller.Update(ctx, n.Name, fields...)
	}
}
