// Package owners finds the pods and jobs that hold GPUs.
package owners

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"gpu_node_exporter/internal/sys/inflight"
)

// Options says where to look. An empty path is not looked at.
type Options struct {
	Procfs        string
	KubeletSocket string
	JobMapDir     string
}

// GPU is what the several schedulers may call one GPU.
type GPU struct {
	Address, UUID, Index, Minor string
	// MIGInstances maps the UUID of each to its GPU instance's id.
	MIGInstances map[string]string
	// PIDs is heeded only while the GPU answers.
	Answering bool
	PIDs      []uint32
}

// Reading holds the owners that could be found. Each appears once.
type Reading struct {
	Pods []Pod
	Jobs []Job
	// Problems is by what was being read; Err joins those that cost a whole source.
	Problems map[string]error
	Err      error
}

// Pod is a container that holds a GPU, or one of its instances.
type Pod struct {
	Address, GPUInstance       string
	Namespace, Name, Container string
}

// Job is a batch job that holds a GPU, or one of its instances.
type Job struct {
	Address, GPUInstance string
	ID                   string
	// Source is "slurm" or "job_map".
	Source string
}

// Source is safe for concurrent use.
type Source struct {
	options Options
	kubelet kubelet
	cgroups inflight.Slot[[]Job]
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

// Read asks the kubelet and the job map while gpus waits for NVML, so that one's delay does not add to the other's.
func (s *Source) Read(ctx context.Context, gpus func() []GPU) *Reading {
	var (
		wg                       sync.WaitGroup
		claims                   []claim
		jobFiles                 jobMap
		claimsErr, jobsErr, pErr error
	)
	wg.Go(func() { claims, claimsErr = s.kubelet.claims(ctx) })
	wg.Go(func() {
		jobFiles, jobsErr = s.jobMap.Do(ctx, func() (jobMap, error) { return readJobMap(s.options.JobMapDir) })
	})
	known := gpus()
	reading := &Reading{Problems: map[string]error{}}
	reading.Jobs, pErr = s.cgroups.Do(ctx, func() ([]Job, error) { return s.slurmJobs(known), nil })
	wg.Wait()

	reading.Pods = pods(claims, known)
	reading.Jobs = distinct(append(jobFiles.jobs(known), reading.Jobs...))
	for name, err := range jobFiles.problems {
		reading.Problems[name] = err
	}
	for subject, err := range map[string]error{"kubelet": claimsErr, "job map": jobsErr, "cgroups": pErr} {
		if err != nil {
			reading.Problems[subject] = err
			reading.Err = errors.Join(reading.Err, fmt.Errorf("%s: %w", subject, err))
		}
	}
	return reading
}

func distinct[T Pod | Job](all []T) []T {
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
