package monitor

import (
	"context"
	"errors"

	"github.com/go-kit/log"

	"gpu_node_exporter/internal/monitor/faultlog"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/sys/inflight"
)

// userRequests are what users have left in the state directory: the forget file, and the commands' requests.
type userRequests struct {
	forget   state.ForgetRequest
	commands state.Requests
}

// inbox reads them so that a state directory that hangs holds up no scrape.
type inbox struct {
	dir    string
	faults *faultlog.Log
	slot   inflight.Slot[userRequests]
}

func newInbox(dir string, logger log.Logger) *inbox {
	return &inbox{dir: dir, faults: faultlog.New(logger)}
}

func (in *inbox) read(ctx context.Context) userRequests {
	requests, err := in.slot.Do(ctx, func() (userRequests, error) { return readUserRequests(in.dir) })
	in.faults.Set("requests", in.dir, err)
	return requests
}

func readUserRequests(dir string) (userRequests, error) {
	forget, forgetErr := state.ReadForget(dir)
	commands, commandsErr := state.ReadRequests(dir)
	return userRequests{forget, commands}, errors.Join(forgetErr, commandsErr)
}
