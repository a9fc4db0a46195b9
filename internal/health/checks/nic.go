package checks

import (
	"cmp"
	"slices"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
)

var rdmaVerbsMissingCheck = &health.Check{
	Name: "rdma_verbs_missing", Category: health.Driver, Severity: model.Critical, Needs: []health.Need{health.RDMA},
	Summary: "programs cannot open the RDMA device",
	Run:     checkVerbs,
	Meaning: "A port is active, but programs cannot open it: `ib_uverbs` is not loaded, or the device's node is gone. A " +
		"container's own `/dev` is not judged.",
	Confirm:  "`ls /sys/class/infiniband_verbs /dev/infiniband`.",
	Remedies: []health.Remedy{{Action: action.FixDriver, Advice: "Run `modprobe ib_uverbs`, and have it load at boot."}},
}

var nicHealthCheck = &health.Check{
	Name: nicHealth, Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.KernelLog},
	CanRecur: true,
	Summary:  "NIC firmware failed",
	Run:      loggedByNIC(kernlog.NICHealth),
	HiddenBy: []health.Cause{portThatLogged(kernlog.NICHealth).By(rdmaPortDown)},
	Meaning: "The NIC's firmware stopped or reported a fatal error. It holds until the log says that the NIC recovered " +
		"or was started anew. If a port of the card is active ten minutes later, it is a warning, which ends after a day.",
	Confirm: "`dmesg | grep -A20 'health compromised'`.",
	Remedies: []health.Remedy{
		{Action: action.RebootNode, Advice: "Drain the node and reboot it. If the fault returns, check the NIC's cooling and update its firmware."},
		{Action: action.Investigate, Advice: "The NIC works on. If the fault returns, check its cooling and update its firmware."},
	},
}

var nicCommandTimeoutCheck = &health.Check{
	Name: nicCommandTimeout, Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.KernelLog},
	CanRecur: true,
	Summary:  "NIC firmware did not answer a command",
	Run:      loggedByFunction(kernlog.NICCommandTimeout),
	HiddenBy: []health.Cause{sameSlot.By(nicHealth, rdmaPortDown)},
	Meaning: "The NIC's firmware did not answer a command of its driver. It holds until a reboot, or until the log says " +
		"that the NIC recovered or was started anew. If a port of an mlx5 card is active ten minutes later, it is a warning, which ends after a day.",
	Confirm: "`dmesg | gpu_node_exporter logs -`.",
	Remedies: []health.Remedy{
		{Action: action.RebootNode, Advice: "Drain the node and reboot it. If the fault returns, update the NIC's firmware, or on AWS replace the instance."},
		{Action: action.Investigate, Advice: "The NIC works on. If the fault returns, update its firmware."},
	},
}

var nicModuleErrorCheck = &health.Check{
	Name: "nic_module_error", Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.KernelLog},
	Summary:  "NIC cable or module error",
	Run:      loggedByNIC(kernlog.NICModuleError),
	HiddenBy: []health.Cause{portThatLogged(kernlog.NICModuleError).By(rdmaPortDown)},
	Meaning: "The NIC reported a fault of a cable or module. It holds for an hour, or until the cable is plugged or " +
		"unplugged.",
	Confirm:  "`mlxlink -d ADDRESS -m`.",
	Remedies: []health.Remedy{{Action: action.CheckCable, Advice: "Reseat the cable's module, then swap it."}},
}

var nicTemperatureCheck = &health.Check{
	Name: "nic_temperature", Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.KernelLog},
	Summary:  "NIC too hot",
	Run:      loggedByNIC(kernlog.NICTemperature),
	HiddenBy: []health.Cause{portThatLogged(kernlog.NICTemperature).By(rdmaPortDown)},
	Meaning: "The NIC reported a high temperature within the last hour, and has not been started anew since. It shuts " +
		"down if it gets much hotter.",
	Confirm:  "`mget_temp -d ADDRESS`.",
	Remedies: []health.Remedy{{Action: action.CheckCooling, Advice: "Check the airflow over the card."}},
}

