// Package host reads what is true of the machine as a whole.
package host

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/sys/sysfs"
)

// peermemModules let a NIC reach a GPU's memory: NVIDIA's, Mellanox's from before there was that, and AWS's for EFA.
var peermemModules = []string{"nvidia_peermem", "nv_peer_mem", "efa_nv_peermem"}

// Source reads the machine. It is safe for concurrent use.
type Source struct {
	Sysfs, Procfs string

	slot inflight.Slot[*model.HostReading]
	boot *model.Boot
	// kernelHasDMABUF is nil if the kernel's version is unknown.
	kernelHasDMABUF *bool
}

// Read reads most of Boot only until it has had its id.
func (s *Source) Read(ctx context.Context) *model.HostReading {
	reading, err := s.slot.Do(ctx, func() (*model.HostReading, error) { return s.read(), nil })
	if err != nil {
		return &model.HostReading{Failure: model.ProblemOf(err)}
	}
	return reading
}

func (s *Source) read() *model.HostReading {
	if s.boot == nil || s.boot.BootID == "" {
		s.boot = &model.Boot{
			BootID:    label(s.Procfs, "sys/kernel/random/boot_id"),
			MachineID: label(s.Sysfs, "class/dmi/id/product_uuid"),
			Virtual:   s.isVirtual(),
			Chassis: model.Chassis{
				Model:  strings.TrimSpace(s.dmi("sys_vendor") + " " + s.dmi("product_name")),
				Serial: cmp.Or(s.dmi("chassis_serial"), s.dmi("product_serial")),
			},
		}
		var major, minor int
		if _, err := fmt.Sscanf(label(s.Procfs, "sys/kernel/osrelease"), "%d.%d", &major, &minor); err == nil {
			s.kernelHasDMABUF = new(major > 5 || major == 5 && minor >= 12)
		}
	}
	r := &model.HostReading{Boot: *s.boot, Name: label(s.Procfs, "sys/kernel/hostname"), Modules: map[string]bool{}, DMABUF: s.hasDMABUF()}
	// The kernel moves this with each step of the clock, so that the time since then stays the uptime.
	if seconds, err := strconv.ParseInt(firstLine(filepath.Join(s.Procfs, "stat"), "btime "), 10, 64); err == nil {
		r.BootTime = time.Unix(seconds, 0)
	}
	r.NVLinkDisabled = cmp.Or(firstLine(filepath.Join(s.Procfs, "driver/nvidia/params"), "NvLinkDisable:"), "0") != "0"
	loaded := func(module string) bool { return sysfs.Exists(filepath.Join(s.Sysfs, "module", module)) }
	for _, module := range []string{model.ModuleMLX5IB, model.ModuleMLX4IB} {
		r.Modules[module] = loaded(module)
	}
	r.Peermem = slices.ContainsFunc(peermemModules, loaded)
	return r
}

// dmiPlaceholders are what board makers leave in a field that they have not filled in.
var dmiPlaceholders = []string{"to be filled by o.e.m.", "default string", "not specified", "not applicable", "system serial number", "0123456789", "none", "n/a"}

func (s *Source) dmi(field string) string {
	if value := label(s.Sysfs, "class/dmi/id/"+field); !slices.Contains(dmiPlaceholders, strings.ToLower(value)) {
		return value
	}
	return ""
}

// hasDMABUF knows that it takes NVIDIA's open kernel module and Linux 5.12.
func (s *Source) hasDMABUF() *bool {
	driver := label(s.Procfs, "driver/nvidia/version")
	if s.kernelHasDMABUF == nil || driver == "" {
		return nil
	}
	return new(*s.kernelHasDMABUF && strings.Contains(driver, "Open Kernel Module"))
}

var hypervisorNames = []string{"QEMU", "KVM", "VMware", "VirtualBox", "Xen", "Virtual Machine", "OpenStack", "Cloud Hypervisor", "Parallels"}

func (s *Source) isVirtual() bool {
	flags := strings.Fields(firstLine(filepath.Join(s.Procfs, "cpuinfo"), "flags"))
	if slices.Contains(flags, "hypervisor") || label(s.Sysfs, "hypervisor/type") != "" {
		return true
	}
	// Arm has no such flag, and on x86 it can be hidden.
	machine := label(s.Sysfs, "class/dmi/id/sys_vendor") + " " + label(s.Sysfs, "class/dmi/id/product_name")
	if len(flags) == 0 && (strings.Contains(machine, "Amazon EC2") && !strings.Contains(machine, "metal") || strings.Contains(machine, "Compute Engine")) {
		return true
	}
	return slices.ContainsFunc(hypervisorNames, func(name string) bool { return strings.Contains(machine, name) })
}

func label(root, name string) string {
	return sysfs.Label(filepath.Join(root, name))
}

func firstLine(path, prefix string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, 4<<20) // /proc/stat has a column for every interrupt
	for lines.Scan() {
		if rest, ok := strings.CutPrefix(lines.Text(), prefix); ok {
			return strings.TrimSpace(rest)
		}
	}
	return ""
}
