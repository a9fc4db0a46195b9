package health

import (
	"fmt"
	"slices"
	"time"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/source/host"
	"gpu_node_exporter/internal/source/pci"
	"gpu_node_exporter/internal/source/rdma"
	"gpu_node_exporter/internal/sys/sysfs"
)

// nicFaultWindow is how long a NIC's fault holds when the log never tells of its end.
const nicFaultWindow = time.Hour

// rdmaModules are the second halves of the drivers that come in two.
var rdmaModules = map[string]string{"mlx5_core": host.ModuleMLX5IB, "mlx4_core": host.ModuleMLX4IB}

func (e *evaluation) judgeRDMADrivers() {
	for _, nic := range e.PCI.Of(pci.NIC) {
		card := e.PCI.Devices[nic.Address]
		switch module := rdmaModules[card.Driver]; {
		case !nic.InfiniBand || len(nic.RDMANames) > 0 || card.PassedThrough() || nic.ManagesNVSwitch:
		case card.Err != nil || e.Host.Err != nil:
			e.cannot(nic.Address, Unreadable, RDMADriverMissing)
		case card.Driver == "":
			e.find(RDMADriverMissing, nic.Address, action.FixDriver, "no driver is bound to this InfiniBand card, so jobs fall back to TCP")
		case module != "" && !e.Host.Modules[module]:
			e.find(RDMADriverMissing, nic.Address, action.FixDriver, module+" is not loaded, so jobs fall back to TCP")
		}
	}
	if e.RDMA == nil {
		e.cannot(anyDevice, notLooked, RDMAVerbsMissing)
	}
	for _, p := range e.ports() {
		missing := Finding{Check: RDMAVerbsMissing, Device: p.Device, PCIAddress: p.Address, Action: action.FixDriver}
		if p.Address != "" {
			missing.Device = p.Address
		}
		switch {
		case !p.active():
			continue
		case p.card.Verbs == rdma.VerbsNoModule:
			missing.Device, missing.PCIAddress, missing.Evidence = "", "", "ib_uverbs is not loaded, so no program can use RDMA"
		case p.card.Verbs == rdma.VerbsNoDevice:
			missing.Evidence = p.Device + " has no verbs device, so no program can use it"
		case p.card.Verbs == rdma.VerbsNoNode:
			missing.Evidence = "the verbs device of " + p.Device + " is missing from /dev/infiniband"
		default:
			continue
		}
		e.add(missing)
	}
}

var nicFaults = []struct {
	kind  kernlog.Kind
	check Check
}{
	{kernlog.NICHealth, NICHealth},
	{kernlog.NICModuleError, NICModuleError},
	{kernlog.NICTemperature, NICTemperature},
}

func (e *evaluation) judgeNICLog() {
	nics := e.PCI.Of(pci.NIC)
	for _, fault := range nicFaults {
		if len(nics) > 0 {
			e.needsLog(fault.check)
		}
		for _, entry := range e.standing(fault.kind) {
			// All functions of a card report its fault, which is named after the first.
			i := slices.IndexFunc(nics, func(nic pci.Endpoint) bool { return sysfs.PCISlot(nic.Address) == sysfs.PCISlot(entry.Address) })
			if i < 0 || fault.check != NICHealth && !entry.Standing.At.IsZero() && !e.within(nicFaultWindow, entry.Standing.At) {
				continue
			}
			// A port that is down for this reason is one fault, and this is its cause.
			if down := slices.IndexFunc(e.findings, func(f Finding) bool { return f.Check == RDMAPortDown && f.PCIAddress == entry.Address }); down >= 0 {
				e.findings[down].Evidence += "; " + quote(entry)
				e.findings[down].Action = entry.Standing.Action
				if fault.check == NICHealth {
					e.findings[down].Severity = Critical
				}
				continue
			}
			e.find(fault.check, nics[i].Address, entry.Standing.Action, quote(entry))
		}
	}
}

// firmware is the version of one card among those of its model.
type firmware struct{ address, model, version string }

func (e *evaluation) judgeFirmware() {
	var cards []firmware
	for _, g := range e.ours() {
		if g.answering() {
			cards = append(cards, firmware{g.address, g.nvml.Model, g.nvml.VBIOS})
		} else if reason := e.whySilent(g); reason != Released {
			e.cannot(g.address, notLooked, FirmwareMixed)
		}
	}
	if e.RDMA == nil {
		e.cannot(anyDevice, notLooked, FirmwareMixed)
	} else {
		for _, d := range e.RDMA.Devices {
			if !d.HostVF {
				cards = append(cards, firmware{d.PCIAddress, d.BoardID, d.Firmware})
			}
		}
	}
	cards = slices.DeleteFunc(cards, func(c firmware) bool { return c.address == "" || c.model == "" || c.version == "" })
	counts := map[firmware]int{}
	for _, c := range cards {
		counts[firmware{model: c.model, version: c.version}]++
	}
	for _, c := range cards {
		usual := firmware{model: c.model, version: c.version}
		for other, count := range counts {
			if other.model == c.model && (count > counts[usual] || count == counts[usual] && other.version > usual.version) {
				usual = other
			}
		}
		if usual.version != c.version {
			e.find(FirmwareMixed, c.address, action.UpdateFirmware, fmt.Sprintf("it has firmware %s; others of %s have %s", c.version, c.model, usual.version))
		}
	}
}
