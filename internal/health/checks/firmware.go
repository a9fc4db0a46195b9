package checks

import (
	"fmt"
	"slices"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
)

var firmwareMixedCheck = &health.Check{
	Name: "firmware_mixed", Category: health.Hardware, Severity: model.Advice,
	Summary:  "firmware differs from that of like cards",
	Run:      checkFirmware,
	HiddenBy: []health.Cause{sameDevice.By(unusable...)},
	Meaning:  "A GPU or NIC has other firmware than most of its model on the node.",
	Confirm:  "The labels of `gpunode_gpu_info` and `gpunode_rdma_device_info`.",
	Remedies: []health.Remedy{{Action: action.UpdateFirmware, Advice: "Bring the cards of one model to one firmware version."}},
}

// firmware is a version for one model of card.
type firmware struct{ model, version string }

func checkFirmware(v *health.View, r *health.Report) {
	type card struct {
		address string
		firmware
	}
	var cards []card
	for _, g := range v.ManagedGPUs() {
		identity := model.OrZero(g.NVML).GPUIdentity
		cards = append(cards, card{g.Address, firmware{identity.Model, identity.VBIOS}})
	}
	if v.RDMA == nil || v.RDMA.Failure != nil {
		r.AllUnknown(health.Skipped)
	}
	for _, d := range model.OrZero(v.RDMA).Devices {
		if !d.HostVF && d.PCIAddress != "" {
			cards = append(cards, card{d.PCIAddress, firmware{d.BoardID, d.Firmware}})
		}
	}
	unread := map[string]bool{}
	cards = slices.DeleteFunc(cards, func(c card) bool {
		if c.model == "" || c.version == "" {
			unread[c.model] = true
			r.Skip(model.PCIDeviceAt(c.address))
		}
		return c.model == "" || c.version == ""
	})
	counts := map[firmware]int{}
	for _, c := range cards {
		counts[c.firmware]++
	}
	for _, c := range cards {
		usual := c.firmware
		for other, count := range counts {
			if other.model == c.model && (count > counts[usual] || count == counts[usual] && other.version > usual.version) {
				usual = other
			}
		}
		if unread[c.model] {
			r.Skip(model.PCIDeviceAt(c.address))
		} else if usual != c.firmware {
			r.Fault(c.address, fmt.Sprintf("it has firmware %s; others of %s have %s", c.version, c.model, usual.version))
		}
	}
}
