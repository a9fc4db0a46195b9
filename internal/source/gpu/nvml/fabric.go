package nvml

import (
	"fmt"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/model"
)

// fabricInfo has the fields of every version of the call. Those that an older one lacks mean "not supported".
type fabricInfo struct {
	cluster              [16]uint8
	status, clique, mask uint32
	state, summary       uint8
}

func (d *device) readFabric(q *query) *model.Fabric {
	const symbol = "nvmlDeviceGetGpuFabricInfoV"
	versions := d.handle.GetGpuFabricInfoV()
	if i, ok := ask(q, symbol, versions.V3); ok {
		return d.fabric(fabricInfo{i.ClusterUuid, i.Status, i.CliqueId, i.HealthMask, i.State, i.HealthSummary})
	}
	if i, ok := ask(q, symbol, versions.V2); ok {
		return d.fabric(fabricInfo{cluster: i.ClusterUuid, status: i.Status, clique: i.CliqueId, mask: i.HealthMask, state: i.State})
	}
	if i, ok := ask(q, "nvmlDeviceGetGpuFabricInfo", versions.V1); ok {
		return d.fabric(fabricInfo{cluster: i.ClusterUuid, status: i.Status, clique: i.CliqueId, state: i.State})
	}
	return nil
}

// fabric heeds the status only once registration has completed.
func (d *device) fabric(info fabricInfo) *model.Fabric {
	switch status := nvml.Return(info.status); {
	case info.state == nvml.GPU_FABRIC_STATE_NOT_STARTED:
		return &model.Fabric{State: model.FabricNotStarted}
	case info.state == nvml.GPU_FABRIC_STATE_IN_PROGRESS:
		return &model.Fabric{State: model.FabricInProgress}
	case info.state != nvml.GPU_FABRIC_STATE_COMPLETED:
		return nil
	// From 550 on this pair means a degraded GPU, except on a vGPU host, which never registers.
	case status == nvml.ERROR_NOT_SUPPORTED && d.lib.driverAtLeast(550, 0) && d.identity.Virtualization != model.VGPUHost:
		return &model.Fabric{State: model.FabricCompleted, Problems: []string{"degraded_mode"}}
	case status == nvml.ERROR_NOT_SUPPORTED:
		return nil
	case status != nvml.SUCCESS:
		return &model.Fabric{State: model.FabricFailed, Failure: d.lib.describe(status)}
	}
	c := info.cluster
	fabric := &model.Fabric{
		State: model.FabricCompleted, Problems: info.problems(),
		Cluster: fmt.Sprintf("%x-%x-%x-%x-%x", c[:4], c[4:6], c[6:8], c[8:10], c[10:]), Clique: &info.clique,
	}
	if info.summary == nvml.GPU_FABRIC_HEALTH_SUMMARY_UNHEALTHY {
		fabric.State, fabric.Failure = model.FabricFailed, strings.Join(append([]string{"the driver rates it unhealthy"}, fabric.Problems...), ", ")
	}
	return fabric
}

// healthFlags are the mask's items of two bits, in which 1 is true, and 2 false.
var healthFlags = []struct {
	shift uint32
	name  string
}{
	{nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_DEGRADED_BW, "degraded_bandwidth"},
	{nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_RECOVERY, "route_recovery"},
	{nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY, "route_unhealthy"},
	{nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_ACCESS_TIMEOUT_RECOVERY, "access_timeout_recovery"},
}

func (info fabricInfo) problems() (problems []string) {
	for _, flag := range healthFlags {
		if info.mask>>flag.shift&0x3 == 1 {
			problems = append(problems, flag.name)
		}
	}
	configuration := info.mask >> nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_INCORRECT_CONFIGURATION & nvml.GPU_FABRIC_HEALTH_MASK_WIDTH_INCORRECT_CONFIGURATION
	if configuration > nvml.GPU_FABRIC_HEALTH_MASK_INCORRECT_CONFIGURATION_NONE {
		problems = append(problems, "incorrect_configuration")
	}
	if info.summary == nvml.GPU_FABRIC_HEALTH_SUMMARY_LIMITED_CAPACITY {
		problems = append(problems, "limited_capacity")
	}
	return problems
}
