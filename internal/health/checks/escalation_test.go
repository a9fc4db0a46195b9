package checks

import "slices"

// inEachBoot has a healthy boot and then a fault, once for each finding that it must give.
func inEachBoot(fault func(*node), wants ...string) (s scenario) {
	for _, want := range wants {
		s = append(s, healthy.rebooted(), is(want, fault))
	}
	return s
}

// throughReboots has a fault that is there from the start of each boot.
func throughReboots(fault func(*node), wants ...string) (s scenario) {
	for _, want := range wants {
		s = append(s, is(want, fault).rebooted())
	}
	return s
}

var (
	xidLoop  = []string{"xid g1.0", "xid g1.0", "xid g1.0 power_cycle", "xid g1.0 power_cycle", "xid g1.0 contact_vendor, " + offender}
	uvmFatal = logs("uvm_fatal", "", 0)
	hangs    = is("gpu_unresponsive g1.0", lost)
)

var escalationScenarios = map[string]scenario{
	"an Xid that comes in each boot":   append(inEachBoot(xid119, xidLoop...), is(offender).rebooted(), is("", repaired("g1.0")), is("xid g1.0", xid119)),
	"one that is there at first sight": append(throughReboots(xid119, xidLoop...), is(offender).rebooted()),
	"one that comes back after each reset": {
		is("xid g1.0", xid119), is("", xid119, clears("g1.0")),
		is("xid g1.0", logsAt(120, 2)), is("", logsAt(120, 2), clears("g1.0")),
		is("xid g1.0 reboot_node", logsAt(120, 3)),
	},
	"one that comes once a month": {
		is("xid g1.0", xid119), healthy.rebooted(), is("xid g1.0", logsAt(119, 20)).after(20 * day), healthy.rebooted(), is("xid g1.0", logsAt(119, 40)).after(40 * day),
	},
	"a fault of the whole node": append(
		inEachBoot(uvmFatal, "gpu_uvm_fatal", "gpu_uvm_fatal", "gpu_uvm_fatal power_cycle", "gpu_uvm_fatal power_cycle", "gpu_uvm_fatal contact_vendor, repeated_fault fix_driver"),
		is("repeated_fault fix_driver").rebooted(), is("", repaired("node")),
	),
	"a fault that no reboot ends": append(
		throughReboots(lost, "gpu_unresponsive g1.0", "gpu_unresponsive g1.0", "gpu_unresponsive g1.0 power_cycle", "gpu_unresponsive g1.0 power_cycle", "gpu_unresponsive g1.0 contact_vendor"),
		healthy.rebooted(),
	),
	"one that ends by itself has had no remedy": slices.Repeat(scenario{hangs, healthy}, 6),
	"a setting gives way to nothing":            throughReboots(func(n *node) { n.values(1).MIGMode.Pending = true }, slices.Repeat([]string{"gpu_mode_pending g1.0"}, 5)...),
}

// logsAt is an Xid of GPU 1 some days after the first boot.
func logsAt(code, days int) func(*node) {
	return func(n *node) {
		n.Events.NextRecord += uint64(days)
		entry := n.log("xid", "g1.0", code)
		entry.Active.At = bootTime.AddDate(0, 0, days)
		entry.Last = entry.Active.At
	}
}
