package diag

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/model"
)

const (
	// ownMemory is more than any test but that of the memory takes on a GPU, with its context and cuBLAS.
	ownMemory = 4 << 30
	// leavingReadings give the driver time to release our own processes.
	leavingReadings = 4
)

// jobWatch finds the GPUs that something else used during one test.
type jobWatch struct {
	run  *run
	test test
	// listed holds the processes that NVML has shown on each chosen GPU, and signs what showed a job, by address.
	listed map[string][]uint32
	signs  map[string]string
}

func (r *run) watchJobs(t test) *jobWatch {
	w := &jobWatch{run: r, test: t, listed: map[string][]uint32{}, signs: map[string]string{}}
	for _, g := range r.gpus {
		g.ownPIDs = nil
		if g.noteOwnProcess(&g.session); g.inUse && g.skipReason == "" {
			w.signs[g.Address] = g.Name() + " may be in use"
		}
	}
	return w
}

func (g *target) noteOwnProcess(s *session) {
	if s.child != nil && !slices.Contains(g.ownPIDs, uint32(s.child.PID())) {
		g.ownPIDs = append(g.ownPIDs, uint32(s.child.PID()))
	}
}

func (w *jobWatch) note(g load.GPU, sign string) {
	if sign != "" {
		w.signs[g.Address] = cmp.Or(w.signs[g.Address], fmt.Sprintf("%s was in use: %s", g.Name(), sign))
	}
}

func (w *jobWatch) add(s *model.Snapshot) {
	for _, d := range s.GPU.Devices {
		g := load.GPU{Index: &d.Index, Address: d.Address}
		if !slices.ContainsFunc(w.run.gpus, func(chosen *target) bool { return chosen.Address == d.Address }) {
			w.note(g, load.SignOfUse(s, d.Address))
			continue
		}
		if w.test.name != model.TestMemory {
			w.note(g, load.SignOfMemoryUse(s, d.Address, ownMemory))
		}
		w.listed[d.Address] = model.Union(w.listed[d.Address], d.Values.PIDs)
	}
}

// countProcesses is called when the test has ended, and so all of its own processes are known, unless they are perftest's.
func (w *jobWatch) countProcesses() {
	for _, g := range w.run.gpus {
		if pid, found := foreignProcess(w.listed[g.Address], g.ownPIDs); found && w.test.name != model.TestRDMA {
			w.note(g.GPU, fmt.Sprintf("process %d computed on it", pid))
		}
	}
}

// foreignProcess counts, since in a container NVML may list our own processes by the numbers that the host has for them.
func foreignProcess(listed, own []uint32) (pid uint32, found bool) {
	if len(listed) <= len(own) {
		return 0, false
	}
	return slices.Max(filter(listed, func(pid uint32) bool { return !slices.Contains(own, pid) })), true
}

// lookAgain ends our own processes before a part is blamed, so that whatever is left on a GPU is a job.
func (w *jobWatch) lookAgain() {
	r := w.run
	if r.stopGPUs(); r.leftProcess {
		return
	}
	s := r.node.Read(context.Background(), gpuSources)
	taken := func(g *target) bool { return w.signs[g.Address] == "" && load.SignOfJob(s, g.Address) != "" }
	for i := 0; i < leavingReadings && slices.ContainsFunc(r.gpus, taken); i++ {
		time.Sleep(readPeriod)
		s = r.node.Read(context.Background(), gpuSources)
	}
	for _, g := range r.gpus {
		w.note(g.GPU, load.SignOfJob(s, g.Address))
	}
}

// affecting is empty unless a job may have disturbed the test of a device.
func (w *jobWatch) affecting(device string) string {
	if sign := w.signs[device]; sign != "" || !w.test.usesLinks() || len(w.signs) == 0 {
		return sign
	}
	return w.signs[slices.Min(slices.Collect(maps.Keys(w.signs)))]
}
