// Package host reads what is true of the machine as a whole.
package host

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/sys/sysfs"
)

// The kernel modules whose presence matters.
const (
	ModuleMLX5IB  = "mlx5_ib"
	ModuleMLX4IB  = "mlx4_ib"
	modulePeermem = "nvidia_peermem"
	// moduleOldPeermem is Mellanox's, from before NVIDIA's driver had its own.
	moduleOldPeermem = "nv_peer_mem"
)

// Boot is what cannot change until the next one. A zero field is unknown.
type Boot struct {
	ID   string
	Time time.Time
	// MachineID is the firmware's UUID, which only root may read.
	MachineID string
	Virtual   bool
}

// Reading is the state of the machine.
type Reading struct {
	Boot
	Modules map[string]bool
	// Peermem and DMABUF are the two ways for a NIC to reach a GPU's memory. DMABUF is nil without NVIDIA's driver.
	Peermem bool
	DMABUF  *bool
	// Err is set when the machine did not answer; nothing else is then known.
	Err error
}

// Source reads the machine. It is safe for concurrent use.
type Source struct {
	Sysfs, Procfs string

	slot inflight.Slot[*Reading]
	boot *Boot
	// kernelHasDMABUF is nil if the kernel's version is unknown.
	kernelHasDMABUF *bool
}

// Read reads Boot only the first time.
func (s *Source) Read(ctx context.Context) *Reading {
	reading, err := s.slot.Do(ctx, func() (*Reading, error) { return s.read(), nil })
	if err != nil {
		return &Reading{Err: err}
	}
	return reading
}

func (s *Source) read() *Reading {
	if s.boot == nil {
		s.boot = &Boot{
			ID:        label(s.Procfs, "sys/kernel/random/boot_id"),
			MachineID: label(s.Sysfs, "class/dmi/id/product_uuid"),
			Virtual:   s.isVirtual(),
		}
		if seconds, err := strconv.ParseInt(firstLine(filepath.Join(s.Procfs, "stat"), "btime "), 10, 64); err == nil {
			s.boot.Time = time.Unix(seconds, 0)
		}
		var major, minor int
		if _, err := fmt.Sscanf(label(s.Procfs, "sys/kernel/osrelease"), "%d.%d", &major, &minor); err == nil {
			s.kernelHasDMABUF = new(major > 5 || major == 5 && minor >= 12)
		}
	}
	r := &Reading{Boot: *s.boot, Modules: map[string]bool{}, DMABUF: s.hasDMABUF()}
	for _, module := range []string{ModuleMLX5IB, ModuleMLX4IB, modulePeermem, moduleOldPeermem} {
		r.Modules[module] = sysfs.Exists(filepath.Join(s.Sysfs, "module", module))
	}
	r.Peermem = r.Modules[modulePeermem] || r.Modules[moduleOldPeermem]
	return r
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

// firstLine returns the rest of the first line that has the prefix.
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
