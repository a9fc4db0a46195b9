package model

// OwnersReading holds the pods and jobs that could be found. Each appears once.
type OwnersReading struct {
	Pods []Pod `json:"pods,omitempty"`
	Jobs []Job `json:"jobs,omitempty"`
	Failures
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
