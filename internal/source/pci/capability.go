package pci

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/sysfs"
)

// Offsets and bits are those of the kernel's include/uapi/linux/pci_regs.h.
const (
	capabilityACS = 0x0d
	capabilityATS = 0x0f
	// Both keep their control register at the same place.
	controlOffset = 6

	// publicConfigBytes is all that the kernel shows without CAP_SYS_ADMIN.
	publicConfigBytes = 64
	extendedStart     = 0x100
	configBytes       = 4096
)

// capabilityPlace remembers the walk of the list: each step is a slow access to the device.
type capabilityPlace struct {
	support model.Support
	offset  int64
}

func (p *capabilityPlace) readControl(dir sysfs.Dir, id uint16) model.Capability {
	if p.support == model.CapabilityAbsent {
		return model.Capability{Support: model.CapabilityAbsent}
	}
	config, err := dir.OpenFile("config")
	if errors.Is(err, fs.ErrPermission) {
		return model.Capability{Support: model.CapabilityWithheld}
	} else if err != nil {
		return model.Capability{}
	}
	defer func() { _ = config.Close() }()
	if p.support != model.CapabilityPresent {
		if *p = findCapability(config, id); p.support != model.CapabilityPresent {
			return model.Capability{Support: p.support}
		}
	}
	var entry [controlOffset + 2]byte
	if _, err := config.ReadAt(entry[:], p.offset); err != nil || binary.LittleEndian.Uint16(entry[:]) != id {
		*p = findCapability(config, id)
		if p.support == model.CapabilityPresent {
			return model.Capability{}
		}
		return model.Capability{Support: p.support}
	}
	return model.Capability{Support: model.CapabilityPresent, Control: binary.LittleEndian.Uint16(entry[controlOffset:])}
}

// findCapability walks the extended list, which a sick device can end in a loop.
func findCapability(config io.ReaderAt, id uint16) capabilityPlace {
	var word [4]byte
	if _, err := config.ReadAt(word[:], publicConfigBytes); errors.Is(err, io.EOF) {
		return capabilityPlace{support: model.CapabilityWithheld}
	}
	offset := int64(extendedStart)
	for range (configBytes - extendedStart) / 8 {
		_, err := config.ReadAt(word[:], offset)
		header := binary.LittleEndian.Uint32(word[:])
		switch {
		case errors.Is(err, io.EOF): // conventional PCI
			return capabilityPlace{support: model.CapabilityAbsent}
		case err != nil, header == 0xffffffff && offset > extendedStart:
			return capabilityPlace{}
		case uint16(header) == id:
			return capabilityPlace{model.CapabilityPresent, offset}
		}
		if offset = int64(header>>20) &^ 3; offset < extendedStart || header == 0xffffffff {
			break
		}
	}
	return capabilityPlace{support: model.CapabilityAbsent}
}
