package rdma

import (
	"path/filepath"
	"strings"

	"github.com/Mellanox/rdmamap"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/sysfs"
)

func (s *Source) readVerbs(c *card, name string) model.Verbs {
	if c.verbsName == "" || !sysfs.Exists(filepath.Join(rdmamap.RdmaUverbsDir, c.verbsName)) {
		if missing := s.findVerbs(c, name); c.verbsName == "" {
			return missing
		}
	}
	nodes := filepath.Join(s.options.Devfs, "infiniband")
	if sysfs.Exists(filepath.Join(nodes, c.verbsName)) || !sysfs.Exists(nodes) || sysfs.IsPrivateDev(s.options.Devfs) {
		return model.VerbsPresent
	}
	return model.VerbsNoNode
}

// findVerbs sets c.verbsName, or says why it cannot.
func (s *Source) findVerbs(c *card, name string) model.Verbs {
	c.verbsName = ""
	if !sysfs.Exists(rdmamap.RdmaUverbsDir) {
		if sysfs.Exists(filepath.Join(s.options.Sysfs, "module/ib_core")) {
			return model.VerbsNoModule
		}
		return model.VerbsUnknown // this is only a part of sysfs
	}
	for _, node := range rdmamap.GetRdmaCharDevices(name) {
		if base := filepath.Base(node); strings.HasPrefix(base, "uverbs") {
			c.verbsName = base
		}
	}
	return model.VerbsNoDevice
}

// isSMI recognizes the device through which a multi-plane card's management packets go.
// Its name is free, but it has a port for each plane, and no verbs device while its function has one.
func (s *Source) isSMI(c *card, device sysfs.Dir) bool {
	if len(c.ports) < 2 || s.readVerbs(c, filepath.Base(device.Path)) != model.VerbsNoDevice {
		return false
	}
	others, _ := device.Names("device/infiniband_verbs")
	return len(others) > 0
}
