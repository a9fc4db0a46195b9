package health

import (
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
)

// The starts of the PCI ids of the cards whose RDMA drivers we know.
const mellanoxCards, efaCards = "15b3:", "1d0f:efa"

// rdmaModules are the second halves of the drivers that come in two.
var rdmaModules = map[string]string{"mlx5_core": model.ModuleMLX5IB, "mlx4_core": model.ModuleMLX4IB}

func judgeRDMADriver(v *view, r *report) {
	judgeCard := func(address, driver, kind string, severity model.Severity) {
		f := model.Finding{Device: address, PCIAddress: address, Severity: severity}
		switch module := rdmaModules[driver]; {
		case v.Host.Failure != nil:
			r.unknown(address, model.Unreadable)
		case driver == "":
			f.Evidence = "no driver is bound to this " + kind + " card, so jobs fall back to TCP"
			r.add(f)
		case module != "" && !v.Host.Modules[module]:
			f.Evidence = module + " is not loaded, so jobs fall back to TCP"
			r.add(f)
		}
	}
	for _, nic := range v.PCI.Of(model.KindNIC) {
		switch card := v.PCI.Devices[nic.Address]; {
		case !nic.InfiniBand || len(nic.RDMANames) > 0 || nic.ManagesNVSwitch:
		case card.Failure != nil:
			r.unknown(nic.Address, model.Unreadable)
		default:
			judgeCard(nic.Address, card.Driver, "InfiniBand", model.Critical)
		}
	}
	for _, nic := range v.PCI.PlainNICs {
		switch {
		case strings.HasPrefix(nic.ID, efaCards): // which has no use but RDMA
			judgeCard(nic.Address, nic.Driver, "EFA", model.Critical)
		case !strings.HasPrefix(nic.ID, mellanoxCards) || v.cardHasRDMA(nic.Address):
		case v.sharesSwitchWithGPU(nic.Endpoint):
			judgeCard(nic.Address, nic.Driver, "RoCE", model.Critical)
		case v.hasOneForEachGPU(nic.ID):
			judgeCard(nic.Address, nic.Driver, "RoCE", model.Warning)
		}
	}
}

func (v *view) cardHasRDMA(address string) bool {
	return slices.ContainsFunc(v.PCI.Endpoints, func(e model.Endpoint) bool {
		return len(e.RDMANames) > 0 && model.PCISlot(e.Address) == model.PCISlot(address)
	})
}

// sharesSwitchWithGPU shows that an Ethernet card is there for GPUDirect. Elsewhere it may well carry only TCP.
func (v *view) sharesSwitchWithGPU(nic model.Endpoint) bool {
	return len(nic.Path) > 1 && slices.ContainsFunc(v.managedGPUs(), func(g *gpuView) bool { return g.rootPort == nic.Path[0] })
}

// hasOneForEachGPU suggests the same on a board without switches: several like cards, with a function for each of several GPUs.
func (v *view) hasOneForEachGPU(id string) bool {
	functions, cards := 0, map[string]bool{}
	for _, nic := range v.PCI.PlainNICs {
		if nic.ID == id {
			functions++
			cards[model.PCISlot(nic.Address)] = true
		}
	}
	gpus := len(v.managedGPUs())
	return gpus > 1 && len(cards) > 1 && functions >= gpus
}

// cardsWithoutRDMA returns the drivers, by address, of the host's functions that could have an RDMA device and show none.
func (v *view) cardsWithoutRDMA() map[string]string {
	drivers := map[string]string{}
	for _, nic := range v.PCI.Of(model.KindNIC) {
		if card := v.PCI.Devices[nic.Address]; !v.showsRDMA(nic) && !nic.ManagesNVSwitch && !card.PassedThrough() {
			drivers[nic.Address] = card.Driver
		}
	}
	for _, nic := range v.PCI.PlainNICs {
		if !nic.PassedThrough() && (strings.HasPrefix(nic.ID, mellanoxCards) || strings.HasPrefix(nic.ID, efaCards)) {
			drivers[nic.Address] = nic.Driver
		}
	}
	return drivers
}

// showsRDMA goes by the ports that were read. The bus is read at another instant, and a device may come or go in between.
func (v *view) showsRDMA(nic model.Endpoint) bool {
	if v.RDMA == nil {
		return len(nic.RDMANames) > 0
	}
	return slices.ContainsFunc(nic.RDMANames, v.deviceFailed) || slices.ContainsFunc(v.ports, func(p portView) bool { return p.known.Address == nic.Address })
}

// drivenWithoutRDMA returns those of them whose drivers are all there. A pod that takes an RDMA device leaves its card so.
func (v *view) drivenWithoutRDMA() (addresses []string) {
	for address, driver := range v.cardsWithoutRDMA() {
		if module := rdmaModules[driver]; driver != "" && (module == "" || v.Host.Modules[module] || v.Host.Failure != nil) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
