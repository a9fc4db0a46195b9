package kernlog

import (
	"slices"
	"strings"
	"sync"
)

// source is who prints a message, which decides the prefix that it has.
type source uint8

const (
	// kernel has no prefix.
	kernel source = iota
	// nvrm has "NVRM: [GPU3 ][GPU ADDRESS: ][FUNCTION: ]".
	nvrm
	// These have "DRIVER ADDRESS[ INTERFACE]: [SUBSYSTEM: ]". The PCI core logs under any driver's name.
	anyDevice
	nvidiaDevice
	mlx5
	efa
	// program is a job or Fabric Manager.
	program
)

// message is the kernel's text, split after its source's prefix.
type message struct {
	from          source
	address, body string
}

func (m message) isFrom(s source) bool {
	return m.from == s || s == anyDevice && m.from != nvrm && m.address != ""
}

func splitMessage(text string) message {
	if rest, ok := cutNVRM(text); ok {
		return splitNVRM(rest)
	}
	if name, ok := strings.CutPrefix(text, "infiniband "); ok && !strings.HasPrefix(name, "mlx") { // udev renames EFA's devices
		_, body, _ := strings.Cut(name, ": ")
		return message{from: efa, body: body}
	}
	driver, address, rest := cutDevice(text)
	m := message{from: anyDevice, address: address, body: withoutLocation(rest)}
	switch {
	case address == "":
		return message{from: kernel, body: text}
	case driver == "nvidia":
		m.from = nvidiaDevice
	case driver == "efa":
		m.from = efa
	case driver == "" || strings.HasPrefix(driver, "mlx5"):
		m.from = mlx5
	}
	return m
}

// cutNVRM knows that some open drivers leave the colon out before a function's name.
func cutNVRM(text string) (rest string, ok bool) {
	if rest, ok = strings.CutPrefix(text, "NVRM:"); ok {
		return strings.TrimLeft(rest, " "), true
	}
	if rest, ok = strings.CutPrefix(text, "NVRM "); ok {
		_, after := cutName(rest)
		return rest, strings.HasPrefix(after, ": ")
	}
	return text, false
}

func splitNVRM(body string) message {
	m := message{from: nvrm}
	if rest, ok := strings.CutPrefix(body, "GPU"); ok {
		if _, after, numbered := cutNumber(rest); numbered {
			body = strings.TrimLeft(after, ": ")
		}
	}
	if address, rest := cutAddress(strings.TrimPrefix(body, "GPU ")); address != "" && strings.HasPrefix(rest, ": ") {
		m.address, body = address, rest[len(": "):]
	}
	if _, rest := cutName(body); strings.HasPrefix(rest, ": ") {
		body = rest[len(": "):]
	}
	m.body = body
	return m
}

// cutDevice splits "DRIVER ADDRESS[ INTERFACE]: REST". Without that opening, address is empty.
func cutDevice(text string) (driver, address, rest string) {
	// The driver's name is empty where a device has just lost its driver.
	if address, rest = cutAddress(text); address == "" {
		driver, rest = cutName(text)
		if !strings.HasPrefix(rest, " ") {
			return "", "", ""
		}
		address, rest = cutAddress(rest[1:])
	}
	if after, ok := strings.CutPrefix(rest, " "); ok {
		_, rest = cutName(after)
	}
	if address == "" || !strings.HasPrefix(rest, ":") {
		return "", "", ""
	}
	return driver, address, strings.TrimLeft(rest[1:], " ")
}

// withoutLocation drops the subsystems and functions before a device's message, which differ in each kernel:
// "AER: ", "pcie004: " or "poll_health:803:(pid 0): ".
func withoutLocation(body string) string {
	for {
		name, rest := cutName(body)
		if strings.HasPrefix(body, "(pid ") {
			_, rest, _ = strings.Cut(body, ")")
		} else if name == "" {
			return body
		}
		if !strings.HasPrefix(rest, ":") {
			return body
		}
		body = strings.TrimLeft(rest[1:], " ")
	}
}

// openings are the first words of the messages that have no source's prefix.
var openings = sync.OnceValue(func() []string {
	all := slices.Concat([]string{"infiniband ", nvswitchOpening}, traceBounds)
	for _, p := range patterns {
		if p.from == kernel || p.from == program {
			opening, _ := cutLiteral(p.text)
			all = append(all, opening)
		}
	}
	return all
})

// OpensMessage reports whether text starts as a message does that a Parser may use.
// By that, a reader finds where a log's own prefix ends.
func OpensMessage(text string) bool {
	if _, ok := cutNVRM(text); ok {
		return true
	}
	if _, address, _ := cutDevice(text); address != "" {
		return true
	}
	if _, ok := cutGHES(text); ok {
		return true
	}
	return isFrame(text) || slices.ContainsFunc(openings(), func(opening string) bool {
		return text != "" && text[0] == opening[0] && strings.HasPrefix(text, opening)
	})
}
