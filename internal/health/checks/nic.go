package checks

import (
	"cmp"
	"slices"
	"strings"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
)

var rdmaVerbsMissingCheck = &health.Check{
	Name: "rdma_verbs_missing", Summary: "programs cannot open the RDMA device",
	Category: health.Driver, Severity: model.Critical, Needs: []health.Need{health.RDMA},
	Run:      checkVerbs,
	Meaning:  "A port is active, but programs cannot open it: `ib_uverbs` is not loaded, or the device's node is gone. A container's own `/dev` is not checked.",
	Confirm:  "`ls /sys/class/infiniband_verbs /dev/infiniband`.",
	Remedies: []health.Remedy{{Action: action.FixDriver, Advice: "Run `modprobe ib_uverbs`, and have it load at boot."}},
}

var nicHealthCheck = &health.Check{
	Name: "nic_health", Summary: "NIC firmware failed",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.KernelLog}, CanRecur: true,
	Run:      loggedByNIC(kernlog.NICHealth),
	HiddenBy: []health.Cause{portThatLogged(kernlog.NICHealth).By(rdmaPortDownCheck)},
	Meaning: "The NIC's firmware stopped or reported a fatal error, or the driver could not recover it. The finding stays until the log says that the NIC recovered or was restarted. " +
		"If a port of the card is active ten minutes later, it is a warning, which ends after a day.",
	Confirm: "`dmesg | grep -A20 'health compromised'`.",
	Remedies: []health.Remedy{
		{Action: action.RebootNode, Advice: "Drain the node and reboot it. If the fault returns, check the NIC's cooling and update its firmware."},
		{Action: action.Investigate, Advice: "The NIC is still working. If the fault returns, check its cooling and update its firmware."},
	},
}

var nicCommandTimeoutCheck = &health.Check{
	Name: "nic_command_timeout", Summary: "NIC firmware did not answer a command",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.KernelLog}, CanRecur: true,
	Run:      loggedByFunction(kernlog.NICCommandTimeout),
	HiddenBy: []health.Cause{sameSlot.By(nicHealthCheck, rdmaPortDownCheck)},
	Meaning: "The NIC's firmware did not answer a command of its driver. The finding stays until a reboot, or until the log says that the NIC recovered or was " +
		"restarted. If a port of an mlx5 card is active ten minutes later, it is a warning, which ends after a day.",
	Confirm: "`dmesg | gpu_node_exporter logs -`.",
	Remedies: []health.Remedy{
		{Action: action.RebootNode, Advice: "Drain the node and reboot it. If the fault returns, update the NIC's firmware, or on AWS replace the instance."},
		{Action: action.Investigate, Advice: "The NIC is still working. If the fault returns, update its firmware."},
	},
}

var nicProbeFailedCheck = &health.Check{
	Name: "nic_probe_failed", Summary: "driver could not take the NIC",
	Category: health.Driver, Severity: model.Warning, Needs: []health.Need{health.KernelLog},
	Run:      checkNICProbes,
	HiddenBy: []health.Cause{sameSlot.By(rdmaDriverMissingCheck, rdmaPortDownCheck, nicHealthCheck, nicCommandTimeoutCheck)},
	Meaning:  "The mlx5 driver failed to take a NIC, so the node lacks that card's port. The finding stays until the driver starts the card.",
	Confirm:  "`lspci -k -s ADDRESS` shows no driver in use.",
	Remedies: []health.Remedy{{Action: action.UpdateFirmware, Advice: "Power the node off and on. If the fault stays, update the NIC's firmware and driver, or replace the card."}},
}

var nicDriverHungCheck = &health.Check{
	Name: "nic_driver_hung", Summary: "CPU hung in the NIC's driver",
	Category: health.Driver, Severity: model.Critical, Needs: []health.Need{health.KernelLog}, CanRecur: true,
	Run: checkNICLockups,
	Meaning: "Within the last ten minutes the kernel found a CPU stuck in the mlx5 driver, which stops the node's network. " +
		"It is a warning unless a queue of a NIC has stalled too, since a paused virtual machine logs the same.",
	Confirm: "`dmesg | grep -A30 lockup`.",
	Remedies: []health.Remedy{
		{Action: action.RebootNode, Advice: "Drain the node and reboot it. If the fault returns, update the NIC's driver and firmware."},
		{Action: action.Investigate, Advice: "If the fault returns, drain the node and update the NIC's driver and firmware."},
	},
}

