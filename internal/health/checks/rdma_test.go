package checks

import (
	"fmt"
	"regexp"
	"time"

	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
)

func down(indexes ...int) func(*node) {
	return func(n *node) {
		for _, i := range indexes {
			n.port(i).State, n.port(i).PhysicalState = model.PortDown, "polling"
		}
	}
}

func expectsPorts(count int) func(*node) { return func(n *node) { n.options.ExpectRDMAPorts = count } }
func expectsGbps(rate float64) func(*node) {
	return func(n *node) { n.options.ExpectRDMARate = rate * 1e9 / 8 }
}
func verbs(state model.Verbs) func(*node) { return func(n *node) { n.card(1).Verbs = state } }

func roce(n *node)     { n.useRoCE() }
func noModule(n *node) { n.Host.Modules = nil }
func slowPort(n *node) { n.port(1).Rate = new(25e9) }

func withoutRDMA(indexes ...int) func(*node) {
	return func(n *node) {
		for _, i := range indexes {
			n.dropRDMA(nicAddress(i))
		}
	}
}

// frontEnd adds two slower Ethernet cards of another model, on the GPUs' switches.
func frontEnd(n *node) {
	for i := range 2 {
		card := n.addNIC(fmt.Sprintf("f%d.0", i), fmt.Sprint("front_", i), i)
		card.BoardID, card.Ports[0].Rate, card.Ports[0].LinkLayer = "CX6", new(12.5e9), "Ethernet"
		n.endpoint(card.PCIAddress).ID, n.endpoint(card.PCIAddress).InfiniBand = "15b3:101d", false
	}
}

// secondPorts gives each card another function, and cables that of the first card only.
func secondPorts(n *node) {
	for i := range nodeSize {
		if card := n.addNIC(fmt.Sprintf("n%d.1", i), fmt.Sprint("second_", i), i); i > 0 {
			card.Ports[0].State = model.PortDown
		}
	}
}

// awayFromGPUs puts each NIC on a root port of its own.
func awayFromGPUs(n *node) {
	for i := range nodeSize {
		e := n.endpoint(nicAddress(i))
		e.Path = e.Path[2:]
	}
}

func efa(n *node) {
	for i := range nodeSize {
		n.endpoint(nicAddress(i)).ID, n.bus(nicAddress(i)).Driver = "1d0f:efa1", "efa"
	}
}

func nicBoundTo(driver string) func(*node) { return func(n *node) { n.bus("n1.0").Driver = driver } }

func inPod(n *node) {
	n.dropRDMA("n1.0")
	n.RDMA.ExclusiveNamespaces = true
}

func bothUp(n *node) {
	for _, d := range n.RDMA.Devices {
		d.Ports[0].State = model.PortActive
	}
}

func bonded(n *node) {
	secondPorts(n)
	bothUp(n)
	n.useRoCE()
	n.dropRDMA("n1.1")
	n.card(1).Name, n.port(1).Bonded = "mlx5_bond_0", true
}

func setDown(n *node) { n.port(1).State, n.port(1).SetDown = model.PortDown, true }

func guestWithOneNIC(n *node) {
	n.useRoCE()
	n.Host.Virtual = true
	for _, address := range []string{"n0.0", "n2.0", "n3.0"} {
		n.unplug(address)
	}
}

// shifted gives the name of a card that is gone to one whose port is down.
func shifted(n *node) {
	n.unplug("n1.0")
	n.card(2).Name, n.port(2).State, n.endpoint("n2.0").RDMANames = "mlx5_1", model.PortDown, []string{"mlx5_1"}
}

func deviceStuck(n *node) {
	*n.card(1), n.RDMA.Failure = model.RDMADevice{Name: "mlx5_1", Failure: unreadable()}, unreadable()
}

