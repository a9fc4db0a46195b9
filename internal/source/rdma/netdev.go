package rdma

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/sysfs"
	"gpu_node_exporter/internal/sys/text"
)

// openNetdev returns false, and nothing to close, if this network namespace lacks a port's netdev.
func (s *Source) openNetdev(c *card, name string, problems sysfs.Problems) (sysfs.Dir, bool) {
	if name == "" || strings.Contains(name, "/") {
		return sysfs.Dir{}, false
	}
	dir := sysfs.Open(filepath.Join(s.options.Sysfs, "class/net", name), problems)
	// One that a pod has taken keeps its GIDs, under a name that another card's may have here.
	function := dir.LinkName("device")
	if dir.Absent() || c.pciAddress != "" && sysfs.IsPCIAddress(function) && model.PCISlot(function) != model.PCISlot(c.pciAddress) {
		dir.Close()
		return sysfs.Dir{}, false
	}
	return dir, true
}

func (c *card) readNetdev(dir sysfs.Dir, p *model.Port) {
	if !c.switchdev { // where the uplink counts all that is on the wire, RDMA too
		p.NetdevReceived = sysfs.Optional(dir, "statistics/rx_bytes", sysfs.Decimal)
		p.NetdevTransmitted = sysfs.Optional(dir, "statistics/tx_bytes", sysfs.Decimal)
	}
	p.MTU = sysfs.Optional(dir, "mtu", sysfs.Decimal)
	if p.LinkLayer != model.LinkLayerEthernet {
		p.Interfaces = []model.Interface{{Name: p.Netdev}}
		return
	}
	if p.Bonded = sysfs.Exists(filepath.Join(dir.Path, "bonding")); !p.Bonded {
		p.Interfaces = []model.Interface{readInterface(dir, ".", p.Netdev)}
		return
	}
	// The file bonding/slaves would take the kernel's network lock.
	names, _ := dir.Names(".")
	for _, link := range names {
		if member, isMember := strings.CutPrefix(link, "lower_"); isMember {
			p.Interfaces = append(p.Interfaces, readInterface(dir, link, text.Printable(member)))
		}
	}
}

func readInterface(dir sysfs.Dir, path, name string) model.Interface {
	return model.Interface{
		Name: name, Function: text.Printable(dir.LinkName(path + "/device")), CarrierLosses: sysfs.Optional(dir, path+"/carrier_down_count", sysfs.Decimal),
	}
}

func isSetDown(netdev sysfs.Dir) bool {
	flags := sysfs.Optional(netdev, "flags", sysfs.Hex)
	return flags != nil && *flags&unix.IFF_UP == 0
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

// uplinkName is the phys_port_name of a cable's interface. Those of the others are like "pf0vf3".
var uplinkName = regexp.MustCompile(`^p\d+$`)

// uplinks returns the ports that have a cable if a device is in switchdev mode, where the rest stand for functions. Otherwise it returns none.
func (s *Source) uplinks(device sysfs.Dir, ports []string) []string {
	if len(ports) < 2 || device.Label("ports/"+ports[0]+"/link_layer") != model.LinkLayerEthernet {
		return nil
	}
	quiet := sysfs.Open(device.Path, sysfs.Problems{}) // most of these ports have no GID
	defer quiet.Close()
	uplinks := slices.DeleteFunc(slices.Clone(ports), func(port string) bool {
		netdev := quiet.Label("ports/" + port + "/gid_attrs/ndevs/0")
		return netdev == "" || !uplinkName.MatchString(sysfs.Label(filepath.Join(s.options.Sysfs, "class/net", netdev, "phys_port_name")))
	})
	switch {
	case len(uplinks) == len(ports):
		return nil
	case len(uplinks) == 0 && len(ports) > 2: // the kernel numbers the uplink last
		return ports[len(ports)-1:]
	default:
		return uplinks
	}
}
