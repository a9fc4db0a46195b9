package checks

import (
	"time"

	"gpu_node_exporter/internal/model"
)

func narrow(addresses ...string) func(*node) {
	return func(n *node) {
		for _, address := range addresses {
			n.bus(address).Width = new(8.0)
		}
	}
}

func slow(address string) func(*node) { return func(n *node) { n.bus(address).Speed = new(2.5e9) } }

func aer(address string, nonFatal, fatal uint64) func(*node) {
	return func(n *node) { n.bus(address).Errors = model.AER{NonFatal: &nonFatal, Fatal: &fatal} }
}

func linkUnreadable(address string) func(*node) {
	return func(n *node) { n.bus(address).Width, n.bus(address).LinkUnreadable = nil, true }
}

func busy(n *node)      { n.values(1).Utilization = new(0.9) }
func guest(n *node)     { n.Host.Virtual = true }
func acsOn(n *node)     { n.bus("dn1").ACS.Control = 0x1d }
func noPeermem(n *node) { n.Host.Peermem = false }
func rootHeard(n *node) { n.bus("r1").RootErrors = model.AER{Fatal: new(uint64(1))} }

func slotWiredWith(lanes float64) func(*node) {
	return func(n *node) { n.endpoint("g1.0").SlotLanes = lanes }
}

var pcieScenarios = map[string]scenario{
	"a slot that is wired with fewer lanes than its port claims": {
		is("", narrowLink, slotWiredWith(8)), is("pcie_link_degraded g1.0", narrowLink, slotWiredWith(16)),
		is("pcie_link_degraded g1.0", slotWiredWith(8), func(n *node) { n.bus("g1.0").Width = new(4.0) }),
	},
	"a narrow link":           {is("pcie_link_degraded g1.0", narrow("g1.0")), is("pcie_link_degraded g1.0", linkUnreadable("g1.0")), healthy},
	"one that cannot be read": {is("pcie_link_degraded?unreadable", linkUnreadable("g1.0"))},
	"one that is asleep":      {is("pcie_link_degraded g1.0", narrow("g1.0")), is("pcie_link_degraded g1.0", func(n *node) { n.bus("g1.0").Width = nil })},
	"a narrow slot":           {is("", narrow("g1.0"), func(n *node) { n.bus("dg1").MaxWidth = new(8.0) })},
	"a slow switch or NIC":    {is("pcie_link_degraded n2.0, pcie_link_degraded u1", slow("u1"), slow("n2.0"))},
	"a slow GPU counts only under load, and then holds": {
		is("", slow("g1.0")), is("", slow("g1.0"), busy, sets(func(v *model.GPUValues) { v.PerformanceState = new(8.0) })),
		is("pcie_link_degraded g1.0", slow("g1.0"), busy), is("pcie_link_degraded g1.0", slow("g1.0")).restarted(), healthy, is("", slow("g1.0")),
	},
	"a GPU on the chip, whose port shows no link": {is("", narrow("g1.0"), func(n *node) { n.bus("dg1").Width, n.bus("dg1").Speed = nil, nil })},
	"a GPU attached by C2C": {
		is("", narrow("g1.0"), slow("g1.0"), busy, func(n *node) { n.gpu(1).C2C = new(true) }),
		is("many?no_library", narrow("g1.0"), detached(model.NVMLNoLibrary), func(n *node) { n.endpoint("g1.0").ID = "10de:2941" }),
		is("pcie_link_degraded u1", narrow("u1"), func(n *node) { n.gpu(1).C2C = new(true) }), // which its NIC needs
	},
	"a guest goes by comparable devices": {
		is("pcie_link_degraded g1.0, pcie_link_degraded n2.0", guest, narrow("g1.0", "n2.0")),
		is("pcie_link_degraded g1.0, pcie_link_degraded?unreadable", guest, narrow("g1.0"), linkUnreadable("g2.0")),
		is("", guest, narrow("g0.0", "g1.0", "g2.0", "g3.0", "u1"), slow("n1.0")), is("", guest, narrow("g0.0", "g1.0")),
		is("", guest, narrow("n1.0"), func(n *node) { n.bus("n1.0").MaxWidth = new(8.0) }),
		is("", guest, narrow("g1.0"), func(n *node) { n.endpoint("g1.0").ID = "10de:27b8" }),
	},

	"a fatal error holds": {is("pcie_errors n1.0", aer("n1.0", 0, 1)), is("pcie_errors n1.0", aer("n1.0", 0, 1)).after(1000 * time.Hour)},
	"a non-fatal one holds for an hour": {
		is("pcie_errors g1.0", aer("g1.0", 1, 0)), is("pcie_errors g1.0", aer("g1.0", 1, 0)).after(time.Hour),
		is("", aer("g1.0", 1, 0)).after(time.Hour + time.Second), is("", aer("g1.0", 1, 0)).restarted(), is("pcie_errors g1.0", aer("g1.0", 2, 0)),
	},
	"one that the log dates": {
		is("pcie_errors g1.0", aer("g1.0", 1, 0), logs("aer_nonfatal", "g1.0", 0)).after(50 * time.Minute),
		is("", aer("g1.0", 1, 0), logs("aer_nonfatal", "g1.0", 0)).after(time.Hour),
	},
	"one that only the log has":                 {is("pcie_errors dg1", logs("aer_fatal", "dg1", 0))},
	"a root port is named if no device owns up": {is("pcie_errors r1", rootHeard), is("pcie_errors n1.0", rootHeard, aer("n1.0", 0, 1))},

	"ACS": {
		is("acs_redirect dn1", acsOn), is("acs_redirect dn1", func(n *node) { n.bus("dn1").ACS = model.Capability{} }),
		is("acs_redirect dn1", func(n *node) { n.bus("dn1").ACS, n.bus("dn1").Asleep = model.Capability{}, true }),
		is("", acsOn, guest), is("", acsOn, onVFIO), is("", func(n *node) { n.bus("r1").ACS.Control = 0x1d }),
	},
	"GPUDirect": {
		is("gpudirect_unavailable", noPeermem), is("", noPeermem, func(n *node) { n.Host.DMABUF = new(true) }),
		is("iommu_translating", func(n *node) { n.bus("g1.0").IOMMU = "DMA-FQ" }),
		is("ats_disabled n1.0", guest, func(n *node) { n.bus("n1.0").ATS.Control = 0 }),
	},
	"a host that does not answer": {is("acs_redirect?unreadable, gpudirect_unavailable?unreadable, iommu_translating?unreadable, ats_disabled?unreadable",
		func(n *node) { n.Host = &model.HostReading{Failure: unreadable()} })},
}
