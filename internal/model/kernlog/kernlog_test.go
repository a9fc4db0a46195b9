package kernlog

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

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
		gpu + "54, Auxiliary power is not connected":                                {action.CheckPower, true},
		gpu + "61, breakpoint":                                                    {action.ResetGPU, true},
		gpu + "78, vGPU start error":                                              {action.Investigate, true},
		gpu + "159, CHI error":                                                    {action.ResetGPU, true},
		gpu + "168, reduced memory":                                               {action.RebootNode, true},
		gpu + "177, bank remapped":                                                {action.Ignore, false},
		gpu + "250, a code of the future":                                         {action.Investigate, true},
		gpu + "94, pid=1, Contained: SM (0x1). RST: No, D-RST: No":                {action.RestartApp, false},
		gpu + "94, pid=1, Contained: GSP (0x1). RST: Yes, D-RST: No":              {action.ResetGPU, true},
		gpu + "94, pid=1, Contained: SM (0x1). RST: No, D-RST: Yes":               {action.ResetGPU, true},
		gpu + "145, RLW_REMAP Nonfatal XC0 i0 Link 1 (0x00000004 0x00000010 0x0)": {action.RestartApp, false},
		gpu + "145, RLW_REMAP Nonfatal XC0 i0 Link 1 (0x00000004 0x00000040 0x0)": {action.Ignore, false},
		gpu + "145, RLW_SRC_TRACK Nonfatal XC0 i0 Link 1 (0x00000007 0x00000008)": {action.RestartApp, false},
		gpu + "145, RLW_SRC_TRACK Nonfatal XC0 i0 Link 1 (0x00000007 0x00000002)": {action.Ignore, false},
		gpu + "149, NETIR_LINK_EVT Fatal XC0 i0 Link 1 (0x026001c6 0x00000000)":   {action.Investigate, true},
		gpu + "149, NETIR_LINK_EVT Fatal XC0 i0 Link 1 (0x028001c6 0x00000000)":   {action.Investigate, true},
		gpu + "149, NETIR_LINK_EVT Fatal XC0 i0 Link 1 (0x025001c6 0x00000000)":   {action.ResetGPU, true},
		nvswitch + "22013, Fatal, Link 0":                                         {action.RebootNode, true},
		nvswitch + "20034, Non-fatal, Link 0":                                     {action.RebootNode, false},
		nvswitch + "10003, unhandled interrupt":                                   {action.RebootNode, true},
	} {
		events := new(Parser).Parse(message, Stamp{})
		if len(events) != 1 || events[0].Action() != want.todo || events[0].Serious() != want.serious {
			t.Errorf("%s: %+v", message, events)
		}
	}
}

func TestAnXidNamesItsMIGInstanceAndWhetherJobsCanFinish(t *testing.T) {
	for message, want := range map[string]Event{
		"(PCI:0000:01:00 GPU-I:03 GPU-CI:00): 94, Contained: SM (0x1). RST: No, D-RST: Yes":           {GPUInstance: "3", JobsCanFinish: true},
		"(PCI:0000:01:00): 94, name=GPU-I:03, Contained: SM (0x1). RST: Yes, D-RST: Yes":              {},
		"(PCI:0000:01:00): 154, GPU recovery action changed from 0x0 (None) to 0x4 (Drain and Reset)": {JobsCanFinish: true},
	} {
		if got := parseAll("NVRM: Xid " + message); len(got) != 1 || got[0].GPUInstance != want.GPUInstance || got[0].JobsCanFinish != want.JobsCanFinish {
			t.Errorf("%s: %+v", message, got)
		}
	}
}

