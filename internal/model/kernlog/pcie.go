package kernlog

import "strings"

// parsePCIe reports whether the message was the PCI core's, which speaks under any driver's name.
func (p *Parser) parsePCIe(driver, address, message string) bool {
	if address == "" {
		return false
	}
	if severity, ok := strings.CutPrefix(strings.TrimPrefix(message, "AER: "), "PCIe Bus Error: severity="); ok {
		severity, _, _ = strings.Cut(severity, ",")
		switch {
		case strings.HasPrefix(severity, "Correct"):
			p.emit(AERCorrectable, address)
		case strings.Contains(severity, "Non-Fatal"):
			p.emit(AERNonFatal, address)
		case strings.Contains(severity, "Fatal"):
			p.emit(AERFatal, address)
		}
		return true
	}
	if driver != "pciehp" && !strings.HasPrefix(message, "pciehp: ") {
		return false
	}
	// "Link Down/Up ignored" is no fault.
	if what := strings.TrimSpace(afterLast(message, "): ")); what == "Link Down" || what == "Link Down event" {
		p.emit(PCIeLinkDown, address)
	}
	return true
}

// ghesSection is the part of a firmware-first error report that is being printed.
type ghesSection struct {
	kind Kind
	pcie bool
}

var ghesKinds = map[string]Kind{"corrected": AERCorrectable, "recoverable": AERNonFatal, "fatal": AERFatal}

func (p *Parser) parseGHES(message string) {
	if _, severity, ok := strings.Cut(message, ", type: "); ok && strings.HasPrefix(message, "Error ") {
		p.ghes = ghesSection{kind: ghesKinds[severity]}
	} else if section, ok := strings.CutPrefix(message, "section_type: "); ok {
		p.ghes.pcie = section == "PCIe error"
	} else if id, ok := strings.CutPrefix(message, "device_id: "); ok && p.ghes.pcie && p.ghes.kind != "" {
		if address, _ := cutAddress(id); address != "" {
			p.emit(p.ghes.kind, address)
			p.ghes = ghesSection{}
		}
	}
}
