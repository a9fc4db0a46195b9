package pci

import (
	"bytes"
	"errors"
	"path/filepath"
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

func readDevice(busDir, address string) *Device {
	dir := filepath.Join(busDir, address)
	d := &Device{Address: address, Driver: sysfs.LinkName(filepath.Join(dir, "driver")), problems: sysfs.Problems{}}
	d.readErrors(dir)
	d.Asleep = strings.HasPrefix(sysfs.Label(d.problems, filepath.Join(dir, "power/runtime_status")), "suspend")
	if !d.Asleep {
		d.readLink(dir)
	}
	return d
}

func (d *Device) readLink(dir string) {
	width := sysfs.Optional(d.problems, filepath.Join(dir, "current_link_width"), sysfs.Decimal)
	d.Width = lanes(width)
	// A plausible width proves that the device answers; otherwise ask its header.
	if d.Width == nil && (sysfs.OrZero(width) == widthAllOnes || headerIsAllOnes(dir)) {
		d.Dead = true
		return
	}
	d.MaxWidth = lanes(sysfs.Optional(d.problems, filepath.Join(dir, "max_link_width"), sysfs.Decimal))
	d.Speed = sysfs.Optional(d.problems, filepath.Join(dir, "current_link_speed"), parseSpeed)
	d.MaxSpeed = sysfs.Optional(d.problems, filepath.Join(dir, "max_link_speed"), parseSpeed)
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
