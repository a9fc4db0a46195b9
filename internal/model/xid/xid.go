// Package xid says what the error codes of NVIDIA's GPUs (Xid) and NVSwitches (SXid) mean.
package xid

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gpu_node_exporter/internal/model/action"
)

// Class says whose fault an Xid usually is.
type Class string

// The classes. Unknown is for a code that is newer than the catalogue.
const (
	Application   Class = "application"
	Driver        Class = "driver"
	Hardware      Class = "hardware"
	Informational Class = "informational"
	Unknown       Class = "unknown"
)

var Classes = []Class{Application, Driver, Hardware, Informational, Unknown}

// Codes that mean more than their row says.
const (
	ChannelStopped        = 43
	ChannelCleanup        = 45
	FellOffBus            = 79
	ContainedError        = 94
	NVLinkRLWError        = 145
	NVLinkNETIRError      = 149
	RecoveryActionChanged = 154
)

// DrainAndReset is the recovery action that lets running work finish before the reset.
const DrainAndReset = 4

// LinkFault explains the subcode of an Xid 149, by NVIDIA's catalogue. It returns no words for one that does not say where the fault is.
func LinkFault(subcode int) (words string, atOtherEnd bool) {
	switch {
	case slices.Contains([]int{2, 4, 10, 42, 43}, subcode):
		return "the link's signal, its cable or its cartridge", false
	case subcode == 21 || subcode >= 32 && subcode <= 37:
		return "the other end of the link", true
	default:
		return "", false
	}
}

type Entry struct {
	Name   string
	Class  Class
	Action action.Action
}

type SwitchEntry struct {
	Name   string
	Fatal  bool
	Action action.Action
}

var (
	//go:embed xid.tsv
	gpuTable string
	//go:embed sxid.tsv
	switchTable string

	gpuRows    = sync.OnceValue(func() map[int][]string { return parseTable(gpuTable) })
	switchRows = sync.OnceValue(func() map[int][]string { return parseTable(switchTable) })
)

func parseTable(table string) map[int][]string {
	rows := map[int][]string{}
	for line := range strings.Lines(table) {
		cells := strings.Split(strings.TrimSpace(line), "\t")
		if code, err := strconv.Atoi(cells[0]); err == nil {
			rows[code] = cells[1:]
		}
	}
	return rows
}

// Lookup describes any Xid, listed or not.
func Lookup(code int) Entry {
	if row := gpuRows()[code]; row != nil {
		return Entry{Name: row[0], Class: Class(row[1]), Action: action.Action(row[2])}
	}
	return Entry{Name: "not in the catalogue", Class: Unknown, Action: action.Investigate}
}

// LookupSwitch describes any SXid, and says whether it is listed.
func LookupSwitch(code int) (SwitchEntry, bool) {
	if row := switchRows()[code]; row != nil {
		return SwitchEntry{Name: row[0], Fatal: row[1] == "fatal" || row[1] == "always_fatal", Action: action.Action(row[2])}, true
	}
	return SwitchEntry{Name: "not in the catalogue", Action: action.Investigate}, false
}

// StatesSeverity reports whether the code is one of NVLink 5's, where only the log line tells if the error is fatal.
func StatesSeverity(code int) bool {
	return code >= 144 && code <= 150
}

// recoveryActions is indexed by nvmlDeviceGpuRecoveryAction_t, which keeps growing.
var recoveryActions = []struct {
	name   string
	action action.Action
}{
	{"none", action.Ignore},
	{"gpu_reset", action.ResetGPU},
	{"node_reboot", action.RebootNode},
	{"drain_p2p", action.RestartApp},
	{"drain_and_reset", action.ResetGPU},
	{"recover_imex_domain", action.CheckFabric},
	{"bus_reset", action.ResetGPU},
	{"system_reboot", action.RebootNode},
}

// Recovery names the driver's recovery action, as NVML and Xid 154 number it. A newer one is named by its number.
func Recovery(number int) (name string, todo action.Action) {
	if number >= 0 && number < len(recoveryActions) {
		return recoveryActions[number].name, recoveryActions[number].action
	}
	return strconv.Itoa(number), action.Investigate
}

// EndsOnlyByReset reports whether a recovery action's return to none shows a reset. Draining peers and an IMEX domain's recovery end by themselves.
func EndsOnlyByReset(number int) bool {
	_, todo := Recovery(number)
	return todo.TakesOutOfService()
}
