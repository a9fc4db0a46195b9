package rdma

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/Mellanox/rdmamap"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/sysfs"
	"gpu_node_exporter/internal/sys/text"
)

// card is what is kept about a device between reads. Only the device's one
// outstanding read touches it.
type card struct {
	// inode tells this device from a later one of its name.
	inode           uint64
	pciAddress      string
	managesNVSwitch bool
	// mayManageNVSwitch is set when the card's VPD, which would tell, cannot be read.
	mayManageNVSwitch bool
	countersRestUntil time.Time
	// These are kept once they have been read.
	boardID, model string
	ports          []string
	switchdev      bool
	driver         model.RDMADriver
	gids           map[string]*gidSearch
	// verbsName is like "uverbs3".
	verbsName string
}

func (s *Source) card(name string, dir sysfs.Dir) *card {
	s.mu.Lock()
	c := s.cards[name]
	s.mu.Unlock()
	inode := dir.Inode()
	if c != nil && c.inode == inode {
		return c
	}
	c = &card{inode: inode, pciAddress: pciAddress(dir.Path), gids: map[string]*gidSearch{}}
	function := filepath.Join(s.dir, name, "device")
	if sysfs.LinkName(filepath.Join(function, "driver")) == "mlx5_core" || strings.HasPrefix(name, "mlx5") {
		var err error
		c.managesNVSwitch, err = sysfs.ManagesNVSwitch(function)
		c.mayManageNVSwitch = err != nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cards[name] = c
	return c
}

// readDevice returns nil for a device that turns out not to be watched.
func (s *Source) readDevice(name string, problems sysfs.Problems) *model.RDMADevice {
	d := &model.RDMADevice{Name: text.Printable(name)}
	dir := sysfs.Open(filepath.Join(s.dir, name), problems)
	defer dir.Close()
	c := s.card(name, dir)
	if dir.Absent() || dir.IsFile() || c.managesNVSwitch && !s.options.Filter.NVSwitchManagement {
		return nil
	}
	d.PCIAddress, d.ManagesNVSwitch = c.pciAddress, c.managesNVSwitch
	d.HostVF = s.options.Filter.HostVFs && isVirtualFunction(dir, "device")
	if len(c.ports) == 0 {
		c.ports = portNumbers(name)
		if uplinks := s.uplinks(dir, c.ports); len(uplinks) > 0 {
			c.ports, c.switchdev = uplinks, true
		}
	}
	if s.isSMI(c, dir) {
		return nil
	}
	if s.options.Filter.TrafficOnly {
		for _, number := range c.ports {
			d.Ports = append(d.Ports, readPortTraffic(dir, number))
		}
		return d
	}
	s.describe(d, c, dir)
	for _, number := range c.ports {
		d.Ports = append(d.Ports, s.readPort(c, dir, number))
	}
	return d
}

func portNumbers(device string) []string {
	numbers := slices.DeleteFunc(rdmamap.GetPorts(device), func(name string) bool { return strings.Trim(name, "0123456789") != "" })
	slices.SortFunc(numbers, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	return numbers
}

// describe reads the GUID and the firmware's version each time, since both can be changed on a running card.
func (s *Source) describe(d *model.RDMADevice, c *card, dir sysfs.Dir) {
	if c.boardID == "" || c.model == "" {
		c.boardID, c.model = dir.Label("board_id"), dir.Label("hca_type")
	}
	if c.driver.Version == "" {
		c.driver = s.readDriver(dir)
	}
	d.BoardID, d.Model, d.Driver = c.boardID, c.model, c.driver
	d.NodeGUID, d.Firmware = dir.Label("node_guid"), dir.Label("fw_ver")
	d.Verbs = s.readVerbs(c, filepath.Base(dir.Path))
	d.Hardware, _ = readHardwareCounters(dir)
}

// pciAddress is that of the nearest PCI function above the device; software devices have none.
func pciAddress(dir string) string {
	parent, _ := filepath.EvalSymlinks(filepath.Join(dir, "device"))
	if chain := sysfs.PCIChain(parent); len(chain) > 0 {
		return chain[len(chain)-1]
	}
	return ""
}

func (s *Source) readDriver(device sysfs.Dir) model.RDMADriver {
	driver := model.RDMADriver{Name: device.LinkName("device/driver")}
	if driver.Name == "" {
		return driver
	}
	modules := filepath.Join(s.options.Sysfs, "module")
	module := filepath.Join(modules, cmp.Or(device.LinkName("device/driver/module"), driver.Name))
	driver.Version = sysfs.Label(filepath.Join(module, "version"))
	switch {
	// Every OFED module depends on mlx_compat.
	case strings.HasPrefix(driver.Name, "mlx") && sysfs.Exists(filepath.Join(modules, "mlx_compat")):
		driver.Origin = "ofed"
	case strings.Contains(sysfs.Label(filepath.Join(module, "taint")), "O"):
		driver.Origin = "out_of_tree"
	default:
		driver.Origin = "inbox"
		if !sysfs.Exists(filepath.Join(module, "version")) {
			driver.Version = sysfs.Label(filepath.Join(s.options.Procfs, "sys/kernel/osrelease"))
		}
	}
	return driver
}
