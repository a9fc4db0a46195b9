package slurm

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/monitor/state"
)

// Brake keeps one bad driver, rule or release from emptying a cluster.
// The hooks stop draining once they have drained more than Nodes, and more than Percent of the cluster.
type Brake struct{ Nodes, Percent int }

func (b Brake) Holds(drained, nodes int) bool {
	return drained > b.Nodes && 100*drained > b.Percent*nodes
}

const (
	// claim ends the comment of a node that is about to be drained. Slurm keeps no reason on a node that is in service.
	claim = " (gpu_node_exporter is about to drain this node)"
	// claimWait is how long a node waits for those behind it to withdraw their claims.
	claimWait, claimInterval = 15 * time.Second, time.Second
	// recountBudget is about how many node records one round of checks spends on counting again while nothing seems to change.
	recountBudget = 10_000
)

func (r Record) claimed() bool { return strings.HasSuffix(r.Comment, claim) }

// withoutClaim is the field that gives the node its own comment back.
func (r Record) withoutClaim() string { return "Comment=" + strings.TrimSuffix(r.Comment, claim) }

// census counts the cluster, and names the other nodes that we have drained or that claim a drain.
type census struct {
	state.DrainCount
	claiming []string
}

// count takes the cluster of a GPU node to be the GPU nodes, since they may be under a fifth of all.
func (n *Node) count(ctx context.Context, own Record) (c census, err error) {
	records, err := n.Controller.List(ctx)
	for _, r := range records {
		if own.HasGPUs && !r.HasGPUs {
			continue
		}
		switch c.Nodes++; {
		case r.Name == own.Name:
		case r.drainedByUs():
			c.Drained = append(c.Drained, r.Name)
		case r.claimed():
			c.claiming = append(c.claiming, r.Name)
		}
	}
	return c, err
}

// heldBy returns the count by which the brake holds, or nil. It changes nothing.
func (n *Node) heldBy(ctx context.Context, own Record, earlier *state.DrainCount) (*state.DrainCount, error) {
	if earlier != nil && n.stillValid(ctx, *earlier) {
		return earlier, nil
	}
	c, err := n.count(ctx, own)
	if err != nil || !n.Brake.Holds(len(c.Drained), c.Nodes) {
		return nil, err
	}
	return &c.DrainCount, nil
}

// stillValid avoids a new count by every held node in every round, which would fetch a number of records that is the square of the cluster's size.
// It asks about one of the drained nodes instead. Each held node picks its own, so one of them soon notices a node that is back.
func (n *Node) stillValid(ctx context.Context, c state.DrainCount) bool {
	if !n.Brake.Holds(len(c.Drained), c.Nodes) || c.Nodes < 1 || rand.N(c.Nodes) < recountBudget/c.Nodes {
		return false
	}
	r, err := n.Controller.Show(ctx, c.Drained[rand.N(len(c.Drained))])
	return err == nil && r.drainedByUs()
}

// takePlace returns nil once the node's claim has a place within the limit, or else the count by which the brake holds.
//
// All nodes run their check at the same moment, and Slurm has no lock. So each claims first, and goes on only if the limit
// has room for every claim that it then sees: the last to claim sees all the others. If there are too many, the names decide who withdraws.
func (n *Node) takePlace(ctx context.Context, own Record) (*state.DrainCount, error) {
	if err := n.Controller.Update(ctx, own.Name, own.withoutClaim()+claim); err != nil {
		return nil, err
	}
	for end := time.Now().Add(claimWait); ; time.Sleep(claimInterval) {
		c, err := n.count(ctx, own)
		if err != nil || !n.Brake.Holds(len(c.Drained)+len(c.claiming), c.Nodes) {
			return nil, err
		}
		if time.Now().Before(end) {
			c.claiming = slices.DeleteFunc(c.claiming, func(name string) bool { return name > own.Name })
		}
		if c.Drained = append(c.Drained, c.claiming...); n.Brake.Holds(len(c.Drained), c.Nodes) {
			return &c.DrainCount, nil
		}
	}
}
