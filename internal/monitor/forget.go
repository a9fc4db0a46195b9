package monitor

import (
	"context"

	"github.com/go-kit/log"

	"gpu_node_exporter/internal/monitor/faultlog"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/sys/inflight"
)

// forgetFile reads the user's request to forget parts, so that a state directory that hangs holds up no scrape.
type forgetFile struct {
	dir    string
	faults *faultlog.Log
	slot   inflight.Slot[state.ForgetRequest]
}

func newForgetFile(dir string, logger log.Logger) *forgetFile {
	return &forgetFile{dir: dir, faults: faultlog.New(logger)}
}

func (f *forgetFile) read(ctx context.Context) state.ForgetRequest {
	request, err := f.slot.Do(ctx, func() (state.ForgetRequest, error) { return state.ReadForget(f.dir) })
	f.faults.Set("forget", f.dir, err)
	return request
}
