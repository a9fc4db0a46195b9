package kernlog

import (
	"strconv"
	"strings"
	"time"

	"gpu_node_exporter/internal/model/xid"
)

const (
	// fallOffWindow joins the several lines in which the driver tells of one fall.
	fallOffWindow = 10 * time.Second
	// freeTextWindow does the same for SXids that have no opening line.
	freeTextWindow = time.Second
)

// nvidiaState is what the driver's earlier messages leave open.
type nvidiaState struct {
	// probing is the GPU that a message of several lines has named.
	probing string
	// seen holds the last line of each fault that may take more than one.
	seen map[Key]lastLine
}

type lastLine struct {
	at Stamp
	// open is set if more lines are due, which decides where the log has no times.
	open bool
}

// repeats reports whether this line belongs to a fault already counted.
func (n *nvidiaState) repeats(key Key, now lastLine, window time.Duration, mayFollow bool) bool {
	last, known := n.seen[key]
	if n.seen == nil || !known && len(n.seen) >= maxRemembered {
		n.seen = map[Key]lastLine{}
	}
	n.seen[key] = now
	if distance, timed := now.at.Apart(last.at); timed {
		return distance <= window
	}
	return last.open && mayFollow
}

func (p *Parser) parseNVRM(message string, at Stamp) {
	if rest, ok := strings.CutPrefix(message, "Xid ("); ok {
		p.parseXid(rest, at)
	} else if rest, ok := strings.CutPrefix(message, "GPU at "); ok {
		if address, rest := cutAddress(strings.TrimPrefix(rest, "PCI:")); strings.HasPrefix(rest, " has fallen off the bus") {
			p.fallOffBus(address, lastLine{at, true}, true)
		}
	} else if rest, ok := strings.CutPrefix(message, "GPU "); ok {
		p.parseGPUMessage(rest, at)
	} else if rest, ok := strings.CutPrefix(message, "The NVIDIA GPU "); ok {
		p.nvidia.probing, rest = cutAddress(rest)
		p.continueProbe(rest, at)
	} else if strings.HasPrefix(message, "(PCI ID") || strings.HasPrefix(message, "fallen off the bus") {
		p.continueProbe(message, at)
	} else if strings.HasPrefix(message, "This PCI I/O region") || strings.HasPrefix(message, "BAR") {
		p.parseBAR(message)
	} else if strings.HasPrefix(message, "RmInitAdapter failed!") {
		p.emit(InitFailed, "")
	} else if strings.HasPrefix(message, "API mismatch:") {
		p.emit(APIMismatch, "")
	} else if strings.HasPrefix(message, "loading NVIDIA") {
		p.nvidia = nvidiaState{}
		p.emit(DriverLoaded, "")
	} else if isDiscoveryFailure(message) {
		p.emit(NVLinkDiscovery, "")
	}
}

// isDiscoveryFailure takes "FUNCTION: TEXT", before which newer drivers put "GPU3 ".
func isDiscoveryFailure(message string) bool {
	if rest, ok := strings.CutPrefix(message, "GPU"); ok {
		message = strings.TrimLeft(rest, "0123456789 ")
	}
	return strings.HasPrefix(message, "knvlinkDiscoverPostRxDetLinks") && strings.Contains(message, "postRxDetLinkMask failed")
}

// parseXid takes what follows "Xid (" in "Xid (PCI:0000:5d:00 GPU-I:05): 79, TEXT".
func (p *Parser) parseXid(message string, at Stamp) {
	address, rest := cutAddress(strings.TrimPrefix(message, "PCI:"))
	_, rest, _ = strings.Cut(rest, "):")
	code, text, ok := cutNumber(strings.TrimLeft(rest, " "))
	if address == "" || !ok || text != "" && text[0] != ',' && text[0] != ' ' {
		return
	}
	event := p.emit(Xid, address)
	event.Code = code
	switch {
	case code == xid.FellOffBus:
		p.fallOffBus(address, lastLine{at, true}, false)
	case code == xid.ChannelCleanup:
		event.CausedBy, _, _ = cutNumber(afterLast(text, " caused by previous Xid "))
	case code == xid.RecoveryActionChanged:
		event.Recovery = hexAfter(text, ") to 0x")
		if earlier := hexAfter(text, " from 0x"); earlier != nil {
			event.EarlierRecovery = *earlier
		}
	case xid.StatesSeverity(code):
		event.Severity = nvlinkSeverity(text)
	}
}

