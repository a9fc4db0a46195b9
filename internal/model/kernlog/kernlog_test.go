package kernlog

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/sys/sysfs"
)

func TestALinesOwnWordsDecideItsAction(t *testing.T) {
	const gpu, nvswitch = "NVRM: Xid (PCI:0000:01:00): ", "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): "
	for message, want := range map[string]struct {
		todo    action.Action
		serious bool
	}{
		gpu + "13, pid=1, name=Xid 79, Graphics Exception": {action.RestartApp, false},
		gpu + "119, Timeout": {action.ResetGPU, true},
		gpu + "145, RLW_RXPIPE Fatal XC0 i0 Link 1 (0x1 0x2)":                       {action.ResetGPU, true},
		gpu + "145, pid=1, name=a Fatal b, RLW_RXPIPE Nonfatal XC0 i0 Link 1 (0x1)": {action.Ignore, false},
		gpu + "154, GPU recovery action changed from 0x0 (None) to 0x2 (Reboot)":    {action.RebootNode, true},
		gpu + "154, GPU recovery action changed from 0x1 (Reset) to 0x0 (None)":     {action.Ignore, false},
		nvswitch + "22013, Fatal, Link 0":                                           {action.RebootNode, true},
		nvswitch + "20034, Non-fatal, Link 0":                                       {action.RebootNode, false},
		nvswitch + "10003, unhandled interrupt":                                     {action.RebootNode, true},
	} {
		events := new(Parser).Parse(message, Stamp{})
		if len(events) != 1 || events[0].Action() != want.todo || events[0].Serious() != want.serious {
			t.Errorf("%s: %+v", message, events)
		}
	}
}

func TestWithoutTimesAPlainFallJoinsTheXidBeforeIt(t *testing.T) {
	const xid, plain = "NVRM: Xid (PCI:0000:01:00): 79, GPU has fallen off the bus.", "NVRM: GPU 0000:01:00.0: GPU has fallen off the bus."
	var parser Parser
	var falls []int
	for i, message := range []string{xid, plain, xid, plain, plain} {
		if slices.ContainsFunc(parser.Parse(message, Stamp{}), func(e Event) bool { return e.Kind == FallenOffBus }) {
			falls = append(falls, i)
		}
	}
	if !slices.Equal(falls, []int{0, 2, 4}) {
		t.Errorf("falls at lines %v", falls)
	}
}

func FuzzRecord(f *testing.F) {
	logs, _ := filepath.Glob("../../../fixtures/logs/*.log")
	for _, log := range logs {
		content, _ := os.ReadFile(log)
		for line := range strings.Lines(string(content)) {
			_, message, _ := strings.Cut(strings.TrimSpace(line), "] ")
			f.Add(line)
			f.Add("3,1,2,-;" + message)
		}
	}
	f.Fuzz(func(t *testing.T, line string) {
		record, _ := ParseRecord(line)
		for _, event := range new(Parser).Parse(record.Message, record.Stamp) {
			if event.Address != "" && !sysfs.IsPCIAddress(event.Address) || event.Code < 0 || event.Kind.IsFault() && event.Action().Sentence() == "" {
				t.Errorf("got %+v", event)
			}
		}
	})
}
