package kernlog

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/xid"
)

const (
	nvswitchOpening = "nvidia-nvswitch"
	// freeTextWindow joins the lines of an SXid that has no opening line.
	freeTextWindow = time.Second
)

// parseXid takes "Xid (PCI:0000:5d:00 GPU-I:05): 79, TEXT". People who post a log may blank the address out.
func (p *Parser) parseXid(m message) bool {
	rest, isXid := strings.CutPrefix(m.body, "Xid (")
	if !isXid {
		return false
	}
	address, rest := cutAddress(strings.TrimPrefix(rest, "PCI:"))
	partition, rest, _ := strings.Cut(rest, "):")
	code, text, ok := cutNumber(strings.TrimLeft(rest, " "))
	if !ok || text != "" && text[0] != ',' && text[0] != ' ' {
		return false
	}
	event := Event{Key: Key{Xid, address, code}}
	if instance, _, named := cutNumber(afterLast(partition, "GPU-I:")); named {
		event.GPUInstance = strconv.Itoa(instance)
	}
	switch {
	case code == xid.ChannelCleanup:
		event.CausedBy, _, _ = cutNumber(afterLast(text, " caused by previous Xid "))
	case code == xid.RecoveryActionChanged:
		event.Recovery = hexAfter(text, ") to 0x")
		event.JobsCanFinish = event.Recovery != nil && *event.Recovery == xid.DrainAndReset
		if earlier := hexAfter(text, " from 0x"); earlier != nil {
			event.EarlierRecovery = *earlier
		}
	case code == xid.ContainedError && strings.HasSuffix(text, "RST: Yes, D-RST: No"):
		event.stated = action.ResetGPU
	case code == xid.ContainedError && strings.HasSuffix(text, "D-RST: Yes"):
		event.stated, event.JobsCanFinish = action.ResetGPU, strings.HasSuffix(text, "RST: No, D-RST: Yes")
	case xid.StatesSeverity(code):
		event.Severity = nvlinkSeverity(text)
		event.stated, event.Subcode = nvlinkException(code, event.Severity, text)
	}
	p.emit(event, nil)
	if code == xid.FellOffBus {
		p.fallOffBus(address, opensFall)
	}
	return true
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

// nvlinkException gives the action for the errors that NVIDIA's catalogue treats apart from others of their severity.
// The line ends "UNIT SEVERITY ... Link N (INFO STATUS ...)".
func nvlinkException(code int, severity Severity, text string) (todo action.Action, subcode int) {
	var info, status uint32
	if _, err := fmt.Sscanf(afterLast(text, " ("), "0x%x 0x%x", &info, &status); err != nil {
		return "", 0
	}
	if code == xid.NVLinkNETIRError {
		subcode = int(info >> 20 & 0x3f)
	}
	killsJob := strings.Contains(text, "RLW_REMAP ") && status&0x3f != 0 || strings.Contains(text, "RLW_SRC_TRACK ") && status&0xc != 0
	switch {
	case severity == Fatal && (subcode == 38 || subcode == 40): // which point at software or at the host
		return action.Investigate, subcode
	case code == xid.NVLinkRLWError && severity == NonFatal && killsJob:
		return action.RestartApp, subcode
	default:
		return "", subcode
	}
}

func hexAfter(text, separator string) *int {
	number, _, _ := strings.Cut(afterLast(text, separator), " ")
	if n, err := strconv.ParseUint(number, 16, 16); err == nil {
		return new(int(n))
	}
	return nil
}

// parseSXid takes "nvidia-nvswitch1: SXid (PCI:ADDRESS): CODE, TEXT".
func (p *Parser) parseSXid() bool {
	name, rest := cutName(p.text)
	rest, isSXid := strings.CutPrefix(rest, ": SXid (PCI:")
	if !isSXid || !strings.HasPrefix(name, nvswitchOpening) {
		return false
	}
	address, rest := cutAddress(rest)
	_, rest, _ = strings.Cut(rest, "): ")
	code, text, ok := cutNumber(rest)
	if !ok {
		return false
	}
	event := Event{Key: Key{SXid, address, code}}
	switch text = strings.TrimLeft(text, ", "); {
	case strings.HasPrefix(text, "Severity "), strings.HasPrefix(text, "Data {"):
		return p.incidents.get(event.Key).open
	case strings.HasPrefix(text, "Fatal"):
		event.Severity = Fatal
	case strings.HasPrefix(text, "Non-fatal"):
		event.Severity = NonFatal
	case p.incidents.get(event.Key).goesOn(p.at, freeTextWindow):
		p.incidents.put(event.Key, incident{last: p.at, open: true})
		return true
	}
	p.emit(event, nil)
	return true
}
