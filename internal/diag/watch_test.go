package diag

import (
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
)

func TestOnlyAFallOfTheLinkUnderLoadCounts(t *testing.T) {
	type reading struct{ gigatransfers, lanes, state float64 }
	for name, c := range map[string]struct {
		readings []reading
		fell     bool
	}{
		"it wakes up and goes idle": {[]reading{{2.5, 16, 8}, {32, 16, 0}, {32, 16, 0}, {2.5, 16, 8}, {2.5, 8, 8}}, false},
		"the state is read earlier": {[]reading{{32, 16, 0}, {2.5, 16, 0}, {2.5, 16, 8}, {2.5, 16, 0}, {32, 16, 0}}, false},
		"it slows and stays slow":   {[]reading{{32, 16, 0}, {16, 16, 0}, {16, 16, 0}}, true},
		"it narrows for a moment":   {[]reading{{32, 16, 2}, {32, 8, 2}, {32, 16, 2}}, true},
	} {
		var w gpuWatch
		for _, r := range c.readings {
			w.addLink(&model.PCIDevice{Speed: new(r.gigatransfers * 1e9), Width: &r.lanes}, &r.state)
		}
		if (w.linkFell != "") != c.fell {
			t.Errorf("%s: %q", name, w.linkFell)
		}
	}
}

func TestAnXidCountsByItsAction(t *testing.T) {
	for _, c := range []struct {
		code             int
		action           action.Action
		alone, byProcess model.TestStatus
	}{
		{121, action.Ignore, model.TestPassed, model.TestPassed},
		{145, action.Ignore, model.TestPassed, model.TestPassed},
		{145, action.RestartApp, model.TestWarned, model.TestWarned},
		{145, action.ResetGPU, model.TestFailed, model.TestFailed},
		{9999, action.Investigate, model.TestWarned, model.TestWarned},
		{78, action.FixDriver, model.TestWarned, model.TestWarned},
		{54, action.CheckPower, model.TestFailed, model.TestFailed},
		{31, action.RestartApp, model.TestFailed, model.TestPassed},
		{32, action.RestartApp, model.TestFailed, model.TestPassed},
		{94, action.RestartApp, model.TestFailed, model.TestFailed},
	} {
		f := load.Fault{Key: kernlog.Key{Kind: kernlog.Xid, Code: c.code}, Action: c.action}
		if alone, byProcess := faultStatus(f, false), faultStatus(f, true); alone != c.alone || byProcess != c.byProcess {
			t.Errorf("%+v gives %s and %s", c, alone, byProcess)
		}
	}
}

// Each character of the readings is one of two a second, and "x" shows the reason.
func TestOnlyASlowdownThatLastsCounts(t *testing.T) {
	quiet := strings.Repeat(".", 200)
	for name, c := range map[string]struct {
		reason, readings string
		counted          float64
		want             string
	}{
		"a microsecond of heat":         {"sw_thermal", "....", 1e-6, ""},
		"heat for half a percent":       {"sw_thermal", quiet, 0.5, ""},
		"heat for two percent":          {"sw_thermal", quiet, 2, "heat"},
		"a change of clocks":            {model.ReasonHardware, ".xx..", 0, ""},
		"many changes of clocks":        {model.ReasonHardware, ".x.x.x.x.x.x.x.", 0, ""},
		"the hardware for two seconds":  {model.ReasonHardware, ".xxxxx", 0, "its hardware"},
		"the brake in a short test":     {model.ReasonPowerBrake, ".xx", 0, "the power brake"},
		"the brake once in a long test": {model.ReasonPowerBrake, ".xx" + quiet, 0, ""},
		"the brake again and again":     {model.ReasonPowerBrake, ".xx.xx.xx" + quiet, 0, "the power brake"},
	} {
		var w slowdownWatch
		for i, mark := range c.readings {
			v := &model.GPUValues{ThrottledSeconds: map[string]float64{c.reason: 100 + c.counted*float64(min(i, 1))}}
			if mark == 'x' {
				v.ThrottledNow = []string{c.reason}
			}
			w.add(time.Time{}.Add(time.Duration(i)*readPeriod), v)
		}
		if got := strings.Join(w.causes(), ", "); got != c.want {
			t.Errorf("%s: %q", name, got)
		}
	}
}
