package status

import (
	"cmp"
	"slices"
	"strings"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/source/rdma"
)

const bytesPerGigabit = 1e9 / 8

func (v view) ports() markup {
	const id, heading = "ports", "RDMA ports"
	if v.RDMA == nil {
		return section(id, heading, note("No collector reads them."))
	}
	var rows []markup
	var names []string
	for _, device := range v.RDMA.Devices {
		if len(device.Ports) == 0 {
			rows = append(rows, v.portRow(device.Name, device, rdma.Port{}))
		}
		for _, port := range device.Ports {
			name := device.Name + "/" + port.Number
			rows, names = append(rows, v.portRow(name, device, port)), append(names, name)
		}
	}
	// A port whose card is gone is known from its finding alone.
	for _, f := range v.Health.Findings {
		if strings.Contains(f.Device, "/") && !slices.Contains(names, f.Device) {
			rows, names = append(rows, v.portRow(f.Device, &rdma.Device{PCIAddress: f.PCIAddress}, rdma.Port{})), append(names, f.Device)
		}
	}
	content := note("None found.")
	if len(rows) > 0 {
		content = table(rows, "Port", "PCI address", "State", "Physical state", "Rate", "Link layer", "Interface", "Times down", "PCIe link", "Firmware")
	}
	return section(id, heading, content, problem("Not all could be read", v.RDMA.Err))
}

func (v view) portRow(name string, device *rdma.Device, port rdma.Port) markup {
	level, rate := health.StatusUnknown, absent
	if port.State == rdma.StateActive {
		level = health.StatusOK
	}
	// A port that is down shows a rate that means nothing.
	if port.State != rdma.StateDown {
		rate = quantity("%g Gb/s", port.Rate, bytesPerGigabit)
	}
	timesDown := absent
	if count, ok := port.Counters["link_downed"]; ok {
		timesDown = plainf("%.0f", count)
	}
	concerns := func(f health.Finding) bool { return f.Device == name || v.onPathTo(device.PCIAddress, f) }
	return element("tr", each("td",
		element("code", plain(name)), element("code", known(device.PCIAddress)), v.state(concerns, level, cmp.Or(port.State, "not read")),
		known(port.PhysicalState), rate, known(port.LinkLayer), known(port.Netdev), timesDown, link(v.busDevice(device.PCIAddress)), known(device.Firmware)))
}
