// Package owners finds the pods, jobs and processes that hold GPUs.
package owners

import (
	"context"
	"regexp"
	"strconv"
	"sync"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
)

// Options says where to look. An empty path is not looked at.
type Options struct {
	Procfs        string
	KubeletSocket string
	JobMapDir     string
	PodLogsDir    string
	// AdminPods matches "NAMESPACE/NAME" of those whose DRA claims have admin access, which the kubelet does not tell. It may be nil.
	AdminPods *regexp.Regexp
}

// gpuNames is what the several schedulers may call one GPU.
type gpuNames struct {
	Address, UUID, Index, Minor string
	// MIGInstances maps the UUID of each to its GPU instance's id.
	MIGInstances map[string]string
	// MIGPlaces does so for the first memory slice of each.
	MIGPlaces map[string]string
	Answering bool
	Processes []model.GPUProcess
	// Complete is set if those are all that it has.
	Complete bool
}

func namesOf(r *model.GPUReading) []gpuNames {
	if r == nil {
		return nil
	}
	gpus := make([]gpuNames, len(r.Devices))
	for i, d := range r.Devices {
		gpus[i] = gpuNames{
			Address: d.Address, UUID: d.UUID, Minor: d.Minor, MIGInstances: map[string]string{}, MIGPlaces: map[string]string{},
			Answering: d.Status == model.GPUAnswering,
		}
		if count := d.Values.ProcessCount; gpus[i].Answering {
			gpus[i].Processes, gpus[i].Complete = d.Values.Processes, count != nil && *count == len(d.Values.Processes)
		}
		// The index of a GPU that NVML no longer lists may be another's by now.
		if d.Status != model.GPUUnlisted || r.State != model.NVMLAttached {
			gpus[i].Index = strconv.Itoa(d.Index)
		}
		for _, instance := range d.Values.MIGInstances {
			gpus[i].MIGInstances[instance.UUID] = strconv.Itoa(instance.GPUInstance)
			if instance.FirstSlice != nil {
				gpus[i].MIGPlaces[strconv.Itoa(*instance.FirstSlice)] = strconv.Itoa(instance.GPUInstance)
			}
		}
	}
	return gpus
}

// Source is safe for concurrent use.
type Source struct {
	options Options
	kubelet kubelet
	jobMap  inflight.Slot[jobMap]

	visibility inflight.Slot[visibility]
	processes  inflight.Group[process]
	stepds     inflight.Group[stepds]
	podLogs    inflight.Slot[podLogs]
	tracker    *tracker
}

// New returns a Source; it opens nothing yet.
func New(options Options) *Source {
	return &Source{options: options, kubelet: kubelet{socket: options.KubeletSocket, adminPods: options.AdminPods}, tracker: newTracker()}
}

// Read asks the kubelet and the job map while nvml waits for NVML, so that one's delay does not add to the other's.
func (s *Source) Read(ctx context.Context, nvml func() *model.GPUReading) *model.OwnersReading {
	var (
		wg                 sync.WaitGroup
		list               podList
		jobFiles           jobMap
		claimsErr, jobsErr error
	)
	wg.Go(func() { list, claimsErr = s.kubelet.ask(ctx) })
	wg.Go(func() {
		jobFiles, jobsErr = s.jobMap.Do(ctx, func() (jobMap, error) { return readJobMap(s.options.JobMapDir) })
	})
	known := namesOf(nvml())
	proc, cgroupsErr := s.readProcesses(ctx, known)
	wg.Wait()

	reading := &model.OwnersReading{Pods: pods(list.claims, known), Jobs: jobFiles.jobs(known), Contained: proc.contained}
	s.tracker.update(reading, proc, list, time.Now())
	reading.Jobs = distinct(reading.Jobs)
	for _, h := range proc.holders {
		if h.err != nil && unreadReason(h.err, proc.visibility) == model.Unreadable {
			reading.Note("a process on "+h.gpu.Address, h.err)
		}
	}
	reading.NoteAll(jobFiles.problems)
	for subject, err := range map[string]error{"kubelet": claimsErr, "job map": jobsErr, "cgroups": cgroupsErr} {
		if err != nil {
			reading.Fail(subject, err)
		}
	}
	return reading
}

func distinct[T model.Pod | model.Job](all []T) []T {
	var kept []T
	seen := make(map[T]bool, len(all))
	for _, one := range all {
		if !seen[one] {
			seen[one] = true
			kept = append(kept, one)
		}
	}
	return kept
}
