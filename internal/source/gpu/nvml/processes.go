package nvml

import (
	"math"
	"slices"
	"strconv"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/model"
)

const mpsClientsCall = "nvmlDeviceGetMPSComputeRunningProcesses"

func (d *device) readProcesses(q *query, v *model.GPUValues) {
	listed, whole := ask(q, "nvmlDeviceGetComputeRunningProcesses", d.handle.GetComputeRunningProcesses)
	count := len(listed)
	switch {
	case count == 0: // so there is no MPS server either
	case d.lib.driverAtLeast(535, 43) && !d.lib.driverAtLeast(535, 87):
		// These drivers' entries are longer than go-nvml expects, which garbles all but the first.
		listed = listed[:1]
	default:
		clients, _ := ask(q, mpsClientsCall, d.handle.GetMPSComputeRunningProcesses)
		for _, client := range clients {
			if !slices.ContainsFunc(listed, func(p nvml.ProcessInfo) bool { return p.Pid == client.Pid }) {
				listed = append(listed, client)
			}
		}
		count, whole = len(listed), q.problems[mpsClientsCall] == nil && !q.abandoned()
	}
	if whole {
		v.ProcessCount = &count
	}
	for _, entry := range listed {
		p := model.GPUProcess{PID: entry.Pid}
		if entry.GpuInstanceId != math.MaxUint32 {
			p.GPUInstance = strconv.FormatUint(uint64(entry.GpuInstanceId), 10)
		}
		if entry.UsedGpuMemory != math.MaxUint64 { // NVML's "not available"
			p.MemoryUsed = new(float64(entry.UsedGpuMemory))
		}
		v.Processes, v.PIDs = append(v.Processes, p), append(v.PIDs, p.PID)
	}
}
