package collector

import (
	"slices"

	"gpu_node_exporter/internal/model"
)

// The labels avoid "pod", "namespace" and "job", which Prometheus gives to the exporter's own.
var ownersCollector = &Collector{
	Name: "owners", Help: "The pods and jobs that use each GPU, even a lost one, and its processes.", Needs: model.Sources{model.SourceOwners, model.SourceGPU},
	want:   func(w *model.Wants) { w.Processes = true },
	failed: func(r *model.Evaluation) bool { return r.Owners.Failure != nil },
	tables: []table{nodeTable(
		custom(typeGauge, "gpu_pod_info", "A container that the kubelet has given the GPU, or one of its instances.",
			[]string{labelAddress, labelGPUInstance, "pod_namespace", "pod_name", "container_name"}, func(r *model.Evaluation, s series) {
				for _, pod := range r.Owners.Pods {
					s.add(1, pod.Address, pod.GPUInstance, pod.Namespace, pod.Name, pod.Container)
				}
			}),
		custom(typeGauge, "gpu_job_info", "A batch job on the GPU, by the cgroup of a process (source slurm) or by the job-map directory (job_map).",
			[]string{labelAddress, labelGPUInstance, "hpc_job", "source"}, func(r *model.Evaluation, s series) {
				for _, job := range r.Owners.Jobs {
					s.add(1, job.Address, job.GPUInstance, job.ID, job.Source)
				}
			}),
		custom(typeGauge, "gpu_owner_memory_used_bytes", "The memory that one job's or pod's processes use on the GPU. The series without an owner's label is the memory of all other processes.",
			[]string{labelAddress, "hpc_job", "pod_namespace", "pod_name"}, ownerMemory),
	), newTable(gpuLabels, gpusWithProcessCounts, gpuLabelValues,
		gauge("gpu_processes", "The processes that compute on the GPU, MPS clients and their server too.", func(d *model.GPU) *int { return d.Values.ProcessCount }),
	)},
}

func gpusWithProcessCounts(r *model.Evaluation) []*model.GPU {
	return slices.DeleteFunc(answeringGPUs(r), r.Owners.HidesProcesses)
}

// ownerMemory leaves out an owner of whose processes any has no figure, since a part would pass for the whole.
func ownerMemory(r *model.Evaluation, s series) {
	sums, partial := map[[4]string]float64{}, map[[4]string]bool{}
	for _, p := range r.Owners.Processes {
		labels := [4]string{p.Address, p.Job, p.Namespace, p.Pod}
		sums[labels] += model.OrZero(p.MemoryUsed)
		partial[labels] = partial[labels] || p.MemoryUsed == nil
	}
	for labels, sum := range sums {
		if !partial[labels] {
			s.add(sum, labels[:]...)
		}
	}
}
