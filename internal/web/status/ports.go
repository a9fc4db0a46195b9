package status

import (
	"cmp"
	"slices"

	"gpu_node_exporter/internal/model"
)

const bytesPerGigabit = 1e9 / 8

type portRow struct {
	Name, Address                          string
	State                                  badge
	PhysicalState, Rate, LinkLayer, Netdev string
	TimesDown, Link, Firmware              string
}

func (v view) PortRows() (rows []portRow) {
	var names []string
	for _, device := range v.RDMA.Devices {
		if len(device.Ports) == 0 {
			rows = append(rows, v.portRow(device.Name, device, model.Port{}))
		}
		for _, port := range device.Ports {
			name := device.Name + "/" + port.Number
			rows, names = append(rows, v.portRow(name, device, port)), append(names, name)
		}
	}
	// A port whose card is gone is known from its finding alone.
	for _, f := range v.Health.Findings {
		if name := f.Device.String(); f.Device.IsPort() && !slices.Contains(names, name) {
			rows, names = append(rows, v.portRow(name, &model.RDMADevice{PCIAddress: f.PCIAddress}, model.Port{})), append(names, name)
		}
	}
	// Another finding may hide a port's own, as when its driver has gone.
	for _, port := range v.Health.Ports {
		if name := port.String(); !slices.Contains(names, name) {
			rows = append(rows, v.portRow(name, &model.RDMADevice{PCIAddress: v.addressOfCard(port.Name)}, model.Port{State: "missing"}))
		}
	}
	return rows
}

func (v view) addressOfCard(name string) string {
	if at := slices.IndexFunc(v.Health.Parts, func(p model.Part) bool { return slices.Contains(p.RDMANames, name) }); at >= 0 {
		return v.Health.Parts[at].Address
	}
	return ""
}

func (v view) portRow(name string, device *model.RDMADevice, port model.Port) portRow {
	level := model.StatusUnknown
	if port.Active() {
		level = model.StatusOK
	}
	concerns := func(f model.Finding) bool { return f.Device.String() == name || v.onPathTo(device.PCIAddress, f) }
	row := portRow{
		Name: name, Address: device.PCIAddress, State: v.state(concerns, level, cmp.Or(port.State, "not read")),
		PhysicalState: port.PhysicalState, LinkLayer: port.LinkLayer, Netdev: port.Netdev, Firmware: device.Firmware,
		TimesDown: quantity("%.0f", model.ValueOf(port.Counters, "link_downed"), 1), Link: link(v.busDevice(device.PCIAddress)),
	}
	// A port that is down shows a rate that means nothing.
	if port.State != model.PortDown {
		row.Rate = quantity("%g Gb/s", port.Rate, bytesPerGigabit)
	}
	return row
}
