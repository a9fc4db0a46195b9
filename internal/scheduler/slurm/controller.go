package slurm

import (
	"context"
	"slices"
	"strings"
)

// Controller is what the hooks need of slurmctld.
type Controller interface {
	Show(ctx context.Context, node string) (Record, error)
	List(ctx context.Context) ([]Record, error)
	Update(ctx context.Context, node string, fields ...string) error
}

type Record struct {
	Name string
	// States are the base state and its flags, in lower case.
	States          []string
	HasGPUs         bool
	Comment, Reason string
}

func (r Record) drained() bool { return slices.Contains(r.States, "drain") }

func (r Record) drainedByUs() bool { return r.drained() && strings.HasPrefix(r.Reason, reasonPrefix) }

// ours is false if somebody else has taken the node out, or is rebooting it.
func (r Record) ours(prologFailed bool) bool {
	// Slurm may put its own reason in place of the prolog's.
	ourReason := r.Reason == "" || strings.HasPrefix(r.Reason, reasonPrefix) || prologFailed && strings.HasPrefix(r.Reason, "Prolog error")
	return ourReason && !slices.ContainsFunc(r.States, func(state string) bool { return strings.HasPrefix(state, "reboot") })
}
