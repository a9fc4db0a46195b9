package kernlog

import (
	"strconv"
	"strings"
)

// Keywords has a piece of every message that Parse heeds, so that a reader of
// large files can pass over the other lines unseen. Each has nine bytes or more.
var Keywords = []string{
	"NVRM: Xid", "NVRM: GPU", "NVRM: The", "NVRM: fal", "NVRM: (PCI", "NVRM: API", "NVRM: BAR", "NVRM: This", "NVRM: RmInit", "NVRM: loading",
	": SXid (P", "nvidia: probe", "driver nvidia failed", "for nvidia/",
	"PCIe Bus Error", "[Hardware Error]", "Link Down",
	"health compromised", "Fatal error", "health recovery", "firmware version:", "Port module event", "insufficient power", "High temperature on",
}

// maxRemembered bounds each of a Parser's maps. A node has far fewer devices.
const maxRemembered = 1024

// Parser turns the kernel's messages into events. Some span several messages,
// so one Parser takes one log, in order. The zero value is ready to use.
type Parser struct {
	nvidia nvidiaState
	ghes   ghesSection
	events []Event
}

// Parse takes a message without its time or other prefix. It heeds only the
// message's start: the rest can hold a name that a process chose for itself.
// The result is valid until the next call.
func (p *Parser) Parse(message string, at Stamp) []Event {
	p.events = p.events[:0]
	if rest, ok := strings.CutPrefix(message, "NVRM: "); ok {
		p.parseNVRM(rest, at)
	} else if strings.HasPrefix(message, "nvidia-nvswitch") {
		p.parseSXid(message, at)
	} else if rest, ok := strings.CutPrefix(message, "nvidia: probe of "); ok {
		if address, rest := cutAddress(rest); strings.HasPrefix(rest, " failed") {
			p.emit(ProbeFailed, address).AtProbe = true
		}
	} else if _, rest, ok := strings.Cut(message, "[Hardware Error]:"); ok && (message[0] == '{' || message[0] == '[') {
		p.parseGHES(strings.TrimSpace(rest))
	} else {
		p.parseDeviceMessage(message)
	}
	for i := range p.events {
		p.events[i].Text = message
	}
	return p.events
}

func (p *Parser) emit(kind Kind, address string) *Event {
	p.events = append(p.events, Event{Key: Key{Kind: kind, Address: address}})
	return &p.events[len(p.events)-1]
}

func (p *Parser) parseDeviceMessage(message string) {
	driver, address, rest := CutDevice(message)
	switch {
	case p.parsePCIe(driver, address, rest):
	case driver == "nvidia":
		p.parseNVIDIADevice(address, rest)
	case driver == "" || strings.HasPrefix(driver, "mlx5"):
		p.parseMLX5(address, rest)
	}
}

// CutDevice splits the usual "DRIVER ADDRESS: REST". Without that opening, rest is the whole message.
func CutDevice(message string) (driver, address, rest string) {
	// The driver's name is empty where a device has just lost its driver.
	if address, rest = cutAddress(message); address == "" {
		driver, rest, _ = strings.Cut(message, " ")
		address, rest = cutAddress(rest)
	}
	if address == "" || !strings.HasPrefix(rest, ":") || strings.HasSuffix(driver, ":") {
		return "", "", message
	}
	return driver, address, strings.TrimLeft(rest[1:], " ")
}

// cutAddress takes a PCI address from the start of s and spells it as sysfs
// does. NVIDIA's driver leaves the function out. It gives "" if there is none.
func cutAddress(s string) (address, rest string) {
	domain := countLeading(s, isHex)
	end := domain + len(":00:00")
	if domain < 4 || domain > 8 || len(s) < end || s[domain] != ':' || s[domain+3] != ':' ||
		countLeading(s[domain+1:], isHex) != 2 || countLeading(s[domain+4:], isHex) != 2 {
		return "", s
	}
	start := min(countLeading(s, func(c byte) bool { return c == '0' }), domain-4)
	if len(s) >= end+2 && s[end] == '.' && s[end+1] >= '0' && s[end+1] <= '7' {
		return strings.ToLower(strings.Clone(s[start : end+2])), s[end+2:]
	}
	return strings.ToLower(s[start:end] + ".0"), s[end:]
}

// cutNumber takes a decimal code from the start of s.
func cutNumber(s string) (n int, rest string, ok bool) {
	digits := countLeading(s, isDigit)
	if digits == 0 || digits > 9 {
		return 0, s, false
	}
	n, _ = strconv.Atoi(s[:digits])
	return n, s[digits:], true
}

func countLeading(s string, matches func(byte) bool) int {
	n := 0
	for n < len(s) && matches(s[n]) {
		n++
	}
	return n
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }
func isHex(c byte) bool   { return isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'f' }
