package checks

import (
	"slices"
	"strings"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
)

var rdmaDriverMissingCheck = &health.Check{
	Name: rdmaDriverMissing, Category: health.Driver, Severity: model.Critical, Needs: []health.Need{health.PCIBus},
	Summary: "NIC has no RDMA driver",
	Run:     checkRDMADriver,
	Meaning: "A card that is there for RDMA has no RDMA device, because its driver is not loaded. Jobs fall back to TCP with " +
		"no error. That means an InfiniBand or EFA card, or a ConnectX Ethernet card that shares a PCIe switch with a " +
		"GPU. It is a warning for ConnectX Ethernet cards elsewhere if there are several, with a function for each GPU.",
	Confirm: "`ibv_devices` leaves it out, and `lsmod` lacks `mlx5_ib`.",
	Remedies: []health.Remedy{{Action: action.FixDriver, Advice: "Run `modprobe mlx5_ib`, or `modprobe efa` on AWS, and read its error. After a " +
		"kernel update, rebuild OFED or install the kernel's extra modules."}},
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

// hasOneForEachGPU suggests the same on a board without switches: several like cards, with a function for each of several GPUs.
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