var rdmaScenarios = map[string]scenario{
	"an InfiniBand card without its driver": {
		is("rdma_driver_missing n1.0", noModule, withoutRDMA(1)), is("rdma_driver_missing n1.0", nicBoundTo(""), withoutRDMA(1)),
		is("", nicBoundTo("vfio-pci"), withoutRDMA(1)),
	},
	"RoCE cards beside GPUs": {is("rdma_driver_missing n0.0, rdma_driver_missing n1.0", roce, noModule, withoutRDMA(0, 1)), is("", roce, withoutRDMA(0, 1))},
	"RoCE cards elsewhere": {
		is("", roce, awayFromGPUs, noModule, withoutRDMA(0), unplugged("n1.0"), unplugged("n2.0"), unplugged("n3.0")),
		is("rdma_driver_missing n0.0 warning, rdma_driver_missing n1.0 warning, rdma_driver_missing n2.0 warning, rdma_driver_missing n3.0 warning",
			roce, awayFromGPUs, noModule, withoutRDMA(0, 1, 2, 3)),
	},
	"EFA":                    {is("rdma_driver_missing n1.0", roce, awayFromGPUs, efa, nicBoundTo(""), withoutRDMA(1))},
	"another maker's card":   {is("", roce, func(n *node) { n.endpoint("n1.0").ID = "8086:1563" }, nicBoundTo(""), withoutRDMA(1))},
	"a card's idle function": {is("", secondPorts, roce, nicBoundTo(""), withoutRDMA(1))},
	"verbs": {
		is("rdma_verbs_missing", verbs(model.VerbsNoModule)), is("rdma_verbs_missing n1.0", verbs(model.VerbsNoDevice)),
		is("rdma_verbs_missing n1.0", verbs(model.VerbsNoNode)), healthy,
	},

	"a port that was active": {
		healthy, is("rdma_port_down mlx5_1/1", down(1)), is("rdma_port_down mlx5_1/1", down(1)).rebooted(),
		is("", down(1), forgets("mlx5_1/1")), is("", down(1)).rebooted(), healthy, is("rdma_port_down mlx5_1/1", down(1)),
	},
	"one that a pod takes": {
		healthy, is("rdma_port_down?no_privilege", inPod), is("rdma_port_down?no_privilege", inPod, expectsPorts(4)),
		is("rdma_port_down mlx5_1/1 reboot_node", inPod, logs("nic_health", "n1.0", 0)), healthy,
	},
	"one that a pod gives back in mid-reading": {
		healthy, is("rdma_port_down?no_privilege", inPod, func(n *node) { n.endpoint("n1.0").RDMANames = []string{"mlx5_1"} }),
	},
	"one that a pod had at first sight":            {is("rdma_port_down?no_privilege", inPod, expectsPorts(4))},
	"one that is gone while its drivers are there": {healthy, is("rdma_port_down mlx5_1/1 warning fix_driver", withoutRDMA(1))},
	"a bond that forms":                            {is("", secondPorts, bothUp, roce), is("", bonded), is("", bonded).rebooted()},
	"a change to switchdev mode":                   {is("", roce), is("", roce, func(n *node) { n.port(1).Number = "9" })},
	"an interface that is set down": {
		is("", roce, setDown), is("", roce), is("rdma_port_down mlx5_1/1 warning fix_config", roce, setDown),
		is("rdma_port_down mlx5_1/1 warning fix_config", roce, setDown, expectsPorts(4)),
	},
	"Ethernet beside InfiniBand": {
		is("", frontEnd), is("rdma_port_down front_0/1 warning power_cycle", frontEnd, unplugged("f0.0"), expectsPorts(4)),
		is("rdma_port_down front_0/1 warning", frontEnd, func(n *node) { n.RDMA.Devices[nodeSize].Ports[0].State = model.PortDown }),
	},
	"a guest's only VF": {
		is("", guestWithOneNIC), is("rdma_port_down mlx5_1/1 warning power_cycle", guestWithOneNIC, unplugged("n1.0")),
	},
	"forgetting after names have shifted": {
		healthy, is("rdma_port_down mlx5_1/1, rdma_port_down n1.0/1 power_cycle", shifted),
		is("rdma_port_down mlx5_1/1", shifted, forgets("n1.0/1")), healthy, is("rdma_port_down n1.0/1 power_cycle", shifted, forgets("mlx5_1")),
	},
	"a front-end port of the rails' model at a lower rate": {is("", func(n *node) { n.addNIC("f0.0", "front_0", nodeSize).Ports[0].Rate = new(12.5e9) })},
	"one that is recovering":                               {healthy, is("", func(n *node) { n.port(1).State = model.PortActiveDefer })},
	"one whose card is gone":                               {healthy, is("rdma_port_down mlx5_1/1 power_cycle", unplugged("n1.0"))},
	"one whose name has shifted":                           {healthy, is("rdma_port_down n1.0/1 power_cycle", unplugged("n1.0"), func(n *node) { n.card(2).Name = "mlx5_1" })},
	"one that is left out":                                 {healthy, is("", unplugged("n1.0"), func(n *node) { n.RDMA.Filter.Exclude = regexp.MustCompile("_1") })},
	"one that a guest has":                                 {is("", roce), is("", roce, nicBoundTo("vfio-pci"), withoutRDMA(1))},
	"one whose device is stuck":                            {healthy, is("rdma_port_down mlx5_1/1", down(1)), is("rdma_port_down mlx5_1/1, rdma_verbs_missing?unreadable, rdma_port_no_sm?unreadable, rdma_port_slow?unreadable", deviceStuck)},
	"one that has lost its link": {
		is("rdma_port_down mlx5_1/1 warning", down(1, 2), func(n *node) { n.port(1).Counters[inventory.LinkDowned] = 1 }),
		is("", down(1, 2), func(n *node) { n.port(1).Counters[inventory.LinkDowned] = 1 }, forgets("all")),
		is("rdma_port_down mlx5_1/1 warning", down(1, 2), func(n *node) { n.port(1).Counters[inventory.LinkDowned] = 2 }),
	},
	"a rail that is down at first sight": {is("rdma_port_down mlx5_1/1 warning", roce, frontEnd, down(1))},
	"half of the rails":                  {is("", down(1, 2))},
	"second ports that were not cabled":  {is("", secondPorts)},
	"a port far from the GPUs": {is("", func(n *node) {
		n.addNIC("x0.0", "storage", nodeSize).Ports[0].State = model.PortDown
	})},

	"an expected count": {
		is("rdma_port_down mlx5_1/1", down(1), expectsPorts(4)), is("", down(1), expectsPorts(3)), is("rdma_port_down", expectsPorts(5)),
		is("", unplugged("n1.0"), expectsPorts(3)), is("rdma_port_down mlx5_1/1 power_cycle", unplugged("n1.0"), expectsPorts(4)),
	},
	"front-end ports make up no count": {
		is("rdma_port_down mlx5_1/1", roce, frontEnd, down(1), expectsPorts(4)), is("rdma_port_down mlx5_1/1", roce, frontEnd, down(1), expectsPorts(6)),
		is("", roce, frontEnd, expectsPorts(4)), is("", roce, frontEnd, expectsPorts(6)), is("rdma_port_down", frontEnd, expectsPorts(6)),
	},
	"a rail whose GPU is gone still counts": {is("", unplugged("g0.0"), down(1), expectsPorts(3))},
	"an expected rate": {
		is("", roce, frontEnd, expectsGbps(400)), is("rdma_port_slow mlx5_1/1", roce, frontEnd, slowPort, expectsGbps(400)), is("", roce, frontEnd, slowPort, expectsGbps(200)),
		is("rdma_port_slow front_0/1", roce, frontEnd, expectsGbps(100), func(n *node) { n.RDMA.Devices[nodeSize].Ports[0].Rate = new(5e9) }),
	},
	"slower than comparable ports": {is("rdma_port_slow mlx5_1/1", slowPort), is("rdma_port_slow mlx5_1/1", func(n *node) { n.port(1).Rate = nil }), is("", frontEnd)},
	"no subnet manager":            {is("rdma_port_no_sm mlx5_1/1", func(n *node) { n.port(1).State = model.PortInit })},
	"counters at their maximum": {
		is("rdma_counter_stuck mlx5_1/1", func(n *node) { n.port(1).StuckCounters = []string{"symbol_error"} }),
		is("rdma_counter_stuck mlx5_1/1", func(n *node) { n.port(1).StuckCounters = []string{"port_xmit_wait"} }),
		is("", func(n *node) { n.port(1).StuckCounters = []string{"port_rcv_data"} }),
	},

	"a NIC's firmware": {is("nic_health n1.0", logs("nic_health", "n1.1", 0))},
	"its heat and its module, for an hour": {
		is("nic_module_error n1.0, nic_temperature n1.0", logs("nic_temperature", "n1.0", 0), logs("nic_module_error", "n1.0", 0)).after(time.Hour - time.Second),
		is("", logs("nic_temperature", "n1.0", 0), logs("nic_module_error", "n1.0", 0)).after(time.Hour),
	},
}
