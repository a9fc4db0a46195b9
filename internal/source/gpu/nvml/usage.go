package nvml

import (
	"sync/atomic"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/model"
)

// usage knows whether a job holds a GPU, even one that has stalled and moves nothing.
type usage struct {
	// seenByScrape is set if the latest scrape found a kernel running or a process, which costs the sampler no call.
	seenByScrape atomic.Bool
}

func (u *usage) note(v *model.GPUValues) {
	u.seenByScrape.Store(model.OrZero(v.Utilization) > 0 || len(v.PIDs) > 0)
}

// inUse is also true if NVML does not say.
func (u *usage) inUse(lib *library, handle nvml.Device) bool {
	if u.seenByScrape.Load() {
		return true
	}
	q := lib.newQuery()
	if memory, ok := ask(q, "nvmlDeviceGetMemoryInfo_v2", handle.GetMemoryInfo_v2); ok {
		return memory.Used > model.VacantBytes
	}
	// The older call counts reserved memory as used. The list of processes is slower, so it comes second.
	processes, ok := ask(q, "nvmlDeviceGetComputeRunningProcesses", handle.GetComputeRunningProcesses)
	return !ok || q.failure != "" || len(processes) > 0
}