var nicQueueErrorsCheck = &health.Check{
	Name: "nic_queue_errors", Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.KernelLog},
	Summary:  "NIC queue stalled or failed",
	Run:      loggedByFunction(kernlog.NICTxTimeout, kernlog.NICCQEError),
	HiddenBy: []health.Cause{sameSlot.By(nicHealth, nicCommandTimeout, rdmaPortDown)},
	Meaning: "Within the last hour a queue of the NIC's network interface stalled or completed with an error. The driver " +
		"often recovers, and a stalled CPU can cause it too.",
	Confirm: "`dmesg | gpu_node_exporter logs -`, and `devlink health show pci/ADDRESS`.",
	Remedies: []health.Remedy{{Action: action.Investigate, Advice: "Look for a PCIe fault before it. If it repeats, drain the node and update the " +
		"NIC's driver and firmware."}},
}

func checkVerbs(v *health.View, r *health.Report) {
	for _, address := range unreadCards(v) {
		r.Unknown(model.PCIDeviceAt(address), model.Unreadable)
	}
	if anyPortUnread(v) && !slices.ContainsFunc(v.Ports, func(p inventory.Port) bool { return p.Active() && p.Card.Verbs == model.VerbsPresent }) {
		r.Unknown(model.WholeNode, model.Unreadable)
	}
	for _, p := range v.Ports {
		f := model.Finding{Device: model.PCIDeviceAt(cmp.Or(p.Card.PCIAddress, p.Card.Name)), PCIAddress: p.Card.PCIAddress}
		switch {
		case p.State == "":
			r.Unknown(f.Device, model.Unreadable)
			continue
		case !p.Active():
			continue
		case p.Card.Verbs == model.VerbsNoModule:
			f = model.Finding{Evidence: "ib_uverbs is not loaded, so no program can use RDMA"}
		case p.Card.Verbs == model.VerbsNoDevice:
			f.Evidence = p.Card.Name + " has no verbs device, so no program can use it"
		case p.Card.Verbs == model.VerbsNoNode:
			f.Evidence = "the verbs device of " + p.Card.Name + " is missing from /dev/infiniband"
		default:
			continue
		}
		r.Add(f)
	}
}

func loggedByNIC(kind kernlog.Kind) func(*health.View, *health.Report) {
	return func(v *health.View, r *health.Report) {
		nics := v.PCI.Of(model.KindNIC)
		if len(nics) > 0 {
			noteUnreadLog(v, r)
		}
		for _, entry := range v.UnresolvedFaults(kind) {
			// All functions of a card report its fault, which is named after the first.
			if i := slices.IndexFunc(nics, func(nic model.Endpoint) bool { return model.PCISlot(nic.Address) == model.PCISlot(entry.Address) }); i >= 0 {
				reportOfNIC(v, r, nics[i].Address, entry)
			}
		}
	}
}

// loggedByFunction is for what one PCI function says of itself. A VF's owner can cause that, so the card is not blamed for it.
func loggedByFunction(kinds ...kernlog.Kind) func(*health.View, *health.Report) {
	return func(v *health.View, r *health.Report) {
		if len(v.PCI.Of(model.KindNIC)) == 0 {
			return
		}
		noteUnreadLog(v, r)
		for _, entry := range v.UnresolvedFaults(kinds...) {
			// Older kernels name no address for EFA, the only driver whose timeouts are matched without one.
			if isNIC(v, entry.Address) || entry.Address == "" && entry.Kind == kernlog.NICCommandTimeout {
				reportOfNIC(v, r, entry.Address, entry)
			}
		}
	}
}

func isNIC(v *health.View, address string) bool {
	return slices.ContainsFunc(v.PCI.Of(model.KindNIC), func(nic model.Endpoint) bool { return nic.Address == address })
}
