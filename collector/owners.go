package collector

import (
	"gpu_node_exporter/internal/model"
)

// The labels avoid "pod", "namespace" and "job", which Prometheus gives to the exporter's own.
var ownersCollector = &Collector{
	Name: "owners", Help: "The pods and jobs that hold each GPU, a lost one too.", Needs: model.Sources{model.SourceOwners, model.SourceGPU},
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
	)},
}