var nicModuleErrorCheck = &health.Check{
	Name: "nic_module_error", Summary: "NIC cable or module error",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.KernelLog},
	Run:      loggedByNIC(kernlog.NICModuleError),
	HiddenBy: []health.Cause{portThatLogged(kernlog.NICModuleError).By(rdmaPortDownCheck)},
	Meaning:  "The NIC reported a fault of a cable or module. The finding stays for an hour, or until the cable is plugged or unplugged.",
	Confirm:  "`mlxlink -d ADDRESS -m`.",
	Remedies: []health.Remedy{{Action: action.CheckCable, Advice: "Reseat the cable's module, then swap it."}},
}

var nicTemperatureCheck = &health.Check{
	Name: "nic_temperature", Summary: "NIC too hot",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.KernelLog},
	Run:      loggedByNIC(kernlog.NICTemperature),
	HiddenBy: []health.Cause{portThatLogged(kernlog.NICTemperature).By(rdmaPortDownCheck)},
	Meaning:  "The NIC reported a high temperature within the last hour, and has not been restarted since. It shuts down if it gets much hotter.",
	Confirm:  "`mget_temp -d ADDRESS`.",
	Remedies: []health.Remedy{{Action: action.CheckCooling, Advice: "Check the airflow over the card."}},
}

var nicQueueErrorsCheck = &health.Check{
	Name: "nic_queue_errors", Summary: "NIC queue stalled or failed",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.KernelLog},
	Run:      loggedByFunction(kernlog.NICTxTimeout, kernlog.NICCQEError),
	HiddenBy: []health.Cause{sameSlot.By(nicHealthCheck, nicCommandTimeoutCheck, rdmaPortDownCheck), wholeNode.By(nicDriverHungCheck)},
	Meaning: "Within the last hour a queue of the NIC's network interface stalled or completed with an error. The driver often recovers, and a stalled CPU can " +
		"cause it too.",
	Confirm: "`dmesg | gpu_node_exporter logs -`, and `devlink health show pci/ADDRESS`.",
	Remedies: []health.Remedy{{Action: action.Investigate, Advice: "Look for a PCIe fault before it. If it repeats, drain the node and update the NIC's driver and " +
		"firmware."}},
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
		noteUnreadLog(v, r, len(nics) > 0)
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
		noteUnreadLog(v, r, true)
		for _, entry := range v.UnresolvedFaults(kinds...) {
			// Older kernels name no address for EFA, the only driver whose timeouts are matched without one.
			if isNIC(v, entry.Address) || entry.Address == "" && entry.Kind == kernlog.NICCommandTimeout {
				reportOfNIC(v, r, entry.Address, entry)
			}
		}
	}
}

// checkNICProbes leaves out virtual functions, which are in neither list.
func checkNICProbes(v *health.View, r *health.Report) {
	noteUnreadLog(v, r, len(v.PCI.Of(model.KindNIC)) > 0)
	for _, entry := range v.UnresolvedFaults(kernlog.NICProbeFailed) {
		if isNIC(v, entry.Address) || slices.ContainsFunc(v.PCI.PlainNICs, func(nic model.PlainNIC) bool { return nic.Address == entry.Address }) {
			r.Add(loggedFinding(entry.Address, entry))
		}
	}
}

func checkNICLockups(v *health.View, r *health.Report) {
	noteUnreadLog(v, r, len(v.PCI.Of(model.KindNIC)) > 0)
	for _, entry := range v.UnresolvedFaults(kernlog.NICDriverHang) {
		f := loggedFinding("", entry)
		if len(v.UnresolvedFaults(kernlog.NICTxTimeout)) == 0 {
			f.Severity, f.Action = model.Warning, action.Investigate
		}
		r.Add(f)
	}
}

func isNIC(v *health.View, address string) bool {
	return slices.ContainsFunc(v.PCI.Of(model.KindNIC), func(nic model.Endpoint) bool { return nic.Address == address })
}

