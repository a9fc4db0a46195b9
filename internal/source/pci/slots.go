package pci

import (
	"bytes"
	"cmp"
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
	slotWidth         = 6
	slotDomain        = 13
	slotBus           = 15
	slotDevice        = 16
)

// slotLanes is by SMBIOS's code for the width of a slot's data bus, which may be less than that of its connector.
var slotLanes = map[byte]float64{0x08: 1, 0x09: 2, 0x0a: 4, 0x0b: 8, 0x0c: 12, 0x0d: 16, 0x0e: 32}

type printedSlot struct {
	name  string
	lanes float64
}

// slotNames holds the firmware's names for the physical slots.
type slotNames struct {
	// printed are SMBIOS's, which are meant to match the board's print. They are keyed by the address of a card or of its port, by vendor.
	printed map[string]printedSlot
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
		if name := cmp.Or(s.printedAt(path, i).name, s.numbered[card], s.numbered[bus]); name != "" {
			return name
		}
	}
	return ""
}

// printedAt is zero unless SMBIOS lists the slot of that very device of a path.
func (s *slotNames) printedAt(path []string, i int) printedSlot {
	return cmp.Or(s.printed[model.PCISlot(path[i])+".0"], s.printed[path[max(i-1, 0)]])
}

// parseSystemSlots returns an SMBIOS table's slots, by PCI address.
func parseSystemSlots(table []byte) map[string]printedSlot {
	slots := map[string]printedSlot{}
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
			slots[address] = printedSlot{firmwareText(texts[index]), slotLanes[record[slotWidth]]}
		}
	}
	return slots
}
