package monitor

import (
	"context"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/faultlog"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/sys/inflight"
)

// userRequests are what commands have left in the state directory.
type userRequests struct {
	// waiting is nil if the directory was not listed.
	waiting state.Requests
	failure *model.Problem
	// brakeHolds is set if a Slurm hook would have drained the node, but for the brake.
	brakeHolds bool
	// work is nil if the directory was not read.
	work *model.Work
}

// inbox reads them so that a state directory that hangs holds up no scrape.
type inbox struct {
	dir    string
	faults *faultlog.Log
	slot   inflight.Slot[userRequests]
}

func (in *inbox) read(ctx context.Context) userRequests {
	found, err := in.slot.Do(ctx, func() (userRequests, error) {
		requests, err := state.ReadRequests(in.dir)
		work, workErr := state.LoadWork(in.dir)
		in.faults.Set("work", in.dir, workErr)
		return userRequests{waiting: requests, work: &work, brakeHolds: state.LoadSlurmProgress(in.dir).Brake != nil}, err
	})
	in.faults.Set("requests", in.dir, err)
	if found.failure = model.ProblemOf(err); found.work == nil {
		found.work = &model.Work{Failure: found.failure}
	}
	return found
}
