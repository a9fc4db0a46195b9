package owners

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
)

var errMoved = errors.New("it changed its cgroup while it was read")

// holder is one process on one GPU.
type holder struct {
	gpu    *gpuNames
	listed model.GPUProcess
	process
	// err is why procfs told nothing of it.
	err error
}

// procReading is all that is read of procfs and the pods' directories for one reading.
type procReading struct {
	visibility
	// gpus is nil if no process could be looked for.
	gpus    []gpuNames
	holders []holder
	stepds  stepds
	logs    podLogs
}

// readProcesses gives each process a deadline of its own, so that one that cannot be read costs only itself.
func (s *Source) readProcesses(ctx context.Context, gpus []gpuNames) (r procReading, err error) {
	root := procRoot(s.options.Procfs)
	if r.visibility, err = s.visibility.Do(ctx, func() (visibility, error) { return root.visibility(), nil }); err != nil {
		return r, err
	}
	r.gpus = gpus
	var pids []string
	for _, h := range s.tracker.holders(gpus) {
		r.holders, pids = append(r.holders, h), append(pids, strconv.FormatUint(uint64(h.listed.PID), 10))
	}
	slices.Sort(pids)
	s.processes.Retain(pids)
	read := func(h holder) holder {
		h.process, h.err = s.processes.Do(ctx, strconv.FormatUint(uint64(h.listed.PID), 10), func() (process, error) {
			return root.process(h.listed.PID, r.contained)
		})
		return h
	}
	r.holders = inflight.Map(r.holders, read)
	if slices.ContainsFunc(r.holders, func(h holder) bool { return h.podUID() != "" }) {
		r.logs, _ = s.podLogs.Do(ctx, func() (podLogs, error) { return readPodLogs(s.options.PodLogsDir), nil })
	}
	last := s.tracker.lastStepds(r.holders)
	if len(last) == 0 {
		return r, nil
	}
	// Readings that overlap share a search only if it is for the same jobs.
	search := strings.Join(slices.Sorted(maps.Keys(last)), " ")
	s.stepds.Retain([]string{search})
	r.stepds, err = s.stepds.Do(ctx, search, func() (stepds, error) { return root.findStepds(last), nil })
	r.stepds.complete = r.stepds.complete && r.others && !r.contained
	r.holders = inflight.Map(r.holders, func(h holder) holder {
		if _, served := r.stepds.byKey[h.jobKey()]; served || h.jobKey() == "" {
			return h
		}
		// It may have ended with its job since it was read, or have moved to one that was not searched for.
		again := read(h)
		if again.err == nil && again.jobKey() != h.jobKey() {
			again.process, again.err = process{}, errMoved
		}
		return again
	})
	return r, err
}
