package rdma

import (
	"strings"

	"gpu_node_exporter/internal/model"

	"gpu_node_exporter/internal/sys/sysfs"
)

var parseState, parsePhysicalState = enumParser(model.PortStates), enumParser(model.PhysicalStates)

func (c *card) readPort(device sysfs.Dir, number string) model.Port {
	dir := device.Open("ports/" + number)
	defer dir.Close()
	p := model.Port{
		Number:        number,
		State:         model.OrZero(sysfs.Required(dir, "state", parseState)),
		PhysicalState: model.OrZero(sysfs.Optional(dir, "phys_state", parsePhysicalState)),
		LinkLayer:     dir.Label("link_layer"),
		Rate:          sysfs.Optional(dir, "rate", parseRate),
		Hardware:      c.readHardwareCounters(dir),
	}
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
	return p
}

func readPortTraffic(device sysfs.Dir, number string) model.Port {
	dir := device.Open("ports/" + number)
	defer dir.Close()
	p := model.Port{Number: number, State: model.OrZero(sysfs.Required(dir, "state", parseState)), Counters: map[string]float64{}}
	for _, counter := range standardCounters[:2] {
		if words := sysfs.Optional(dir, "counters/"+counter.file, parseCounter); words != nil {
			setCounter(&p, counter, *words)
		} else if bytes := sysfs.Optional(dir, "hw_counters/"+counter.hardware[0], parseCounter); bytes != nil {
			p.Counters[counter.file] = float64(*bytes)
		}
	}
	return p
}

// enumParser goes by the number in "4: ACTIVE", since the words vary between kernels.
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
