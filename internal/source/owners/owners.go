// Package owners finds the pods and jobs that hold GPUs.
package owners

import (
	"context"
	"strconv"
	"sync"

	"gpu_node_exporter/internal/model"

	"gpu_node_exporter/internal/sys/inflight"
)

// Options says where to look. An empty path is not looked at.
type Options struct {
	Procfs        string
	KubeletSocket string
	JobMapDir     string
}

// gpuNames is what the several schedulers may call one GPU.
type gpuNames struct {
	Address, UUID, Index, Minor string
	// MIGInstances maps the UUID of each to its GPU instance's id.
	MIGInstances map[string]string
	// PIDs is heeded only while the GPU answers.
	Answering bool
	PIDs      []uint32
}

func namesOf(r *model.GPUReading) []gpuNames {
	if r == nil {
		return nil
	}
	gpus := make([]gpuNames, len(r.Devices))
	for i, d := range r.Devices {
		gpus[i] = gpuNames{
			Address: d.Address, UUID: d.UUID, Minor: d.Minor, MIGInstances: map[string]string{},
			Answering: d.Status == model.GPUAnswering, PIDs: d.Values.PIDs,
		}
		// The index of a GPU that NVML no longer lists may be another's by now.
		if d.Status != model.GPUUnlisted || r.State != model.NVMLAttached {
			gpus[i].Index = strconv.Itoa(d.Index)
		}
		for _, instance := range d.Values.MIGInstances {
			gpus[i].MIGInstances[instance.UUID] = strconv.Itoa(instance.GPUInstance)
		}
	}
	return gpus
}

// Source is safe for concurrent use.
type Source struct {
	options Options
	kubelet kubelet
	cgroups inflight.Slot[[]model.Job]
	jobMap  inflight.Slot[jobMap]

	// lastPIDs names the job of a GPU that can no longer list its processes.
	mu       sync.Mutex
	lastPIDs map[string][]uint32
}

// New returns a Source; it opens nothing yet.
func New(options Options) *Source {
	return &Source{options: options, kubelet: kubelet{socket: options.KubeletSocket}, lastPIDs: map[string][]uint32{}}
}

// Close drops the connection to the kubelet.
func (s *Source) Close() { s.kubelet.disconnect() }

// Read asks the kubelet and the job map while nvml waits for NVML, so that one's delay does not add to the other's.
func (s *Source) Read(ctx context.Context, nvml func() *model.GPUReading) *model.OwnersReading {
	var (
		wg                             sync.WaitGroup
		claims                         []claim
		jobFiles                       jobMap
		claimsErr, jobsErr, cgroupsErr error
	)
	wg.Go(func() { claims, claimsErr = s.kubelet.claims(ctx) })
	wg.Go(func() {
		jobFiles, jobsErr = s.jobMap.Do(ctx, func() (jobMap, error) { return readJobMap(s.options.JobMapDir) })
	})
	known := namesOf(nvml())
	reading := &model.OwnersReading{}
	reading.Jobs, cgroupsErr = s.cgroups.Do(ctx, func() ([]model.Job, error) { return s.slurmJobs(known), nil })
	wg.Wait()

	reading.Pods = pods(claims, known)
	reading.Jobs = distinct(append(jobFiles.jobs(known), reading.Jobs...))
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
