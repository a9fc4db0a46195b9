package checks

import (
	"maps"
	"testing"

	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
)

// configured makes every card a RoCE one with an address and jumbo frames.
func configured(n *node) {
	n.useRoCE()
	for _, card := range n.RDMA.Devices {
		card.Ports[0].MTU, card.Ports[0].GID = new(uint64(9000)), new(model.RoutableGID)
	}
}

func onPorts(change func(*model.Port), indexes ...int) func(*node) {
	return func(n *node) {
		for _, i := range indexes {
			change(n.port(i))
		}
	}
}

func mtu(bytes uint64, indexes ...int) func(*node) {
	return onPorts(func(p *model.Port) { p.MTU = &bytes }, indexes...)
}

func gid(scope model.GIDScope, indexes ...int) func(*node) {
	return onPorts(func(p *model.Port) { p.GID = &scope }, indexes...)
}

func unreadSettings(indexes ...int) func(*node) {
	return onPorts(func(p *model.Port) { p.MTU, p.GID = nil, nil }, indexes...)
}

// plainPorts gives the cards that were added the settings of an interface that nobody has set up.
func plainPorts(n *node) {
	for _, card := range n.RDMA.Devices[nodeSize:] {
		card.Ports[0].MTU, card.Ports[0].GID = new(uint64(1500)), new(model.LinkLocalGID)
	}
}

const smallMTU, noAddress = "rdma_mtu_mismatch mlx5_1/1", "rdma_gid_missing mlx5_1/1"

var fabricScenarios = func() map[string]scenario {
	odd := func(n *node) { configured(n); mtu(1500, 1)(n); gid(model.LinkLocalGID, 1)(n) }
	const both = smallMTU + ", " + noAddress
	all := map[string]scenario{
		"a small MTU":                    {is("", configured), is(smallMTU, configured, mtu(1500, 1)), is("", configured)},
		"a large MTU":                    {is(smallMTU, configured, mtu(4200, 0, 2, 3))},
		"two MTUs, evenly split":         {is("", configured, mtu(1500, 0, 1))},
		"the MTU of IPoIB":               {is("", mtu(4092, 0, 2, 3), mtu(2044, 1))},
		"a port without an address":      {is(noAddress, configured, gid(model.LinkLocalGID, 1)), is("", configured)},
		"no port with an address":        {is("", configured, gid(model.LinkLocalGID, 0, 1, 2, 3))},
		"two ports without an address":   {is("", configured, gid(model.LinkLocalGID, 0, 1))},
		"RoCE v1 alone among link-local": {is(noAddress, configured, gid(model.LinkLocalGID, 0, 2, 3), gid(model.NoGID, 1))},
		"one of only two ports":          {is("", odd, down(2, 3))},
		"second ports not set up":        {is("", secondPorts, configured, plainPorts)},
		"front-end ports not set up":     {is("", frontEnd, configured, plainPorts)},
		"a like card far from the GPUs": {is("", func(n *node) {
			n.addNIC("s0.0", "storage", 9)
		}, configured, plainPorts)},
		"unread settings invent nothing": {is("", odd, unreadSettings(0, 2)), is("", odd, unreadSettings(1))},
		"unread settings clear nothing": {
			is(both, odd), is(both, odd, unreadSettings(1)), is(both, odd, unreadSettings(0, 2, 3)), is("", configured, unreadSettings(0)),
		},
	}
	maps.Copy(all, cableScenarios)
	return all
}()

func TestALossOfCarrierIsOneIncident(t *testing.T) {
	// counts gives link_downed, and the carrier losses of each member. A negative one is unread.
	counts := func(downed float64, carrier ...int) func(*node) {
		return func(n *node) {
			n.useRoCE()
			p := n.port(1)
			p.Counters[inventory.LinkDowned] = downed
			for i, count := range carrier {
				p.Interfaces = append(p.Interfaces, model.Interface{Function: nicAddress(i)})
				if count >= 0 {
					p.Interfaces[i].CarrierLosses = new(uint64(count))
				}
			}
		}
	}
	quiet := func(downed float64, carrier ...int) step { return is("", counts(downed, carrier...)) }
	for name, c := range map[string]struct {
		scenario
		want int
	}{
		"only the carrier shows it":      {scenario{quiet(0, 1), quiet(0, 2), quiet(0, 2).restarted()}, 1},
		"both counts show it":            {scenario{quiet(0, 1), quiet(1, 2)}, 1},
		"link_downed shows it later":     {scenario{quiet(0, 1), quiet(0, 2), quiet(1, 2)}, 1},
		"link_downed shows it sooner":    {scenario{quiet(0, 1), quiet(1, 1), quiet(1, 2)}, 1},
		"the carrier is then unread":     {scenario{quiet(0, 1), quiet(0, 2), quiet(1, -1), quiet(1, 2)}, 1},
		"the carrier is first unread":    {scenario{quiet(0, 1), quiet(0, -1), quiet(1, -1), quiet(1, 2)}, 1},
		"a finding tells of it":          {scenario{quiet(0, 1), is("rdma_port_down mlx5_1/1", counts(0, 2), down(1)), quiet(1, 2)}, 1},
		"each member of a bond":          {scenario{quiet(0, 1, 1), quiet(0, 1, 2), quiet(0, 2, 2)}, 2},
		"a member joins with its losses": {scenario{quiet(0, 1), quiet(0, 1, 5)}, 0},
		"the driver starts afresh":       {scenario{quiet(0, 4), quiet(0, 1), quiet(0, 2).rebooted()}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			if incidents := c.run(t)[len(c.scenario)-1].History.Incidents; len(incidents) != c.want {
				t.Errorf("want %d incidents, got %+v", c.want, incidents)
			}
		})
	}
}
