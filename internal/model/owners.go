package model

import "time"

// OwnersReading holds the pods and jobs that could be found. Each appears once.
type OwnersReading struct {
	Pods []Pod `json:"pods,omitempty"`
	Jobs []Job `json:"jobs,omitempty"`
	// Processes are those on the GPUs that answer, once for each GPU or instance.
	Processes []Process `json:"processes,omitempty"`
	// Contained is set if the exporter has a PID namespace of its own, where NVML may leave out the processes of others.
	Contained bool `json:"contained,omitempty"`
	Failures
}

// HidesProcesses reports whether NVML lists none on a GPU only because they are in other PID namespaces, as far as can be told.
func (r *OwnersReading) HidesProcesses(d *GPU) bool {
	used := d.Values.Memory.Used
	return r.Contained && len(d.Values.Processes) == 0 && (used == nil || *used > VacantBytes)
}

// OwnerKind says what started a process.
type OwnerKind string

// The kinds whose end can be seen.
const (
	SlurmJob      OwnerKind = "slurm_job"
	KubernetesPod OwnerKind = "pod"
)

// Process is one that holds a GPU. Its times are those of the first reading that showed each state.
type Process struct {
	Address string `json:"pci_address"`
	GPUProcess
	Job       string `json:"job,omitempty" redact:"job"`
	Namespace string `json:"namespace,omitempty" redact:"namespace"`
	Pod       string `json:"pod,omitempty" redact:"pod"`

	// Unread says why the rest is unknown.
	Unread Reason `json:"unread,omitempty"`
	Name   string `json:"name,omitempty" redact:"process"`
	// State is the letter that ps shows.
	State string `json:"state,omitempty"`
	// Outlived is set if its owner has ended, and OwnerUnknown if that cannot be told.
	Outlived      OwnerKind `json:"outlived,omitempty"`
	OutlivedSince time.Time `json:"outlived_since,omitzero"`
	OwnerUnknown  bool      `json:"owner_unknown,omitempty"`
	// ExitingSince is set once it has been killed or has called exit.
	ExitingSince time.Time `json:"exiting_since,omitzero"`
	// WaitsIn is the function of the NVIDIA driver in which it has slept, without running, since WaitingSince.
	WaitsIn      string    `json:"waits_in,omitempty"`
	WaitingSince time.Time `json:"waiting_since,omitzero"`
}

// Pod is a container that holds a GPU, or one of its instances.
type Pod struct {
	Address     string `json:"pci_address"`
	GPUInstance string `json:"gpu_instance,omitempty"`
	Namespace   string `json:"namespace" redact:"namespace"`
	Name        string `json:"name" redact:"pod"`
	Container   string `json:"container" redact:"container"`
}

// Job is a batch job that holds a GPU, or one of its instances.
type Job struct {
	Address     string `json:"pci_address"`
	GPUInstance string `json:"gpu_instance,omitempty"`
	ID          string `json:"id" redact:"job"`
	// Source is "slurm" or "job_map".
	Source string `json:"source"`
}
