package simnode

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// link is a PCIe generation and a width.
type link struct{ generation, lanes int }

func (l link) speed() string {
	return []string{"Unknown", "2.5 GT/s PCIe", "5.0 GT/s PCIe", "8.0 GT/s PCIe", "16.0 GT/s PCIe", "32.0 GT/s PCIe"}[l.generation]
}

// The port types of the PCIe capability.
const (
	endpointType   = 0
	rootPortType   = 4
	upstreamType   = 5
	downstreamType = 6
)

// Where the simulated functions keep their capabilities.
const (
	pcieOffset     = 0x40
	aerOffset      = 0x100
	controlsOffset = 0x148
)

// function is a PCI function to be written.
type function struct {
	address               string
	vendor, device, class uint32
	portType              int
	best, now             link
	driver                string
	numa                  int
	// firstBus and lastBus are those behind a bridge.
	firstBus, lastBus int
	barBytes          uint64
}

// Device is the directory of a PCI function.
func Device(address string) string { return "sys/bus/pci/devices/" + address }

func address(domain, bus, slot int) string { return fmt.Sprintf("%04x:%02x:%02x.0", domain, bus, slot) }

func rootBus(domain, bus int) string { return fmt.Sprintf("sys/devices/pci%04x:%02x", domain, bus) }

// addFunction returns the function's real directory, which is the parent of those below it.
func (n *Node) addFunction(parent string, f function) string {
	dir := parent + "/" + f.address
	if f.now == (link{}) {
		f.now = f.best
	}
	n.writeAll(dir, map[string]string{
		"vendor": fmt.Sprintf("0x%04x", f.vendor), "device": fmt.Sprintf("0x%04x", f.device), "class": fmt.Sprintf("0x%06x", f.class),
		"subsystem_vendor": "0x0000", "subsystem_device": "0x0000", "revision": "0x01", "irq": "0",
		"numa_node": fmt.Sprint(f.numa), "power/runtime_status": "active", "power_state": "D0", "resource": f.resource(),
	})
	n.write(dir+"/config", f.config())
	if f.best != (link{}) {
		n.writeAll(dir, map[string]string{
			"max_link_speed": f.best.speed(), "max_link_width": fmt.Sprint(f.best.lanes),
			"current_link_speed": f.now.speed(), "current_link_width": fmt.Sprint(f.now.lanes),
			"aer_dev_correctable": aerFile("cor", 0), "aer_dev_nonfatal": aerFile("nonfatal", 0), "aer_dev_fatal": aerFile("fatal", 0),
		})
	}
	if f.portType == rootPortType {
		n.writeAll(dir, map[string]string{"aer_rootport_total_err_cor": "0", "aer_rootport_total_err_nonfatal": "0", "aer_rootport_total_err_fatal": "0"})
	}
	n.Write("sys/kernel/iommu_groups/0/type", "identity")
	n.Link(dir+"/iommu_group", "sys/kernel/iommu_groups/0")
	if f.driver != "" {
		n.mkdir("sys/bus/pci/drivers/" + f.driver)
		n.Link(dir+"/driver", "sys/bus/pci/drivers/"+f.driver)
	}
	n.Link(Device(f.address), dir)
	return dir
}

func (n *Node) addBridge(parent, address string, portType int, l link, numa, firstBus, lastBus int) string {
	f := function{address: address, vendor: 0x1000, device: 0xc030, class: 0x060400, portType: portType, best: l, driver: "pcieport", numa: numa, firstBus: firstBus, lastBus: lastBus}
	if portType == rootPortType {
		f.vendor, f.device = 0x8086, 0x352a
	}
	return n.addFunction(parent, f)
}

// addSwitch puts a root port on a bus and a switch below it. It returns a downstream port for each of the buses.
func (n *Node) addSwitch(domain, bus int, l link, numa int, buses ...int) (ports []string) {
	last := slices.Max(buses)
	root := n.addBridge(rootBus(domain, bus), address(domain, bus, 1), rootPortType, l, numa, bus+1, last)
	upstream := n.addBridge(root, address(domain, bus+1, 0), upstreamType, l, numa, bus+2, last)
	for slot, below := range buses {
		ports = append(ports, n.addBridge(upstream, address(domain, bus+2, slot), downstreamType, l, numa, below, below))
	}
	return ports
}

// addSlot puts a root port on the bus before this one.
func (n *Node) addSlot(bus int, l link, numa int) string {
	return n.addBridge(rootBus(0, bus-1), address(0, bus-1, 1), rootPortType, l, numa, bus, bus)
}

func (f function) resource() string {
	lines := slices.Repeat([]string{"0x0000000000000000 0x0000000000000000 0x0000000000000000"}, 13)
	if f.barBytes > 0 {
		lines[0] = "0x0000000090000000 0x0000000090ffffff 0x0000000000040200"
		lines[2] = fmt.Sprintf("0x%016x 0x%016x 0x000000000014220c", 1<<44, 1<<44+f.barBytes-1)
	}
	return strings.Join(lines, "\n")
}

