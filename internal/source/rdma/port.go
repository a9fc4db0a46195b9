package rdma

import (
	"path/filepath"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/model"

	"gpu_node_exporter/internal/sys/sysfs"
	"gpu_node_exporter/internal/sys/text"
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
	if p.LinkLayer != "Ethernet" && p.LinkLayer != "Unknown" {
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

func (s *Source) readNetdevBytes(problems sysfs.Problems, p *model.Port) {
	if p.Netdev == "" || strings.Contains(p.Netdev, "/") {
		return
	}
	dir := sysfs.Open(filepath.Join(s.options.Sysfs, "class/net", p.Netdev, "statistics"), problems)
	defer dir.Close()
	p.NetdevReceived, p.NetdevTransmitted = sysfs.Optional(dir, "rx_bytes", sysfs.Decimal), sysfs.Optional(dir, "tx_bytes", sysfs.Decimal)
}

// cardNetdev finds a port's netdev under its PCI function. A partition's
// child (ib0.8001) sorts after its parent, so the first match is the right one.
func cardNetdev(device sysfs.Dir, port string) string {
	names, _ := device.Names("device/net")
	for _, name := range names {
		index := model.OrZero(sysfs.Optional(device, "device/net/"+name+"/dev_port", sysfs.Decimal))
		if strconv.FormatUint(index+1, 10) == port {
			return text.Printable(name)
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
