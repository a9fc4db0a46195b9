package pci

import (
	"bytes"
	"errors"
	"path/filepath"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/sysfs"
)

const (
	// widthAllOnes is the six-bit width field of a register that read as all ones.
	widthAllOnes = 63
	maxLanes     = 32
	// deadHeaderBytes is more than four because a healthy VF's ids are all ones too.
	deadHeaderBytes = 16
)

// function is what is kept about a device between reads. Only its one outstanding read touches it.
type function struct {
	dir, address string
	// kind is empty for a bridge.
	kind       Kind
	capability capabilityPlace
}

func (f *function) read() *Device {
	d := &Device{Address: f.address, Kind: f.kind, Driver: sysfs.LinkName(filepath.Join(f.dir, "driver")), problems: sysfs.Problems{}}
	d.readErrors(f.dir)
	if f.kind != "" {
		d.readPlacement(f.dir)
	}
	if d.Asleep = strings.HasPrefix(sysfs.Label(d.problems, filepath.Join(f.dir, "power/runtime_status")), "suspend"); d.Asleep {
		return d
	}
	width := sysfs.Optional(d.problems, filepath.Join(f.dir, "current_link_width"), sysfs.Decimal)
	// A plausible width shows that a device answers. A GPU matters enough to ask its header too.
	if d.Dead = sysfs.OrZero(width) == widthAllOnes || (lanes(width) == nil || f.kind == GPU) && headerIsAllOnes(f.dir); d.Dead {
		return d
	}
	d.Width = lanes(width)
	d.MaxWidth = lanes(sysfs.Optional(d.problems, filepath.Join(f.dir, "max_link_width"), sysfs.Decimal))
	d.Speed = sysfs.Optional(d.problems, filepath.Join(f.dir, "current_link_speed"), parseSpeed)
	d.MaxSpeed = sysfs.Optional(d.problems, filepath.Join(f.dir, "max_link_speed"), parseSpeed)
	switch f.kind {
	case "":
		d.ACS = f.capability.readControl(f.dir, capabilityACS)
	case NIC:
		d.ATS = f.capability.readControl(f.dir, capabilityATS)
	case GPU:
	}
	return d
}

func (d *Device) readPlacement(dir string) {
	d.NUMANode = sysfs.Optional(d.problems, filepath.Join(dir, "numa_node"), strconv.Atoi)
	if d.Kind == GPU {
		d.LargestBAR = sysfs.Optional(d.problems, filepath.Join(dir, "resource"), parseLargestBAR)
	}
	if d.IOMMU = sysfs.Label(d.problems, filepath.Join(dir, "iommu_group/type")); d.IOMMU == "" && !sysfs.Exists(filepath.Join(dir, "iommu_group")) {
		d.IOMMU = NoIOMMU
	}
}

// parseLargestBAR takes lines of "START END FLAGS". Which of the six BARs is the large one differs by GPU.
func parseLargestBAR(s string) (float64, error) {
	const bars = 6
	var largest float64
	lines := strings.SplitN(s, "\n", bars+1)
	for _, line := range lines[:min(len(lines), bars)] {
		fields := strings.Fields(line)
		if len(fields) != 3 {
			return 0, errors.New("not START END FLAGS")
		}
		start, startErr := sysfs.Hex(fields[0])
		end, endErr := sysfs.Hex(fields[1])
		if err := errors.Join(startErr, endErr); err != nil {
			return 0, err
		}
		if end > start {
			largest = max(largest, float64(end-start)+1)
		}
	}
	if largest == 0 {
		return 0, sysfs.ErrUnreported
	}
	return largest, nil
}

func headerIsAllOnes(dir string) bool {
	header, _ := sysfs.Bytes(filepath.Join(dir, "config"), deadHeaderBytes)
	return bytes.Count(header, []byte{0xff}) == deadHeaderBytes
}

// lanes drops the kernel's stand-ins for "no link" (0) and "unknown" (63, 255).
func lanes(width *uint64) *float64 {
	if width == nil || *width == 0 || *width > maxLanes {
		return nil
	}
	return new(float64(*width))
}

// parseSpeed takes "16.0 GT/s PCIe" and the older "16 GT/s".
func parseSpeed(s string) (float64, error) {
	if strings.HasPrefix(s, "Unknown") {
		return 0, sysfs.ErrUnreported
	}
	gigatransfers, err := sysfs.Quantity(s, "GT/s")
	return gigatransfers * 1e9, err
}

func (d *Device) readErrors(dir string) {
	total := func(name string) *uint64 { return sysfs.Optional(d.problems, filepath.Join(dir, name), parseAERTotal) }
	d.Errors = AER{total("aer_dev_correctable"), total("aer_dev_nonfatal"), total("aer_dev_fatal")}
	root := func(name string) *uint64 {
		return sysfs.Optional(d.problems, filepath.Join(dir, "aer_rootport_total_err_"+name), sysfs.Decimal)
	}
	d.RootErrors = AER{root("cor"), root("nonfatal"), root("fatal")}
}

// parseAERTotal takes the TOTAL_ERR_ line, which counts messages and need not be the sum of the others.
func parseAERTotal(s string) (uint64, error) {
	for line := range strings.Lines(s) {
		if fields := strings.Fields(line); len(fields) == 2 && strings.HasPrefix(fields[0], "TOTAL_ERR_") {
			return sysfs.Decimal(fields[1])
		}
	}
	return 0, errors.New("no TOTAL_ERR line")
}
