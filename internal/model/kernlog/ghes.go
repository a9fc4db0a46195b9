package kernlog

import "strings"

const ghesOpening = "[Hardware Error]:"

// ghesSection is the part of a firmware-first error record that is being printed.
type ghesSection struct {
	kinds ghesKinds
	pcie  bool
}

type ghesKinds struct{ pcie, memory Kind }

var ghesSeverities = map[string]ghesKinds{
	"corrected":   {AERCorrectable, HostMemoryCorrected},
	"recoverable": {AERNonFatal, HostMemoryUncorrected},
	"fatal":       {AERFatal, HostMemoryUncorrected},
}

// cutGHES takes "{NUMBER}[Hardware Error]: REST". The records of the boot before have no number.
func cutGHES(text string) (rest string, ok bool) {
	if after, numbered := strings.CutPrefix(text, "{"); numbered {
		_, after, _ = cutNumber(after)
		text = strings.TrimPrefix(after, "}")
	}
	rest, ok = strings.CutPrefix(text, ghesOpening)
	return strings.TrimLeft(rest, " "), ok
}

// parseGHES accounts only for the line that completes an event: a record may be about any part of the machine.
func (p *Parser) parseGHES() bool {
	line, ok := cutGHES(p.text)
	if !ok {
		return false
	}
	var event Event
	if _, severity, ok := strings.Cut(line, ", type: "); ok && strings.HasPrefix(line, "Error ") {
		severity, _ = cutName(severity)
		p.ghes = ghesSection{kinds: ghesSeverities[severity]}
	} else if section, ok := strings.CutPrefix(line, "section_type: "); ok {
		p.ghes.pcie = strings.HasPrefix(section, "PCIe error")
		if strings.HasPrefix(section, "memory error") {
			// The DIMM may have been replaced since the boot before.
			event.Kind, event.unconfirmed = p.ghes.kinds.memory, p.text[0] != '{'
		}
	} else if id, ok := strings.CutPrefix(line, "device_id: "); ok && p.ghes.pcie {
		if event.Address, _ = cutAddress(id); event.Address != "" {
			event.Kind = p.ghes.kinds.pcie
		}
	}
	if event.Kind == "" {
		return false
	}
	p.ghes = ghesSection{}
	p.emit(event, nil)
	return true
}