var rdmaDriverMissingCheck = &health.Check{
	Name: "rdma_driver_missing", Summary: "NIC has no RDMA driver",
	Category: health.Driver, Severity: model.Critical, Needs: []health.Need{health.PCIBus},
	Run: checkRDMADriver,
	Meaning: "A card that is there for RDMA has no RDMA device, because its driver is not loaded. Jobs fall back to TCP with no error. " +
		"That means an InfiniBand or EFA card, or a ConnectX Ethernet card that shares a PCIe switch with a GPU. It is a warning for ConnectX Ethernet cards elsewhere " +
		"if there are several, with a function for each GPU.",
	Confirm: "`ibv_devices` leaves it out, and `lsmod` lacks `mlx5_ib`.",
	Remedies: []health.Remedy{{Action: action.FixDriver, Advice: "Run `modprobe mlx5_ib`, or `modprobe efa` on AWS, and read its error. " +
		"After a kernel update, rebuild OFED or install the kernel's extra modules."}},
}

// rdmaModules are the second halves of the drivers that come in two.
var rdmaModules = map[string]string{"mlx5_core": model.ModuleMLX5IB, "mlx4_core": model.ModuleMLX4IB}

func checkRDMADriver(v *health.View, r *health.Report) {
	checkCard := func(address, driver, kind string, severity model.Severity) {
		f := model.Finding{Device: model.PCIDeviceAt(address), PCIAddress: address, Severity: severity}
		switch module := rdmaModules[driver]; {
		case v.Host.Failure != nil:
			r.Unknown(model.PCIDeviceAt(address), model.Unreadable)
		case driver == "":
			f.Evidence = "no driver is bound to this " + kind + " card, so jobs fall back to TCP"
			r.Add(f)
		case module != "" && !v.Host.Modules[module]:
			f.Evidence = module + " is not loaded, so jobs fall back to TCP"
			r.Add(f)
		}
	}
	for _, nic := range v.PCI.Of(model.KindNIC) {
		switch card := v.PCI.Devices[nic.Address]; {
		case !nic.InfiniBand || len(nic.RDMANames) > 0 || nic.ManagesNVSwitch:
		case card.Failure != nil:
			r.Unknown(model.PCIDeviceAt(nic.Address), model.Unreadable)
		default:
			checkCard(nic.Address, card.Driver, "InfiniBand", model.Critical)
		}
	}
	for _, nic := range v.PCI.PlainNICs {
		switch {
		case strings.HasPrefix(nic.ID, inventory.EFACards): // which has no use but RDMA
			checkCard(nic.Address, nic.Driver, "EFA", model.Critical)
		case !strings.HasPrefix(nic.ID, inventory.MellanoxCards) || cardHasRDMA(v, nic.Address):
		case sharesSwitchWithGPU(v, nic.Endpoint):
			checkCard(nic.Address, nic.Driver, "RoCE", model.Critical)
		case hasOneForEachGPU(v, nic.ID):
			checkCard(nic.Address, nic.Driver, "RoCE", model.Warning)
		}
	}
}

func cardHasRDMA(v *health.View, address string) bool {
	return slices.ContainsFunc(v.PCI.Endpoints, func(e model.Endpoint) bool {
		return len(e.RDMANames) > 0 && model.PCISlot(e.Address) == model.PCISlot(address)
	})
}

// sharesSwitchWithGPU shows that an Ethernet card is there for GPUDirect. Elsewhere it may well carry only TCP.
func sharesSwitchWithGPU(v *health.View, nic model.Endpoint) bool {
	return len(nic.Path) > 1 && slices.ContainsFunc(v.ManagedGPUs(), func(g *inventory.GPU) bool { return g.RootPort == nic.Path[0] })
}

// hasOneForEachGPU suggests the same on a board without switches: several comparable cards, with a function for each of several GPUs.
func hasOneForEachGPU(v *health.View, id string) bool {
	functions, cards := 0, map[string]bool{}
	for _, nic := range v.PCI.PlainNICs {
		if nic.ID == id {
			functions++
			cards[model.PCISlot(nic.Address)] = true
		}
	}
	gpus := len(v.ManagedGPUs())
	return gpus > 1 && len(cards) > 1 && functions >= gpus
}

// drivenWithoutRDMA returns those of them whose drivers are all there. A pod that takes an RDMA device leaves its card so.
func drivenWithoutRDMA(v *health.View) (addresses []string) {
	for address, driver := range v.CardsWithoutRDMA() {
		if module := rdmaModules[driver]; driver != "" && (module == "" || v.Host.Modules[module] || v.Host.Failure != nil) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