func TestAFabricManagerThatOpensASwitchIsBack(t *testing.T) {
	events := new(Parser).Parse("nvidia-nvswitch0: open (major=237)", Stamp{})
	if len(events) != 1 || !events[0].Ends(Key{Kind: FabricManagerStopped}) || events[0].Ends(Key{Kind: SXid}) {
		t.Errorf("got %+v", events)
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

func parseAll(messages ...string) (faults []Event) {
	var parser Parser
	for i, message := range messages {
		for _, event := range parser.Parse(message, Stamp{Uptime: time.Duration(i) * 4 * time.Second, HasUptime: true}) {
			if event.Kind.IsFault() {
				faults = append(faults, event)
			}
		}
	}
	return faults
}

func TestTheAdviceForAFailedStartFollowsItsCause(t *testing.T) {
	const (
		gpu     = "NVRM: The NVIDIA GPU 0000:01:00.0 (PCI ID: 10de:2901)"
		iommu   = "nvidia 0000:01:00.0: AMD-Vi: Event logged [IO_PAGE_FAULT domain=0x1]"
		open    = "NVRM: installed in this system requires use of the NVIDIA open kernel modules."
		loading = "NVRM: loading NVIDIA UNIX Open Kernel Module"
	)
	for _, c := range []struct {
		before []string
		todo   action.Action
		advice string
	}{
		{nil, action.PowerCycle, "power it off"},
		{[]string{gpu, open}, action.FixDriver, "only with NVIDIA's open"},
		{[]string{gpu + `\x0a` + open}, action.FixDriver, "only with NVIDIA's open"},
		{[]string{gpu, "NVRM: installed in this system is not supported by open"}, action.FixDriver, "proprietary"},
		{[]string{gpu, "NVRM: installed in this system is not supported by the"}, action.FixDriver, "does not support"},
		{[]string{"NVRM: The NVIDIA Tesla K80 GPU installed in this system is", "NVRM:  supported through the NVIDIA 470.xx Legacy drivers."}, action.FixDriver, "legacy"},
		{[]string{gpu, open, loading}, action.PowerCycle, "power it off"},
		{[]string{strings.Replace(gpu, "01", "02", 1), open}, action.PowerCycle, "power it off"},
		{[]string{iommu, loading}, action.FixConfig, "iommu=pt"},
		{[]string{iommu, "Linux version 6.8"}, action.PowerCycle, "power it off"},
	} {
		for _, failure := range []string{"NVRM: GPU 0000:01:00.0: RmInitAdapter failed! (0x22:0x56:884)", "nvidia: probe of 0000:01:00.0 failed with error -1"} {
			faults := parseAll(append(slices.Clone(c.before), failure)...)
			if last := faults[len(faults)-1]; last.Action() != c.todo || !strings.Contains(last.Advice(), c.advice) || !last.Serious() {
				t.Errorf("after %q: %s: %s", c.before, last.Action(), last.Advice())
			}
		}
	}
}

func TestAnIncidentCountsOnceHoweverLongItGoesOn(t *testing.T) {
	faults := parseAll(slices.Repeat([]string{"NVRM: f: Failed to update Rx Detect Link mask!"}, 100)...)
	if len(faults) != 100 || faults[0].Repeat || slices.ContainsFunc(faults[1:], func(e Event) bool { return !e.Repeat }) {
		t.Errorf("got %+v", faults)
	}
}

func TestWhatDoesNotShowABrokenNodeIsNotSerious(t *testing.T) {
	for _, messages := range [][]string{
		{"NVRM: GPU 0000:01:00.0 is already bound to nouveau."},
		{"NVRM: The NVIDIA probe routine was not called for 1 device(s)."},
		{"[Hardware Error]:  Error 0, type: fatal", "[Hardware Error]:   section_type: memory error"},
		{"EDAC MC0: 1 CE memory read error"},
	} {
		if faults := parseAll(messages...); len(faults) != 1 || faults[0].Serious() {
			t.Errorf("%q: %+v", messages, faults)
		}
	}
}

func TestEachRowIsWholeAndHasASample(t *testing.T) {
	var wants []byte
	paths, _ := filepath.Glob("../../../fixtures/logs/*.want")
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		wants = append(wants, content...)
	}
	for i, r := range table {
		event := Event{Key: Key{Kind: r.kind}}
		if rows[r.kind] != &table[i] || r.kind.IsFault() && (event.Name() == "" || event.Advice() == "") {
			t.Errorf("%s is listed twice, or lacks its name or action", r.kind)
		}
		if r.kind.IsFault() && r.patterns != nil && !strings.Contains(string(wants), string(r.kind)+"\t") {
			t.Errorf("no log in fixtures/logs has %s", r.kind)
		}
	}
}

func FuzzRecord(f *testing.F) {
	logs, _ := filepath.Glob("../../../fixtures/logs/*.log")
	for _, log := range logs {
		content, _ := os.ReadFile(log)
		var records strings.Builder
		for line := range strings.Lines(string(content)) {
			_, message, _ := strings.Cut(line, "] ")
			f.Add(line)
			records.WriteString("3,1,2,-;" + message)
		}
		f.Add(records.String())
	}
	f.Fuzz(func(t *testing.T, records string) {
		var parser Parser
		for line := range strings.Lines(records) {
			record, _ := ParseRecord(line)
			for _, event := range slices.Concat(slices.Clone(parser.Parse(record.Message, record.Stamp)), parser.ParseProgram(record.Message, record.Stamp)) {
				if event.Address != "" && !sysfs.IsPCIAddress(event.Address) || event.Code < 0 || event.Kind.IsFault() && event.Action().Sentence() == "" {
					t.Errorf("got %+v", event)
				}
			}
		}
	})
}
