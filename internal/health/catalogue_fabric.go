package health

import (
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
)

// fabricChecks are about how a port is set up and cabled.
var fabricChecks = []Check{
	{
		Name: "rdma_mtu_mismatch", Category: Port, Severity: model.Warning, Needs: []Need{RDMA},
		Summary: "RoCE port's MTU differs from that of like ports",
		judge:   judgeMTUs,
		Meaning: "An active RoCE port's MTU differs from that of more than half of the like ports: those of one model, position on " +
			"their card and distance from a GPU. Connections to it fall back to small packets, or stall.",
		Confirm:  "`ip link`, and `active_mtu` in `ibv_devinfo`.",
		Remedies: []Remedy{{action.FixConfig, "Set the MTU with `ip link set INTERFACE mtu BYTES`, and in the network's configuration."}},
	},
	{
		Name: "rdma_gid_missing", Category: Port, Severity: model.Warning, Needs: []Need{RDMA},
		Summary: "RoCE port has no usable GID",
		judge:   judgeGIDs,
		Meaning: "An active RoCE port has no RoCE v2 GID, or only a link-local one, while every other like port has a better one, and " +
			"there are at least two of them. Mostly its interface has lost its IP address, so that jobs cannot connect through it.",
		Confirm:  "`ip address`, and `show_gids` or `ibv_devinfo -v`.",
		Remedies: []Remedy{{action.FixConfig, "Give the port's interface its IP address. If it has one, set the interface down and up."}},
	},
	{
		Name: "rdma_port_moved", Category: Port, Severity: model.Advice, Needs: []Need{RDMA}, Forgettable: true,
		Summary: "port came back on another switch port",
		judge:   judgeMovedPorts,
		Meaning: "An InfiniBand port came back on another switch, or another port of its switch. It holds for a week, or until the " +
			"cable is moved back or the port is forgotten. It needs `--rdma.far-end`.",
		Confirm: "`smpquery -C DEVICE -P PORT -D nodeinfo 0,PORT`, and the cabling plan.",
		Remedies: []Remedy{{action.CheckCable, "Move the cable back: on the wrong switch, a rail's traffic takes a detour. If it was " +
			"moved on purpose, or the switch was replaced, forget the port."}},
	},
}
