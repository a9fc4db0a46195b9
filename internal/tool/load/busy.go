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
func RefuseBusy(r *model.GPUReading, gpus []GPU) error {
	var reasons []string
	for _, g := range gpus {
		if use := signOfUse(r.Device(g.Address)); use != "" {
			reasons = append(reasons, fmt.Sprintf("%s is in use: %s", g.Name(), use))
		} else if doubt := causeForDoubt(r, r.Device(g.Address)); doubt != "" {
			reasons = append(reasons, fmt.Sprintf("%s may be in use: %s", g.Name(), doubt))
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	return fmt.Errorf("%s; choose others with --gpus, or go on with --force", strings.Join(reasons, "; "))
}

func signOfUse(d *model.GPU) string {
	if d == nil {
		return ""
	}
	switch v := &d.Values; {
	case len(v.PIDs) > 0:
		return fmt.Sprintf("process %d computes on it", v.PIDs[0])
	case len(v.VGPUs) > 0:
		return "it hosts " + text.Count(len(v.VGPUs), "vGPU")
	case v.Utilization != nil && *v.Utilization > 0:
		return fmt.Sprintf("it is %.0f %% busy", *v.Utilization*100)
	// NVML hides the processes of other containers, and a job that has stalled is not busy.
	case v.Memory.Used != nil && *v.Memory.Used > idleMemory:
		return fmt.Sprintf("%.1f GiB of its memory is taken", *v.Memory.Used/(1<<30))
	default:
		return ""
	}
}

func causeForDoubt(r *model.GPUReading, d *model.GPU) string {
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
		return "NVML does not give its utilisation and memory"
	}
	for call, failure := range d.Problems {
		if strings.Contains(call, "RunningProcesses") {
			return "NVML does not list its processes: " + failure.Text
		}
		if strings.Contains(call, "Utilization") || strings.Contains(call, "MemoryInfo") {
			return "NVML does not give its utilisation and memory: " + failure.Text
		}
	}
	return ""
}
