package collector

import (
	"cmp"
	"maps"
	"slices"

	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/source/pci"
)

func pciFailed(r *monitor.Report) bool { return r.PCI.Err != nil }

func perPCIDevice(rows ...row[*pci.Device]) table {
	return over([]string{labelAddress}, func(r *monitor.Report) []*pci.Device { return slices.Collect(maps.Values(r.PCI.Devices)) },
		func(d *pci.Device) []string { return []string{d.Address} }, rows...)
}

var pcieCollector = &Collector{
	Name: "pcie", Help: "Each PCIe link and device between a GPU or RDMA NIC and its root port. A link goes by the address of its lower end.",
	Needs: node.PCI, failed: pciFailed,
	tables: []table{
		over([]string{labelAddress}, func(r *monitor.Report) []pci.Link { return r.PCI.AllLinks() }, func(l pci.Link) []string { return []string{l.Lower.Address} },
			info("pcie_link_info", "What the link leads down to (gpu, nic or switch), and the port above it.", []string{"kind", "upper_pci_address"}, func(l pci.Link) []string {
				values := []string{string(cmp.Or(l.Lower.Kind, "switch")), ""}
				if l.Upper != nil {
					values[1] = l.Upper.Address
				}
				return values
			}),
			gauge("pcie_link_width_lanes", "The link's width now.", func(l pci.Link) *float64 { return l.Lower.Width }),
			gauge("pcie_link_speed_transfers_per_second", "The link's speed now. An idle GPU may lower it.", func(l pci.Link) *float64 { return l.Lower.Speed }),
			bothEnds("pcie_link_max_width_lanes", "The most lanes that the upper and the lower end support.", func(d *pci.Device) *float64 { return d.MaxWidth }),
			bothEnds("pcie_link_max_speed_transfers_per_second", "The highest speed that each end supports.", func(d *pci.Device) *float64 { return d.MaxSpeed }),
		),
		perPCIDevice(
			aerRow("pcie_aer_errors_total", "Errors that the device reported: correctable, nonfatal and fatal.", func(d *pci.Device) pci.AER { return d.Errors }),
			aerRow("pcie_aer_root_port_errors_total", "Errors that a root port heard of, from itself and all below it.", func(d *pci.Device) pci.AER { return d.RootErrors }),
		),
	},
}

func bothEnds(name, help string, get func(*pci.Device) *float64) row[pci.Link] {
	return custom(typeGauge, name, help, []string{"end"}, func(l pci.Link, s series) {
		if l.Upper != nil && get(l.Upper) != nil {
			s.add(*get(l.Upper), "upper")
		}
		if get(l.Lower) != nil {
			s.add(*get(l.Lower), "lower")
		}
	})
}

func aerRow(name, help string, get func(*pci.Device) pci.AER) row[*pci.Device] {
	// Not "severity", which would collide with an alert's.
	return custom(typeCounter, name, help, []string{"type"}, func(d *pci.Device, s series) {
		counts := get(d)
		for i, count := range [...]*uint64{counts.Correctable, counts.NonFatal, counts.Fatal} {
			if count != nil {
				s.add(float64(*count), [...]string{"correctable", "nonfatal", "fatal"}[i])
			}
		}
	})
}
