package rdma

import (
	"path/filepath"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/sysfs"
)

func (c *card) readPort(problems sysfs.Problems, deviceDir, number string) Port {
	dir := filepath.Join(deviceDir, "ports", number)
	p := Port{
		Number:        number,
		State:         sysfs.OrZero(sysfs.Required(problems, filepath.Join(dir, "state"), enumParser(States))),
		PhysicalState: sysfs.OrZero(sysfs.Optional(problems, filepath.Join(dir, "phys_state"), enumParser(PhysicalStates))),
		LinkLayer:     sysfs.Label(problems, filepath.Join(dir, "link_layer")),
		Rate:          sysfs.Optional(problems, filepath.Join(dir, "rate"), parseRate),
		Hardware:      readHardwareCounters(problems, dir),
	}
	if p.LinkLayer != "Ethernet" && p.LinkLayer != "Unknown" {
		p.LID = sysfs.Optional(problems, filepath.Join(dir, "lid"), sysfs.Hex)
		p.SubnetManagerLID = sysfs.Optional(problems, filepath.Join(dir, "sm_lid"), sysfs.Hex)
	}
	if p.LinkLayer != LinkLayerInfiniBand {
		p.Netdev = sysfs.Label(problems, filepath.Join(dir, "gid_attrs/ndevs/0"))
	}
	if p.Netdev == "" {
		p.Netdev = cardNetdev(problems, deviceDir, number)
	}
	c.readCounters(problems, dir, &p)
	return p
}

func readPortTraffic(problems sysfs.Problems, deviceDir, number string) Port {
	dir := filepath.Join(deviceDir, "ports", number)
	p := Port{Number: number, Counters: map[string]float64{}}
	p.State = sysfs.OrZero(sysfs.Required(problems, filepath.Join(dir, "state"), enumParser(States)))
	for _, counter := range standardCounters[:2] {
		if words := sysfs.Optional(problems, filepath.Join(dir, "counters", counter.file), parseCounter); words != nil {
			p.Counters[counter.file] = float64(*words) * counter.scale
		} else if bytes := sysfs.Optional(problems, filepath.Join(dir, "hw_counters", counter.hardware[0]), parseCounter); bytes != nil {
			p.Counters[counter.file] = float64(*bytes)
		}
	}
	return p
}

func (s *Source) readNetdevBytes(problems sysfs.Problems, p *Port) {
	if p.Netdev == "" || strings.Contains(p.Netdev, "/") {
		return
	}
	dir := filepath.Join(s.options.Sysfs, "class/net", p.Netdev, "statistics")
	p.NetdevReceived = sysfs.Optional(problems, filepath.Join(dir, "rx_bytes"), sysfs.Decimal)
	p.NetdevTransmitted = sysfs.Optional(problems, filepath.Join(dir, "tx_bytes"), sysfs.Decimal)
}

// cardNetdev finds a port's netdev under its PCI function. A partition's
// child (ib0.8001) sorts after its parent, so the first match is the right one.
func cardNetdev(problems sysfs.Problems, deviceDir, port string) string {
	dir := filepath.Join(deviceDir, "device/net")
	names, _ := sysfs.Names(dir)
	for _, name := range names {
		index := sysfs.OrZero(sysfs.Optional(problems, filepath.Join(dir, name, "dev_port"), sysfs.Decimal))
		if strconv.FormatUint(index+1, 10) == port {
			return name
		}
	}
	return ""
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
