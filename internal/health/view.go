package health

import (
	"cmp"
	"slices"
	"time"

	"gpu_node_exporter/internal/health/history"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
)

// NVIDIADriver is the name of the kernel module that a GPU must be bound to.
const NVIDIADriver = "nvidia"

// View is what a check sees: the readings, the user's options, and what is remembered of the node.
// What is remembered is private, and the methods return copies of it, so a check cannot change it.
type View struct {
	*inventory.Node
	Options Options
	Past    *history.Past
	// UnknownKind says why it is not known which of the site's kinds of node this is.
	UnknownKind model.Reason

	memory Memory
}

// Remembered returns what is known of a PCI device from earlier readings of this boot.
func (v *View) Remembered(address string) DeviceMemory { return v.memory.Boot.Devices[address] }

// ManyCorrectedErrors returns how many the host's memory has had at least in a day, if that was lately and many.
func (v *View) ManyCorrectedErrors() uint64 { return v.memory.Boot.CorrectedErrors.Many }

// NodeCleared reports whether a user has cleared the node as a whole in this boot.
func (v *View) NodeCleared() bool { return v.Remembered("").Cleared != model.Moment{} }

// ManagerStartingSince returns since when the fabric manager has been starting, or zero.
func (v *View) ManagerStartingSince() time.Time { return v.memory.Boot.ManagerStartingSince }

// AcceptedLinkLosses returns how often a port had lost its link when it was forgotten.
func (v *View) AcceptedLinkLosses(k inventory.KnownPort) float64 {
	if i := slices.IndexFunc(v.memory.Boot.PortBaselines, func(b PortBaseline) bool { return b.Same(k) }); i >= 0 {
		return v.memory.Boot.PortBaselines[i].LinkDowned
	}
	return 0
}

// ExpectedGPUs returns how many GPUs the node should have, or 0 if the bus cannot be listed.
func (v *View) ExpectedGPUs() int {
	if v.PCI.Unlistable() {
		return 0
	}
	return cmp.Or(v.Options.ExpectGPUs, v.PresentGPUs+max(0, len(v.GoneGPUs)-v.UnidentifiedGPUs))
}

// UnavailableReason says why NVML has no values for a GPU, and is empty if it has.
func (v *View) UnavailableReason(g *inventory.GPU) model.Reason {
	switch {
	case v.GPU == nil:
		return Skipped
	case g.Answering():
		return ""
	case v.GPU.State == model.NVMLAttached && v.GPU.Restricted && g.NVML == nil:
		return model.NoPrivilege
	case v.GPU.State == model.NVMLAttached && v.GPU.LacksDeviceNodes && g.NVML == nil:
		return model.NoDeviceNodes
	case v.AwaitsRescan(g):
		return model.Starting
	default:
		return v.GPU.State.Reason()
	}
}

// AwaitsRescan is true for a GPU that the driver took after NVML had attached, as from vfio-pci. Only a new NVML process can list it.
func (v *View) AwaitsRescan(g *inventory.GPU) bool {
	listable := v.memory.Listable
	return listable != nil && g.Bus != nil && g.Bus.Driver == NVIDIADriver && !slices.Contains(listable.Addresses, g.Address)
}

// Released reports whether the exporter has released NVML on request.
func (v *View) Released() bool { return v.GPU != nil && v.GPU.State.Reason() == model.Released }

// RDMAUnlistable reports whether not even the RDMA devices' names could be read.
func (v *View) RDMAUnlistable() bool { return v.RDMA.Failure != nil && len(v.RDMA.Devices) == 0 }

// UnresolvedFaults returns the logged faults of some kinds that have not expired, and that nothing has ended.
func (v *View) UnresolvedFaults(kinds ...kernlog.Kind) (faults []model.LoggedFault) {
	reload := kernlog.Event{Key: kernlog.Key{Kind: kernlog.DriverLoaded}}
	for _, kind := range kinds {
		for _, entry := range v.ActiveFaults(kind) {
			expired := kind.Holds() > 0 && v.Age(entry.Active) >= kind.Holds()
			reloaded := reload.Ends(entry.Key) && entry.Active.Serial <= v.memory.Boot.DriverReloadedAfter
			if !expired && !reloaded && !v.cleared(entry) {
				faults = append(faults, entry)
			}
		}
	}
	return faults
}

// NotAnsweredSince reports whether the GPU of a logged fault has neither answered nor been forgotten since.
func (v *View) NotAnsweredSince(entry model.LoggedFault) bool {
	remembered := v.Remembered(entry.Address)
	return entry.Active.Serial > remembered.AnsweredAfter && !remembered.Forgotten.Covers(entry.Active.Moment)
}

// RecoveredFrom reports whether a reset, a reload of the driver or a user has ended a fault.
func (v *View) RecoveredFrom(entry model.LoggedFault) bool {
	return entry.Active.Serial <= max(v.Remembered(entry.Address).RecoveredAfter, v.memory.Boot.DriverReloadedAfter) || v.cleared(entry)
}

func (v *View) cleared(entry model.LoggedFault) bool {
	return v.Remembered(entry.Address).Cleared.Covers(entry.Active.Moment)
}

// Age uses the uptime where it can, since the clock may have stepped. It returns zero if the age is unknown.
func (v *View) Age(fault *model.ActiveFault) time.Duration {
	switch {
	case fault.Uptime > 0 && v.Uptime() > 0:
		return v.Uptime() - fault.Uptime
	case fault.At.IsZero():
		return 0
	default:
		return v.Time.Sub(fault.At)
	}
}
