package fleet

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/verdict"
)

var now = time.Date(2027, time.March, 8, 0, 0, 0, 0, time.UTC)

func ago(hours float64) time.Time { return now.Add(-time.Duration(hours * float64(time.Hour))) }

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	harness.Check(t, write(&out))
	return out.String()
}

func verdicts() []Answer[verdict.Verdict] {
	lost := func(address string, hours float64, job string) verdict.Finding {
		return verdict.Finding{
			Check: "gpu_off_bus", Severity: model.Critical, Device: model.PCIDeviceAt(address), Summary: "GPU fell off the bus", Action: action.PowerCycle,
			Advice: "Look at " + address, Since: ago(hours), Jobs: []string{job},
		}
	}
	newer := verdict.Finding{Check: "of_a_newer_release", Severity: model.Warning, Summary: "something new", Action: "polish", Advice: "Polish it.", Part: "fan 2"}
	advice := verdict.Finding{Check: "firmware_mixed", Severity: model.Advice, Summary: "firmware differs", Action: action.UpdateFirmware}
	with := func(status model.Status, findings ...verdict.Finding) verdict.Verdict {
		return verdict.Verdict{Status: status, Findings: findings}
	}
	blind := verdict.Verdict{Status: model.StatusUnknown, Unknown: []verdict.Unchecked{{Unknown: model.Unknown{Check: "xid", Reason: model.NoPrivilege}}}}
	return []Answer[verdict.Verdict]{
		{Target: "gpu01", Value: with(model.StatusWarning, newer)}, {Target: "gpu02", Value: with(model.StatusCritical, lost("a", 5, "7"), lost("b", 5, "7"))},
		{Target: "gpu03", Value: with(model.StatusCritical, lost("b", 1, "8"))}, {Target: "gpu04", Value: with(model.StatusOK, advice)},
		{Target: "gpu05", Err: errors.New("no answer")}, {Target: "gpu06", Err: errors.New("no answer")}, {Target: "gpu07", Value: blind},
	}
}

func TestStatusGolden(t *testing.T) {
	harness.Golden(t, "fixtures/golden/fleet-status.txt", written(t, harness.Must(StatusOf(verdicts(), nil, Filter{}))(t).WriteText))
}

func TestAFilterNeverHidesThatNodesAreUnknown(t *testing.T) {
	for want, filter := range map[string]Filter{
		"critical gpu[01-03,05-07] ":     {},
		"critical gpu[02-03] gpu[05-07]": {Actions: []string{"power_cycle"}},
		"warning gpu01 gpu[05-07]":       {Checks: []string{"of_a_newer_release", "xid"}},
		"unknown  gpu[05-07]":            {Checks: []string{"gpu_off_bus"}, Severities: []string{"warning"}},
		"unknown gpu04 gpu[05-07]":       {Severities: []string{"advice"}},
		"unknown gpu[04-07] ":            {Severities: []string{"ok", "unknown"}},
	} {
		s := harness.Must(StatusOf(verdicts(), nil, filter))(t)
		if chosen, unknown := s.HostList(); string(s.Status)+" "+chosen+" "+unknown != want {
			t.Errorf("%v: got %s, %q and %q", filter, s.Status, chosen, unknown)
		}
	}
	for _, filter := range []Filter{{Checks: []string{"xids"}}, {Actions: []string{"reset"}}, {Severities: []string{""}}} {
		if _, err := StatusOf(verdicts(), nil, filter); err == nil {
			t.Errorf("%v was accepted", filter)
		}
	}
}
