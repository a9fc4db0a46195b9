package checks

import "gpu_node_exporter/internal/model"

var hidingScenarios = map[string]scenario{
	"a GPU off the bus hides all about it, and the errors on its path": {
		is("gpu_ecc_uncorrectable g1.0", eccError),
		is("gpu_off_bus g1.0, pcie_errors n1.0, pcie_errors u2", dead, lost, xid119, aer("dg1", 0, 1), aer("u2", 0, 1), aer("n1.0", 0, 1)),
	},
	"and accounts for a count": {
		is("gpu_off_bus g1.0", unplugged("g1.0"), logs("fallen_off_bus", "g1.0", 0), expectsGPUs(4)),
		is("gpu_off_bus g1.0, gpu_missing", unplugged("g1.0"), logs("fallen_off_bus", "g1.0", 0), expectsGPUs(5)),
	},
	"what an Xid hid shows when it ends": {is("xid g1.0", xid119, eccError, remapPending, nvlinkLost, narrow("g1.0")), is("gpu_ecc_uncorrectable g1.0", eccError, remapPending)},
	"another GPU's faults show":          {is("gpu_off_bus g1.0, xid g2.0", dead, lost, logs("xid", "g2.0", 119))},
	"a warning hides nothing critical":   {is("gpu_ecc_uncorrectable g1.0, gpu_recovery_action g1.0 warning restart_app", eccError, recovery(3))},
	"a lost GPU takes its peers' links down only without an NVSwitch": {
		healthy, is("gpu_missing g0.0", unplugged("g0.0"), noNVSwitch, nvlinkLost), is("gpu_missing g0.0, nvlink_down g1.0", unplugged("g0.0"), nvlinkLost),
	},
	"a missing driver hides its ports": {healthy, is("rdma_driver_missing n1.0", noModule, withoutRDMA(1), expectsPorts(5))},
	"a port takes its NIC's fault as evidence": {
		healthy, is("rdma_port_down mlx5_1/1 check_cooling", down(1), logs("nic_temperature", "n1.0", 0)),
		is("rdma_port_down mlx5_1/1, nic_health n2.0", down(1), logs("nic_health", "n2.0", 0)),
	},
	"a finding hides the unknowns behind it": {is("xid g1.0", xid119, fails(model.TopicECC, model.Unreadable))},
}
