package kernlog

import "strings"

var mlx5Messages = []struct {
	opening string
	kind    Kind
	// alone is set for a message that old kernels print with no device.
	alone bool
}{
	{"device's health compromised", NICHealth, false},
	{"Fatal error ", NICHealth, false},
	{"Port module event[error]", NICModuleError, true},
	{"Detected insufficient power", NICPower, false},
	{"High temperature on sensors", NICTemperature, false},
	{"Port module event: ", CableChanged, false},
	{"health recovery succeeded", NICStarted, false},
	{"firmware version: ", NICStarted, false},
}

func (p *Parser) parseMLX5(address, message string) {
	// The function's name and line, before the pid, differ in each kernel.
	if place, rest, ok := strings.Cut(message, ":(pid "); ok && !strings.Contains(place, " ") {
		_, message, _ = strings.Cut(rest, "): ")
	}
	message = strings.TrimPrefix(message, "mlx5_core: ")
	for _, known := range mlx5Messages {
		if strings.HasPrefix(message, known.opening) && (address != "" || known.alone) {
			p.emit(known.kind, address)
			return
		}
	}
}
