package checks

import (
	"fmt"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/pcie"
)

var pcieLinkDegradedCheck = &health.Check{
	Name: "pcie_link_degraded", Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.PCIBus},
	IsHardwareFault: true, PersistsAcrossReboot: true,
	Summary:  "PCIe link narrow or slow",
	Run:      checkLinks,
	HiddenBy: []health.Cause{sameDevice.By(unusable...), sameDevice.By(gpuXid), health.InAlerts.By(gpuOffBus)},
	Meaning: "A link on the way from a GPU or NIC to its root port is narrower or slower than both its ends support. It is " +
		"named after its lower end. A GPU's own speed counts only under load (half busy or more, in state P0 to P2), and " +
		"then holds until it is seen at full speed. In a VM only the width is judged, against that of most devices of the " +
		"same model. A GPU attached by C2C is not judged, nor is a link whose port shows none. A card in too slow a slot " +
		"passes: `topo` marks that. So does one that has all the lanes that the firmware lists for its slot.",
	Confirm: "`gpu_node_exporter topo`, or compare LnkSta with LnkCap in `lspci -vvs ADDRESS`.",
	Remedies: []health.Remedy{{Action: action.PowerCycle, Advice: "Drain the node and power it off and on. If the fault stays, reseat a PCIe card, " +
		"its riser and its cables, or contact the vendor about an SXM board or a cloud node."}},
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

// checkGuestWidths goes by like devices. A guest sees a device's real width, but not what its slot offers.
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
			if usual := widthsLike(v, endpoint).usual(r, model.PCIDeviceAt(device.Address), *device.Width); *device.Width < usual {
				r.Fault(device.Address, fmt.Sprintf("its link runs at x%g, and those of most devices like it at x%g", *device.Width, usual))
			}
		}
	}
}

// widthsLike returns those of the devices of the same model and best width.
func widthsLike(v *health.View, endpoint model.Endpoint) *peerValues {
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