// nvlinkSeverity takes the last such word, since the process's name comes first.
func nvlinkSeverity(text string) Severity {
	severity := Unstated
	for word := range strings.FieldsSeq(text) {
		switch word {
		case "Fatal":
			severity = Fatal
		case "Nonfatal":
			severity = NonFatal
		}
	}
	return severity
}

func hexAfter(text, separator string) *int {
	number, _, _ := strings.Cut(afterLast(text, separator), " ")
	if n, err := strconv.ParseUint(number, 16, 16); err == nil {
		return new(int(n))
	}
	return nil
}

func afterLast(s, separator string) string {
	if i := strings.LastIndex(s, separator); i >= 0 {
		return s[i+len(separator):]
	}
	return ""
}

func (p *Parser) parseGPUMessage(message string, at Stamp) {
	address, rest := cutAddress(message)
	switch {
	case address == "":
	case strings.HasPrefix(rest, ": GPU has fallen off the bus"):
		p.fallOffBus(address, lastLine{at, false}, true)
	case strings.HasPrefix(rest, ": RmInitAdapter failed!"):
		p.emit(InitFailed, address)
	}
}

// continueProbe waits for the words, because "not supported" opens the same way.
func (p *Parser) continueProbe(message string, at Stamp) {
	if p.nvidia.probing != "" && strings.Contains(message, "fallen off the bus") {
		if event := p.fallOffBus(p.nvidia.probing, lastLine{at, false}, false); event != nil {
			event.AtProbe = true
		}
		p.nvidia.probing = ""
	}
}

func (p *Parser) fallOffBus(address string, now lastLine, mayFollow bool) *Event {
	if p.nvidia.repeats(Key{Kind: FallenOffBus, Address: address}, now, fallOffWindow, mayFollow) {
		return nil
	}
	return p.emit(FallenOffBus, address)
}

// parseBAR takes "BAR1 is 0M @ 0x0 (PCI:ADDRESS)", alone or joined to the line before it.
func (p *Parser) parseBAR(message string) {
	number, rest, ok := cutNumber(afterLast(message, "BAR"))
	if address, _ := cutAddress(afterLast(rest, "(PCI:")); ok && number < 6 && strings.HasPrefix(rest, " is ") && address != "" {
		p.emit(BARUnassigned, address).AtProbe = true
	}
}

func (p *Parser) parseNVIDIADevice(address, message string) {
	if strings.HasPrefix(message, "probe with driver nvidia failed") {
		p.emit(ProbeFailed, address).AtProbe = true
	} else if file, ok := strings.CutPrefix(message, "Direct firmware load for nvidia/"); ok && strings.Contains(file, "gsp") {
		p.emit(FirmwareLoadFailed, address)
	}
}

// parseSXid takes "nvidia-nvswitch1: SXid (PCI:ADDRESS): CODE, TEXT".
func (p *Parser) parseSXid(message string, at Stamp) {
	_, rest, _ := strings.Cut(message, ": ")
	rest, isSXid := strings.CutPrefix(rest, "SXid (PCI:")
	address, rest := cutAddress(rest)
	code, text, ok := cutNumber(strings.TrimPrefix(rest, "): "))
	text = strings.TrimLeft(text, ", ")
	if !isSXid || address == "" || !ok || strings.HasPrefix(text, "Severity ") || strings.HasPrefix(text, "Data {") {
		return
	}
	event := Event{Key: Key{SXid, address, code}}
	switch {
	case strings.HasPrefix(text, "Fatal"):
		event.Severity = Fatal
	case strings.HasPrefix(text, "Non-fatal"):
		event.Severity = NonFatal
	case p.nvidia.repeats(event.Key, lastLine{at, true}, freeTextWindow, true):
		return
	}
	p.events = append(p.events, event)
}
