package load

import (
	"fmt"
	"strings"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
)

// idleMemory is more than a driver keeps for itself, and less than a job holds.
const idleMemory = 1 << 30

// RefuseBusy names every GPU that is in use, or may be.
func RefuseBusy(s *model.Snapshot, gpus []GPU) error {
	var reasons []string
	for _, g := range gpus {
		if use := SignOfUse(s, g.Address); use != "" {
			reasons = append(reasons, fmt.Sprintf("%s is in use: %s", g.Name(), use))
		} else if caveat := whyUseIsUnknown(s.GPU, s.GPU.Device(g.Address)); caveat != "" {
			reasons = append(reasons, fmt.Sprintf("%s may be in use: %s", g.Name(), caveat))
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	return fmt.Errorf("%s; choose others with --gpus, or go on with --force", strings.Join(reasons, "; "))
}

// SignOfUse is empty unless a GPU that we have not loaded shows that something uses it.
func SignOfUse(s *model.Snapshot, address string) string {
	if sign := SignOfJob(s, address); sign != "" {
		return sign
	}
	if busy := model.OrZero(model.OrZero(s.GPU.Device(address)).Values.Utilization); busy > 0 {
		return fmt.Sprintf("it is %.0f %% busy", busy*100)
	}
	return ""
}

// SignOfJob is SignOfUse for a GPU that our processes have just left, whose utilization may still be ours.
func SignOfJob(s *model.Snapshot, address string) string {
	switch v := model.OrZero(s.GPU.Device(address)).Values; {
	case len(v.PIDs) > 0:
		return fmt.Sprintf("process %d computes on it", v.PIDs[0])
	case len(v.VGPUs) > 0:
		return "it hosts " + text.Count(len(v.VGPUs), "vGPU")
	default:
		return SignOfMemoryUse(s, address, 0)
	}
}

// SignOfMemoryUse finds a job by the memory that is taken beyond our own bytes, since NVML hides the processes of other containers.
func SignOfMemoryUse(s *model.Snapshot, address string, own float64) string {
	d := model.OrZero(s.GPU.Device(address))
	// Over C2C the kernel manages the GPU's memory. It keeps pages after a process ends, and may use them itself.
	if model.OrZero(d.C2C) || s.AttachedByC2C(s.PCI.Endpoint(address)) {
		return ""
	}
	if used := model.OrZero(d.Values.Memory.Used); used > own+idleMemory {
		return fmt.Sprintf("%.1f GiB of its memory is in use", used/(1<<30))
	}
	return ""
}

func whyUseIsUnknown(r *model.GPUReading, d *model.GPU) string {
	switch {
	case r.State != model.NVMLAttached && r.Failure != nil:
		return fmt.Sprintf("NVML cannot be asked (%s: %s)", r.State, r.Failure)
	case r.State != model.NVMLAttached:
		return fmt.Sprintf("NVML cannot be asked (%s)", r.State)
	case d == nil:
		return "NVML does not list it"
	case d.Status != model.GPUAnswering:
		return fmt.Sprint(d.Failure)
	case d.Values.Utilization == nil && d.Values.Memory.Used == nil: // GB10 lacks the one, and MIG the other
		return "NVML does not give its utilization and memory"
	}
	for call, failure := range d.Problems {
		if strings.Contains(call, "RunningProcesses") {
			return "NVML does not list its processes: " + failure.Text
		}
		if strings.Contains(call, "Utilization") || strings.Contains(call, "MemoryInfo") {
			return "NVML does not give its utilization and memory: " + failure.Text
		}
	}
	return ""
}
