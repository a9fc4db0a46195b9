package checks

import (
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/model"
)

const (
	failedGPU  = "diag_failed g1.0"
	failedPort = "diag_failed mlx5_1/1 check_cable"
)

func onGPU(test string, status model.TestStatus) model.DiagTest {
	return model.DiagTest{Test: test, Level: 2, Device: model.ParseDevice("g1.0"), PCIAddress: "g1.0", UUID: "GPU-1", Status: status, Reason: "a reason"}
}

func onPort(status model.TestStatus) model.DiagTest {
	return model.DiagTest{Test: model.TestRDMA, Level: 2, Device: model.ParseDevice("mlx5_1/1"), PCIAddress: "n1.0", Status: status}
}

func diagAt(end time.Time, tests ...model.DiagTest) model.Request {
	return model.Request{ID: end.String(), Command: model.Diag, At: end, Diag: &model.DiagRun{End: end, BootID: "boot", Tests: tests}}
}

func diagGives(tests ...model.DiagTest) func(*node) {
	return func(n *node) { n.options.Requests = append(n.options.Requests, diagAt(n.Time, tests...)) }
}

func clearsAs(id string) func(*node) {
	return asks(model.Request{ID: id, Command: model.Clear, KeepRepeats: true}, "g1.0")
}

func burns(seconds float64, status model.TestStatus) func(*node) {
	test := onGPU(model.TestBurn, status)
	test.Seconds = seconds
	return diagGives(test)
}

var (
	failsMemory  = is(failedGPU, diagGives(onGPU(model.TestMemory, model.TestFailed)))
	passesMemory = diagGives(onGPU(model.TestMemory, model.TestPassed))
)

var diagScenarios = map[string]scenario{
	"a failure holds through reboots until its test passes": {failsMemory, is(failedGPU).rebooted(), is(failedGPU).after(500 * day), is("", passesMemory), healthy.rebooted()},
	"a skip, a warning, another test and another GPU end no failure": {
		failsMemory, is(failedGPU, diagGives(onGPU(model.TestMemory, model.TestSkipped))), is(failedGPU, diagGives(onGPU(model.TestMemory, model.TestWarned))),
		is(failedGPU, diagGives(onGPU(model.TestFP32, model.TestPassed))),
		is(failedGPU, diagGives(model.DiagTest{Test: model.TestMemory, Level: 2, Device: model.ParseDevice("g2.0"), PCIAddress: "g2.0", UUID: "GPU-2", Status: model.TestPassed})),
	},
	"each failed test must pass": {
		failsMemory, is(failedGPU, diagGives(onGPU(model.TestBurn, model.TestFailed))), is(failedGPU, passesMemory), is("", diagGives(onGPU(model.TestBurn, model.TestPassed))),
	},
	"a check that failed in diag is its own finding": {is("", diagGives(model.DiagTest{Test: model.CheckXid, Level: 1, Device: model.ParseDevice("g1.0"), PCIAddress: "g1.0", Status: model.TestFailed}))},
	"a failed GPU is cleared":                        {failsMemory, is("", clears("g1.0")), healthy.restarted()},
	"a failed GPU is replaced":                       {failsMemory, is("", func(n *node) { n.gpu(1).UUID = "GPU-new" }).rebooted()},
	"a failed GPU moves":                             {failsMemory, is("diag_failed g2.0", func(n *node) { n.gpu(1).UUID, n.gpu(2).UUID = "GPU-2", "GPU-1" }).rebooted()},
	"a failed GPU while NVML is released":            {failsMemory, is(failedGPU+", many?released", detached(model.NVMLReleased)).rebooted()},
	"a port fails and passes":                        {is(failedPort, diagGives(onPort(model.TestFailed))), is(failedPort).rebooted(), is("", diagGives(onPort(model.TestPassed)))},
	"a port's card is cleared":                       {is(failedPort, diagGives(onPort(model.TestFailed))), is("", clears("n1.0"))},
	"a failed port's losses still count": {
		is(failedPort, diagGives(onPort(model.TestFailed))), is(failedPort, linkLosses(1, 1)), is(failedPort, linkLosses(2, 1)), is(portOffender+", "+failedPort, linkLosses(3, 1)),
	},
	"a pass ends no Xid":               {is("xid g1.0", logs("xid", "g1.0", 119)), is("xid g1.0", logs("xid", "g1.0", 119), passesMemory)},
	"failures make no repeat offender": {failsMemory, is("", passesMemory), failsMemory, is("", passesMemory), failsMemory},
	"a result that is read again": {failsMemory, is("", passesMemory), is("", func(n *node) {
		n.options.Requests = []model.Request{diagAt(bootTime.Add(time.Second), onGPU(model.TestMemory, model.TestFailed))}
	})},
	"a clearing that is read again": {is("", clearsAs("first")), failsMemory, is(failedGPU, clearsAs("first")), is("", clearsAs("second"))},
	"a failure after the clock has stepped back": {is("", passesMemory).after(2 * time.Hour), is(failedGPU, func(n *node) {
		n.options.Requests = []model.Request{diagAt(bootTime, onGPU(model.TestMemory, model.TestFailed))}
	})},
	"a shorter burn ends no failure, nor does a shorter failure lower the bar": {
		is(failedGPU, burns(600, model.TestFailed)), is(failedGPU, burns(60, model.TestPassed)), is(failedGPU, burns(60, model.TestFailed)),
		is(failedGPU, burns(60, model.TestPassed)), is("", burns(600, model.TestPassed)),
	},
}

func TestAFailedDiagIsOneIncidentAcrossReboots(t *testing.T) {
	history := lastHistory(t, scenario{failsMemory, is(failedGPU).rebooted(), is("", passesMemory).rebooted()})
	if len(history.Incidents) != 1 || history.Incidents[0].Open() || !strings.HasSuffix(history.Incidents[0].Evidence, "Z (a reason)") ||
		history.LastDiag.Tests[0].Status != model.TestPassed || len(history.DiagFailures) > 0 {
		t.Errorf("%+v", history)
	}
}
