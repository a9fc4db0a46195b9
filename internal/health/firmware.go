package health

import (
	"fmt"
	"slices"

	"gpu_node_exporter/internal/model"
)

// firmware is a version for one model of card.
type firmware struct{ model, version string }

func judgeFirmware(v *view, r *report) {
	type card struct {
		address string
		firmware
	}
	var cards []card
	for _, g := range v.managedGPUs() {
		identity := model.OrZero(g.nvml).GPUIdentity
		cards = append(cards, card{g.address, firmware{identity.Model, identity.VBIOS}})
	}
	if v.RDMA == nil || v.RDMA.Failure != nil {
		r.skip(everyDevice)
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
			r.skip(c.address)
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
			r.skip(c.address)
		} else if usual != c.firmware {
			r.fault(c.address, fmt.Sprintf("it has firmware %s; others of %s have %s", c.version, c.model, usual.version))
		}
	}
}
