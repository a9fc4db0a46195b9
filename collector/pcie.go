package collector

import (
	"cmp"
	"maps"
	"slices"

	"gpu_node_exporter/internal/model"
)

func pciFailed(r *model.Evaluation) bool { return r.PCI.Failure != nil }

func perPCIDevice(rows ...row[*model.PCIDevice]) table {
	return newTable([]string{labelAddress}, func(r *model.Evaluation) []*model.PCIDevice { return slices.Collect(maps.Values(r.PCI.Devices)) },
		func(d *model.PCIDevice) []string { return []string{d.Address} }, rows...)
}

var pcieCollector = &Collector{
	Name: "pcie", Help: "Each PCIe link and device between a GPU or RDMA NIC and its root port. A link is identified by the address of its lower end.",
	Needs: model.Sources{model.SourcePCI}, failed: pciFailed,
	tables: []table{
		newTable([]string{labelAddress}, func(r *model.Evaluation) []model.PCIeLink { return r.PCI.AllLinks() }, func(l model.PCIeLink) []string { return []string{l.Lower.Address} },
			info("pcie_link_info", "What the link leads down to (gpu, nic or switch), and the port above it.", []string{"kind", "upper_pci_address"}, func(l model.PCIeLink) []string {
				values := []string{string(cmp.Or(l.Lower.Kind, "switch")), ""}
				if l.Upper != nil {
					values[1] = l.Upper.Address
				}
				return values
			}),
			gauge("pcie_link_width_lanes", "The link's width now.", func(l model.PCIeLink) *float64 { return l.Lower.Width }),
			gauge("pcie_link_speed_transfers_per_second", "The link's speed now. An idle GPU may lower it.", func(l model.PCIeLink) *float64 { return l.Lower.Speed }),
			bothEnds("pcie_link_max_width_lanes", "The most lanes that the upper and the lower end support.", func(d *model.PCIDevice) *float64 { return d.MaxWidth }),
			bothEnds("pcie_link_max_speed_transfers_per_second", "The highest speed that each end supports.", func(d *model.PCIDevice) *float64 { return d.MaxSpeed }),
		),
		perPCIDevice(
			aerRow("pcie_aer_errors_total", "Errors that the device reported: correctable, nonfatal and fatal.", func(d *model.PCIDevice) model.AER { return d.Errors }),
			aerRow("pcie_aer_root_port_errors_total", "Errors that were reported to a root port, by itself and by all devices below it.", func(d *model.PCIDevice) model.AER { return d.RootErrors }),
		),
	},
}

func bothEnds(name, help string, get func(*model.PCIDevice) *float64) row[model.PCIeLink] {
	return custom(typeGauge, name, help, []string{"end"}, func(l model.PCIeLink, s series) {
		if l.Upper != nil && get(l.Upper) != nil {
			s.add(*get(l.Upper), "upper")
		}
		if get(l.Lower) != nil {
			s.add(*get(l.Lower), "lower")
		}
	})
}

func aerRow(name, help string, get func(*model.PCIDevice) model.AER) row[*model.PCIDevice] {
	// Not "severity", which would collide with an alert's.
	return custom(typeCounter, name, help, []string{"type"}, func(d *model.PCIDevice, s series) {
		counts := get(d)
		for i, count := range [...]*uint64{counts.Correctable, counts.NonFatal, counts.Fatal} {
			if count != nil {
				s.add(float64(*count), [...]string{"correctable", "nonfatal", "fatal"}[i])
			}
		}
	})
}
