package pci

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"

	"gpu_node_exporter/internal/sys/sysfs"
)

// Offsets and bits are those of the kernel's include/uapi/linux/pci_regs.h.
const (
	capabilityACS = 0x0d
	capabilityATS = 0x0f
	// Both keep their control register at the same place.
	controlOffset = 6

	acsRedirects = 0x04 | 0x08 // requests, completions
	atsEnable    = 0x8000

	// publicConfigBytes is all that the kernel shows without CAP_SYS_ADMIN.
	publicConfigBytes = 64
	extendedStart     = 0x100
	configBytes       = 4096
)

// Support says whether a device has a capability.
type Support uint8

// The answers. Unread is for a device that was not asked or did not answer.
const (
	Unread Support = iota
	Withheld
	Absent
	Present
)

// Control is a capability's control register.
type Control struct {
	Support Support
	Bits    uint16
}

// Redirects reports whether ACS sends peer-to-peer traffic up to the CPU.
func (c Control) Redirects() bool { return c.Bits&acsRedirects != 0 }

// Enabled reports whether ATS is on.
func (c Control) Enabled() bool { return c.Bits&atsEnable != 0 }

// capabilityPlace remembers the walk of the list: each step is a slow access to the device.
type capabilityPlace struct {
	support Support
	offset  int64
}

func (p *capabilityPlace) readControl(dir sysfs.Dir, id uint16) Control {
	if p.support == Absent {
		return Control{Support: Absent}
	}
	config, err := dir.OpenFile("config")
	if errors.Is(err, fs.ErrPermission) {
		return Control{Support: Withheld}
	} else if err != nil {
		return Control{}
	}
	defer config.Close()
	if p.support != Present {
		if *p = findCapability(config, id); p.support != Present {
			return Control{Support: p.support}
		}
	}
	var entry [controlOffset + 2]byte
	if _, err := config.ReadAt(entry[:], p.offset); err != nil || binary.LittleEndian.Uint16(entry[:]) != id {
		*p = findCapability(config, id)
		if p.support == Present {
			return Control{}
		}
		return Control{Support: p.support}
	}
	return Control{Support: Present, Bits: binary.LittleEndian.Uint16(entry[controlOffset:])}
}

// findCapability walks the extended list, which a sick device can end in a loop.
func findCapability(config io.ReaderAt, id uint16) capabilityPlace {
	var word [4]byte
	if _, err := config.ReadAt(word[:], publicConfigBytes); errors.Is(err, io.EOF) {
		return capabilityPlace{support: Withheld}
	}
	offset := int64(extendedStart)
	for range (configBytes - extendedStart) / 8 {
		_, err := config.ReadAt(word[:], offset)
		header := binary.LittleEndian.Uint32(word[:])
		switch {
		case errors.Is(err, io.EOF): // conventional PCI
			return capabilityPlace{support: Absent}
		case err != nil, header == 0xffffffff && offset > extendedStart:
			return capabilityPlace{}
		case uint16(header) == id:
			return capabilityPlace{Present, offset}
		}
		if offset = int64(header>>20) &^ 3; offset < extendedStart || header == 0xffffffff {
			break
		}
	}
	return capabilityPlace{support: Absent}
}
