package rdma

import (
	"path/filepath"
	"strings"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/sysfs"
)

var parseState, parsePhysicalState = enumParser(model.PortStates), enumParser(model.PhysicalStates)

func (s *Source) readPort(c *card, device sysfs.Dir, number string) model.Port {
	dir := device.Open("ports/" + number)
	defer dir.Close()
	p := model.Port{Number: number, LinkLayer: dir.Label("link_layer")}
	if p.LinkLayer != model.LinkLayerEthernet && p.LinkLayer != "Unknown" {
		p.LID, p.SubnetManagerLID = sysfs.Optional(dir, "lid", sysfs.Hex), sysfs.Optional(dir, "sm_lid", sysfs.Hex)
	}
	if p.LinkLayer != model.LinkLayerInfiniBand {
		p.Netdev = dir.Label("gid_attrs/ndevs/0")
	}
	if p.Netdev == "" {
		p.Netdev = cardNetdev(device, number)
	}
	c.readCounters(dir, &p)
	netdev, visible := s.openNetdev(c, p.Netdev, device.Problems)
	if visible {
		defer netdev.Close()
		c.readNetdev(netdev, &p)
	}
	// The state comes after the counts of losses. A loss that they show is then either over or seen here, and is never told twice.
	p.State = model.OrZero(sysfs.Required(dir, "state", parseState))
	p.PhysicalState = model.OrZero(sysfs.Optional(dir, "phys_state", parsePhysicalState))
	p.Rate = sysfs.Optional(dir, "rate", parseRate)
	if p.LinkLayer != model.LinkLayerEthernet {
		return p
	}
	p.Bonded = p.Bonded || p.Netdev != "" && strings.Contains(filepath.Base(device.Path), "_bond_")
	switch {
	case !visible:
	case p.State == model.PortDown:
		p.SetDown = isSetDown(netdev)
	case p.Active():
		if c.gids[number] == nil {
			c.gids[number] = &gidSearch{}
		}
		p.GID = s.readGID(dir, c.gids[number])
	}
	return p
}

func readPortTraffic(device sysfs.Dir, number string) model.Port {
	dir := device.Open("ports/" + number)
	defer dir.Close()
	p := model.Port{Number: number, State: model.OrZero(sysfs.Required(dir, "state", parseState)), Counters: map[string]float64{}}
	for _, counter := range standardCounters[:2] {
		if words := sysfs.Optional(dir, "counters/"+counter.file, parseCounter); words != nil {
			setCounter(&p, counter, *words)
			continue
		}
		addUp(&p, counter.file, func(file string) (*float64, bool) {
			problems := len(dir.Problems)
			if bytes := sysfs.Optional(dir, "hw_counters/"+file, parseCounter); bytes != nil {
				return new(float64(*bytes)), true
			}
			return nil, len(dir.Problems) == problems
		})
	}
	return p
}

// enumParser relies on the number in "4: ACTIVE", since the words vary between kernels.
func enumParser(names []string) func(string) (string, error) {
	return func(s string) (string, error) {
		number, _, _ := strings.Cut(s, ":")
		n, err := sysfs.Decimal(number)
		if err != nil {
			return "", err
		}
		if n == 0 || n > uint64(len(names)) {
			return "", sysfs.ErrUnreported
		}
		return names[n-1], nil
	}
}

// parseRate turns "400 Gb/sec (4X NDR)" into bytes per second.
func parseRate(s string) (float64, error) {
	gigabits, err := sysfs.Quantity(s, "Gb/sec")
	return gigabits * 1e9 / 8, err
}
