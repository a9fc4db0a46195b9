package checks

import (
	"testing"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
)

// asks makes a request as its command would, of the node as the changes before it have left it.
func asks(request model.Request, names ...string) func(*node) {
	return func(n *node) {
		result, memory := health.Evaluate(All, n.Snapshot, n.memory, n.options)
		r, known := request, memory.Inventory.Targets()
		r.At, r.BootID, r.Seen = n.Time, n.Host.BootID, inventory.SeenBy(n.Snapshot, memory.Inventory, memory.History)
		for _, f := range result.Findings {
			known = append(known, model.Target{Part: f.Part, Port: f.Device.Port})
		}
		for _, name := range names {
			targets, _ := inventory.Resolve(name, known, memory.History)
			r.Targets, r.All = append(r.Targets, targets...), name == inventory.ForgetAll
		}
		n.options.Requests = append(n.options.Requests, r)
	}
}

func forgets(names ...string) func(*node) {
	return asks(model.Request{Command: model.Forget}, names...)
}
func clears(names ...string) func(*node) {
	return asks(model.Request{Command: model.Clear, KeepRepeats: true}, names...)
}
func repaired(names ...string) func(*node) {
	return asks(model.Request{Command: model.Clear}, names...)
}

// askedInVersion1 has only its time to rely on.
func askedInVersion1(command string, at time.Time) func(*node) {
	return func(n *node) {
		n.options.Requests = []model.Request{{Command: command, At: at, BootID: "boot", Targets: []model.Target{{Part: model.Part{Address: "g1.0", UUID: "GPU-1"}}}}}
	}
}

func clockWasAhead(n *node) { n.Events.Entries[0].Active.At = n.Time.Add(time.Hour) }

// sentByNVML is an Xid that is in no log, at a time after boot.
func sentByNVML(uptime time.Duration) func(*node) {
	return func(n *node) {
		n.Host.BootTime = bootTime
		n.log("xid", "g1.0", 48).Active.Moment = model.Moment{Uptime: uptime}
	}
}

// A change that comes after the request in a step happens between the command and the exporter's next reading.
var requestScenarios = map[string]scenario{
	"clear ends an Xid, and no later one": {
		is("xid g1.0", xid119), is("", xid119, clears("g1.0")), is("", xid119).restarted(), is("xid g1.0", xid119, clears("g1.0"), logs("xid", "g1.0", 120)),
	},
	"and so of NVML's": {
		is("xid g1.0", sentByNVML(time.Second)), is("", sentByNVML(time.Second), clears("g1.0")).after(time.Minute),
		is("xid g1.0", sentByNVML(time.Minute+time.Millisecond)),
	},
	"a clear after the clock has stepped back": {is("xid g1.0", xid119, clockWasAhead), is("", xid119, clockWasAhead, clears("g1.0"))},
	"a request of an earlier boot ends none": {
		healthy, is("xid g1.0", xid119, clears("g1.0"), func(n *node) { n.options.Requests[0].BootID = "boot" }).rebooted(),
	},
	"clear ends what a NIC or the node has logged": {
		is("", logs("nic_health", "n1.0", 0), clears("mlx5_1")), is("gpu_uvm_fatal", logs("nic_health", "n1.0", 0), logs("uvm_fatal", "", 0), clears("g1.0")),
		is("", logs("nic_health", "n1.0", 0), logs("uvm_fatal", "", 0), clears("node")),
	},
	"clear does not bring back a GPU": {is(offBus, unplugged("g1.0"), logs("fallen_off_bus", "g1.0", 0), clears("g1.0"))},
	"a request of version 1": {
		is("xid g1.0", xid119, askedInVersion1(model.Clear, bootTime.Add(-time.Second))), is("", xid119, askedInVersion1(model.Clear, bootTime)),
		is("", unplugged("g1.0"), askedInVersion1(model.Forget, bootTime)),
	},
	"the forget command": {
		healthy, is("gpu_missing g1.0, rdma_port_down mlx5_2/1", unplugged("g1.0"), down(2)),
		is("", unplugged("g1.0"), down(2), forgets("g1.0", "mlx5_2/1")), is("", unplugged("g1.0"), down(2)).rebooted(),
	},
	"forget all reaches nothing that breaks after it": {
		healthy, is("gpu_missing g2.0, rdma_port_down mlx5_3/1, nvlink_down g1.0", unplugged("g0.0"), down(2), forgets("all"), unplugged("g2.0"), down(3), nvlinkLost).rebooted(),
	},
	"nor does one that names a part": {
		healthy, is("gpu_missing g2.0, rdma_port_down mlx5_3/1", forgets("g2.0", "mlx5_3"), unplugged("g2.0"), down(3)),
	},
}

func TestAnExporterThatTakesOverKeepsWhatTheFirstWasTold(t *testing.T) {
	n := healthyNode(bootTime)
	xid119(n)
	down(2)(n)
	linkLosses(1, 2)(n)
	_, second := health.Evaluate(All, n.Snapshot, health.Memory{}, n.options)
	clears("g1.0")(n)
	forgets("mlx5_2/1")(n)
	_, first := health.Evaluate(All, n.Snapshot, health.Memory{}, n.options)

	n.Events.Entries[0].Active.Serial += 100 // each process numbers its own events
	if result, _ := health.Evaluate(All, n.Snapshot, second.Adopt(first.Inventory, first.Boot), health.Options{}); describe(result) != "" {
		t.Error(describe(result))
	}
}
