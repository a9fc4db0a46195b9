package owners

import (
	"path/filepath"
	"regexp"
	"strconv"

	"gpu_node_exporter/internal/model"

	"gpu_node_exporter/internal/sys/sysfs"
)

// slurmCgroup matches "/slurm/uid_1000/job_7/step_0" in cgroups v1 and "/slurmstepd.scope/job_7/step_0" in v2.
// Both can have the node's name in them.
var slurmCgroup = regexp.MustCompile(`(?m)/(?:slurm[^/\n]*/uid_\d+|[^/\n]*slurmstepd[^/\n]*\.scope)/job_(\d{1,20})(?:/|$)`)

const maxCgroupBytes = 8 << 10

func (s *Source) slurmJobs(gpus []gpuNames) []model.Job {
	s.mu.Lock()
	defer s.mu.Unlock()
	var jobs []model.Job
	for _, g := range gpus {
		if g.Answering {
			s.lastPIDs[g.Address] = g.PIDs
		}
		var inJobs []uint32
		for _, pid := range s.lastPIDs[g.Address] {
			// A process may have ended, or be in a PID namespace that we cannot see.
			cgroups, _ := sysfs.Bytes(filepath.Join(s.options.Procfs, strconv.FormatUint(uint64(pid), 10), "cgroup"), maxCgroupBytes)
			if match := slurmCgroup.FindSubmatch(cgroups); match != nil {
				jobs, inJobs = append(jobs, model.Job{Address: g.Address, ID: string(match[1]), Source: "slurm"}), append(inJobs, pid)
			}
		}
		s.lastPIDs[g.Address] = inJobs // so that a reused PID is not taken for the old one
	}
	return jobs
}
