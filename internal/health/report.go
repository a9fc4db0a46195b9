package health

import (
	"cmp"
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
)

// Skipped is the reason for something that was not read on purpose. It keeps an earlier finding, and is not shown to users.
const Skipped model.Reason = "skipped"

// Report collects what one check says.
type Report struct {
	check     *Check
	earlier   []model.Finding
	findings  []model.Finding
	unchecked []uncheckedDevice
	settling  bool
}

// uncheckedDevice is a device on which a check could not run.
type uncheckedDevice struct {
	check  *Check
	extent extent
	device model.Device
	reason model.Reason
	// inPod is set for a NIC that a pod may have taken, which is normal while that pod runs.
	inPod bool
}

// extent says which earlier findings an uncheckedDevice keeps.
type extent int

const (
	oneDevice extent = iota
	allDevices
	noDevice
)

// covers reports whether a finding could not be checked again. A card stands for its ports.
func (u uncheckedDevice) covers(f model.Finding) bool {
	onDevice := u.device == f.Device || f.PCIAddress != "" && u.device.Address() == f.PCIAddress
	return u.check.Name == f.Check && (u.extent == allDevices || u.extent == oneDevice && onDevice)
}

// Add reports a finding, with the check's usual severity and action unless it has its own. Only the first for a device counts.
func (r *Report) Add(f model.Finding) {
	f.Check, f.Evidence = r.check.Name, text.Printable(f.Evidence)
	f.Severity, f.Action = cmp.Or(f.Severity, r.check.Severity), cmp.Or(f.Action, r.check.Remedies[0].Action)
	if !slices.ContainsFunc(r.findings, f.SameSubject) {
		r.findings = append(r.findings, f)
	}
}

// Fault reports the PCI device at an address, or the whole node if the address is empty.
func (r *Report) Fault(address, evidence string) { r.Add(model.FindingAt(address, evidence)) }

// Unknown says that a device could not be checked, so that its earlier finding stays.
func (r *Report) Unknown(device model.Device, reason model.Reason) {
	r.unchecked = append(r.unchecked, uncheckedDevice{check: r.check, device: device, reason: reason})
}

// UnknownInPod is Unknown for a port that cannot be seen because a pod may have it.
func (r *Report) UnknownInPod(device model.Device) {
	r.unchecked = append(r.unchecked, uncheckedDevice{check: r.check, device: device, reason: model.NoPrivilege, inPod: true})
}

func (r *Report) Skip(device model.Device) { r.Unknown(device, Skipped) }

func (r *Report) AllUnknown(reason model.Reason) {
	r.unchecked = append(r.unchecked, uncheckedDevice{check: r.check, extent: allDevices, reason: reason})
}

// Incomplete says that the check may have missed a fault. It keeps no earlier finding.
func (r *Report) Incomplete(reason model.Reason) {
	r.unchecked = append(r.unchecked, uncheckedDevice{check: r.check, extent: noDevice, reason: reason})
}

// Settling asks the command check to wait for another reading, which will show whether something is a fault.
func (r *Report) Settling() { r.settling = true }

// Earlier returns the check's findings of the previous evaluation.
func (r *Report) Earlier() []model.Finding { return slices.Clone(r.earlier) }

// keepEarlierFindings keeps those that nothing has disproved, and gives each new finding its start and its owners.
func (r *Report) keepEarlierFindings(v *View) {
	for i, f := range r.findings {
		r.findings[i].Start = cmp.Or(f.Start, v.Time)
		if f.Check != model.CheckUncleanReboot { // whose owners are those of the boot before
			r.findings[i].Owners = v.OwnersOf(v.PartOf(f), r.findings[i].Start, nil)
		}
	}
	for _, earlier := range r.earlier {
		if i := slices.IndexFunc(r.findings, earlier.SameSubject); i >= 0 {
			r.findings[i].Start = cmp.Or(earlier.Start, r.findings[i].Start)
			// NVML may not have listed the GPU's processes yet when the finding began.
			if len(earlier.Owners) > 0 || v.OwnersKnownBefore() {
				r.findings[i].Owners = earlier.Owners
			}
		} else if slices.ContainsFunc(r.unchecked, func(u uncheckedDevice) bool { return u.covers(earlier) }) {
			earlier.Start = cmp.Or(earlier.Start, v.Time)
			r.Add(earlier)
		}
	}
}
