package machine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/sys/sysfs"
)

// networkVolumes are in the models of what a cloud attaches and detaches at a user's word, which only looks like a drive.
var networkVolumes = []string{"Elastic Block Stor", "nvme_card-pd", "MSFT NVMe Accelerator", "NVMe SNAP"}

// listDrives leaves out the controllers that are reached over a network.
func (s *Source) listDrives() (drives []model.Drive, err error) {
	names, err := sysfs.Names(filepath.Join(s.Sysfs, "class/nvme"))
	for _, name := range names {
		read := func(file string) string { return sysfs.Label(filepath.Join(s.Sysfs, "class/nvme", name, file)) }
		d := model.Drive{Name: name, Address: read("address"), Model: read("model"), Serial: read("serial"), State: read("state")}
		if sysfs.IsPCIAddress(d.Address) && !slices.ContainsFunc(networkVolumes, func(words string) bool { return strings.Contains(d.Model, words) }) {
			drives = append(drives, d)
		}
	}
	return drives, err
}

func (s *Source) takenDrives() (addresses []string) {
	for _, driver := range []string{"vfio-pci", "uio_pci_generic"} {
		names, _ := sysfs.Names(filepath.Join(s.Sysfs, "bus/pci/drivers", driver))
		addresses = append(addresses, slices.DeleteFunc(names, func(name string) bool { return !sysfs.IsPCIAddress(name) })...)
	}
	return addresses
}

// smartTimeout only says when a drive counts as silent. The command keeps the kernel's own timeout, at which that resets the drive.
const smartTimeout = 5 * time.Second

type smartResult struct {
	warnings uint8
	failure  *model.Problem
}

func (s *Source) pollSMART(ctx context.Context, name string) *inflight.Poll[smartResult] {
	return inflight.Every(ctx, pollInterval, smartResult{failure: notYetRun}, func(publish func(smartResult)) {
		publish(inflight.Patiently(smartTimeout, func() smartResult {
			warnings, err := readWarnings(filepath.Join(s.Devfs, name))
			switch {
			case !errors.Is(err, fs.ErrNotExist):
				return smartResult{warnings, model.ProblemOf(err)}
			case sysfs.IsPrivateDev(s.Devfs):
				return smartResult{failure: model.NewProblem(model.NoDeviceNodes, err.Error())}
			default: // the drive is going, which sysfs tells
				return smartResult{}
			}
		}, func() { publish(smartResult{failure: noAnswer}) }))
	})
}

// adminCommand is the kernel's struct nvme_passthru_cmd.
type adminCommand struct {
	opcode    uint8
	_         [3]uint8
	namespace uint32
	_         [4]uint32
	data      unsafe.Pointer
	_         uint32
	length    uint32
	dword10   uint32
	_         [7]uint32
}

// readWarnings returns the first byte of the SMART log. It retains the drive's pending events, which are another reader's to clear.
func readWarnings(path string) (uint8, error) {
	const adminIoctl, getLogPage, smartLog, retainEvents, allNamespaces = 0xc0484e41, 0x02, 0x02, 1 << 15, 0xffffffff
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	page := make([]byte, 512)
	command := adminCommand{
		opcode: getLogPage, namespace: allNamespaces, data: unsafe.Pointer(&page[0]), length: uint32(len(page)), dword10: uint32(len(page)/4-1)<<16 | retainEvents | smartLog,
	}
	switch status, _, errno := unix.Syscall(unix.SYS_IOCTL, file.Fd(), adminIoctl, uintptr(unsafe.Pointer(&command))); {
	case errno != 0:
		return 0, fmt.Errorf("reading the SMART log of %s: %w", path, errno)
	case status != 0:
		return 0, fmt.Errorf("%s refused its SMART log with the status %#x", path, status)
	default:
		return page[0], nil
	}
}
