package nvml

import (
	"fmt"
	"slices"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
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

// fabric reads the status only once registration has completed.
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
		problems, _ := info.health()
		return &model.Fabric{State: model.FabricFailed, Problems: problems, Failure: strings.Join(append([]string{d.lib.describe(status)}, problems...), ", ")}
	}
	c := info.cluster
	problems, unhealthy := info.health()
	fabric := &model.Fabric{
		State: model.FabricCompleted, Problems: problems,
		Cluster: fmt.Sprintf("%x-%x-%x-%x-%x", c[:4], c[4:6], c[6:8], c[8:10], c[10:]), Clique: &info.clique,
	}
	if unhealthy {
		fabric.State, fabric.Failure = model.FabricFailed, strings.Join(append([]string{"the driver rates it unhealthy"}, problems...), ", ")
	}
	return fabric
}

// healthItems are the mask's items of two bits. The driver's summary is unhealthy for those that are marked so.
var healthItems = []struct {
	shift, bad uint32
	name       string
	unhealthy  bool
}{
	{nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_DEGRADED_BW, nvml.GPU_FABRIC_HEALTH_MASK_DEGRADED_BW_TRUE, "degraded_bandwidth", false},
	{nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_RECOVERY, nvml.GPU_FABRIC_HEALTH_MASK_ROUTE_RECOVERY_TRUE, "route_recovery", false},
	{nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY, nvml.GPU_FABRIC_HEALTH_MASK_ROUTE_UNHEALTHY_TRUE, "route_unhealthy", true},
	{nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_ACCESS_TIMEOUT_RECOVERY, nvml.GPU_FABRIC_HEALTH_MASK_ACCESS_TIMEOUT_RECOVERY_TRUE, "access_timeout_recovery", true},
	{nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_PARTITION_ASSIGNED, nvml.GPU_FABRIC_HEALTH_MASK_PARTITION_ASSIGNED_FALSE, "no_partition", true},
	{nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_GFM_STATE, nvml.GPU_FABRIC_HEALTH_MASK_GFM_STATE_DISCONNECTED, "global_fabric_manager_disconnected", false},
}

var misconfigurations = map[uint32]string{
	nvml.GPU_FABRIC_HEALTH_MASK_INCORRECT_CONFIGURATION_INCORRECT_SYSGUID:    "wrong_system_guid",
	nvml.GPU_FABRIC_HEALTH_MASK_INCORRECT_CONFIGURATION_INCORRECT_CHASSIS_SN: "wrong_chassis_serial",
	nvml.GPU_FABRIC_HEALTH_MASK_INCORRECT_CONFIGURATION_NO_PARTITION:         "no_partition",
	nvml.GPU_FABRIC_HEALTH_MASK_INCORRECT_CONFIGURATION_INSUFFICIENT_NVLINKS: "too_few_nvlinks",
	nvml.GPU_FABRIC_HEALTH_MASK_INCORRECT_CONFIGURATION_INCOMPATIBLE_GPU_FW:  "incompatible_gpu_firmware",
	nvml.GPU_FABRIC_HEALTH_MASK_INCORRECT_CONFIGURATION_INVALID_LOCATION:     "invalid_location",
	nvml.GPU_FABRIC_HEALTH_MASK_INCORRECT_CONFIGURATION_GPU_STATE_INVALID:    "invalid_gpu_state",
}

// chassisSerial is empty for the bytes of a field that is not filled in.
func chassisSerial(field [16]uint8) string {
	serial := strings.Trim(strings.ToValidUTF8(string(field[:]), ""), " \x00")
	if strings.Trim(serial, "0") == "" {
		return ""
	}
	return text.Printable(serial)
}

// health rates the mask as the driver does, for the versions of the call that have no summary.
func (info fabricInfo) health() (problems []string, unhealthy bool) {
	for _, item := range healthItems {
		if info.mask>>item.shift&0x3 == item.bad {
			problems, unhealthy = append(problems, item.name), unhealthy || item.unhealthy
		}
	}
	configuration := info.mask >> nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_INCORRECT_CONFIGURATION & nvml.GPU_FABRIC_HEALTH_MASK_WIDTH_INCORRECT_CONFIGURATION
	if configuration > nvml.GPU_FABRIC_HEALTH_MASK_INCORRECT_CONFIGURATION_NONE {
		problems, unhealthy = append(problems, "incorrect_configuration"), true
		if cause := misconfigurations[configuration]; cause != "" && !slices.Contains(problems, cause) {
			problems = append(problems, cause)
		}
	}
	if info.summary == nvml.GPU_FABRIC_HEALTH_SUMMARY_LIMITED_CAPACITY {
		problems = append(problems, "limited_capacity")
	}
	return problems, unhealthy || info.summary == nvml.GPU_FABRIC_HEALTH_SUMMARY_UNHEALTHY
}
