package rdma

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/Mellanox/rdmamap"

	"gpu_node_exporter/internal/sysfs"
)

// card is what is kept about a device between reads. Only the device's one
// outstanding read touches it.
type card struct {
	pciAddress      string
	managesNVSwitch bool
	// mayManageNVSwitch is set when we lack the privilege to tell.
	mayManageNVSwitch bool
	countersRestUntil time.Time
	// verbsName is like "uverbs3".
	verbsName string
}

func (s *Source) card(name, pciAddress string) *card {
	s.mu.Lock()
	c := s.cards[name]
	s.mu.Unlock()
	if c != nil && c.pciAddress == pciAddress {
		return c
	}
	c = &card{pciAddress: pciAddress}
	function := filepath.Join(s.dir, name, "device")
	if sysfs.LinkName(filepath.Join(function, "driver")) == "mlx5_core" || strings.HasPrefix(name, "mlx5") {
		var err error
		c.managesNVSwitch, err = sysfs.ManagesNVSwitch(function)
		c.mayManageNVSwitch = errors.Is(err, fs.ErrPermission)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cards[name] = c
	return c
}

// readDevice returns nil for a device that turns out not to be watched.
func (s *Source) readDevice(name string) *Device {
	dir := filepath.Join(s.dir, name)
	d := &Device{Name: name, PCIAddress: pciAddress(dir), problems: sysfs.Problems{}}
	c := s.card(name, d.PCIAddress)
	if c.managesNVSwitch && !s.options.Filter.NVSwitchManagement {
		return nil
	}
	d.ManagesNVSwitch = c.managesNVSwitch
	d.HostVF = s.options.Filter.HostVFs && sysfs.IsHostVF(filepath.Join(dir, "device"))
	if !s.options.Filter.TrafficOnly {
		s.describe(d, c, dir)
	}
	numbers := rdmamap.GetPorts(name)
	slices.SortFunc(numbers, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	for _, number := range numbers {
		if _, err := sysfs.Decimal(number); err != nil {
			continue
		}
		if s.options.Filter.TrafficOnly {
			d.Ports = append(d.Ports, readPortTraffic(d.problems, dir, number))
			continue
		}
		port := c.readPort(d.problems, dir, number)
		s.readNetdevBytes(d.problems, &port)
		d.Ports = append(d.Ports, port)
	}
	return d
}

func (s *Source) describe(d *Device, c *card, dir string) {
	d.NodeGUID = sysfs.Label(d.problems, filepath.Join(dir, "node_guid"))
	d.Firmware = sysfs.Label(d.problems, filepath.Join(dir, "fw_ver"))
	d.BoardID = sysfs.Label(d.problems, filepath.Join(dir, "board_id"))
	d.Model = sysfs.Label(d.problems, filepath.Join(dir, "hca_type"))
	d.Driver = s.readDriver(d.problems, filepath.Join(dir, "device/driver"))
	d.Verbs = s.readVerbs(c, d.Name)
	d.Hardware = readHardwareCounters(d.problems, dir)
}

// pciAddress is that of the nearest PCI function above the device; software devices have none.
func pciAddress(dir string) string {
	parent, _ := filepath.EvalSymlinks(filepath.Join(dir, "device"))
	if chain := sysfs.PCIChain(parent); len(chain) > 0 {
		return chain[len(chain)-1]
	}
	return ""
}

func (s *Source) readDriver(problems sysfs.Problems, link string) Driver {
	driver := Driver{Name: sysfs.LinkName(link)}
	if driver.Name == "" {
		return driver
	}
	modules := filepath.Join(s.options.Sysfs, "module")
	module := filepath.Join(modules, cmp.Or(sysfs.LinkName(filepath.Join(link, "module")), driver.Name))
	driver.Version = sysfs.Label(problems, filepath.Join(module, "version"))
	switch {
	// Every OFED module depends on mlx_compat.
	case strings.HasPrefix(driver.Name, "mlx") && sysfs.Exists(filepath.Join(modules, "mlx_compat")):
		driver.Origin = "ofed"
	case strings.Contains(sysfs.Label(problems, filepath.Join(module, "taint")), "O"):
		driver.Origin = "out_of_tree"
	default:
		driver.Origin = "inbox"
		if !sysfs.Exists(filepath.Join(module, "version")) {
			driver.Version = sysfs.Label(problems, filepath.Join(s.options.Procfs, "sys/kernel/osrelease"))
		}
	}
	return driver
}
