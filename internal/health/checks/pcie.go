package checks

import (
	"fmt"
	"slices"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/model/pcie"
	"gpu_node_exporter/internal/sys/text"
)

var pcieLinkDegradedCheck = &health.Check{
	Name: "pcie_link_degraded", Summary: "PCIe link narrow or slow",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.PCIBus}, IsHardwareFault: true, PersistsAcrossReboot: true, Slows: true,
	Run:      checkLinks,
	HiddenBy: []health.Cause{sameDevice.By(unusable...), sameDevice.By(xidCheck), health.InAlerts.By(gpuOffBusCheck)},
	Meaning: "A link on the way from a GPU or NIC to its root port is narrower or slower than both its ends support. It is named after its lower end. " +
		"A GPU's own speed counts only under load (half busy or more, in state P0 to P2), and that finding stays until the link is seen at full speed. " +
		"In a VM only the width is checked, against that of most devices of the same model. A GPU attached by C2C is not checked, nor is a link whose port reports no " +
		"values. A card passes if its slot is the limit, which `topo` shows, or if it has all the lanes that the firmware lists for its slot.",
	Confirm: "`gpu_node_exporter topo`, or compare LnkSta with LnkCap in `lspci -vvs ADDRESS`.",
	Remedies: []health.Remedy{{Action: action.PowerCycle, Advice: "Drain the node and power it off and on. If the fault stays, reseat a PCIe card, its riser and its " +
		"cables, or contact the vendor about an SXM board or a cloud node."}},
}

func checkLinks(v *health.View, r *health.Report) {
	for _, address := range v.PCI.Unidentified {
		r.Unknown(model.PCIDeviceAt(address), model.Unreadable)
	}
	if v.Virtual() {
		checkGuestWidths(v, r)
	}
	for _, link := range v.AllDataLinks() {
		checkLink(v, r, link)
	}
}

// checkGuestWidths relies on comparable devices. A guest sees a device's real width, but not what its slot offers.
func checkGuestWidths(v *health.View, r *health.Report) {
	for _, endpoint := range v.PCI.Endpoints {
		device := v.PCI.Devices[endpoint.Address]
		if device.Dead || v.AttachedByC2C(endpoint) {
			continue
		}
		switch {
		case device.LinkUnreadable:
			r.Unknown(model.PCIDeviceAt(device.Address), model.Unreadable)
		case device.Width == nil:
			r.Skip(model.PCIDeviceAt(device.Address))
		default:
			if usual := comparableWidths(v, endpoint).usual(r, model.PCIDeviceAt(device.Address), *device.Width); *device.Width < usual {
				r.Fault(device.Address, fmt.Sprintf("its link runs at x%g, and those of most comparable devices run at x%g", *device.Width, usual))
			}
		}
	}
}

// comparableWidths returns those of the devices of the same model and best width.
func comparableWidths(v *health.View, endpoint model.Endpoint) *peerValues {
	widths := &peerValues{}
	best := model.OrZero(v.PCI.Devices[endpoint.Address].MaxWidth)
	for _, other := range v.PCI.Endpoints {
		switch device := v.PCI.Devices[other.Address]; {
		case other.ID != endpoint.ID || other.ID == "":
		case device.LinkUnreadable:
			widths.add(nil)
		case device.Width != nil && model.OrZero(device.MaxWidth) == best:
			widths.add(device.Width)
		}
	}
	return widths
}

// checkLink compares a link with what both its ends support.
func checkLink(v *health.View, r *health.Report, link model.PCIeLink) {
	upper, lower := link.Upper, link.Lower
	if upper == nil || upper.Dead || lower.Dead {
		return
	}
	bestSpeed, bestWidth := link.Best()
	// A port may claim more lanes than its slot is wired with.
	if wired := v.PCI.Endpoint(lower.Address).SlotLanes; wired > 0 && bestWidth != nil {
		bestWidth = new(min(*bestWidth, wired))
	}
	below := func(now, best *float64) bool { return now != nil && best != nil && *now < *best }
	fault := func(format string, speed *float64) {
		r.Fault(lower.Address, fmt.Sprintf("its link to %s "+format+"; both ends support %s",
			upper.Address, pcie.Describe(speed, lower.Width), pcie.Describe(bestSpeed, bestWidth)))
	}
	g, underLoad := v.GPUAt(lower.Address), v.Remembered(lower.Address).SlowSpeedUnderLoad
	switch {
	case below(lower.Width, bestWidth), below(lower.Speed, bestSpeed) && (g == nil || g.UnderLoad()):
		fault("runs at %s", lower.Speed)
	case below(lower.Speed, bestSpeed) && underLoad > 0:
		fault("ran at %s under load", &underLoad)
	case upper.LinkUnreadable || lower.LinkUnreadable:
		r.Unknown(model.PCIDeviceAt(lower.Address), model.Unreadable)
	case lower.Width == nil, lower.Speed == nil, bestSpeed == nil, bestWidth == nil:
		r.Skip(model.PCIDeviceAt(lower.Address))
	}
}

var pcieErrorsCheck = &health.Check{
	Name: "pcie_errors", Summary: "uncorrectable PCIe errors",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.PCIBus}, IsHardwareFault: true,
	Run:      checkPCIeErrors,
	HiddenBy: []health.Cause{sameDevice.By(unusable...), sameDevice.By(xidCheck), belowSameRootPort.By(unusable...), health.InAlerts.By(gpuOffBusCheck)},
	Meaning: "A device between a GPU or NIC and its root port had uncorrectable errors, or a port disabled its link to contain one (DPC). " +
		"DPC and fatal errors stay active until a reboot, and other errors for an hour. An error of unknown age counts as new. " +
		"The finding names the root port if no device below it has counted the error.",
	Confirm: "`cat /sys/bus/pci/devices/ADDRESS/aer_*fatal`, and `dmesg | gpu_node_exporter logs -`.",
	Remedies: []health.Remedy{{Action: action.Reseat, Advice: "Drain the node, power it off, and reseat the card and its riser. " +
		"If the errors follow the card to another slot, replace it."}},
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
		total.report(r, root, "this root port was notified of")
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

// countPCIeErrors adds the kernel log's errors to the counts, which do not survive a device's removal.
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
