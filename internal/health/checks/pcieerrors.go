package checks

import (
	"fmt"
	"slices"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/sys/text"
)

var pcieErrorsCheck = &health.Check{
	Name: "pcie_errors", Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.PCIBus},
	IsHardwareFault: true,
	Summary:         "uncorrectable PCIe errors",
	Run:             checkPCIeErrors,
	HiddenBy:        []health.Cause{sameDevice.By(unusable...), sameDevice.By(gpuXid), belowSameRootPort.By(unusable...), health.InAlerts.By(gpuOffBus)},
	Meaning: "A device on such a path had uncorrectable errors, or a port on it cut its link to contain one (DPC). That and " +
		"fatal errors hold until a reboot, others for an hour. An " +
		"error that neither the kernel log nor the state dates is taken to be new. A root port is named when no device " +
		"below it owns up.",
	Confirm: "`cat /sys/bus/pci/devices/ADDRESS/aer_*fatal`, and `dmesg | gpu_node_exporter logs -`.",
	Remedies: []health.Remedy{{Action: action.Reseat, Advice: "Drain the node, power it off, and reseat the card and its riser. If the errors " +
		"follow the card to another slot, replace it."}},
}

func checkPCIeErrors(v *health.View, r *health.Report) {
	for _, address := range v.PCI.Unidentified {
		r.Unknown(model.PCIDeviceAt(address), model.Unreadable)
	}
	logged := slices.Concat(v.ActiveFaults(kernlog.AERFatal), v.ActiveFaults(kernlog.AERNonFatal))
	// A port that contains a fatal error prints no AER line for it.
	contained := v.UnresolvedFaults(kernlog.PCIeDPC)
	for root, addresses := range v.PCI.BelowRootPorts() {
		var own pcieErrors
		unread := false
		for _, address := range addresses {
			device := v.PCI.Devices[address]
			errs := countPCIeErrors(v, device.Errors, v.Remembered(address).NonFatalErrors, logged, address)
			errs.report(r, address, "it reported")
			if i := slices.IndexFunc(contained, func(entry model.LoggedFault) bool { return entry.Address == address }); i >= 0 {
				r.Add(loggedFinding(address, contained[i]))
			}
			own.fatal, own.nonFatal = own.fatal+errs.fatal, own.nonFatal+errs.nonFatal
			if device.ErrorsUnreadable {
				unread = true
				r.Unknown(model.PCIDeviceAt(address), model.Unreadable)
			}
		}
		if unread { // the error may be that device's
			r.Unknown(model.PCIDeviceAt(root), model.Unreadable)
			continue
		}
		// A device that fails badly cannot count its own error; the root port still does.
		total := countPCIeErrors(v, v.PCI.Devices[root].RootErrors, v.Remembered(root).RootNonFatalErrors, logged, addresses...)
		if own.fatal > 0 {
			total.fatal = 0
		}
		if own.nonFatal > 0 {
			total.nonFatal = 0
		}
		total.report(r, root, "this root port heard of")
	}
}

// pcieErrors holds the counts that still matter.
type pcieErrors struct{ fatal, nonFatal uint64 }

func (errs pcieErrors) report(r *health.Report, address, who string) {
	if errs.fatal > 0 {
		r.Fault(address, fmt.Sprintf("%s %s since boot", who, text.Count(errs.fatal, "fatal PCIe error")))
	} else if errs.nonFatal > 0 {
		r.Fault(address, fmt.Sprintf("%s %s, the last within the hour", who, text.Count(errs.nonFatal, "uncorrectable PCIe error")))
	}
}

// countPCIeErrors adds the log's word to the counts, which do not survive a device's removal.
func countPCIeErrors(v *health.View, counts model.AER, nonFatal health.Growth, logged []model.LoggedFault, reporters ...string) (errs pcieErrors) {
	for _, entry := range logged {
		switch {
		case !slices.Contains(reporters, entry.Address):
		case entry.Kind == kernlog.AERFatal:
			errs.fatal += entry.Count
		case v.Within(kernlog.AERNonFatal.Holds(), entry.Last):
			errs.nonFatal += entry.Count
		}
	}
	errs.fatal = max(errs.fatal, model.OrZero(counts.Fatal))
	if v.Within(kernlog.AERNonFatal.Holds(), nonFatal.At) {
		errs.nonFatal = max(errs.nonFatal, model.OrZero(counts.NonFatal))
	}
	return errs
}