func (f function) config() []byte {
	c, le := make([]byte, 4096), binary.LittleEndian
	le.PutUint32(c, f.device<<16|f.vendor)
	le.PutUint32(c[8:], f.class<<8|1)
	if f.portType != endpointType {
		c[0x0e], c[0x19], c[0x1a] = 1, byte(f.firstBus), byte(f.lastBus)
	}
	if f.best == (link{}) {
		return c[:256]
	}
	c[6], c[0x34] = 0x10, pcieOffset
	le.PutUint32(c[pcieOffset:], uint32(f.portType<<4|2)<<16|0x10)
	le.PutUint32(c[pcieOffset+0x0c:], uint32(f.best.lanes<<4|f.best.generation))
	le.PutUint16(c[pcieOffset+0x12:], uint16(f.now.lanes<<4|f.now.generation))
	le.PutUint32(c[aerOffset:], controlsOffset<<20|1<<16|0x01)
	switch {
	case f.portType == rootPortType || f.portType == downstreamType:
		le.PutUint64(c[controlsOffset:], 0x5f<<32|1<<16|0x0d) // ACS, all off
	case f.class>>16 == 0x02:
		le.PutUint64(c[controlsOffset:], 0x8000<<48|1<<16|0x0f) // ATS, on
	}
	return c
}

func aerFile(severity string, count int) string {
	names := []string{"Undefined", "DLP", "SDES", "TLP", "FCP", "CmpltTO", "CmpltAbrt", "UnxCmplt", "RxOF", "MalfTLP", "ECRC", "UnsupReq", "ACSViol"}
	if severity == "cor" {
		names = []string{"RxErr", "BadTLP", "BadDLLP", "Rollover", "Timeout", "NonFatalErr", "CorrIntErr", "HeaderOF"}
	}
	return fmt.Sprintf("%s %d\n%s 0\nTOTAL_ERR_%s %d", names[0], count, strings.Join(names[1:], " 0\n"), strings.ToUpper(severity), count)
}

// PCIPath lists the functions from the root port down to a device.
func (n *Node) PCIPath(address string) []string {
	parts := strings.Split(must(filepath.EvalSymlinks(n.Path(Device(address)))), "/")
	return parts[slices.IndexFunc(parts, func(part string) bool { return strings.HasPrefix(part, "pci0") })+1:]
}

func (n *Node) patchConfig(address string, offset int, value uint16) {
	config := must(os.ReadFile(n.Path(Device(address) + "/config")))
	binary.LittleEndian.PutUint16(config[offset:], value)
	n.write(Device(address)+"/config", config)
}

// SetControl sets a port's ACS control register, or a NIC's for ATS.
func (n *Node) SetControl(address string, bits uint16) {
	n.patchConfig(address, controlsOffset+6, bits)
}

// TrainLink sets the link above a device.
func (n *Node) TrainLink(address string, generation, lanes int) {
	path := n.PCIPath(address)
	for _, end := range path[max(0, len(path)-2):] {
		n.writeAll(Device(end), map[string]string{"current_link_speed": link{generation, lanes}.speed(), "current_link_width": fmt.Sprint(lanes)})
		n.patchConfig(end, pcieOffset+0x12, uint16(lanes<<4|generation))
	}
}

// SetAER sets a device's count of "cor", "nonfatal" or "fatal" errors, and its root port's.
func (n *Node) SetAER(address, severity string, count int) {
	n.Write(Device(address)+"/aer_dev_"+strings.Replace(severity, "cor", "correctable", 1), aerFile(severity, count))
	n.Write(Device(n.PCIPath(address)[0])+"/aer_rootport_total_err_"+severity, fmt.Sprint(count))
}

// Kill leaves a device listed, with every register reading as all ones.
func (n *Node) Kill(address string) {
	n.write(Device(address)+"/config", slices.Repeat([]byte{0xff}, 4096))
	n.writeAll(Device(address), map[string]string{"current_link_speed": "Unknown", "current_link_width": "63", "max_link_width": "63"})
}

// Bind gives a device another driver, or none.
func (n *Node) Bind(address, driver string) {
	if n.Remove(Device(address) + "/driver"); driver != "" {
		n.mkdir("sys/bus/pci/drivers/" + driver)
		n.Link(Device(address)+"/driver", "sys/bus/pci/drivers/"+driver)
	}
}

// vpd is a card's vital product data.
func vpd(product string, keywordsAndValues ...string) (data []byte) {
	resource := func(tag byte, content string) {
		data = append(binary.LittleEndian.AppendUint16(append(data, tag), uint16(len(content))), content...)
	}
	var fields strings.Builder
	for field := range slices.Chunk(keywordsAndValues, 2) {
		fmt.Fprintf(&fields, "%s%c%s", field[0], len(field[1]), field[1])
	}
	resource(0x82, product)
	resource(0x90, fields.String())
	return append(data, 0x78)
}
