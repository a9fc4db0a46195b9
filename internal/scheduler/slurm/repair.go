package slurm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/verdict"
)

// repairing is in the comment of a node that has a turn, or asks for one.
const repairing = " (gpu_node_exporter is repairing this node)"

// Repair is Slurm as repair sees it.
type Repair struct {
	Node
	// AtOnce is how many nodes may repair themselves at the same time.
	AtOnce int
}

func (r Record) has(states ...string) bool {
	return slices.ContainsFunc(r.States, func(state string) bool { return slices.Contains(states, state) })
}

func (r Record) hasJobs() bool { return r.has("allocated", "mixed", "completing") }

// outOfService is false for a node that is only down, since Slurm may return that when it registers.
func (r Record) outOfService() bool { return r.drained() && !r.hasJobs() }

func (r Record) withoutTurn() string {
	return "Comment=" + strings.ReplaceAll(r.Comment, repairing, "")
}

func (r *Repair) CheckIdle(ctx context.Context, _ bool) error {
	switch own, err := r.Controller.Show(ctx, r.Name); {
	case err != nil:
		return fmt.Errorf("it is not known whether Slurm could give the node work: %w", err)
	case !own.drained():
		return fmt.Errorf("the node could still get work from Slurm; run scontrol update NodeName=%s State=DRAIN Reason=repair", r.Name)
	case own.hasJobs():
		return fmt.Errorf("the node still has jobs, which squeue --nodelist=%s shows", r.Name)
	default:
		return nil
	}
}

// othersRepairing fails while the brake holds.
func (r *Repair) othersRepairing(ctx context.Context, own Record) (names []string, err error) {
	records, err := r.Controller.List(ctx)
	drained, nodes := 0, 0
	for _, other := range records {
		if other.Name != own.Name && other.drained() && strings.Contains(other.Comment, repairing) {
			names = append(names, other.Name)
		}
		if other.HasGPUs || !own.HasGPUs {
			if nodes++; other.drainedByUs() {
				drained++
			}
		}
	}
	if err == nil && r.Brake.Holds(drained, nodes) {
		err = fmt.Errorf("the drain brake holds, since %d of %d nodes are drained", drained, nodes)
	}
	return names, err
}

// TakeTurn works as takePlace does: the last node to claim sees all the others, and their names decide who withdraws.
// A turn has no time limit, so a node that does not come back from its reboot keeps the others from following it.
func (r *Repair) TakeTurn(ctx context.Context, dryRun bool) error {
	own, err := r.Controller.Show(ctx, r.Name)
	if err != nil {
		return err
	}
	claimed := strings.Contains(own.Comment, repairing)
	for end := time.Now().Add(claimWait); ; {
		others, err := r.othersRepairing(ctx, own)
		ahead := slices.DeleteFunc(slices.Clone(others), func(name string) bool { return name > own.Name })
		switch free := len(others) < r.AtOnce; {
		case err == nil && free && (claimed || dryRun):
			return nil
		case err == nil && free:
			claimed, err = true, r.Controller.Update(ctx, own.Name, own.withoutTurn()+repairing)
		case err == nil && claimed && !dryRun && len(ahead) < r.AtOnce && time.Now().Before(end):
			time.Sleep(claimInterval)
		case err == nil:
			err = fmt.Errorf("it is the turn of %s, as the node's comment in Slurm says", strings.Join(others, ", "))
		}
		if err != nil && claimed && !dryRun {
			return errors.Join(err, r.EndTurn(ctx))
		} else if err != nil {
			return err
		}
	}
}

func (r *Repair) EndTurn(ctx context.Context) error {
	own, err := r.Controller.Show(ctx, r.Name)
	if err != nil || !strings.Contains(own.Comment, repairing) {
		return err
	}
	return r.Controller.Update(ctx, r.Name, own.withoutTurn())
}

// Return also brings back a node that Slurm has set down for a reboot that outlasted ResumeTimeout.
func (r *Repair) Return(ctx context.Context) error {
	switch own, err := r.Controller.Show(ctx, r.Name); {
	case err != nil:
		return err
	case !own.drainedByUs():
		return fmt.Errorf("somebody else has drained it (%s), so run scontrol update NodeName=%s State=RESUME", own.Reason, r.Name)
	case own.has("down") && strings.Contains(own.Reason, "reboot"):
		return r.Controller.Update(ctx, r.Name, "State=RESUME")
	default:
		return r.Controller.Update(ctx, r.Name, "State=UNDRAIN")
	}
}

// Reboot gives no next state, so that the node stays drained until it has been tested.
func (p *Programs) Reboot(ctx context.Context, node string) error {
	_, err := p.run(ctx, p.scontrol, "reboot", node)
	return err
}

// Inherited returns what a process needs to find the same Slurm once it has left slurmd: scontrol's path, and more environment.
func (p *Programs) Inherited() (scontrol string, environment []string) {
	return p.scontrol, p.environment
}

// ShouldRepair reports whether the health check has drained the node for what repair can fix, and its jobs have ended.
func (n *Node) ShouldRepair(ctx context.Context, v verdict.Verdict) (bool, error) {
	if !v.CallsForRepair() {
		return false, nil
	}
	own, err := n.Controller.Show(ctx, n.Name)
	return own.outOfService() && own.drainedByUs() && own.ours(false), err
}
