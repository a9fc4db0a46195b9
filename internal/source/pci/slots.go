package pci

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/sysfs"
)

// The offsets are those that the kernel's drivers/firmware/dmi_scan.c reads a system slot by.
const (
	smbiosHeaderBytes = 4
	smbiosSystemSlot  = 9
	slotDesignation   = 4
	slotDomain        = 13
	slotBus           = 15
	slotDevice        = 16
)

// slotNames holds the firmware's names for the physical slots.
type slotNames struct {
	// printed are SMBIOS's, which are meant to match the board's print. They go by the address of a card or of its port, by vendor.
	printed map[string]string
	// numbered are the kernel's, by the card's address without its function, or without its device too.
	numbered map[string]string
}

// readSlots gives what it can: only root may read SMBIOS, and many machines list no slots.
func readSlots(root string) *slotNames {
	table, _ := os.ReadFile(filepath.Join(root, "firmware/dmi/tables/DMI"))
	slots := &slotNames{printed: parseSystemSlots(table), numbered: map[string]string{}}
	dir := filepath.Join(root, "bus/pci/slots")
	names, _ := sysfs.Names(dir)
	for _, name := range slices.Backward(names) { // so that "4" wins over its duplicate "4-1"
		slots.numbered[sysfs.Label(filepath.Join(dir, name, "address"))] = firmwareText(name)
	}
	return slots
}

// of names the slot of the device at the end of a path, or else that of the nearest switch above it.
func (s *slotNames) of(path []string) string {
	for i := len(path) - 1; i >= 0; i -= 2 {
		card := model.PCISlot(path[i])
		bus := card[:strings.LastIndexByte(card, ':')]
		for _, name := range []string{s.printed[card+".0"], s.printed[path[max(i-1, 0)]], s.numbered[card], s.numbered[bus]} {
			if name != "" {
				return name
			}
		}
	}
	return ""
}

// parseSystemSlots returns the names of an SMBIOS table's slots, by PCI address.
func parseSystemSlots(table []byte) map[string]string {
	names := map[string]string{}
	for len(table) >= smbiosHeaderBytes && smbiosHeaderBytes <= table[1] && int(table[1]) <= len(table) {
		record := table[:table[1]]
		var words []byte
		words, table, _ = bytes.Cut(table[len(record):], []byte{0, 0})
		if record[0] != smbiosSystemSlot || len(record) <= slotDevice {
			continue
		}
		// Strings are counted from 1.
		texts := strings.Split("\x00"+string(words), "\x00")
		if index := int(record[slotDesignation]); index < len(texts) {
			address := fmt.Sprintf("%04x:%02x:%02x.%d", binary.LittleEndian.Uint16(record[slotDomain:]), record[slotBus], record[slotDevice]>>3, record[slotDevice]&7)
			names[address] = firmwareText(texts[index])
		}
	}
	return names
}
